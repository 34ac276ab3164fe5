"""Runs queued jobs on DBOS, for as long as a server or a worker is up.

DBOS carries only identifiers, and the records are the truth. A workflow may be delivered twice. That is
harmless, because its first act is to claim the record.
"""

import datetime as dt
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, WorkflowStatus

from functionz import limits
from functionz.access.keys import Keys
from functionz.background import heartbeats
from functionz.background.periodic import TICK_SECONDS, repeating
from functionz.background.schedules import Schedules
from functionz.errors import Conflict
from functionz.jobs.queue import Queue
from functionz.jobs.recovery import Recovery
from functionz.settings import Settings
from functionz.store import processes, unfinished
from functionz.store.database import Connection, Database
from functionz.store.unfinished import JobKind
from functionz.values.ids import now

# DBOS stores these names with each job, so they must never change.
_APPLICATION = "functionz"
_JOB_WORKFLOW = "run"
_SCHEDULE_WORKFLOW = "due"
_EXECUTION_QUEUE = "functionz-executions"
_REQUEST_QUEUE = "functionz-requests"
_AGENT_QUEUE = "functionz-agents"
# DBOS leaves alone the jobs of any other version. Ours hold only identifiers, so this never changes either.
_VERSION = "1"

_QUEUES_OF_KIND = {"execution": [_EXECUTION_QUEUE], "request": [_REQUEST_QUEUE, _AGENT_QUEUE]}
_ENDED_STATUSES = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_DELETED_AT_ONCE = 500
_DBOS_CONNECTIONS = 6
# After the running jobs have been interrupted, they get this long to store their ends.
_FINISHING_SECONDS = 5
# Far longer than DBOS takes to begin a job that it has taken, or to record its end.
_STALLED_SECONDS = 5
# Long enough for DBOS to have recorded the end of the job that frees a place.
_WAKE_DELAY_SECONDS = 0.02
_ONE_RUNNER_IN_A_PROCESS = threading.Lock()


