"""Queues the executions of triggers, in the same transaction that records what triggered them."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from functionz import limits
from functionz.definitions.names import Reference
from functionz.definitions.triggers import is_repeated_time
from functionz.engine.runs import ancestry_below, current_ancestry
from functionz.errors import FunctionzError, Skipped
from functionz.jobs import execution_states
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Pending, Queue
from functionz.records.audit import AuditEvent
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store import audit_events, executions, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.calls import Call
from functionz.values.json_form import Json

_FAILURES = (ExecutionStatus.FAILED, ExecutionStatus.TIMED_OUT, ExecutionStatus.INTERRUPTED)


class Triggers:
    """Finds the listeners of a call, an event or a time. A listener is an active version that has a trigger."""

    def __init__(self, queue: Queue):
        self._queue = queue

    def fire_after(self, connection: Connection, source: Execution, pending: Pending | None) -> None:
        """Queue the `after` or `after_failure` listeners of an execution that has ended."""
        if source.kind != "call":
            return
        argument: Json
        if source.status == ExecutionStatus.SUCCEEDED:
            kind = "after"
            argument = source.result
        elif source.status in _FAILURES:
            kind = "after_failure"
            argument = {
                "function": source.function,
                "execution_id": source.id,
                "status": source.status,
                "error": source.error,
            }
        else:
            return
        for listener in versions.listeners(connection, kind, source.function):
            record = _new_record(listener, f"{kind} {source.function}")
            record.triggered_by = source.id
            record.chain_id = source.chain_id or source.id
            record.ancestry = ancestry_below(source)
            record.on_behalf_of = source.on_behalf_of
            if source.payloads == "withheld":
                record.payloads = "withheld"
            self._enqueue(connection, listener, record, [argument], pending)

    @contextmanager
    def firing_events(self, connection: Connection, pending: Pending) -> Iterator[None]:
        """Queue the `on` listeners of whatever the block changes.

        The events are read from the audit log, so none can be missed.
        """
        last_event = audit_events.last_id(connection)
        yield
        for event in audit_events.since(connection, last_event):
            for listener in versions.listeners(connection, "on", event.action):
                self._fire_event(connection, listener, event, pending)

    def _fire_event(
        self, connection: Connection, listener: StoredVersion, event: AuditEvent, pending: Pending
    ) -> None:
        subject = Reference.parse(event.subject)
        if subject.name == listener.name:
            return
        argument: Json = {"event": event.action, "function": subject.name, "version": subject.version}
        if listener.definition.babyagi:
            argument = subject.name
        record = _new_record(listener, f"on {event.action}")
        record.ancestry = current_ancestry()
        self._enqueue(connection, listener, record, [argument], pending)

    def fire_schedule(self, connection: Connection, name: str, due: dt.datetime) -> None:
        """Queue one execution of a scheduled function for the time `due`, however many processes ask for it."""
        listener = versions.find(connection, Reference(name))
        if listener is None:
            return
        schedules = [trigger for trigger in listener.definition.triggers if trigger.kind == "cron"]
        if not schedules or is_repeated_time(schedules[0], due):
            return
        label = f"cron {due.astimezone(dt.UTC):%Y-%m-%dT%H:%M:%SZ}"
        key = IdempotencyKey.of(None, f"{name} {label}", None, older="")
        if not key.find_earlier(connection, "execution"):
            self._enqueue(connection, listener, _new_record(listener, label), [], None, key)

    def _enqueue(
        self,
        connection: Connection,
        listener: StoredVersion,
        record: Execution,
        arguments: Sequence[Json],
        pending: Pending | None,
        key: IdempotencyKey | None = None,
    ) -> None:
        """Queue one listener, or record it as skipped. It gets the argument only if it has a parameter for it."""
        definition = listener.definition
        first_parameter = [
            one.name for one in definition.parameters[:1] if one.kind in ("positional", "either")
        ]
        record.arguments = dict(zip(first_parameter, arguments, strict=False))
        try:
            _check_chain(connection, record)
            self._queue.check_room(connection, "execution")
            inputs = self._queue.encrypt_inputs(Call(record.arguments))
        except FunctionzError as error:
            # Whatever is wrong with a listener must not undo the record of what triggered it.
            execution_states.store_skipped(connection, record, str(error), key)
            return
        self._queue.add_execution(connection, record, inputs, definition.risk, key)
        if pending is None:
            self._queue.dispatch(connection, "execution", record.id)
        else:
            self._queue.dispatch_or_reserve(connection, record.id, pending)


def _new_record(listener: StoredVersion, trigger: str) -> Execution:
    """Return the record of a listener's run. It runs as whoever approved the version."""
    record = execution_states.new_execution(listener.name, "call", str(listener.decided_by))
    record.version = listener.number
    record.content_hash = listener.definition.content_hash
    record.token_id = listener.decided_token_id
    record.trigger = trigger
    if not listener.definition.keep_payloads:
        record.payloads = "withheld"
    return record


def _check_chain(connection: Connection, record: Execution) -> None:
    """Raise Skipped if the execution would close a loop, or make its chain of triggers too deep or too large."""
    ancestry = record.ancestry or []
    if record.function in ancestry:
        raise Skipped(f"It would loop: {' -> '.join([*ancestry, record.function])}.")
    if len(ancestry) >= limits.CHAIN_DEPTH:
        raise Skipped(f"The chain is {limits.CHAIN_DEPTH} executions deep already.")
    if record.chain_id and executions.count_triggered(connection, record.chain_id) >= limits.CHAIN_EXECUTIONS:
        raise Skipped(f"The chain has triggered {limits.CHAIN_EXECUTIONS} executions already.")
