"""What BabyAGI's interface needs from a library. The runtime supplies it, so this package imports no library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.tokens import Tokens
from functionz.agents.tool_catalog import ToolCatalog
from functionz.audit.audit_log import AuditLog
from functionz.catalog.history import History
from functionz.engine.engine import Engine
from functionz.records.admin import Secret
from functionz.records.executions import Execution
from functionz.records.functions import Change, Function
from functionz.records.pages import Items
from functionz.records.requests import Request, Step
from functionz.requests.intake import Intake
from functionz.settings import Settings
from functionz.store.database import Database
from functionz.values.inputs import When
from functionz.versions.release import Release


class LibraryMethods(Protocol):
    """The public methods of `Library` that `func` calls, each of which is documented there.

    They check the caller's rights and log refusals.
    """

    def get(self, name: str) -> Function: ...
    def functions(self) -> Items[Function]: ...
    def executions(
        self, function: str | None = None, *, since: When | None = None, until: When | None = None
    ) -> Items[Execution]: ...
    def activate(self, name: str, version: int) -> Change: ...
    def reject(self, name: str, version: int, *, note: str) -> Change: ...
    def set_secret(self, name: str, value: str) -> Secret: ...
    def request(self, text: str, *, on_step: Callable[[Step], None]) -> Request: ...
    def grow(self, person: str, count: int, *, on_step: Callable[[Step], None]) -> Request: ...
    def get_request(self, id: str) -> Request: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Backend:
    """A library that acts as one caller, and the parts of it that `func` needs beyond the public methods."""

    library: LibraryMethods
    caller: Caller
    settings: Settings
    database: Database
    keys: Keys
    tokens: Tokens
    history: History
    engine: Engine
    release: Release
    tool_catalog: ToolCatalog
    intake: Intake
    audit_log: AuditLog

    def confirmed_caller(self) -> Caller:
        """Return the caller, or raise Unauthenticated if its token has since expired or been revoked."""
        return self.tokens.confirm(self.caller)