class Runner:
    """The background server of one process. It is used once, through `running`."""

    def __init__(
        self,
        *,
        settings: Settings,
        database: Database,
        keys: Keys,
        queue: Queue,
        recovery: Recovery,
        schedules: Schedules,
        run_job: Mapping[JobKind, Callable[[str], None]],
        other_upkeep: Callable[[], None],
        shutdown: threading.Event,
    ):
        """`run_job` runs a job of each kind by its identifier. `other_upkeep` is called every second.

        The runner sets `shutdown` when the running jobs have used up their time to finish.
        """
        self._settings = settings
        self._database = database
        self._keys = keys
        self._queue = queue
        self._recovery = recovery
        self._schedules = schedules
        self._run_job = run_job
        self._other_upkeep = other_upkeep
        self._shutdown = shutdown
        self._client: DBOSClient | None = None
        self._closing = threading.Event()
        self._workflow_of_thread: dict[int, str | None] = {}
        self._idle_since: dict[str, float] = {}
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
            stack.enter_context(repeating("upkeep", lambda: self._keep_up(schedule_workflow), self._closing))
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
            "scheduler_polling_interval_sec": TICK_SECONDS,
        }
        if self._database.is_pooled():
            _keep_nothing_in_sessions(config)
        DBOS(config=config)

        @DBOS.workflow(name=_JOB_WORKFLOW)
        def run(kind: JobKind, job_id: str) -> None:
            DBOS.run_step(None, self._work_on, kind, job_id)

        @DBOS.workflow(name=_SCHEDULE_WORKFLOW)
        def due(moment: dt.datetime, name: Any) -> None:
            DBOS.run_step(None, self._schedules.fire, name, dt.datetime.fromisoformat(str(moment)))

        self._client = DBOSClient(
            application_name=_APPLICATION,
            lazy=True,
            system_database_url=self._database.url,
            serializer=serializer,
        )
        concurrency = {
            _EXECUTION_QUEUE: self._settings.concurrency,
            _REQUEST_QUEUE: limits.BACKGROUND_REQUESTS,
            _AGENT_QUEUE: self._settings.concurrency,
        }
        # DBOS's own migrations are not safe for two processes at once on SQLite, or behind a pooler.
        with self._database.startup_lock(), self._database.translating_errors():
            DBOS.launch()
            for name, at_once in concurrency.items():
                DBOS.register_queue(name, worker_concurrency=at_once, on_conflict="always_update")
        return due

    def begin_to_stop(self) -> float:
        """Take no more jobs, and interrupt whatever still runs after a while. Return the seconds left in all."""
        if self._stop_deadline is None:
            self._stop_deadline = time.monotonic() + self._settings.shutdown_seconds + _FINISHING_SECONDS
            self._closing.set()
            self._shutdown_timer.start()
        return self._stop_deadline - time.monotonic()

    def _wait_for_running_jobs(self) -> None:
        while self.begin_to_stop() > 0 and self._workflow_of_thread:
            time.sleep(TICK_SECONDS / 4)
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

    # Jobs

    def enqueue(self, connection: Connection, kind: JobKind, job_id: str) -> None:
        """Hand a job to DBOS, within the connection's transaction."""
        assert self._client is not None
        options: Any = {
            "workflow_name": _JOB_WORKFLOW,
            "queue_name": _queue_for(connection, kind, job_id),
            "workflow_id": f"{kind}:{job_id}:{secrets.token_hex(4)}",
            "app_version": _VERSION,
        }
        if kind == "execution":
            not_before = unfinished.read(connection, kind, job_id, "not_before")
            if not_before and not_before > now():
                options["delay_seconds"] = max(0, (not_before - now()).total_seconds())
        self._client.enqueue_in_transaction(connection, options, kind, job_id)

    def wake(self, kind: JobKind) -> None:
        """Have DBOS look for new jobs now, and not at its next poll."""
        if self._closing.is_set():
            return
        for name in _QUEUES_OF_KIND[kind]:
            DBOS.wake_queue(name)

    def _work_on(self, kind: JobKind, job_id: str) -> None:
        self._workflow_of_thread[threading.get_ident()] = DBOS.workflow_id
        try:
            if self._closing.is_set() or self._keys.fault():
                self._queue.give_back(kind, job_id)
            else:
                self._run_job[kind](job_id)
        finally:
            del self._workflow_of_thread[threading.get_ident()]
        # DBOS would otherwise notice the free place only at its next poll.
        threading.Timer(_WAKE_DELAY_SECONDS, self.wake, [kind]).start()

    def _give_back_job_of(self, workflow_id: str) -> None:
        kind, job_id, _ = workflow_id.split(":")
        self._queue.give_back("request" if kind == "request" else "execution", job_id)

    # Upkeep

    def _keep_up(self, schedule_workflow: Callable[..., None]) -> None:
        # First, because retention may be what makes room for the rest.
        self._other_upkeep()
        self._recovery.recover()
        self._queue.release_held()
        self._schedules.catch_up()
        with self._database.translating_errors():
            self._recover_workflows()
            self._schedules.apply(schedule_workflow)
            self._delete_ended_workflows()

    def _recover_workflows(self) -> None:
        """Requeue the workflows of dead processes, which DBOS does not notice by itself."""
        taken = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if self._database.has_been_full():
            self._release_stalled(taken)
        with self._database.connect() as connection:
            servers = processes.servers(connection)
        executors = {workflow.executor_id for workflow in taken if workflow.executor_id}
        dead = sorted(executor for executor in executors if not servers.get(executor))
        if dead:
            DBOS.recover_workflows(dead)
        heartbeats.forget_dead(self._database, servers)

    def _release_stalled(self, taken: list[WorkflowStatus]) -> None:
        """Give back this process's jobs whose end found no room on the disk. Each would keep its place for ever."""
        running = set(self._workflow_of_thread.copy().values())
        own = {
            workflow.workflow_id
            for workflow in taken
            if workflow.name == _JOB_WORKFLOW and workflow.executor_id == processes.me()
        }
        moment = time.monotonic()
        self._idle_since = {idle: self._idle_since.get(idle, moment) for idle in own - running}
        for workflow_id, since in self._idle_since.items():
            if moment - since > _STALLED_SECONDS:
                self._give_back_job_of(workflow_id)
                DBOS.delete_workflows([workflow_id])

    def _delete_ended_workflows(self) -> None:
        """Keep DBOS's tables small. The job of a workflow that failed is given back, in case it is still queued."""
        ended = DBOS.list_workflows(
            status=_ENDED_STATUSES, limit=_DELETED_AT_ONCE, load_input=False, load_output=False
        )
        for workflow in ended:
            if workflow.status != "SUCCESS" and workflow.name == _JOB_WORKFLOW:
                self._give_back_job_of(workflow.workflow_id)
        if ended:
            DBOS.delete_workflows([workflow.workflow_id for workflow in ended])


def _keep_nothing_in_sessions(config: DBOSConfig) -> None:
    """Configure DBOS for a pooler, where each transaction may get another of PostgreSQL's sessions."""
    # DBOS listens only for its messages, events and streams, which we do not use. Queues are polled.
    config["use_listen_notify"] = False
    # DBOS would set this for the session, and so for the pooler's other clients.
    config["sys_db_idle_transaction_timeout_sec"] = 0
    config["db_engine_kwargs"] = {"connect_args": {"prepare_threshold": None}}


def _queue_for(connection: Connection, kind: JobKind, job_id: str) -> str:
    if kind == "execution":
        return _EXECUTION_QUEUE
    # An agent may wait an hour for a person, and must not keep a request's place meanwhile.
    if unfinished.read(connection, kind, job_id, "kind") == "agent":
        return _AGENT_QUEUE
    return _REQUEST_QUEUE
