"""Runs queued work and schedules. DBOS carries only identifiers: the records are the truth.

A workflow may be delivered twice. That is harmless, because its first act is to claim the record.
"""

import datetime as dt
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, get_args

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus

from functionz import limits
from functionz.definitions.triggers import next_time, settled_expression
from functionz.engine.engine import Engine
from functionz.errors import Conflict, Unavailable
from functionz.jobs.recovery import recover
from functionz.settings import Settings
from functionz.store import processes, unfinished, versions
from functionz.store.database import Connection, Database, patiently, revision

_LOG = logging.getLogger("functionz.jobs")
_APPLICATION = "functionz"
# DBOS leaves alone the jobs of any other version. Ours hold only identifiers, so this never changes.
_VERSION = "1"
_TICK_SECONDS = 1.0
_PRUNED_AT_ONCE = 500
_DBOS_CONNECTIONS = 6
_LAST_WORDS_SECONDS = 5
# Far longer than DBOS takes to begin a job that it has taken, or to record its end.
_STALLED_SECONDS = 5
_LINES = {"execution": ["execution"], "request": ["request", "agent"]}
_ONLY_ONE = threading.Lock()


def _queue(kind: str) -> str:
    return f"functionz-{kind}s"


@contextmanager
def _repeating(name: str, task: Callable[[], None], stop: threading.Event) -> Iterator[None]:
    def repeat() -> None:
        said = None
        while not stop.is_set():
            try:
                task()
                said = None
            except Unavailable as error:
                if said != (said := str(error)):
                    _LOG.warning("%s_postponed: %s", name, error)
            except Exception:
                # Nothing else would do the task, so the thread must outlive any fault.
                _LOG.exception("%s_failed", name)
            stop.wait(_TICK_SECONDS)

    (thread := threading.Thread(target=repeat, name=f"functionz-{name}", daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Runner:
    def __init__(
        self,
        database: Database,
        engine: Engine,
        settings: Settings,
        run_request: Callable[[str], None],
        keep_up: Callable[[], None],
    ):
        self._more_upkeep = keep_up
        self._database = database
        self._engine = engine
        self._settings = settings
        self._run = {"execution": engine.run_queued, "request": run_request}
        self._closing = threading.Event()
        self._busy: dict[int, str | None] = {}
        """The workflow that each working thread runs."""
        self._idle_since: dict[str, float] = {}
        self._scheduled_at = -1
        self._stopped_by: float | None = None
        self._interrupting = threading.Timer(settings.shutdown_seconds, setattr, [engine, "stopping", True])
        self._interrupting.daemon = True

    def enqueue(self, connection: Connection, kind: unfinished.Kind, key: str) -> None:
        identity = {"workflow_id": f"{kind}:{key}:{secrets.token_hex(4)}", "app_version": _VERSION}
        # An agent may wait an hour for a person, and must not keep a request's place meanwhile.
        line = (
            "agent"
            if kind == "request" and unfinished.read(connection, kind, key, "kind") == "agent"
            else kind
        )
        options: Any = {"workflow_name": "run", "queue_name": _queue(line), **identity}
        self._client.enqueue_in_transaction(connection, options, kind, key)

    def wake(self, kind: unfinished.Kind = "execution") -> None:
        for line in () if self._closing.is_set() else _LINES[kind]:
            DBOS.wake_queue(_queue(line))

    @contextmanager
    def running(self, port: int | None) -> Iterator[None]:
        if not _ONLY_ONE.acquire(blocking=False):
            raise Conflict("This process already runs a library's background work, and DBOS allows only one.")
        with ExitStack() as stack:
            stack.callback(_ONLY_ONE.release)
            self._report_alive(port)
            stack.callback(self._forget)
            # On a thread of its own: however long the upkeep takes, the others must not take this process for dead.
            stack.enter_context(_repeating("heartbeat", lambda: self._report_alive(port), threading.Event()))
            stack.callback(self._shut_down)
            logging.getLogger("dbos").addFilter(self._shorten_full_disk)
            stack.callback(logging.getLogger("dbos").removeFilter, self._shorten_full_disk)
            self._launch()
            self._engine.queue.server = self
            stack.enter_context(_repeating("upkeep", self._keep_up, self._closing))
            yield

    def _shorten_full_disk(self, record: logging.LogRecord) -> bool:
        """As a filter on DBOS's log, replace the traceback of a full disk with the message that names the remedy."""
        if record.exc_info and record.exc_info[1]:
            error = self._database.recognise_full_disk(record.exc_info[1])
            if error:
                record.msg = f"{record.msg} {error}"
                record.exc_info = None
        return True

    def _launch(self) -> None:
        url, serializer = self._database.url, DBOSPortableJSONSerializer()
        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": processes.me(),
                "system_database_url": url,
                "serializer": serializer,
                "log_level": "ERROR",
                "sys_db_pool_size": _DBOS_CONNECTIONS,
                "scheduler_polling_interval_sec": _TICK_SECONDS,
            }
        )

        @DBOS.workflow(name="run")
        def run(kind: unfinished.Kind, key: str) -> None:
            DBOS.run_step(None, self._work_on, kind, key)

        @DBOS.workflow(name="due")
        def due(moment: dt.datetime, name: Any) -> None:
            DBOS.run_step(None, self._fire, name, dt.datetime.fromisoformat(str(moment)))

        self._due = due
        self._client = DBOSClient(
            application_name=_APPLICATION, lazy=True, system_database_url=url, serializer=serializer
        )
        # DBOS's own migrations on SQLite are not safe for two processes at once.
        with self._database.starting_alone(), self._database.translating_errors():
            DBOS.launch()
            for kind, size in (
                ("execution", self._settings.concurrency),
                ("request", limits.BACKGROUND_REQUESTS),
                ("agent", self._settings.concurrency),
            ):
                DBOS.register_queue(_queue(kind), worker_concurrency=size, on_conflict="always_update")

    def _work_on(self, kind: unfinished.Kind, key: str) -> None:
        self._busy[threading.get_ident()] = DBOS.workflow_id
        try:
            if self._closing.is_set() or self._engine.keys.fault():
                self._give_back(kind, key)
            else:
                self._run[kind](key)
        finally:
            del self._busy[threading.get_ident()]
        # DBOS would otherwise notice the free place only at its next poll.
        threading.Timer(0.02, self.wake, [kind]).start()

    def _give_back(self, kind: unfinished.Kind, key: str) -> None:
        with self._database.write() as connection:
            unfinished.move(connection, kind, key, ["queued"], dispatched=None)

    def _fire(self, name: str, moment: dt.datetime) -> None:
        def fire() -> None:
            with self._database.change() as connection:
                self._engine.ledger.triggers.on_schedule(connection, name, moment)

        patiently(fire)
        self.wake()

    def _report_alive(self, port: int | None) -> None:
        with self._database.write() as connection:
            processes.report_alive(connection, port)

    def _forget(self) -> None:
        with suppress(Unavailable), self._database.write() as connection:
            processes.forget(connection, processes.me())

    def _keep_up(self) -> None:
        # First, because retention may be what makes room for the rest.
        self._more_upkeep()
        recover(self._database, self._engine)
        with self._database.translating_errors():
            self._recover_workflows()
            self._apply_schedules()
            self._prune()

    def _recover_workflows(self) -> None:
        """DBOS does not notice a dead process by itself."""
        taken = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if self._database.has_been_full():
            self._release_stalled(taken)
        with self._database.connect() as connection:
            servers = processes.servers(connection)
        if dead := {w.executor_id for w in taken if w.executor_id and not servers.get(w.executor_id)}:
            DBOS.recover_workflows(sorted(dead))
        for owner in (owner for owner, alive in servers.items() if not alive):
            with self._database.write() as connection:
                # Its last work, which `recover` found by this row, is ended before the row goes.
                if all(
                    item.owner != owner
                    for k in get_args(unfinished.Kind)
                    for item in unfinished.unattended(connection, k)
                ):
                    processes.forget(connection, owner)

    def _release_stalled(self, taken: list[WorkflowStatus]) -> None:
        """Give back this process's jobs whose end found no room on the disk. Each would keep its place for ever."""
        running = set(self._busy.copy().values())
        mine = {w.workflow_id for w in taken if w.name == "run" and w.executor_id == processes.me()}
        moment = time.monotonic()
        self._idle_since = {workflow: self._idle_since.get(workflow, moment) for workflow in mine - running}
        for workflow, since in self._idle_since.items():
            if moment - since > _STALLED_SECONDS:
                self._give_back_job_of(workflow)
                DBOS.delete_workflows([workflow])

    def _give_back_job_of(self, workflow_id: str) -> None:
        kind, key, _ = workflow_id.split(":")
        self._give_back("request" if kind == "request" else "execution", key)

    def _apply_schedules(self) -> None:
        with self._database.snapshot() as connection:
            if (current := revision(connection)) == self._scheduled_at:
                return
            active = versions.listeners(connection, "cron", None)
        wanted = {
            version.name: (settled_expression(trigger, version.name), trigger.timezone)
            for version in active
            for trigger in version.definition.triggers
            if trigger.kind == "cron" and next_time(trigger, version.name)
        }
        present = {s["schedule_name"]: (s["schedule"], s["cron_timezone"]) for s in DBOS.list_schedules()}
        for name in present.keys() - wanted.keys():
            DBOS.delete_schedule(name)
        changed: Any = [
            {
                "schedule_name": name,
                "workflow_fn": self._due,
                "schedule": cron,
                "cron_timezone": zone,
                "context": name,
            }
            for name, (cron, zone) in wanted.items()
            if present.get(name) != (cron, zone)
        ]
        if changed:
            DBOS.apply_schedules(changed)
        self._scheduled_at = current

    def _prune(self) -> None:
        ended = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        workflows = DBOS.list_workflows(
            status=ended, limit=_PRUNED_AT_ONCE, load_input=False, load_output=False
        )
        for workflow in workflows:
            if workflow.status != "SUCCESS" and workflow.name == "run":
                self._give_back_job_of(workflow.workflow_id)
        if workflows:
            DBOS.delete_workflows([workflow.workflow_id for workflow in workflows])

    def begin_to_stop(self) -> float:
        """Take no more work, and interrupt whatever still runs after a while. Gives the seconds left in all."""
        if self._stopped_by is None:
            self._stopped_by = time.monotonic() + self._settings.shutdown_seconds + _LAST_WORDS_SECONDS
            self._closing.set()
            self._interrupting.start()
        return self._stopped_by - time.monotonic()

    def _shut_down(self) -> None:
        """What is queued stays for the next process."""
        while self.begin_to_stop() > 0 and self._busy:
            time.sleep(_TICK_SECONDS / 4)
        self._interrupting.cancel()
        self._interrupting.join()
        self._engine.queue.server, self._engine.stopping = None, False
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=1)
        if hasattr(self, "_client"):
            self._client.destroy()
