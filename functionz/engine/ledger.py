"""Stores the end of an execution. Its linked calls, files and state commit with it, and its retry or triggers."""

from collections.abc import Mapping, Sequence

from functionz import telemetry
from functionz.definitions.names import Reference
from functionz.engine import function_state
from functionz.engine.function_state import StateChange
from functionz.engine.outcomes import mask_error
from functionz.engine.trigger_dispatch import Triggers
from functionz.errors import FunctionzError
from functionz.jobs import execution_states, retries
from functionz.jobs.queue import Pending, Queue
from functionz.records.executions import Execution
from functionz.records.statuses import FAILURES
from functionz.store import execution_writes, executions, unfinished, versions
from functionz.store.database import Connection, Database, lock_function, retry_during_outage
from functionz.values.masks import Masker

_TELEMETRY_FIELDS = (
    *("id", "function", "version", "kind", "status"),
    *("caller", "parent_id", "request_id", "error_code"),
)


def telemetry_fields(record: Execution) -> dict[str, object]:
    """Return what logs, metrics and spans say about an execution. It holds no payload."""
    return {name: getattr(record, name) for name in _TELEMETRY_FIELDS}


class Ledger:
    """Writes the ends of executions. It waits for a database that is restarting, so that none is lost."""

    def __init__(self, database: Database, queue: Queue, triggers: Triggers):
        self._database = database
        self._queue = queue
        self._triggers = triggers

    def finish(
        self,
        record: Execution,
        pending: Pending | None,
        linked_calls: Sequence[Execution] = (),
        files: Mapping[str, bytes] | None = None,
        state: StateChange | None = None,
        may_retry: bool = True,
    ) -> None:
        """Store the end of a started execution, and queue its retry or else the functions that it triggers.

        With no `pending` list, those are left to a server. Nothing is written if the record has been ended
        already, so every start has exactly one end. Raises ExecutionError, with nothing written, if the
        state cannot be kept.
        """

        def write() -> None:
            with self._database.write() as connection:
                if state:
                    lock_function(connection, record.function)
                inputs = None
                if may_retry and record.status in FAILURES:
                    # Finishing drops the inputs.
                    inputs = unfinished.read(connection, "execution", record.id, "inputs")
                if not execution_writes.finish(connection, record, linked_calls, files or {}):
                    return
                if state:
                    function_state.commit(connection, record, state)
                if inputs and self._queue_retry(connection, record, inputs):
                    return
                self._triggers.fire_after(connection, record, pending)

        retry_during_outage(write)

    def finish_plain_success(self, record: Execution, linked_calls: Sequence[Execution]) -> None:
        """Do the same as `finish`, faster, for a call that succeeded, made no files and triggers nothing."""
        retry_during_outage(lambda: execution_writes.finish_and_commit(self._database, record, linked_calls))

    def finish_abandoned(self, record: Execution) -> None:
        """Store the end of an execution whose process has died."""
        self.finish(record, None)
        telemetry.ended("execution", 0, telemetry_fields(record))

    def finish_unconfirmed(self, execution_id: str) -> None:
        """Cancel a background run that nobody has confirmed in time. No caller waits for it, so that is a failure."""
        with self._database.write() as connection:
            if execution_states.expire_confirmation(connection, execution_id):
                self._triggers.fire_failure(connection, executions.get(connection, execution_id), None)

    def _queue_retry(self, connection: Connection, record: Execution, inputs: str) -> bool:
        """Queue the next attempt for a server, if the execution is to have one. Return whether it was."""
        version = versions.find(connection, Reference(record.function, record.version))
        if version is None:
            return False
        delay = retries.delay_before_retry(record, version.definition)
        if delay is None:
            return False
        retry = execution_states.new_retry(record, delay)
        self._queue.add_execution(connection, retry, inputs, version.definition)
        self._queue.dispatch(connection, "execution", retry.id)
        return True

    def refuse_new(self, record: Execution, error: FunctionzError, masker: Masker) -> None:
        """Store a call that was refused before it had a record."""
        mask_error(error, masker)
        execution_states.mark_refused(record, error)
        if record.content_hash is None:
            # No version was resolved, so the function's name decides whether the arguments are kept.
            with self._database.connect() as connection:
                if versions.withholds_payloads(connection, record.function):
                    record.payloads = "withheld"
        execution_writes.insert_and_commit(self._database, record)
        telemetry.ended("execution", 0, telemetry_fields(record))

    def refuse_queued(self, record: Execution, error: FunctionzError, pending: Pending) -> None:
        """Store the end of an execution that was claimed from the queue and then refused."""
        execution_states.mark_refused(record, error)
        self.finish(record, pending)
        telemetry.ended("execution", 0, telemetry_fields(record))
