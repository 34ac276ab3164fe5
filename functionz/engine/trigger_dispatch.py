"""Queues the executions of triggers, in the same transaction that records what triggered them."""

import datetime as dt
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from functionz import limits
from functionz.definitions.definition import POSITIONAL_KINDS
from functionz.definitions.names import Reference
from functionz.engine.runs import ancestry_below, current_ancestry
from functionz.errors import FunctionzError, Skipped
from functionz.jobs import execution_states
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Pending, Queue
from functionz.records.audit import AuditEvent
from functionz.records.executions import Execution
from functionz.records.statuses import FAILURES, UNFINISHED, ExecutionStatus
from functionz.store import audit_events, automation, executions, unfinished, versions
from functionz.store.database import Connection, lock_function
from functionz.store.versions import StoredVersion
from functionz.values.calls import Call
from functionz.values.json_form import Json


class Triggers:
    """Finds the listeners of a call or an event, and queues those and the runs of schedules and webhooks.

    A listener is an active version that has a trigger.
    """

    def __init__(self, queue: Queue):
        self._queue = queue

    def fire_after(self, connection: Connection, source: Execution, pending: Pending | None) -> None:
        """Queue the `after` or `after_failure` listeners of an execution that has ended, and is not retried."""
        if source.kind != "call":
            return
        if source.status == ExecutionStatus.SUCCEEDED:
            for listener in versions.listeners(connection, "after", source.function):
                self._follow(connection, source, listener, "after", source.result, pending)
        elif _is_failure(source):
            self.fire_failure(connection, source, pending)

    def fire_failure(self, connection: Connection, source: Execution, pending: Pending | None) -> None:
        """Queue the `after_failure` listeners that name the execution's function, and those that match it."""
        failure: dict[str, Json] = {
            "function": source.function,
            "execution_id": source.id,
            "status": source.status,
            "error": source.error,
        }
        by_name = versions.listeners(connection, "after_failure", source.function)
        for listener in by_name:
            self._follow(connection, source, listener, "after_failure", failure, pending)
        if source.payloads == "withheld":
            # An error may quote the payloads, and whoever approved a pattern did not have this function in mind.
            failure = {**failure, "error": None}
        for listener in _listeners_by_pattern(connection, source):
            if listener not in by_name:
                self._follow(connection, source, listener, "after_failure", failure, pending)

    def _follow(
        self,
        connection: Connection,
        source: Execution,
        listener: StoredVersion,
        kind: str,
        argument: Json,
        pending: Pending | None,
    ) -> None:
        record = _new_record(connection, listener, f"{kind} {source.function}", [argument])
        record.triggered_by = source.id
        record.chain_id = source.chain_id or source.id
        record.ancestry = ancestry_below(source)
        record.on_behalf_of = source.on_behalf_of
        if source.payloads == "withheld":
            record.payloads = "withheld"
        self._enqueue_or_skip(connection, listener, record, pending)

    @contextmanager
    def firing_events(
        self, connection: Connection, pending: Pending, silenced: Collection[str]
    ) -> Iterator[None]:
        """Queue the `on` listeners of whatever the block changes, except those that `silenced` names.

        The events are read from the audit log, so none can be missed.
        """
        last_event = audit_events.last_id(connection)
        yield
        # One change may have thousands of events, and calls wait while they are read.
        if not versions.listeners(connection, "on", None):
            return
        listeners_of = functools.cache(functools.partial(versions.listeners, connection, "on"))
        for event in audit_events.since(connection, last_event):
            for listener in listeners_of(event.action):
                if listener.name not in silenced:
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
        record = _new_record(connection, listener, f"on {event.action}", [argument])
        record.ancestry = current_ancestry()
        self._enqueue_or_skip(connection, listener, record, pending)

    def fire_schedule(
        self,
        connection: Connection,
        listener: StoredVersion,
        due: dt.datetime,
        skipped: Skipped | None = None,
    ) -> None:
        """Make one record for the time `due`, however many processes ask for it. Call it within `Database.change`.

        The function is queued, unless `skipped` gives a reason not to or it may not overlap with its last run.
        """
        label = f"cron {due.astimezone(dt.UTC):%Y-%m-%dT%H:%M:%SZ}"
        key = IdempotencyKey.of(None, f"{listener.name} {label}", None, older="")
        if unfinished.by_key(connection, "execution", key.key):
            return
        record = _new_record(connection, listener, label, [])
        skipped = skipped or _overlap(connection, listener)
        if skipped:
            execution_states.store_skipped(connection, record, skipped, key)
        else:
            self._enqueue_or_skip(connection, listener, record, None, key)

    def fire_webhook(
        self,
        connection: Connection,
        listener: StoredVersion,
        event: Json,
        headers: Mapping[str, str],
        key: IdempotencyKey | None,
    ) -> str:
        """Queue a delivery, and return its execution's identifier. A repeat under `key` gets the first one's.

        Raises Busy if the queue is full, so that the sender keeps the delivery.
        """
        if key:
            lock_function(connection, listener.name)
            earlier = unfinished.by_key(connection, "execution", key.key)
            if earlier:
                return earlier.id
        assert listener.definition.webhook is not None
        record = _new_record(
            connection, listener, f"webhook {listener.definition.webhook.signature}", [event]
        )
        record.headers = dict(headers)
        self._enqueue(connection, listener, record, None, key)
        return record.id

    def _enqueue_or_skip(
        self,
        connection: Connection,
        listener: StoredVersion,
        record: Execution,
        pending: Pending | None,
        key: IdempotencyKey | None = None,
    ) -> None:
        try:
            _check_not_paused(connection, listener)
            _check_chain(connection, record)
            self._enqueue(connection, listener, record, pending, key)
        except FunctionzError as error:
            # Whatever is wrong with a listener must not undo the record of what triggered it.
            execution_states.store_skipped(connection, record, Skipped(str(error)), key)

    def _enqueue(
        self,
        connection: Connection,
        listener: StoredVersion,
        record: Execution,
        pending: Pending | None,
        key: IdempotencyKey | None,
    ) -> None:
        self._queue.check_room(connection, "execution")
        inputs = self._queue.encrypt_inputs(Call(record.arguments, headers=record.headers or {}))
        self._queue.add_execution(connection, record, inputs, listener.definition, key)
        if pending is None:
            self._queue.dispatch(connection, "execution", record.id)
        else:
            self._queue.dispatch_or_reserve(connection, record.id, pending)


