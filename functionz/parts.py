"""The parts of one library, wired together. Those that import NumPy or a model are built on first use."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from functionz.catalog.access import Caller
from functionz.catalog.functions import Functions
from functionz.catalog.history import History
from functionz.catalog.tokens import Tokens
from functionz.engine import diagnosis
from functionz.engine.engine import Engine
from functionz.engine.release import Release
from functionz.errors import Unavailable
from functionz.sandbox import policy
from functionz.sandbox.pool import Sandbox
from functionz.settings import Settings
from functionz.store.database import Database, database_url
from functionz.store.schema import opened

if TYPE_CHECKING:
    from functionz.growth.growth import Growth
    from functionz.models.client import ModelClient
    from functionz.search.index import Index

T = TypeVar("T")


class Parts:
    def __init__(self, settings: Settings):
        database = Database(database_url(settings))
        for path in filter(None, (settings.home, database.file)):
            policy.check_private(path)
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(
                f"The library cannot be kept in {settings.home}: {error.strerror}. Set FUNCTIONZ_HOME."
            ) from None
        self._settings = settings
        self._database = opened(database)
        self._sandbox = Sandbox()
        self.engine = Engine(database, self._sandbox, settings.allow_unconfined)
        self.release = Release(database, self.engine)
        self.functions = Functions(database)
        self.history = History(database)
        self.tokens = Tokens(database)
        self._built: dict[str, Any] = {}
        self._building = threading.RLock()

    def _once(self, name: str, build: Callable[[], T]) -> T:
        with self._building:
            if name not in self._built:
                self._built[name] = build()
            return cast(T, self._built[name])

    @property
    def index(self) -> "Index":
        from functionz.search.index import Index

        return self._once("index", lambda: Index(self._database, self._settings.embedding_model))

    @property
    def _model(self) -> "ModelClient":
        from functionz.models.client import ModelClient

        return self._once("model", lambda: ModelClient(self._settings))

    @property
    def growth(self) -> "Growth":
        from functionz.growth.growth import Growth
        from functionz.growth.work import Means

        return self._once(
            "growth",
            lambda: Growth(Means(self._settings, self._database, self.engine, self.index, self._model)),
        )

    def diagnose(self, caller: Caller) -> diagnosis.Diagnosis:
        caller.require("administer")
        return diagnosis.diagnose(self._sandbox, self._settings, self._database.label, self._model.notes())

    def close(self) -> None:
        if "model" in self._built:
            self._model.close()
        self._sandbox.close()
        self._database.close()
