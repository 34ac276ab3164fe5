"""Reads functions and versions in bulk, and each only once, for work that needs many of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.store import versions
from functionz.store.database import Connection, revision
from functionz.store.versions import Dependent, FunctionState, StoredVersion

K = TypeVar("K")
V = TypeVar("V")

# Both databases limit the number of a statement's parameters.
_KEYS_PER_QUERY = 500


class _Memo(Generic[K, V]):
    """The answers to one query by key, including that a key has none."""

    def __init__(self, read: Callable[[Sequence[K]], Mapping[K, V]]):
        self._read = read
        self.known: dict[K, V | None] = {}

    def load(self, keys: Iterable[K]) -> list[V]:
        """Read the keys that are not known yet, and return the answers that this finds."""
        unknown = [key for key in dict.fromkeys(keys) if key not in self.known]
        found: dict[K, V] = {}
        for start in range(0, len(unknown), _KEYS_PER_QUERY):
            found.update(self._read(unknown[start : start + _KEYS_PER_QUERY]))
        for key in unknown:
            self.known[key] = found.get(key)
        return list(found.values())

    def get(self, key: K) -> V | None:
        if key not in self.known:
            self.load([key])
        return self.known[key]


class VersionCache:
    """The functions and versions of one revision of the catalog. Use it within a transaction.

    It reads what it is asked for. The `load` methods only make that quicker, by reading for many functions at once.
    """

    def __init__(self, connection: Connection):
        self.connection = connection
        self.revision = revision(connection)
        self.without_grants: set[Reference] = set()
        """The dependencies that a reader has found to reach no grant, neither their own nor a deeper one."""
        self._functions = self._memo(versions.function_states)
        self._active = self._memo(versions.active_by_name)
        self._numbered = self._memo(versions.by_reference)
        self._histories = self._memo(versions.all_by_name)
        self._dependents = self._memo(versions.approved_dependents)
        self._listeners = self._memo(versions.listener_counts)
        self._unsaved_dependents: defaultdict[str, list[Dependent]] = defaultdict(list)
        self._has_unsaved_changes = False

    def _memo(self, query: Callable[[Connection, Sequence[K]], Mapping[K, V]]) -> _Memo[K, V]:
        return _Memo(lambda keys: query(self.connection, keys))

    def continued_in(self, connection: Connection) -> "VersionCache":
        """Return a cache for another transaction: this one if it still holds there, and otherwise a new one."""
        if self._has_unsaved_changes or revision(connection) != self.revision:
            return VersionCache(connection)
        self.connection = connection
        return self

    def size(self) -> int:
        """Return how many versions it has been asked for."""
        return len(self._active.known) + len(self._numbered.known)

    # Reading

    def function(self, name: str) -> FunctionState:
        """Return a function's state. One that does not exist has no newest version."""
        return self._functions.get(name) or FunctionState(name)

    def find(self, reference: Reference) -> StoredVersion | None:
        """Return the numbered version or, for a bare name, the active one."""
        if reference.version is None:
            return self._active.get(reference.name)
        active = self._active.known.get(reference.name)
        if active and active.number == reference.version:
            return active
        return self._numbered.get(reference)

    def get(self, reference: Reference) -> StoredVersion:
        """Return a version that is known to exist."""
        version = self.find(reference)
        assert version is not None
        return version

    def latest(self, name: str) -> StoredVersion | None:
        """Return a function's newest version, whatever its status."""
        newest = self.function(name).newest
        return self.find(Reference(name, newest)) if newest else None

    def is_withdrawn(self, version: StoredVersion) -> bool:
        """Return whether a version was retired with its function. A new version does not bring it back."""
        return not version.active and version.number <= self.function(version.name).withdrawn

    def has_listeners(self, name: str) -> bool:
        """Return whether an active version has an `after` or `after_failure` trigger that names the function."""
        return bool(self._listeners.get(name))

    def approved_dependents(self, name: str) -> list[Dependent]:
        """Return the approved versions that depend on the function directly."""
        return [*(self._dependents.get(name) or ()), *self._unsaved_dependents.get(name, ())]

    def histories(self, names: Collection[str]) -> dict[str, list[StoredVersion]]:
        """Return every stored version of each of these functions, oldest first."""
        self._histories.load(names)
        return {name: self._histories.get(name) or [] for name in names}

    # Reading ahead

    def load_functions(self, names: Collection[str]) -> None:
        """Read the state of these functions, with their active and newest versions."""
        self._active.load(names)
        states = self._functions.load(names)
        self.load_versions(Reference(state.name, state.newest) for state in states)

    def load_versions(self, references: Iterable[Reference]) -> None:
        """Read these versions. A bare name means the active one."""
        numbered = []
        bare_names = []
        for reference in references:
            active = self._active.known.get(reference.name)
            if reference.version is None:
                bare_names.append(reference.name)
            elif active is None or active.number != reference.version:
                numbered.append(reference)
        self._active.load(bare_names)
        self._numbered.load(numbered)

    def load_dependencies(self, definitions: Iterable[Definition]) -> None:
        """Read what resolving these definitions will ask for, with a few queries for each level of dependencies."""
        names = []
        seen: set[Reference] = set()
        level = list(definitions)
        while level:
            names += [definition.name for definition in level]
            needed = {reference for definition in level for reference in definition.dependencies} - seen
            seen |= needed
            self.load_versions(needed)
            level = [version.definition for version in map(self.find, needed) if version]
        self._listeners.load(names)

    def load_dependents(self, names: Iterable[str]) -> None:
        """Read the approved versions that depend on these functions, directly or not."""
        while found := self._dependents.load(names):
            references = [dependent.reference for dependents in found for dependent in dependents]
            self.load_versions(references)
            names = [reference.name for reference in references]

    def remember(self, found: Iterable[StoredVersion]) -> None:
        """Keep versions that another query has read in this transaction."""
        for version in found:
            self._numbered.known[version.reference] = version
            if version.active:
                self._active.known[version.name] = version

    # Changes that are not stored yet

    def assume_function(self, state: FunctionState) -> None:
        """Answer from now on as if a function had this state."""
        self._has_unsaved_changes = True
        self._functions.known[state.name] = state

    def assume_version(self, version: StoredVersion, is_newly_approved: bool) -> None:
        """Answer from now on as if a version were stored so. `has_listeners` takes no account of it."""
        self._has_unsaved_changes = True
        self.without_grants = set()
        active = self._active.get(version.name)
        if active and active.number == version.number:
            self._active.known[version.name] = None
        self.remember([version])
        if is_newly_approved:
            for needed in version.definition.dependencies:
                self._unsaved_dependents[needed.name].append(Dependent(version.reference, needed.version))


Catalog = Connection | VersionCache
"""Where functions are read from. Work on many functions passes a cache, so that its steps share what is read."""


def cached(catalog: Catalog) -> VersionCache:
    """Return the cache itself, or a new one for a connection."""
    if isinstance(catalog, VersionCache):
        return catalog
    return VersionCache(catalog)
