"""Reads the result of an execution from its record, which another thread or process may still be running."""

from functionz.errors import AwaitingConfirmation, Conflict, FunctionzError, Interrupted
from functionz.jobs import execution_states, polling
from functionz.records.executions import Execution, Result
from functionz.records.statuses import ExecutionStatus
from functionz.store import executions, processes, unfinished
from functionz.store.database import Database
from functionz.values.ids import now

POLL_SECONDS = 0.05


def _is_overdue(record: Execution) -> bool:
    return record.expires_at is not None and record.expires_at <= now()


def current_record(database: Database, execution_id: str) -> Execution:
    """Return an execution's record. If it has waited too long for a confirmation, it is cancelled first.

    A background run is left to recovery, which also fires its triggers.
    """
    with database.connect() as connection:
        record = executions.get(connection, execution_id)
    if (
        record.status == ExecutionStatus.AWAITING_CONFIRMATION
        and _is_overdue(record)
        and not record.background
    ):
        with database.write() as connection:
            execution_states.expire_confirmation(connection, execution_id)
            return executions.get(connection, execution_id)
    return record


def wait_while_running(database: Database, execution_id: str) -> Execution:
    """Return the record once it is neither queued nor started, or once the process that ran it is gone."""
    while True:
        record = current_record(database, execution_id)
        if record.status not in (ExecutionStatus.QUEUED, ExecutionStatus.STARTED):
            return record
        with database.connect() as connection:
            owner = unfinished.read(connection, "execution", execution_id, "owner")
        if _is_overdue(record) or (owner and processes.has_ended(owner)):
            return record
        polling.pause(record.token_id, POLL_SECONDS)


def result_of(record: Execution, approved: bool) -> Result:
    """Return the result of a record that this process has just finished, or raise its error."""
    if record.status != ExecutionStatus.SUCCEEDED:
        raise error_of(record)
    return Result(record.id, record.version, record.result, record.output, approved, record.files)


def stored_result(record: Execution) -> Result:
    """Return the result of a record that was read from the database, or raise its error.

    Raises Conflict if the call succeeded and its result was not kept.
    """
    if record.status == ExecutionStatus.SUCCEEDED and record.payloads != "kept":
        raise Conflict(_not_kept_message(record), execution_id=record.id)
    return result_of(record, approved=record.kind == "call")


def error_of(record: Execution) -> FunctionzError:
    """Rebuild the error of an execution that has not succeeded."""
    if record.status == ExecutionStatus.AWAITING_CONFIRMATION:
        return AwaitingConfirmation.of(record.function, record.id)
    if record.error:
        message = record.error
    elif record.finished_at is None:
        message = "Its process ended first."
    else:
        message = _not_kept_message(record)
    error_class = FunctionzError.for_code(record.error_code or Interrupted.code)
    return error_class(message, execution_id=record.id, traceback=record.traceback)


def _not_kept_message(record: Execution) -> str:
    return f"That call of {record.function} has ended ({record.status}), and its payloads were {record.payloads}."
