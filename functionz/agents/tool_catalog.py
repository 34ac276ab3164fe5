"""The functions that a caller may use as tools. The engine checks the right again at each call."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import chain

from functionz.access.callers import Caller
from functionz.agents.tool_schemas import function_name
from functionz.catalog.lookup import reference_cursor
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, is_name
from functionz.records.pages import Batch, Items
from functionz.store import versions
from functionz.store.database import Database, revision
from functionz.values import inputs


class ToolCatalog:
    def __init__(self, database: Database, search: Callable[[Caller, str, int], list[str]]):
        self._database = database
        self._search = search

    def all(self, caller: Caller) -> Items[Definition]:
        """By name."""

        def fetch(cursor: str | None, size: int) -> Batch[Definition]:
            if not caller.can("call"):
                return Batch([], more=False)
            with self._database.connect() as connection:
                found = versions.page_of_active(connection, reference_cursor(cursor).name, size)
            return found.map(lambda version: version.definition)

        return Items(
            fetch, lambda definition: definition.name, lambda definition: caller.sees(definition.name)
        )

    def nearest(self, caller: Caller, text: str, limit: int) -> list[Definition]:
        """The best first."""
        return self.named(caller, self._search(caller, text, limit) if caller.can("call") else [])

    def named(self, caller: Caller, names: Iterable[str]) -> list[Definition]:
        with self._database.snapshot() as connection:
            found = (versions.find(connection, Reference(name)) for name in names if caller.sees(name))
            return [version.definition for version in found if version]

    def chosen(
        self, caller: Caller, patterns: Sequence[str] | str | None, search: str | None, limit: int
    ) -> list[Definition]:
        """By name, so that a prompt stays the same and a provider can cache it."""
        wanted = ["*"] if patterns is None else [patterns] if isinstance(patterns, str) else patterns
        wanted = [inputs.words(pattern, "name pattern") for pattern in wanted]
        found = self.all(caller) if search is None else self.nearest(caller, search, limit)
        matching = (one for one in found if any(fnmatchcase(one.name, pattern) for pattern in wanted))
        return sorted(matching, key=lambda definition: definition.name)

    def function_for(self, caller: Caller, tool: object, drafts: Iterable[str] = ()) -> str:
        name, at, version = str(tool).partition("@")
        return (
            function_name(name, lambda: chain(drafts, (one.name for one in self.all(caller)))) + at + version
        )

    def has(self, caller: Caller, tool: str) -> bool:
        name = self.function_for(caller, tool)
        with self._database.connect() as connection:
            usable = is_name(name) and caller.can("call") and caller.sees(name)
            return usable and versions.find(connection, Reference(name)) is not None

    def changes(self, caller: Caller, since: int | None) -> tuple[int, bool]:
        """The catalog's revision, and whether the caller's tools may differ from those at an earlier one."""
        with self._database.snapshot() as connection:
            current = revision(connection)
            changed = [] if since in (None, current) else versions.changed_since(connection, since or 0)
        return current, any(caller.sees(one.name) and (one.active or not one.live) for one in changed)
