"""Lists and finds the functions that a caller may use as tools."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from functionz.access.callers import Caller
from functionz.agents.tool_schemas import function_name, has_renamed_parameter, with_real_names
from functionz.catalog.lookup import reference_cursor
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, is_name
from functionz.records.pages import Batch, Items
from functionz.store import versions
from functionz.store.database import Database, revision
from functionz.values import inputs
from functionz.values.json_form import Json


class ToolCatalog:
    """Gives the active functions that a caller may see and call. The engine checks that again at each call."""

    def __init__(self, database: Database, search: Callable[[Caller, str, int], list[str]]):
        """`search` gives the names of up to a number of active functions that are nearest to a text."""
        self._database = database
        self._search = search

    def all(self, caller: Caller) -> Items[Definition]:
        """Return all of the caller's tools, in order of name."""

        def fetch(cursor: str | None, size: int) -> Batch[Definition]:
            if not caller.can("call"):
                return Batch([], more=False)
            with self._database.connect() as connection:
                batch = versions.page_of_active(connection, reference_cursor(cursor).name, size)
            return batch.map(lambda version: version.definition)

        return Items(
            fetch,
            cursor_of=lambda definition: definition.name,
            visible=lambda definition: caller.sees(definition.name),
        )

    def nearest(self, caller: Caller, text: str, limit: int) -> list[Definition]:
        """Return the tools that are nearest in meaning to a text, the best first."""
        names = self._search(caller, text, limit) if caller.can("call") else []
        return self.named(caller, names)

    def named(self, caller: Caller, names: Iterable[str]) -> list[Definition]:
        """Return those of the named functions that are active and that the caller sees, in the order given."""
        definitions = []
        with self._database.snapshot() as connection:
            for name in names:
                if not caller.sees(name):
                    continue
                version = versions.find(connection, Reference(name))
                if version:
                    definitions.append(version.definition)
        return definitions

    def chosen(
        self, caller: Caller, patterns: Sequence[str] | str | None, search: str | None, limit: int
    ) -> list[Definition]:
        """Return the tools whose names match a pattern, out of all or out of the `limit` nearest to `search`.

        They come in order of name, so that a prompt stays the same and a provider can cache it.
        """
        if patterns is None:
            patterns = ["*"]
        elif isinstance(patterns, str):
            patterns = [patterns]
        patterns = [inputs.words(pattern, "name pattern") for pattern in patterns]

        candidates: Iterable[Definition]
        if search is None:
            candidates = self.all(caller)
        else:
            candidates = self.nearest(caller, search, limit)
        matching = [definition for definition in candidates if _matches_any(definition.name, patterns)]
        return sorted(matching, key=lambda definition: definition.name)

    def function_for(self, caller: Caller, tool: object, drafts: Iterable[str] = ()) -> str:
        """Return the name of the function behind a tool, with any `@N` that the tool's name has.

        `drafts` names further functions that the tool may stand for, although they are not active.
        """

        def known_names() -> Iterator[str]:
            yield from drafts
            for definition in self.all(caller):
                yield definition.name

        name, at_sign, version = str(tool).partition("@")
        return function_name(name, known_names) + at_sign + version

    def real_arguments(self, caller: Caller, function: str, arguments: Json) -> Json:
        """Return a tool call's arguments under the names that the function's parameters have."""
        if has_renamed_parameter(arguments) and is_name(function):
            for definition in self.named(caller, [function]):
                return with_real_names(definition, arguments)
        return arguments

    def has(self, caller: Caller, tool: str) -> bool:
        """Return whether the caller has a tool of this name."""
        name = self.function_for(caller, tool)
        with self._database.connect() as connection:
            is_usable = is_name(name) and caller.can("call") and caller.sees(name)
            return is_usable and versions.find(connection, Reference(name)) is not None

    def changes(self, caller: Caller, since: int | None) -> tuple[int, bool]:
        """Return the catalog's revision, and whether the caller's tools may differ from those at `since`."""
        with self._database.snapshot() as connection:
            current = revision(connection)
            if since is None or since == current:
                return current, False
            changed = versions.changed_since(connection, since)
        for version in changed:
            # A version that is live but not active, such as a new draft, changes no tool.
            if caller.sees(version.name) and (version.active or not version.live):
                return current, True
        return current, False


def _matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
