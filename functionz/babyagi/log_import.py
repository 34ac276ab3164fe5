"""Stores BabyAGI's logs as executions, with the links between them and with their secrets masked."""

import datetime as dt
from collections.abc import Iterator
from itertools import islice

from functionz import limits
from functionz.babyagi.database_reader import OldDatabase, OldLog
from functionz.errors import ExecutionError, Interrupted
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store import execution_writes, unfinished
from functionz.store.database import Connection, Database
from functionz.values.display import printable, shorten
from functionz.values.ids import MICROSECOND, first_id
from functionz.values.json_form import Json
from functionz.values.masks import SHORTEST_SECRET, Masker
from functionz.values.text_search import texts

_CALLER_NAME = "(BabyAGI)"
_HIDDEN = "[secret]"
_BATCH_SIZE = 500
# An execution's id is its time, and then this many characters that are otherwise random.
_ID_SUFFIX_CHARS = 10


class LogImport:
    """Works out which logs are new and what id each gets, and then stores them."""

    def __init__(self, old_database: OldDatabase, database: Database):
        self._old_database = old_database
        self._database = database
        self._execution_ids: dict[int, str] = {}
        """The execution that each log is, or will become, by the log's id."""
        self._cause_ids: dict[int, int | None] = {}
        """The log that called or triggered each log."""
        self._new_log_ids: set[int] = set()
        self.undated_count = 0
        """The number of logs that are left out because their time cannot be read."""
        with database.connect() as connection:
            self._assign_execution_ids(connection)

    @property
    def new_count(self) -> int:
        """Return the number of logs that no earlier import has taken."""
        return len(self._new_log_ids)

    @property
    def broken_link_count(self) -> int:
        """Return the number of new logs whose caller or trigger is not among the logs."""
        cause_ids = (self._cause_ids[log_id] for log_id in self._new_log_ids)
        return sum(1 for cause_id in cause_ids if cause_id and cause_id not in self._execution_ids)

    def store(self, masker: Masker) -> None:
        """Store the new logs in batches, so that a server's calls go on meanwhile."""
        new_logs = (log for log in self._old_database.logs() if log.id in self._new_log_ids)
        while batch := list(islice(new_logs, _BATCH_SIZE)):
            with self._database.change() as connection:
                for log in batch:
                    # Another import may have stored it since.
                    if not unfinished.by_key(connection, "execution", log.digest):
                        record = self._execution_of(log, masker)
                        execution_writes.add(
                            connection, record, idempotency_key=log.digest, idempotency_digest=""
                        )

    def _assign_execution_ids(self, connection: Connection) -> None:
        taken_prefixes: set[str] = set()
        for log in self._old_database.logs():
            imported = unfinished.by_key(connection, "execution", log.digest)
            if imported:
                self._execution_ids[log.id] = imported.id
            elif log.started_at:
                prefix = _free_id_prefix(log.started_at, taken_prefixes)
                taken_prefixes.add(prefix)
                self._execution_ids[log.id] = prefix + log.digest[:_ID_SUFFIX_CHARS]
                self._new_log_ids.add(log.id)
            else:
                self.undated_count += 1
            self._cause_ids[log.id] = log.parent_id or log.triggered_by_id

    def _execution_of(self, log: OldLog, masker: Masker) -> Execution:
        assert log.started_at is not None
        name = printable(masker.text(log.function)).replace("\n", " ")
        record = Execution(
            id=self._execution_ids[log.id],
            function=shorten(name, limits.NAME_CHARS),
            kind="call",
            status=ExecutionStatus.SUCCEEDED.value,
            caller=_CALLER_NAME,
            started_at=log.started_at,
            confinement="none",
        )
        arguments, result = _payloads_without_secrets(log)
        record.arguments = masker.value(arguments)
        record.result = masker.value(result)
        record.finished_at = log.started_at + dt.timedelta(seconds=log.seconds or 0)
        record.duration_ms = None if log.seconds is None else log.seconds * 1000
        record.notes = [f"Imported from BabyAGI's log {log.id}."]
        self._set_links(record, log)
        _set_outcome(record, log.log_type, masker.text(log.message))
        return record

    def _set_links(self, record: Execution, log: OldLog) -> None:
        """Link the record to its caller, its trigger and the first of its chain, unless it is its own cause."""
        root_id = self._root_of(log.id)
        is_in_cycle = self._cause_ids[root_id] == log.id
        if root_id == log.id or is_in_cycle:
            return
        if log.parent_id is not None:
            record.parent_id = self._execution_ids.get(log.parent_id)
        if log.triggered_by_id is not None:
            record.triggered_by = self._execution_ids.get(log.triggered_by_id)
        record.chain_id = self._execution_ids[root_id]

    def _root_of(self, log_id: int) -> int:
        """Follow a log's causes to the first. BabyAGI lets a caller forge a link, so they may form a cycle."""
        visited = {log_id}
        while True:
            cause_id = self._cause_ids[log_id]
            if cause_id is None or cause_id not in self._execution_ids or cause_id in visited:
                return log_id
            visited.add(cause_id)
            log_id = cause_id


