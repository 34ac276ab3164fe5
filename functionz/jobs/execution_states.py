"""Every change of an execution's status.

    awaiting_confirmation -> queued -> started -> succeeded, failed, timed_out, interrupted or cancelled

A synchronous call begins at `started`, a background call at `queued`, and a high-risk call at
`awaiting_confirmation`. One that waits can be `cancelled`. A call that is not allowed ends as `refused`, and
a trigger that is not run as `skipped`. A retry is a new execution.

Each stored change is one conditional update, so of several processes that try it, exactly one succeeds.
"""

import datetime as dt
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from functionz import limits
from functionz.errors import Cancelled, FunctionzError, Interrupted, Skipped, TimedOut, Unavailable
from functionz.jobs import concurrency
from functionz.jobs.idempotency import IdempotencyKey, key_columns
from functionz.records.executions import Execution, ExecutionKind
from functionz.records.statuses import ExecutionStatus
from functionz.store import execution_writes, executions, processes, queued_executions, unfinished
from functionz.store.database import Connection, Database, retry_during_outage
from functionz.values.ids import new_id, now

WAITING = (ExecutionStatus.QUEUED, ExecutionStatus.AWAITING_CONFIRMATION)

_STATUS_OF_ERROR: dict[type[FunctionzError], ExecutionStatus] = {
    TimedOut: ExecutionStatus.TIMED_OUT,
    Cancelled: ExecutionStatus.CANCELLED,
    Interrupted: ExecutionStatus.INTERRUPTED,
}
# Beyond a function's time limit: room to start a worker, to load a model, and for a busy database.
_GRACE = dt.timedelta(minutes=5)


def deadline_after(seconds: float) -> dt.datetime:
    """Return the time after which work that may take `seconds` counts as lost, whatever became of its owner."""
    return now() + dt.timedelta(seconds=seconds) + _GRACE


# Beginning


def new_execution(function: str, kind: ExecutionKind, caller_name: str) -> Execution:
    """Return the record of an execution that begins now. It is not stored yet."""
    moment = now()
    return Execution(new_id(moment), function, kind, ExecutionStatus.STARTED.value, caller_name, moment)


def new_retry(failed: Execution, delay: dt.timedelta) -> Execution:
    """Return the record of the next attempt at a call, which is to begin after `delay`. It is not stored yet."""
    retry = new_execution(failed.function, "call", failed.caller)
    retry.retry_of = failed.id
    retry.attempt = failed.attempt + 1
    retry.background = True
    if delay:
        retry.not_before = retry.started_at + delay
    same_code = ("version", "content_hash")
    same_call = ("token_id", "arguments", "headers", "files_in", "request_id", "on_behalf_of", "payloads")
    same_cause = ("trigger", "triggered_by", "chain_id", "ancestry")
    for name in (*same_code, *same_call, *same_cause):
        setattr(retry, name, getattr(failed, name))
    return retry


def store_started(
    database: Database,
    record: Execution,
    seconds: float,
    inputs: str | None,
    arguments_text: str | None = None,
) -> None:
    """Commit an execution that this process is about to run, for at most `seconds`.

    `inputs` are its encrypted arguments, which are kept only if it may be retried after a crash.
    `arguments_text` spares encoding the record's arguments.
    """
    record.expires_at = deadline_after(seconds)
    execution_writes.insert_and_commit(database, record, arguments_text, owner=processes.me(), inputs=inputs)


def store_rows(
    database: Database, replaced_id: str | None, records: Sequence[Execution], batch_key: str | None
) -> None:
    """Commit records for rows of a batch that this process runs, in place of the started record that held them.

    Raises Unavailable, with nothing written, if that record has been ended by recovery.
    """
    write = partial(execution_writes.store_rows, database, replaced_id, records, processes.me(), batch_key)
    if replaced_id is None:
        write()
    elif not retry_during_outage(write):
        raise Unavailable("Some rows were given up for lost while they ran. Run the batch again.")


def start_in_free_slot(
    database: Database, record: Execution, slots: int, seconds: float, inputs: str | None
) -> bool:
    """Do as `store_started` does, unless all of the function's slots are taken. Return whether it has started."""
    with database.write() as connection:
        if concurrency.free_slots(connection, record.function, slots) <= 0:
            return False
        record.started_at = now()
        record.expires_at = deadline_after(seconds)
        execution_writes.add(connection, record, owner=processes.me(), inputs=inputs)
    return True


def mark_waiting(record: Execution, confirmation_seconds: float | None) -> None:
    """Make a new record queued or, with `confirmation_seconds`, await confirmation for that long. Nothing is stored."""
    if confirmation_seconds is None:
        record.status = ExecutionStatus.QUEUED.value
    else:
        record.status = ExecutionStatus.AWAITING_CONFIRMATION.value
        record.expires_at = now() + dt.timedelta(seconds=confirmation_seconds)


