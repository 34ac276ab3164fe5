"""Builds the parts of one library, passes each what it needs, and closes them. No other module wires parts.

Parts that import NumPy, LiteLLM or DBOS, or that few commands use, are built on first use. Where two parts
need each other, the lower one is given a method of the runtime that calls the higher one.
"""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.people import People
from functionz.access.rates import RateLimiter
from functionz.access.secrets import Secrets
from functionz.access.sessions import Sessions
from functionz.access.tokens import Tokens, is_jwt
from functionz.agents.tool_catalog import ToolCatalog
from functionz.audit.audit_log import AuditLog
from functionz.audit.chain import Chain
from functionz.automation.controls import AutomationControls
from functionz.automation.timetable import Timetable
from functionz.babyagi.backend import Backend, LibraryMethods
from functionz.catalog.history import History
from functionz.catalog.lookup import Functions
from functionz.engine.admission import Admission
from functionz.engine.engine import Engine
from functionz.engine.executor import Executor
from functionz.engine.hooks import Hooks
from functionz.engine.ledger import Ledger
from functionz.engine.preparation import Preparation
from functionz.engine.resolution import Resolution
from functionz.engine.runs import Run
from functionz.engine.slots import Slots
from functionz.engine.trigger_dispatch import Triggers
from functionz.errors import Unavailable
from functionz.health import Health
from functionz.jobs.controls import ExecutionControls
from functionz.jobs.queue import Queue
from functionz.jobs.recovery import Recovery
from functionz.records.requests import Request
from functionz.requests.intake import Intake
from functionz.requests.tries import Tries
from functionz.sandbox import policy
from functionz.sandbox.environments import Environments
from functionz.sandbox.pool import Sandbox
from functionz.sandbox.wasm.runs import Wasm
from functionz.settings import Settings
from functionz.store import schema
from functionz.store.database import Connection, Database
from functionz.store.urls import database_url
from functionz.telemetry import report_loading
from functionz.values.json_form import Json
from functionz.versions.example_runner import ExampleRunner
from functionz.versions.release import Release
from functionz.versions.remote_tools import RemoteTools, draft_changed_tool

if TYPE_CHECKING:
    from functionz.access.provider import Provider
    from functionz.automation.webhooks import Webhooks
    from functionz.growth.context import RequestContext, Services
    from functionz.llm.client import ModelClient
    from functionz.requests.runner import RequestRunner
    from functionz.search.vector_index import Index
    from functionz.transfer.backups import Backups
    from functionz.transfer.imports import Importer
    from functionz.transfer.python_files import PythonFiles

T = TypeVar("T")

# Each is imported by the workers' parent process, and its `install` is called in every worker.
_WORKER_EXTENSIONS = ("functionz.babyagi.worker_func",)


class Lazy(Generic[T]):
    """A part that is built when it is first called for, once however many threads call."""

    def __init__(self, build: Callable[[], T]):
        self._build = build
        self._lock = threading.Lock()
        self.built: T | None = None

    def __call__(self) -> T:
        with self._lock:
            if self.built is None:
                self.built = self._build()
            return self.built


