"""Runs queued jobs on DBOS, for as long as a server or a worker is up.

The records are the truth, and a workflow is only a turn at running them (`turns.py`). So it does no harm if a
workflow is delivered twice, and one that is lost is asked for again.
"""

import datetime as dt
import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, _workflow_commands

from functionz import limits
from functionz.background import heartbeats
from functionz.background.periodic import repeating
from functionz.background.schedules import Schedules
from functionz.background.turns import RunJob, Turns
from functionz.errors import Conflict, Unavailable
from functionz.jobs.queue import Queue
from functionz.jobs.recovery import Recovery
from functionz.settings import Settings
from functionz.store import processes, ready_jobs, unfinished
from functionz.store.database import Database
from functionz.store.ready_jobs import Lane
from functionz.store.unfinished import JobKind
from functionz.values.ids import now

# DBOS stores these names with each job, so they must never change.
_APPLICATION = "functionz"
_JOB_WORKFLOW = "run"
_SCHEDULE_WORKFLOW = "due"
_QUEUE_OF_LANE: dict[Lane, str] = {
    "execution": "functionz-executions",
    "request": "functionz-requests",
    "agent": "functionz-agents",
}
# DBOS leaves alone the jobs of any other version. Ours hold only identifiers, so this never changes either.
_VERSION = "1"

_LANES_OF_KIND: dict[JobKind, list[Lane]] = {"execution": ["execution"], "request": ["request", "agent"]}
_ENDED_STATUSES = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_DELETED_AT_ONCE = 5000
_DBOS_CONNECTIONS = 6
# After the running jobs have been interrupted, they get this long to store their ends.
_FINISHING_SECONDS = 5
_TICK_SECONDS = 1.0
_SECONDS_BETWEEN_TIDYINGS = 10
# How long a turn waits for another job. Waiting takes a thread, and no CPU.
_TURN_WAIT_SECONDS = 60
# For DBOS's polls that we have no use for. A queue is woken whenever a turn is put into it.
_SELDOM_SECONDS = 60.0
_DBOS_SWEEP_SECONDS = 1.0
# How soon DBOS notices a new or a changed schedule. It fires those that it knows on time.
_SCHEDULE_POLL_SECONDS = 2.0
# Long enough for DBOS to have recorded the end of the turn that frees a place.
_WAKE_DELAY_SECONDS = 0.02
_ONE_RUNNER_IN_A_PROCESS = threading.Lock()