def store_skipped(
    connection: Connection, record: Execution, reason: Skipped, key: IdempotencyKey | None
) -> None:
    """Store the execution of a trigger that will not be run."""
    record.status = ExecutionStatus.SKIPPED.value
    record.finished_at = record.started_at
    record.error = str(reason)
    record.error_code = reason.code
    execution_writes.add(connection, record, **key_columns(key))


# While it is unfinished


def confirm(connection: Connection, execution_id: str, reviewer: str) -> bool:
    """Queue an execution that awaits confirmation. Return False if it does not."""
    return unfinished.update_if(
        connection,
        "execution",
        execution_id,
        [ExecutionStatus.AWAITING_CONFIRMATION],
        status=ExecutionStatus.QUEUED,
        confirmed_by=reviewer,
        expires_at=None,
    )


def claim(connection: Connection, execution_id: str) -> bool:
    """Start a queued execution as this process's own. Return False if it is no longer queued."""
    return unfinished.update_if(connection, "execution", execution_id, [ExecutionStatus.QUEUED], **_claimed())


def claim_if_unrestricted(database: Database, execution_id: str) -> bool:
    """Do as `claim` does and commit, with one statement, if the execution needs no slot and cannot be paused."""
    return queued_executions.update_if_unrestricted(database, execution_id, **_claimed())


def _claimed() -> dict[str, Any]:
    return {
        "status": ExecutionStatus.STARTED.value,
        "owner": processes.me(),
        "started_at": now(),
        "expires_at": deadline_after(limits.MAX_TIMEOUT_SECONDS),
    }


def extend_deadline(connection: Connection, execution_id: str, seconds: float) -> None:
    """Give a started execution `seconds` from now before it counts as lost."""
    deadline = deadline_after(seconds)
    unfinished.update_if(
        connection, "execution", execution_id, [ExecutionStatus.STARTED], expires_at=deadline
    )


def ask_to_stop(connection: Connection, execution_id: str, who: str) -> bool:
    """Mark a started execution, so that the process that runs it cancels it. Return False if it is not running.

    For a row of a batch, that also cancels the unfinished rows that were started together with it.
    """
    stored_id = executions.stored_id_of(connection, execution_id)
    return unfinished.update_if(
        connection, "execution", stored_id, [ExecutionStatus.STARTED], cancelled_by=who
    )


# Ending


def mark_succeeded(record: Execution) -> None:
    """Fill in the end of a record whose function returned. Nothing is stored."""
    _mark_ended(record, ExecutionStatus.SUCCEEDED)


def mark_failed(record: Execution, error: FunctionzError) -> None:
    """Fill in the end of a record whose function was run and did not return. Nothing is stored."""
    _mark_error(record, error, ExecutionStatus.FAILED)


def mark_refused(record: Execution, error: FunctionzError) -> None:
    """Fill in the end of a record whose function was never run. Nothing is stored."""
    _mark_error(record, error, ExecutionStatus.REFUSED)


def _mark_error(record: Execution, error: FunctionzError, usual_status: ExecutionStatus) -> None:
    """Copy the error into the record, and tell the error which record is its own."""
    _mark_ended(record, _STATUS_OF_ERROR.get(type(error), usual_status))
    record.error = str(error)
    record.error_code = error.code
    record.traceback = error.traceback
    error.execution_id = record.id


def _mark_ended(record: Execution, status: ExecutionStatus) -> None:
    record.status = status.value
    record.finished_at = now()
    record.duration_ms = (record.finished_at - record.started_at).total_seconds() * 1000
    record.expires_at = None


def cancel_waiting(connection: Connection, execution_id: str, reason: str) -> bool:
    """Cancel an execution that has not started. Return False if it has."""
    return _end(connection, execution_id, WAITING, Cancelled(reason))


def expire_confirmation(connection: Connection, execution_id: str) -> bool:
    """Cancel an execution that has waited too long for a confirmation. Return False if it has just been given one."""
    error = Cancelled("Nobody confirmed it in time.")
    return _end(connection, execution_id, [ExecutionStatus.AWAITING_CONFIRMATION], error)


def abandon(connection: Connection, execution_id: str, reason: str) -> None:
    """End an unfinished execution that must never run again. It is not retried, and fires no trigger."""
    if not cancel_waiting(connection, execution_id, reason):
        _end(connection, execution_id, [ExecutionStatus.STARTED], Interrupted(reason))


def _end(
    connection: Connection, execution_id: str, expected: Collection[ExecutionStatus], error: FunctionzError
) -> bool:
    return unfinished.update_if(
        connection,
        "execution",
        execution_id,
        expected,
        status=_STATUS_OF_ERROR[type(error)],
        error=str(error),
        error_code=error.code,
        finished_at=now(),
        inputs=None,
        expires_at=None,
    )