def secrets_in_logs(old_database: OldDatabase) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each secret that a log shows, including those since changed or deleted."""
    for log in old_database.logs():
        for name, value in _secrets_shown_by(log).items():
            for text in texts(value):
                if len(text) >= SHORTEST_SECRET:
                    yield name, text


def _secrets_shown_by(log: OldLog) -> dict[str, Json]:
    function, arguments = _unwrapped_call(log)
    if function == "get_all_secret_keys" and isinstance(log.output, dict):
        return log.output
    if function == "add_key_wrapper" and isinstance(arguments, dict) and "key_value" in arguments:
        return {str(arguments.get("key_name")): arguments["key_value"]}
    return {}


def _payloads_without_secrets(log: OldLog) -> tuple[Json, Json]:
    """Return a log's arguments and result. Where it set or read secrets, their values are hidden."""
    function, arguments = _unwrapped_call(log)
    if function == "add_key_wrapper":
        key_name = arguments.get("key_name") if isinstance(arguments, dict) else None
        return {"key_name": key_name, "key_value": _HIDDEN}, None
    if function == "get_all_secret_keys":
        names = list(log.output) if isinstance(log.output, dict) else []
        return log.params, dict.fromkeys(names, _HIDDEN)
    return log.params, log.output


def _unwrapped_call(log: OldLog) -> tuple[Json, Json]:
    """Return the function that was really called and its arguments, looking through `execute_function_wrapper`."""
    if log.function != "execute_function_wrapper" or not isinstance(log.params, dict):
        return log.function, log.params
    arguments: dict[str, Json] = {}
    args = log.params.get("args")
    if isinstance(args, list):
        # Only the arguments of `add_key_wrapper` are ever looked at.
        arguments.update(zip(("key_name", "key_value"), args, strict=False))
    kwargs = log.params.get("kwargs")
    if isinstance(kwargs, dict):
        arguments.update(kwargs)
    return log.params.get("function_name"), arguments


def _free_id_prefix(moment: dt.datetime, taken: set[str]) -> str:
    """Return the start of an id at the first free microsecond. That microsecond is the log's id in `func`."""
    while first_id(moment) in taken:
        moment += MICROSECOND
    return first_id(moment)


def _set_outcome(record: Execution, log_type: str, message: str) -> None:
    if log_type == "error":
        record.status = ExecutionStatus.FAILED.value
        record.error_code = ExecutionError.code
        record.error = message.removeprefix("Execution failed. Error: ")
    elif log_type == "started":
        record.status = ExecutionStatus.INTERRUPTED.value
        record.error_code = Interrupted.code
        record.error = "BabyAGI recorded no end to it."
        record.duration_ms = None
    elif log_type != "success":
        record.notes.append(f"The function logged: {message}")
