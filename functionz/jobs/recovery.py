"""Deals with the work of processes that have died. Every library does this on opening, and servers often."""

import math
import time
from contextlib import suppress

from functionz import limits, telemetry
from functionz.engine.engine import Engine
from functionz.engine.ledger import close, fields_of
from functionz.errors import DiskFull, Interrupted
from functionz.jobs import polls
from functionz.records.executions import Execution
from functionz.store import processes, requests, unfinished
from functionz.store.database import Connection, Database
from functionz.values.ids import now

_DIED = "The process that ran it ended first."
# Calls wait while a batch is written, and the rest of the upkeep waits for all of them.
_BATCH, _BATCHES = 50, 10


def recover(database: Database, engine: Engine) -> None:
    """End or requeue abandoned work. On a full disk or without the key, that is left for a later time."""
    with suppress(DiskFull):
        _recover(database, engine)


def _recover(database: Database, engine: Engine) -> None:
    with database.connect() as connection:
        executions, asked = (
            unfinished.unattended(connection, "execution"),
            unfinished.unattended(connection, "request"),
        )
        servers = processes.servers(connection) if executions or asked else {}
    attended = processes.attended()
    if (executions or asked) and engine.keys.fault():
        return

    def abandoned(item: unfinished.Unfinished) -> bool:
        if item.owner == processes.me() and item.status in ("started", "running") and item.id not in attended:
            return True
        overdue = item.expires_at is not None and item.expires_at <= now()
        return overdue or (
            item.owner is not None and not servers.get(item.owner, not processes.has_ended(item.owner))
        )

    for item in executions:
        if abandoned(item):
            _recover_execution(database, engine, item)
    if engine.queue.server and any(item.status == "queued" for item in executions):
        _take_up_queued(database, engine)
    for item in asked:
        if abandoned(item) or item.status == "queued":
            _recover_request(database, engine, item)
    if executions:
        engine.queue.wake()
    if asked:
        engine.queue.wake("request")


def wait(database: Database, engine: Engine, key: str, seconds: float | None) -> Execution:
    """The record once it has ended, or as it stands when the time is up."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    while (
        record := polls.current(database, key)
    ).status in unfinished.UNFINISHED and time.monotonic() < deadline:
        time.sleep(polls.POLL_SECONDS)
        if engine.queue.server is None:
            recover(database, engine)
    return record


def _recover_execution(database: Database, engine: Engine, item: unfinished.Unfinished) -> None:
    record = polls.current(database, item.id)
    if record.status != item.status:
        return
    if record.status == "started":
        cause = "The database was away when it ended." if item.owner == processes.me() else _DIED
        close(
            record, Interrupted(f"{cause} The function may have done some or all of its work."), "interrupted"
        )
        record.duration_ms = None
        engine.ledger.finish(record, None, retry=True)
        telemetry.ended("execution", 0, fields_of(record))
    elif record.parent_id:
        polls.withdraw(database, record.id, "Its caller ended before it could run.")
    elif record.status == "queued" and engine.queue.server:
        with database.write() as connection:
            engine.queue.dispatch(connection, "execution", record.id, None)


def _take_up_queued(database: Database, engine: Engine) -> None:
    """What a process with no server has queued. Of several servers, one hands each job over."""
    for _ in range(_BATCHES):
        with database.write() as connection:
            keys = unfinished.hold_undispatched(connection, _BATCH)
            for key in keys:
                engine.queue.dispatch(connection, "execution", key, None)
        if len(keys) < _BATCH:
            return


def _recover_request(database: Database, engine: Engine, item: unfinished.Unfinished) -> None:
    if item.status == "queued" and not engine.queue.server:
        return
    with database.change() as connection:
        request = requests.get(connection, item.id)
        if (
            request.status == "running"
            and unfinished.read(connection, "request", item.id, "owner") == item.owner
        ):
            if request.can_begin_again(limits.RETRIES):
                request.status, request.attempt = "queued", request.attempt + 1
            else:
                request.status, request.finished_at = "done" if request.has_answer else "failed", now()
                request.error, request.error_code = _DIED, Interrupted.code
                requests.update(connection, request, inputs=None)
            requests.update(connection, request, owner=None, dispatched=None, expires_at=None)
        engine.queue.dispatch(connection, "request", item.id, None)


def give_up_unfinished(connection: Connection) -> int:
    """For a library that has been restored. What was queued or running then may since have run, and must not again."""
    calls = unfinished.unfinished(connection, "execution")
    asked = unfinished.unfinished(connection, "request")
    give_up(connection, calls, asked, "It was unfinished when the backup was made.")
    return len(calls) + len(asked)


def give_up(connection: Connection, calls: list[str], asked: list[str], reason: str) -> None:
    """End unfinished executions and requests without running them, and drop their inputs."""
    for key in calls:
        if not polls.end_waiting(connection, key, reason):
            ending = {
                "status": "interrupted",
                "error": reason,
                "error_code": Interrupted.code,
                "finished_at": now(),
            }
            unfinished.move(connection, "execution", key, ["started"], inputs=None, expires_at=None, **ending)
    for request in (requests.get(connection, key) for key in asked):
        request.status, request.finished_at = "done" if request.has_answer else "failed", now()
        request.error, request.error_code = reason, Interrupted.code
        requests.update(connection, request, inputs=None, owner=None, dispatched=None, expires_at=None)