class Runner:
    """The background server of one process. It is used once, through `running`."""

    def __init__(
        self,
        *,
        settings: Settings,
        database: Database,
        queue: Queue,
        recovery: Recovery,
        schedules: Schedules,
        run_execution: RunJob,
        run_request: Callable[[str], None],
        seal_soon: Callable[[], None],
        other_upkeep: Callable[[], None],
        shutdown: threading.Event,
    ):
        """`seal_soon` has the ended records sealed. `other_upkeep` is called every second.

        The runner sets `shutdown` when the running jobs have used up their time to finish.
        """
        self._settings = settings
        self._database = database
        self._queue = queue
        self._recovery = recovery
        self._schedules = schedules
        self._run_request = run_request
        self._seal_soon = seal_soon
        self._other_upkeep = other_upkeep
        self._shutdown = shutdown
        self._client: DBOSClient | None = None
        self._closing = threading.Event()
        self._turns: dict[Lane, Turns] = {
            "execution": self._new_turns("execution", settings.concurrency, run_execution),
            "request": self._new_turns("request", limits.BACKGROUND_REQUESTS, self._run_request_in_turn),
            "agent": self._new_turns("agent", settings.concurrency, self._run_request_in_turn),
        }
        self._tidied_at = -math.inf
        self._stop_deadline: float | None = None
        self._shutdown_timer = threading.Timer(settings.shutdown_seconds, shutdown.set)
        self._shutdown_timer.daemon = True

    # Starting and stopping

    @contextmanager
    def running(self, port: int | None) -> Iterator[None]:
        """Run jobs and schedules while the block lasts. What is still queued then stays for the next process."""
        if not _ONE_RUNNER_IN_A_PROCESS.acquire(blocking=False):
            raise Conflict("This process already runs a library's background work, and DBOS allows only one.")
        dbos_log = logging.getLogger("dbos")
        # The stack undoes these in the reverse order.
        with ExitStack() as stack:
            stack.callback(_ONE_RUNNER_IN_A_PROCESS.release)
            stack.enter_context(heartbeats.reporting_alive(self._database, port))
            dbos_log.addFilter(self._shorten_full_disk)
            stack.callback(dbos_log.removeFilter, self._shorten_full_disk)
            stack.callback(self._destroy_dbos)
            schedule_workflow = self._launch_dbos()
            stack.enter_context(self._queue.served_by(self))
            stack.callback(self._wait_for_running_jobs)
            keep_up = partial(self._keep_up, schedule_workflow)
            stack.enter_context(repeating("upkeep", keep_up, _TICK_SECONDS, self._closing))
            yield

    def _launch_dbos(self) -> Callable[..., None]:
        """Start DBOS with our workflows and queues. Return the workflow that schedules start."""
        serializer = DBOSPortableJSONSerializer()
        config: DBOSConfig = {
            "name": _APPLICATION,
            "application_version": _VERSION,
            "executor_id": processes.me(),
            "system_database_url": self._database.url,
            "serializer": serializer,
            "log_level": "ERROR",
            "sys_db_pool_size": _DBOS_CONNECTIONS,
            "scheduler_polling_interval_sec": _SCHEDULE_POLL_SECONDS,
        }
        if self._database.is_pooled():
            _keep_nothing_in_sessions(config)
        _set_sweep_interval(is_sqlite=self._database.file is not None)
        DBOS(config=config)

        @DBOS.workflow(name=_JOB_WORKFLOW)
        def run(lane: Lane, job_id: str) -> None:
            # Earlier releases named one job in each workflow. Such a workflow is now a turn like any other.
            DBOS.run_step(None, self._take_turn, lane)

        @DBOS.workflow(name=_SCHEDULE_WORKFLOW)
        def due(moment: dt.datetime, name: Any) -> None:
            DBOS.run_step(None, self._schedules.fire, name, dt.datetime.fromisoformat(str(moment)))

        self._client = DBOSClient(
            application_name=_APPLICATION,
            lazy=True,
            system_database_url=self._database.url,
            serializer=serializer,
        )
        # DBOS's own migrations are not safe for two processes at once on SQLite, or behind a pooler.
        with self._database.startup_lock(), self._database.translating_errors():
            DBOS.launch()
            for lane, turns in self._turns.items():
                DBOS.register_queue(
                    _QUEUE_OF_LANE[lane],
                    worker_concurrency=turns.places,
                    polling_interval_sec=_SELDOM_SECONDS,
                    on_conflict="always_update",
                )
        return due

    def begin_to_stop(self) -> float:
        """Take no more jobs, and interrupt whatever still runs after a while. Return the seconds left in all."""
        if self._stop_deadline is None:
            self._stop_deadline = time.monotonic() + self._settings.shutdown_seconds + _FINISHING_SECONDS
            self._closing.set()
            for turns in self._turns.values():
                turns.close()
            self._shutdown_timer.start()
        return self._stop_deadline - time.monotonic()

    def _wait_for_running_jobs(self) -> None:
        while self.begin_to_stop() > 0 and any(turns.are_running for turns in self._turns.values()):
            time.sleep(_TICK_SECONDS / 20)
        self._shutdown_timer.cancel()
        self._shutdown_timer.join()
        # The library may be used further, without a server.
        self._shutdown.clear()

    def _destroy_dbos(self) -> None:
        self._closing.set()
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=1)
        if self._client:
            self._client.destroy()

    def _shorten_full_disk(self, record: logging.LogRecord) -> bool:
        """As a filter on DBOS's log, replace the traceback of a full disk with the message that names the remedy."""
        if record.exc_info and record.exc_info[1]:
            error = self._database.recognise_full_disk(record.exc_info[1])
            if error:
                record.msg = f"{record.msg} {error}"
                record.exc_info = None
        return True

    # Turns

    def wake(self, kind: JobKind) -> None:
        """Look for new jobs now, and not at the next upkeep."""
        for lane in _LANES_OF_KIND[kind]:
            self._turns[lane].wake()

    def _new_turns(self, lane: Lane, places: int, run_job: RunJob) -> Turns:
        return Turns(places, partial(self._queue.next_job, lane), run_job, partial(self._ask_for_turn, lane))

    def _ask_for_turn(self, lane: Lane) -> None:
        """Have DBOS start a turn. After an outage, the upkeep finds the jobs still ready and asks again."""
        assert self._client is not None
        queue_name = _QUEUE_OF_LANE[lane]
        options: Any = {
            "workflow_name": _JOB_WORKFLOW,
            "queue_name": queue_name,
            # A server of an earlier release expects three parts.
            "workflow_id": f"{lane}:turn:{secrets.token_hex(8)}",
            "app_version": _VERSION,
        }
        with suppress(Unavailable), self._database.write() as connection:
            self._client.enqueue_in_transaction(connection, options, lane, "")
        self._wake_queue(lane)

    def _wake_queue(self, lane: Lane) -> None:
        if not self._closing.is_set():
            DBOS.wake_queue(_QUEUE_OF_LANE[lane])

    def _take_turn(self, lane: Lane) -> None:
        # After an outage, the upkeep recovers the job that was running and asks for another turn.
        with suppress(Unavailable):
            self._turns[lane].take_turn(_TURN_WAIT_SECONDS)
        # DBOS would otherwise notice the free place only at its next poll.
        threading.Timer(_WAKE_DELAY_SECONDS, self._wake_queue, [lane]).start()

    def _run_request_in_turn(self, request_id: str, after_claim: Callable[[], None]) -> None:
        # Two turns may so choose the same request. One of them claims it, and the other looks again.
        after_claim()
        self._run_request(request_id)

    # Upkeep

    def _keep_up(self, schedule_workflow: Callable[..., None]) -> None:
        """Do what is due. While every record is sealed there is no job, and this costs next to nothing."""
        self._other_upkeep()
        with self._database.connect() as connection:
            has_jobs = unfinished.any_unsealed(connection)
        is_tidying_due = time.monotonic() - self._tidied_at >= _SECONDS_BETWEEN_TIDYINGS
        if has_jobs or is_tidying_due:
            # First, because retention may be what makes room for the rest.
            self._seal_soon()
        if has_jobs:
            self._recovery.recover()
            self._queue.release_held()
            self._wake_for_ready_jobs()
        self._schedules.catch_up()
        with self._database.translating_errors():
            self._schedules.apply(schedule_workflow)
            if is_tidying_due:
                self._tidied_at = time.monotonic()
                self._recover_workflows()
                _delete_needless_workflows()

    def _wake_for_ready_jobs(self) -> None:
        """Notice the jobs that no call has announced, such as those that another process has queued."""
        for lane, turns in self._turns.items():
            with self._database.connect() as connection:
                ready = ready_jobs.oldest_of_each_token(connection, lane)
            if ready:
                turns.wake()

    def _recover_workflows(self) -> None:
        """Requeue the workflows of dead processes, which DBOS does not notice by itself."""
        taken = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        with self._database.connect() as connection:
            servers = processes.servers(connection)
        executors = {workflow.executor_id for workflow in taken if workflow.executor_id}
        dead = sorted(executor for executor in executors if not servers.get(executor))
        if dead:
            DBOS.recover_workflows(dead)
        heartbeats.forget_dead(self._database, servers)