class Runtime:
    """The parts of one library. Every view of the library, whoever it acts as, shares them."""

    def __init__(self, settings: Settings, library_as: Callable[[Caller], LibraryMethods]):
        """Open the library. `library_as` gives its public methods as some caller, for BabyAGI's `func`."""
        self.settings = settings
        self._library_as = library_as
        self._shutdown = threading.Event()

        self.model = Lazy(self._build_model)
        self.index = Lazy(self._build_index)
        self.growth_services = Lazy(self._build_growth_services)
        self.request_runner = Lazy(self._build_request_runner)
        self.webhooks = Lazy(self._build_webhooks)
        self.provider = Lazy(self._build_provider)
        self.backups = Lazy(self._build_backups)
        self.importer = Lazy(self._build_importer)
        self.python_files = Lazy(self._build_python_files)

        self._build_sandbox()
        self._build_storage()
        self._build_access()
        self._build_engine()
        self._build_services()
        self.recovery.recover()

    def close(self) -> None:
        """End the workers and the embedded model, and release the database. Further use starts them again."""
        self.audit_log.upkeep.close()
        if self.model.built:
            self.model.built.close()
        self.sandbox.close()
        self.database.close()

    # The parts that every library has

    def _build_sandbox(self) -> None:
        self.sandbox = Sandbox(
            self.settings.workers,
            self.settings.worker_idle_seconds,
            _WORKER_EXTENSIONS,
            Wasm(self.settings.wasm_python),
            self.settings.memory_budget_mb,
        )

    def _build_storage(self) -> None:
        settings = self.settings
        self.database = Database(
            database_url(settings), settings.durable, settings.database_connections, self._seal_changes
        )
        _prepare_home(settings, self.database)
        self.keys = Keys(settings, self.database)
        self._chain = Chain(self.keys)
        schema.opened(self.database)
        self.queue = Queue(self.database, self.keys, settings, self.sandbox.has_waiting_calls)
        self.audit_log = AuditLog(settings, self.database, self.keys, self._chain, self.queue)
        self.functions = Functions(self.database)
        self.history = History(self.database)

    def _build_access(self) -> None:
        self.tokens = Tokens(self.database)
        self.rate_limiter = RateLimiter(
            self.settings.token_rate, "This token has made {} requests", "FUNCTIONZ_TOKEN_RATE"
        )
        self.people = People(self.settings, self.database)
        self.sessions = Sessions(self.database)
        self.secrets = Secrets(self.database, self.keys)

    def _build_engine(self) -> None:
        hooks = Hooks(self.settings.hooks)
        self.triggers = Triggers(self.queue)
        self.environments = Environments(self.settings.environments_folder)
        self.preparation = Preparation(
            self.settings, self.database.file, self.environments, self.sandbox.wasm
        )
        ledger = Ledger(self.database, self.queue, self.triggers)
        resolution = Resolution(self.database, self.keys, hooks.present)
        executor = Executor(
            settings=self.settings,
            database=self.database,
            sandbox=self.sandbox,
            preparation=self.preparation,
            ledger=ledger,
            hooks=hooks,
            shutdown=self._shutdown,
            model=self.model,
            serve_func=self._serve_func,
            draft_changed_tool=partial(draft_changed_tool, self.database),
        )
        self.recovery = Recovery(
            self.database, self.keys, self.queue, ledger.finish_abandoned, ledger.finish_unconfirmed
        )
        self.engine = Engine(
            settings=self.settings,
            database=self.database,
            queue=self.queue,
            admission=Admission(self.database, self.keys, self.queue, resolution, self.preparation, ledger),
            preparation=self.preparation,
            executor=executor,
            triggers=self.triggers,
            slots=Slots(self.database, self.queue, self.recovery),
            on_recorded=self.audit_log.upkeep.soon,
        )
        self.execution_controls = ExecutionControls(
            self.database, self.queue, self.history, self.recovery, self.engine.run_pending
        )

    def _build_services(self) -> None:
        self.intake = Intake(
            settings=self.settings,
            database=self.database,
            keys=self.keys,
            queue=self.queue,
            recovery=self.recovery,
            history=self.history,
            runner=self.request_runner,
        )
        self.release = Release(
            self.database, self.engine, self.preparation, self.settings.self_approval, self.intake.run_decided
        )
        self.automation_controls = AutomationControls(self.database, self.queue)
        self.example_runner = ExampleRunner(self.database, self.engine, self.preparation)
        self.tries = Tries(self.database, self.engine, self.intake, self.model, self.settings.self_approval)
        self.remote_tools = RemoteTools(self.database, self.keys, self.release)
        self.tool_catalog = ToolCatalog(self.database, self._search_active)
        self.health = Health(
            settings=self.settings,
            database=self.database,
            keys=self.keys,
            sandbox=self.sandbox,
            preparation=self.preparation,
            audit_log=self.audit_log,
            model=self.model,
        )

    # The parts that are built on first use

    def _build_model(self) -> "ModelClient":
        from functionz.llm.client import ModelClient

        return ModelClient(self.settings)

    def _build_index(self) -> "Index":
        from functionz.search.vector_index import Index

        return Index(self.database, self.settings.embedding_model, self.settings.embedding_runtime)

    def _build_growth_services(self) -> "Services":
        from functionz.agents.tools_writer import write_with_tools
        from functionz.growth.context import Services

        return Services(
            settings=self.settings,
            database=self.database,
            engine=self.engine,
            preparation=self.preparation,
            index=self.index(),
            model=self.model(),
            shutdown=self._shutdown,
            write_with_tools=partial(write_with_tools, tokens=self.tokens),
        )

    def _build_request_runner(self) -> "RequestRunner":
        from functionz.agents.toolbox import AgentServices
        from functionz.requests.runner import RequestRunner

        agent_services = AgentServices(
            tool_catalog=self.tool_catalog,
            history=self.history,
            tokens=self.tokens,
            recovery=self.recovery,
            request_capability=self._request_for_agent,
        )
        return RequestRunner(self.growth_services(), agent_services, self.queue, self.audit_log.upkeep.soon)

    def _build_webhooks(self) -> "Webhooks":
        from functionz.automation.webhooks import Webhooks

        return Webhooks(self.database, self.keys, self.queue, self.triggers, self.settings.webhook_rate)

    def _build_provider(self) -> "Provider":
        from functionz.access.provider import Provider

        return Provider(self.settings)

    def _build_backups(self) -> "Backups":
        from functionz.transfer.backups import Backups

        return Backups(self.settings, self.database, self.keys, self.audit_log)

    def _build_importer(self) -> "Importer":
        from functionz.transfer.imports import Importer

        return Importer(self.database, self.keys, self.release)

    def _build_python_files(self) -> "PythonFiles":
        from functionz.transfer.python_files import PythonFiles

        return PythonFiles(self.database, self.engine, self.release, self.importer())

    def authenticate(self, token: str) -> Caller:
        """Return whom a bearer token stands for, whether the library or its OpenID provider issued it."""
        if self.settings.oidc_issuer and is_jwt(token):
            return self.people.admit(self.provider().check_access_token(token))
        return self.tokens.authenticate(token)

    def babyagi_backend(self, caller: Caller) -> Backend:
        """Return what BabyAGI's interface needs in order to act as a caller."""
        return Backend(
            library=self._library_as(caller),
            caller=caller,
            settings=self.settings,
            database=self.database,
            keys=self.keys,
            tokens=self.tokens,
            history=self.history,
            engine=self.engine,
            release=self.release,
            tool_catalog=self.tool_catalog,
            intake=self.intake,
            audit_log=self.audit_log,
        )

    def background_work(self, port: int | None) -> AbstractContextManager[None]:
        """Return a context within which this process runs queued jobs and schedules."""
        from functionz.background.dbos_runner import Runner
        from functionz.background.schedules import Schedules

        self.database.check_room()
        self.audit_log.check_key()
        runner = Runner(
            settings=self.settings,
            database=self.database,
            queue=self.queue,
            recovery=self.recovery,
            schedules=Schedules(self.database, self.queue, Timetable(self.database, self.triggers)),
            run_execution=self.engine.run_queued,
            run_request=self.intake.run_queued,
            seal_soon=self.audit_log.upkeep.soon,
            other_upkeep=self._keep_up,
            shutdown=self._shutdown,
        )
        return runner.running(port)

    # What lower parts call in higher ones

    def _seal_changes(self, connection: Connection, records: dict[str, list[str]]) -> None:
        self._chain.seal_changes(connection, records)

    def _serve_func(
        self, run: Run, note: Callable[[str], None], method: str, args: list[Json], kwargs: dict[str, Json]
    ) -> Json:
        from functionz.babyagi.stored_func import serve

        return serve(self.babyagi_backend(run.caller), run, note, method, args, kwargs)

    def _search_active(self, caller: Caller, text: str, limit: int) -> list[str]:
        hits = self.index().search(caller, text, limit, report_loading, drafts=False)
        return [hit.name for hit in hits]

    def _request_for_agent(
        self, agent: "RequestContext", text: str, examples: Json, arguments: Json
    ) -> Request:
        return self.request_runner().run_for_agent(agent, text, examples, arguments)

    def _keep_up(self) -> None:
        self.sandbox.keep_up()
        self.tokens.remembered.refresh(self.database.revision())


def _prepare_home(settings: Settings, database: Database) -> None:
    """Make the library's folder, after checking that workers could read neither it nor the database."""
    policy.check_private(settings.home)
    if database.file:
        policy.check_private(database.file)
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"The library cannot be kept in {settings.home}: {error.strerror}. Set FUNCTIONZ_HOME."
        ) from None
