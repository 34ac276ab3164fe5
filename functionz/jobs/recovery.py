"""Ends or requeues the jobs of processes that have died.

Every library does this when it is opened, and a server does it every second.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from functionz.access.keys import Keys
from functionz.errors import DiskFull, Interrupted
from functionz.jobs import execution_states, polling, request_states, results
from functionz.jobs.queue import Queue
from functionz.records.executions import Execution
from functionz.records.statuses import UNFINISHED, ExecutionStatus, RequestStatus
from functionz.store import processes, requests, unfinished
from functionz.store.database import Connection, Database
from functionz.store.unfinished import Unfinished
from functionz.values.ids import now

_DIED = "The process that ran it ended first."


class Recovery:
    """Finds the jobs that no living process is responsible for."""

    def __init__(
        self,
        database: Database,
        keys: Keys,
        queue: Queue,
        finish_interrupted: Callable[[Execution], None],
        finish_unconfirmed: Callable[[str], None],
    ):
        """`finish_interrupted` stores the end of an execution, and retries it or fires its failure triggers.

        `finish_unconfirmed` cancels a background run whose confirmation is overdue, and fires those triggers.
        """
        self._finish_unconfirmed = finish_unconfirmed
        self._database = database
        self._keys = keys
        self._queue = queue
        self._finish_interrupted = finish_interrupted

    def recover(self) -> None:
        """End or requeue abandoned jobs. On a full disk or without the key, that is left for a later time."""
        with suppress(DiskFull):
            self._recover()

    def recover_unless_serving(self) -> None:
        """Recover while waiting for a job, unless this process's server does that anyway."""
        if self._queue.server is None:
            self.recover()

    def wait_for_execution(self, execution_id: str, seconds: float | None) -> Execution:
        """Return the record once it has ended, or as it stands after `seconds`."""
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        while True:
            record = results.current_record(self._database, execution_id)
            if record.status not in UNFINISHED or time.monotonic() >= deadline:
                return record
            polling.pause(record.token_id, results.POLL_SECONDS)
            self.recover_unless_serving()

    def _recover(self) -> None:
        with self._database.connect() as connection:
            open_executions = unfinished.outside_the_queue(connection, "execution")
            open_requests = unfinished.outside_the_queue(connection, "request")
            if not open_executions and not open_requests:
                return
            servers = processes.servers(connection)
        attended = processes.attended()
        if self._keys.fault():
            return

        for job in open_executions:
            if _is_abandoned(job, servers, attended):
                self._recover_execution(job)
        for job in open_requests:
            if _is_abandoned(job, servers, attended):
                self._recover_request(job)

    def _recover_execution(self, job: Unfinished) -> None:
        record = results.current_record(self._database, job.id)
        if record.status != job.status:
            return
        if record.status == ExecutionStatus.STARTED:
            cause = "The database was away when it ended." if job.owner == processes.me() else _DIED
            error = Interrupted(f"{cause} The function may have done some or all of its work.")
            execution_states.mark_failed(record, error)
            # Nobody knows how long it ran.
            record.duration_ms = None
            self._finish_interrupted(record)
        elif record.status == ExecutionStatus.AWAITING_CONFIRMATION and record.background:
            self._finish_unconfirmed(record.id)
        elif record.parent_id:
            with self._database.write() as connection:
                execution_states.cancel_waiting(
                    connection, record.id, "Its caller ended before it could run."
                )
        elif record.status == ExecutionStatus.QUEUED and self._queue.server:
            with self._database.write() as connection:
                self._queue.dispatch(connection, "execution", record.id)

    def _recover_request(self, job: Unfinished) -> None:
        with self._database.change() as connection:
            request = requests.get(connection, job.id)
            owner = unfinished.read(connection, "request", job.id, "owner")
            if request.status == RequestStatus.RUNNING and owner == job.owner:
                request_states.retry_or_abandon(connection, request, _DIED)


def _is_abandoned(job: Unfinished, servers: dict[str, bool], attended: set[str]) -> bool:
    """Whether the job's owner has died, has let its deadline pass, or is this process and has dropped it.

    `servers` says of each server whether it is alive. `attended` holds the jobs that this process is running.
    """
    is_running = job.status in (ExecutionStatus.STARTED, RequestStatus.RUNNING)
    if is_running and job.owner == processes.me() and job.id not in attended:
        return True
    if job.expires_at is not None and job.expires_at <= now():
        return True
    if job.owner is None:
        return False
    if job.owner in servers:
        return not servers[job.owner]
    return processes.has_ended(job.owner)


def abandon_all(connection: Connection) -> int:
    """End every unfinished job of a library that has just been restored, and return their number.

    What was queued or running when the backup was made may since have run, and must not run again.
    """
    execution_ids = unfinished.all_ids(connection, "execution")
    request_ids = unfinished.all_ids(connection, "request")
    abandon(connection, execution_ids, request_ids, "It was unfinished when the backup was made.")
    return len(execution_ids) + len(request_ids)


def abandon(connection: Connection, execution_ids: list[str], request_ids: list[str], reason: str) -> None:
    """End unfinished executions and requests without running them, and drop their inputs."""
    for execution_id in execution_ids:
        execution_states.abandon(connection, execution_id, reason)
    for request_id in request_ids:
        request_states.abandon(connection, requests.get(connection, request_id), reason)