def _delete_needless_workflows() -> None:
    """Keep DBOS's tables small: delete the workflows that have ended, and the turns that no process has taken."""
    find = partial(DBOS.list_workflows, limit=_DELETED_AT_ONCE, load_input=False, load_output=False)
    long_ago = now() - dt.timedelta(seconds=_TURN_WAIT_SECONDS)
    needless = find(status=_ENDED_STATUSES)
    needless += find(status="ENQUEUED", name=_JOB_WORKFLOW, end_time=long_ago.isoformat())
    if needless:
        DBOS.delete_workflows([workflow.workflow_id for workflow in needless])


def _set_sweep_interval(is_sqlite: bool) -> None:
    """Set how often DBOS looks for delayed and overdue workflows, of which we have none. It has no option for it.

    On SQLite each look takes the write lock twice. On PostgreSQL the interval stays, because the same loop
    decides which server fires the schedules when another has died.
    """
    _workflow_commands._BACKGROUND_JOBS_INTERVAL_SEC = _SELDOM_SECONDS if is_sqlite else _DBOS_SWEEP_SECONDS


def _keep_nothing_in_sessions(config: DBOSConfig) -> None:
    """Configure DBOS for a pooler, where each transaction may get another of PostgreSQL's sessions."""
    # DBOS listens only for its messages, events and streams, which we do not use. Queues are polled.
    config["use_listen_notify"] = False
    # DBOS would set this for the session, and so for the pooler's other clients.
    config["sys_db_idle_transaction_timeout_sec"] = 0
    config["db_engine_kwargs"] = {"connect_args": {"prepare_threshold": None}}
