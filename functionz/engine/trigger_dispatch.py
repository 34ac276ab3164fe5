"""Queues the executions that something has triggered, in the transaction that records that something."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from functionz import limits
from functionz.definitions.names import Reference
from functionz.definitions.triggers import is_repeated_time
from functionz.engine.ancestry import lineage
from functionz.errors import FunctionzError, Skipped
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Pending, Queue
from functionz.records.executions import Execution
from functionz.store import audit_events, executions, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.calls import Call
from functionz.values.ids import new_id, now
from functionz.values.json_form import Json

_FAILURES = ("failed", "timed_out", "interrupted")


def kind_for(source: Execution) -> str | None:
    """Which triggers an ended execution fires."""
    if source.kind != "call":
        return None
    return (
        "after" if source.status == "succeeded" else "after_failure" if source.status in _FAILURES else None
    )


class Triggers:
    def __init__(self, queue: Queue):
        self._queue = queue

    def after(self, connection: Connection, source: Execution, pending: Pending | None) -> None:
        kind = kind_for(source)
        failure = {
            "function": source.function,
            "execution_id": source.id,
            "status": source.status,
            "error": source.error,
        }
        for listener in versions.listeners(connection, kind, source.function) if kind else ():
            record = _record(listener, f"{kind} {source.function}")
            record.triggered_by, record.chain_id = source.id, source.chain_id or source.id
            record.ancestry = [*(source.ancestry or ()), source.function]
            record.on_behalf_of = source.on_behalf_of
            if source.payloads == "withheld":
                record.payloads = "withheld"
            self._start(
                connection, listener, record, [source.result if kind == "after" else failure], pending
            )

    @contextmanager
    def announcing(self, connection: Connection, pending: Pending) -> Iterator[None]:
        """Fire the library events of a change. They are read from the audit log, so none can be missed."""
        mark = audit_events.last_id(connection)
        yield
        for event in audit_events.since(connection, mark):
            for listener in versions.listeners(connection, "on", event.action):
                subject = Reference.parse(event.subject)
                if subject.name != listener.name:
                    payload = {"event": event.action, "function": subject.name, "version": subject.version}
                    record = _record(listener, f"on {event.action}")
                    record.ancestry = lineage()
                    told = subject.name if listener.definition.babyagi else payload
                    self._start(connection, listener, record, [told], pending)

    def on_schedule(self, connection: Connection, name: str, due: dt.datetime) -> None:
        """One execution for each time that is due, however many processes ask."""
        listener = versions.find(connection, Reference(name))
        if listener is None:
            return
        schedule = next((one for one in listener.definition.triggers if one.kind == "cron"), None)
        if schedule is None or is_repeated_time(schedule, due):
            return
        label = f"cron {due.astimezone(dt.UTC):%Y-%m-%dT%H:%M:%SZ}"
        once = IdempotencyKey.of(None, f"{name} {label}", None, older="")
        if not once.earlier(connection, "execution"):
            self._start(connection, listener, _record(listener, label), [], None, **once.columns)

    def _start(
        self,
        connection: Connection,
        listener: StoredVersion,
        record: Execution,
        payload: Sequence[Json],
        pending: Pending | None,
        **control: Any,
    ) -> None:
        definition = listener.definition
        takes = [p.name for p in definition.parameters[:1] if p.kind in ("positional", "either")]
        record.arguments = dict(zip(takes, payload, strict=False))
        try:
            _guard(connection, record)
            self._queue.check_room(connection)
            inputs = self._queue.seal(Call(record.arguments))
        except FunctionzError as error:
            # Whatever is wrong with a listener must not undo the record of its source.
            record.status, record.finished_at = "skipped", record.started_at
            record.error, record.error_code = str(error), Skipped.code
            executions.add(connection, record, **control)
        else:
            self._queue.add(connection, record, inputs, definition.risk == "high", pending, **control)


def _record(listener: StoredVersion, trigger: str) -> Execution:
    """A trigger runs as whoever approved the version that declares it."""
    moment = now()
    record = Execution(new_id(moment), listener.name, "call", "queued", str(listener.decided_by), moment)
    record.version, record.content_hash = listener.number, listener.definition.content_hash
    record.token_id, record.trigger = listener.decided_token_id, trigger
    record.payloads = "kept" if listener.definition.keep_payloads else "withheld"
    return record


def _guard(connection: Connection, record: Execution) -> None:
    ancestry = record.ancestry or []
    if record.function in ancestry:
        raise Skipped(f"It would loop: {' -> '.join([*ancestry, record.function])}.")
    if len(ancestry) >= limits.CHAIN_DEPTH:
        raise Skipped(f"The chain is {limits.CHAIN_DEPTH} executions deep already.")
    if record.chain_id and executions.triggered_in(connection, record.chain_id) >= limits.CHAIN_EXECUTIONS:
        raise Skipped(f"The chain has triggered {limits.CHAIN_EXECUTIONS} executions already.")
