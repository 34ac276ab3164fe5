"""What a person can do with an unfinished execution: wait for it, confirm it or cancel it."""

from collections.abc import Callable

from functionz.access.callers import Caller
from functionz.access.visibility import shown_execution
from functionz.catalog.history import History
from functionz.errors import Conflict, Forbidden
from functionz.jobs import execution_states
from functionz.jobs.queue import Pending, Queue
from functionz.jobs.recovery import Recovery
from functionz.jobs.results import current_record
from functionz.records.executions import Execution
from functionz.records.phrases import cancellation_text
from functionz.records.statuses import ExecutionStatus
from functionz.store import executions
from functionz.store.database import Database


class ExecutionControls:
    """Each method raises NotFound unless the caller may read the execution."""

    def __init__(
        self,
        database: Database,
        queue: Queue,
        history: History,
        recovery: Recovery,
        run_pending: Callable[[Pending], None],
    ):
        """`run_pending` runs executions that have been queued, or wakes the server that will."""
        self._database = database
        self._queue = queue
        self._history = history
        self._recovery = recovery
        self._run_pending = run_pending

    def wait(self, caller: Caller, execution_id: str, seconds: float | None) -> Execution:
        """Return the execution once it has ended, or as it stands after `seconds`."""
        record = self._history.execution(caller, execution_id)
        return shown_execution(caller, self._recovery.wait_for_execution(record.id, seconds))

    def confirm(self, caller: Caller, execution_id: str) -> Execution:
        """Let a high-risk call run. Without a server, it has run by the time this returns."""
        self._history.execution(caller, execution_id)
        self._recovery.recover_unless_serving()
        record = current_record(self._database, execution_id)
        pending: Pending = []
        with self._database.write() as connection:
            if not execution_states.confirm(connection, execution_id, caller.name):
                status = executions.get(connection, execution_id).status
                message = f"It is not waiting for a confirmation: it is {status}. {record.error or ''}"
                raise Conflict(message.strip())
            subject = f"{record.function}@{record.version}"
            caller.record(connection, "confirmed", subject, execution_id=execution_id)
            # A nested call is claimed by the function that made it, which is waiting for it.
            if record.parent_id is None:
                self._queue.dispatch_or_reserve(connection, execution_id, pending)
        self._run_pending(pending)
        return self._history.execution(caller, execution_id)

    def cancel(self, caller: Caller, execution_id: str) -> Execution:
        """Cancel an execution. One that waits ends at once. One that runs is soon killed by its own process."""
        record = self._history.execution(caller, execution_id)
        caller.require("call")
        if record.token_id != caller.token_id and not caller.can("review"):
            raise Forbidden(f"{caller.name} may cancel only its own executions.")
        with self._database.write() as connection:
            reason = cancellation_text(caller.name)
            was_waiting = execution_states.cancel_waiting(connection, execution_id, reason)
            if was_waiting or execution_states.ask_to_stop(connection, execution_id, caller.name):
                caller.record(connection, "cancelled", record.function, execution_id=execution_id)
            else:
                status = executions.get(connection, execution_id).status
                if status != ExecutionStatus.CANCELLED:
                    raise Conflict(f"It has ended already: it is {status}.")
        return shown_execution(caller, current_record(self._database, execution_id))
