"""Following, confirming and cancelling executions that another thread or process may be running."""

import time

from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.engine.ledger import close
from functionz.errors import AwaitingConfirmation, Cancelled, Conflict, Forbidden, FunctionzError
from functionz.jobs.queue import Pending, Queue
from functionz.records.executions import Execution, Result
from functionz.store import executions, processes, unfinished
from functionz.store.database import Connection, Database
from functionz.values.ids import now

POLL_SECONDS = 0.05
_WAITING = ("queued", "awaiting_confirmation")


def end_waiting(connection: Connection, key: str, reason: str, among: tuple[str, ...] = _WAITING) -> bool:
    record = executions.get(connection, key)
    close(record, Cancelled(reason), "cancelled")
    ending = {name: getattr(record, name) for name in ("status", "error", "error_code", "finished_at")}
    return unfinished.move(connection, "execution", key, among, inputs=None, expires_at=None, **ending)


def withdraw(database: Database, key: str, reason: str) -> None:
    with database.write() as connection:
        end_waiting(connection, key, reason)


def current(database: Database, key: str) -> Execution:
    """The record, ended first if its wait for a confirmation has run out."""
    with database.connect() as connection:
        record = executions.get(connection, key)
    if record.status == "awaiting_confirmation" and record.expires_at and record.expires_at <= now():
        with database.write() as connection:
            end_waiting(connection, key, "Nobody confirmed it in time.", ("awaiting_confirmation",))
            return executions.get(connection, key)
    return record


def settled(database: Database, key: str) -> Execution:
    """The record once it is neither queued nor running, or once whoever ran it is gone."""
    while (record := current(database, key)).status in ("queued", "started"):
        with database.connect() as connection:
            owner = unfinished.read(connection, "execution", key, "owner")
        if (owner and processes.has_ended(owner)) or (record.expires_at and record.expires_at <= now()):
            break
        time.sleep(POLL_SECONDS)
    return record


def error_of(record: Execution) -> FunctionzError:
    if record.status == "awaiting_confirmation":
        return AwaitingConfirmation.of(record.function, record.id)
    kind = FunctionzError.for_code(record.error_code or "interrupted")
    unknown = "Its process ended first." if record.finished_at is None else _not_kept(record)
    return kind(record.error or unknown, execution_id=record.id, traceback=record.traceback)


def _not_kept(record: Execution) -> str:
    return f"That call of {record.function} has ended ({record.status}), and its payloads were {record.payloads}."


def recorded_result(record: Execution) -> Result:
    if record.status == "succeeded" and record.payloads != "kept":
        raise Conflict(_not_kept(record), execution_id=record.id)
    return result_of(record, approved=record.kind == "call")


def result_of(record: Execution, approved: bool) -> Result:
    if record.status != "succeeded":
        raise error_of(record)
    return Result(record.id, record.version, record.result, record.output, approved, record.files)


class Decisions:
    def __init__(self, database: Database, queue: Queue, history: History):
        self._database = database
        self._queue = queue
        self._history = history

    def confirm(self, caller: Caller, key: str, pending: Pending) -> None:
        caller.require("review")
        record = current(self._database, self._history.execution(caller, key).id)
        with self._database.write() as connection:
            confirmed = {"status": "queued", "confirmed_by": caller.name, "expires_at": None}
            if not unfinished.move(connection, "execution", key, ["awaiting_confirmation"], **confirmed):
                status = executions.get(connection, key).status
                raise Conflict(
                    f"It is not waiting for a confirmation: it is {status}. {record.error or ''}".strip()
                )
            caller.record(connection, "confirmed", f"{record.function}@{record.version}", execution_id=key)
            # A nested call is claimed by its caller, which is waiting for it.
            if record.parent_id is None:
                self._queue.dispatch(connection, "execution", key, pending)

    def cancel(self, caller: Caller, record: Execution) -> None:
        """What waits ends at once. What runs is killed by its own process, within a moment."""
        caller.require("call")
        key = record.id
        if record.token_id != caller.token_id and not caller.can("review"):
            raise Forbidden(f"{caller.name} may cancel only its own executions.")
        with self._database.write() as connection:
            ended = end_waiting(connection, key, f"{caller.name} cancelled it before it ran.")
            if not ended and not unfinished.move(
                connection, "execution", key, ["started"], cancelled_by=caller.name
            ):
                if (status := executions.get(connection, key).status) == "cancelled":
                    return
                raise Conflict(f"It has ended already: it is {status}.")
            caller.record(connection, "cancelled", record.function, execution_id=key)