def _is_failure(record: Execution) -> bool:
    """A refusal counts only in the background, where no caller is there to be told of it."""
    if record.status == ExecutionStatus.REFUSED:
        return record.background
    return record.status in FAILURES


def _listeners_by_pattern(connection: Connection, source: Execution) -> list[StoredVersion]:
    """A pattern matches neither a nested call, whose caller gets the error, nor a listener to failures.

    So one failure gives one notice, and listeners that fail cannot set each other off.
    """
    if source.parent_id or (source.trigger or "").startswith("after_failure "):
        return []
    matching = versions.failure_listeners_by_pattern(connection, source.function)
    return [listener for listener in matching if listener.name != source.function]


def _new_record(
    connection: Connection, listener: StoredVersion, trigger: str, arguments: Sequence[Json]
) -> Execution:
    """Return the record of a listener's run. It gets the argument only if it has a parameter for it."""
    definition = listener.definition
    sponsor = automation.sponsor_of(connection, listener)
    record = execution_states.new_execution(listener.name, "call", sponsor.name)
    record.token_id = sponsor.token_id
    record.version = listener.number
    record.content_hash = definition.content_hash
    record.trigger = trigger
    record.background = True
    first_parameter = [one.name for one in definition.parameters[:1] if one.kind in POSITIONAL_KINDS]
    record.arguments = dict(zip(first_parameter, arguments, strict=False))
    if not definition.keep_payloads:
        record.payloads = "withheld"
    return record


def _overlap(connection: Connection, listener: StoredVersion) -> Skipped | None:
    """Return the reason to skip a scheduled time, if runs may not overlap and the last one has not ended."""
    if listener.definition.overlap != "skip":
        return None
    last_run = executions.last_scheduled(connection, listener.name)
    if last_run is None or last_run.status not in UNFINISHED:
        return None
    return Skipped(f"The schedule's last run, {last_run.id}, had not ended (option overlap).")


def _check_not_paused(connection: Connection, listener: StoredVersion) -> None:
    pause = automation.pause_of(connection, listener.name)
    if pause:
        raise Skipped(f"{pause.by} has paused {listener.name}.")


def _check_chain(connection: Connection, record: Execution) -> None:
    """Raise Skipped if the execution would close a loop, or make its chain of triggers too deep or too large."""
    ancestry = record.ancestry or []
    if record.function in ancestry:
        raise Skipped(f"It would loop: {' -> '.join([*ancestry, record.function])}.")
    if len(ancestry) >= limits.CHAIN_DEPTH:
        raise Skipped(f"The chain is {limits.CHAIN_DEPTH} executions deep already.")
    if record.chain_id and executions.count_triggered(connection, record.chain_id) >= limits.CHAIN_EXECUTIONS:
        raise Skipped(f"The chain has triggered {limits.CHAIN_EXECUTIONS} executions already.")
