"""The parts of one library, wired together. Those that import NumPy or a model are built on first use."""

import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar, cast

from functionz import health
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secrets import Secrets
from functionz.access.sessions import Sessions
from functionz.access.tokens import RateLimiter, Tokens
from functionz.access.visibility import shown_execution
from functionz.agents.tool_catalog import ToolCatalog
from functionz.audit.audit_log import AuditLog
from functionz.catalog.figures import request_stats
from functionz.catalog.history import History
from functionz.catalog.lookup import Functions
from functionz.engine.engine import Engine
from functionz.errors import Unavailable
from functionz.health import Readiness
from functionz.jobs import polls, recovery
from functionz.jobs.polls import Decisions
from functionz.jobs.queue import Pending
from functionz.records.admin import Diagnosis
from functionz.records.executions import Execution
from functionz.records.requests import Request, Step
from functionz.records.statistics import Stats
from functionz.requests.intake import Intake
from functionz.sandbox import policy
from functionz.sandbox.pool import Sandbox
from functionz.search import phrasing_edits
from functionz.settings import Settings
from functionz.store import processes, requests, unfinished, versions
from functionz.store.database import Database, database_url
from functionz.store.schema import opened
from functionz.values.inputs import When
from functionz.versions.release import Release

if TYPE_CHECKING:
    from functionz.growth.context import RequestContext, Services
    from functionz.llm.client import ModelClient
    from functionz.records.functions import Proposal
    from functionz.search.vector_index import Index

T = TypeVar("T")


def report_loading(message: str) -> None:
    """Loading a model takes seconds and fetching one minutes, so neither happens in silence."""
    print(message, file=sys.stderr)


class Runtime:
    def __init__(self, settings: Settings):
        database = Database(database_url(settings), settings.durable, settings.database_connections)
        for path in filter(None, (settings.home, database.file)):
            policy.check_private(path)
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(
                f"The library cannot be kept in {settings.home}: {error.strerror}. Set FUNCTIONZ_HOME."
            ) from None
        self.settings = settings
        self.database = opened(database)
        self.sandbox = Sandbox(settings.workers, settings.worker_idle_seconds)
        keys = self.keys = Keys(settings, database)
        self.log = AuditLog(database, keys, settings)
        self.engine = Engine(
            database, self.sandbox, keys, settings, lambda: self._model, self.log.upkeep.soon
        )
        self.release = Release(database, self.engine, settings.self_approval, self.finish_decided_requests)
        self.sessions = Sessions(database)
        self.functions = Functions(database)
        self.tool_catalog = ToolCatalog(database, self._active_near)
        self.history = History(database)
        self.tokens = Tokens(database)
        self.secrets = Secrets(database, keys)
        self.readiness = Readiness(database, keys)
        self.rates = RateLimiter(settings.token_rate)
        self.intake = Intake(database, self.engine, self.history, settings)
        self._decisions = Decisions(database, self.engine.queue, self.history)
        self._built: dict[str, Any] = {}
        self._building = threading.RLock()
        recovery.recover(database, self.engine)

    def _once(self, name: str, build: Callable[[], T]) -> T:
        with self._building:
            if name not in self._built:
                self._built[name] = build()
            return cast(T, self._built[name])

    @property
    def index(self) -> "Index":
        from functionz.search.vector_index import Index

        model, runtime = self.settings.embedding_model, self.settings.embedding_runtime
        return self._once("index", lambda: Index(self.database, model, runtime))

    def _active_near(self, caller: Caller, text: str, limit: int) -> list[str]:
        return [hit.name for hit in self.index.search(caller, text, limit, report_loading, drafts=False)]

    @property
    def _model(self) -> "ModelClient":
        from functionz.llm.client import ModelClient

        return self._once("model", lambda: ModelClient(self.settings))

    @property
    def _services(self) -> "Services":
        from functionz.growth.context import Services

        return Services(self.settings, self.database, self.engine, self.index, self._model, self._act)

    def _act(self, task: "RequestContext") -> None:
        from functionz.agents.loop import run_agent

        run_agent(task, self.tool_catalog, self.history)

    def request(
        self,
        caller: Caller,
        asked: Request,
        wait: bool,
        on_step: Callable[[Step], None],
        key: str | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> Request:
        with processes.Attending(asked.id):
            request, is_new = self.intake.accept(caller, asked, files or {}, not wait, key)
            if not wait:
                return request
            if is_new:
                from functionz.growth.context import RequestContext
                from functionz.requests.runner import carry_out

                request = carry_out(RequestContext(self._services, caller, request, on_step, files))
                self.log.upkeep.soon()
                return request
        for step in self.intake.follow(caller, request.id):
            on_step(step)
        return self.history.request(caller, request.id)

    def _run_request(self, key: str) -> None:
        from functionz.requests.runner import carry_out_queued

        carry_out_queued(self._services, key)

    def finish_decided_requests(self) -> None:
        """Finish the requests whose drafts have been approved or rejected. A server's upkeep does that itself."""
        if self.engine.queue.server:
            return
        with self.database.connect() as connection:
            resumed = requests.resumed(connection)
        for key in resumed:
            self._run_request(key)

    def tidy(self, caller: Caller, unused_since: When, report: Callable[[str], None]) -> "list[Proposal]":
        from functionz.growth.tidy import tidy

        caller.require("review")
        self.log.catch_up()
        return tidy(self._services, caller, unused_since, report)

    def teach(self, caller: Caller, name: str, text: str | None, forget: bool) -> list[str]:
        return phrasing_edits.teach(self.database, caller, name, text, forget)

    def stats(self, caller: Caller, since: When | None, by: str) -> Stats:
        return request_stats(self.database, caller, since, by)

    def confirm(self, caller: Caller, key: str) -> Execution:
        pending: Pending = []
        self._decisions.confirm(caller, key, pending)
        self.engine.run_pending(pending)
        return self.history.execution(caller, key)

    def cancel(self, caller: Caller, key: str) -> Execution:
        record = self.history.execution(caller, key)
        self._decisions.cancel(caller, record)
        return shown_execution(caller, polls.current(self.database, key))

    def wait(self, caller: Caller, key: str, seconds: float | None) -> Execution:
        record = self.history.execution(caller, key)
        return shown_execution(caller, recovery.wait(self.database, self.engine, record.id, seconds))

    def working(self, caller: Caller, port: int | None) -> AbstractContextManager[None]:
        from functionz.background.dbos_runner import Runner

        caller.require_whole("administer")
        self.database.check_room()
        self.log.check_key()
        return Runner(self.database, self.engine, self.settings, self._run_request, self._keep_up).running(
            port
        )

    def _keep_up(self) -> None:
        self.log.upkeep.soon()
        self.sandbox.keep_up()
        self.tokens.remembered.refresh(self.database.revision())

    def backlog(self) -> dict[str, int]:
        with self.database.connect() as connection:
            return {
                "executions": unfinished.count(connection, "execution", ["queued"]),
                "confirmations": unfinished.count(connection, "execution", ["awaiting_confirmation"]),
                "requests": unfinished.count(connection, "request", ["queued"]),
                "drafts": versions.count_drafts(connection),
            }

    def diagnose(self, caller: Caller) -> Diagnosis:
        caller.require("administer")
        notes = [*self.log.key_faults(), *self._model.notes()]
        return health.diagnose(self.sandbox, self.settings, self.database, notes)

    def close(self) -> None:
        self.log.upkeep.close()
        if "model" in self._built:
            self._model.close()
        self.sandbox.close()
        self.database.close()
