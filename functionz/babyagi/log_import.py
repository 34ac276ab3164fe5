"""BabyAGI's logs as executions, with their links and without their secrets."""

import datetime as dt
from collections.abc import Iterator, Mapping
from itertools import islice

from functionz import limits
from functionz.babyagi.database_reader import OldDatabase, OldLog
from functionz.errors import ExecutionError, Interrupted
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store import executions, unfinished
from functionz.store.database import Database
from functionz.values.display import printable, shorten
from functionz.values.ids import MICROSECOND, first_id
from functionz.values.json_form import Json
from functionz.values.masks import SHORTEST_SECRET, Masker
from functionz.values.text_search import texts

CALLER = "(BabyAGI)"
_HIDDEN = "[secret]"
_BATCH = 500


def _inner(log: OldLog) -> tuple[object, Json]:
    """The function that was really called, and its arguments."""
    if log.function == "execute_function_wrapper" and isinstance(log.params, dict):
        args, kwargs = log.params.get("args"), log.params.get("kwargs")
        by_place = dict(zip(("key_name", "key_value"), args, strict=False)) if isinstance(args, list) else {}
        return log.params.get("function_name"), by_place | (kwargs if isinstance(kwargs, dict) else {})
    return log.function, log.params


def secrets_in_logs(old: OldDatabase) -> Iterator[tuple[str, str]]:
    """Those that have since been changed or deleted are there too."""
    for log in old.logs():
        function, given = _inner(log)
        found = log.output if function == "get_all_secret_keys" else None
        if function == "add_key_wrapper" and isinstance(given, dict):
            found = {given.get("key_name"): given.get("key_value")} if "key_value" in given else None
        for name, value in found.items() if isinstance(found, dict) else ():
            yield from ((str(name), text) for text in texts(value) if len(text) >= SHORTEST_SECRET)


def _payloads(log: OldLog) -> tuple[Json, Json]:
    function, given = _inner(log)
    if function == "add_key_wrapper":
        return {
            "key_name": given.get("key_name") if isinstance(given, dict) else None,
            "key_value": _HIDDEN,
        }, None
    if function == "get_all_secret_keys":
        return log.params, dict.fromkeys(log.output if isinstance(log.output, dict) else (), _HIDDEN)
    return log.params, log.output


class OldLogs:
    def __init__(self, old: OldDatabase, database: Database):
        self._old, self._database = old, database
        self._keys: dict[int, str] = {}
        self._above: dict[int, int | None] = {}
        self._new: set[int] = set()
        self.undated = self.unlinked = 0
        taken: set[str] = set()
        with database.connect() as connection:
            for log in old.logs():
                if known := unfinished.by_key(connection, "execution", log.digest):
                    self._keys[log.id] = known.id
                elif began := log.began:
                    # Each gets a microsecond of its own, which is its number in BabyAGI's shapes.
                    while (start := first_id(began)) in taken:
                        began += MICROSECOND
                    taken.add(start)
                    self._keys[log.id] = start + log.digest[:10]
                    self._new.add(log.id)
                else:
                    self.undated += 1
                self._above[log.id] = log.parent or log.triggered_by
        self.unlinked = sum(
            bool(self._above[key]) and self._above[key] not in self._keys for key in self._new
        )

    def __len__(self) -> int:
        return len(self._new)

    def store(self, masker: Masker) -> None:
        """In batches, so that a server's calls go on meanwhile."""
        waiting = (log for log in self._old.logs() if log.id in self._new)
        while batch := list(islice(waiting, _BATCH)):
            with self._database.change() as connection:
                for log in batch:
                    if not unfinished.by_key(connection, "execution", log.digest):
                        once = {"idempotency_key": log.digest, "idempotency_digest": ""}
                        executions.add(connection, self._execution(log, masker), **once)

    def _line(self, key: int) -> list[int]:
        """It and what led to it, up to the first. A caller could forge a link, and so make a circle."""
        line = [key]
        while (above := self._above[line[-1]]) in self._keys and above not in line:
            line.append(int(above))
        return line

    def _execution(self, log: OldLog, masker: Masker) -> Execution:
        assert log.began is not None
        name = shorten(printable(masker.text(log.function)).replace("\n", " "), limits.NAME_CHARS)
        record = Execution(
            self._keys[log.id], name, "call", ExecutionStatus.SUCCEEDED, CALLER, log.began, confinement="none"
        )
        record.arguments, record.result = map(masker.value, _payloads(log))
        record.finished_at = log.began + dt.timedelta(seconds=log.seconds or 0)
        record.duration_ms = None if log.seconds is None else log.seconds * 1000
        record.notes = [f"Imported from BabyAGI's log {log.id}."]
        message, line = masker.text(log.message), self._line(log.id)
        if len(line) > 1 and self._above[line[-1]] != log.id:
            keys: Mapping[int | None, str] = self._keys  # type: ignore[assignment]
            record.parent_id, record.triggered_by = keys.get(log.parent), keys.get(log.triggered_by)
            record.chain_id = keys[line[-1]]
        if log.kind == "error":
            record.status, record.error_code = ExecutionStatus.FAILED, ExecutionError.code
            record.error = message.removeprefix("Execution failed. Error: ")
        elif log.kind == "started":
            record.status, record.error_code, record.duration_ms = (
                ExecutionStatus.INTERRUPTED,
                Interrupted.code,
                None,
            )
            record.error = "BabyAGI recorded no end to it."
        elif log.kind != "success":
            record.notes.append(f"The function logged: {message}")
        return record
