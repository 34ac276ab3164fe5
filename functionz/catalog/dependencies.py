"""The dependency graph: what a function needs, and what needs it."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import Conflict
from functionz.records.statuses import VersionStatus
from functionz.store.version_cache import Catalog, cached
from functionz.store.versions import StoredVersion


@dataclass(eq=False, slots=True)
class Node:
    """A function with its dependencies resolved."""

    definition: Definition
    number: int | None
    """The version's number, or None for source that is not stored."""
    approved: bool
    dependencies: dict[str, "Node"] = field(default_factory=dict)
    unresolved: list[Reference] = field(default_factory=list)
    """Its own dependencies that no usable version provides."""
    has_listeners: bool = False
    """Whether another function's trigger, or an operator's hook, must be told of its calls."""

    @property
    def reference(self) -> Reference:
        """Its name and number."""
        return Reference(self.definition.name, self.number)

    @property
    def label(self) -> str:
        """Its name and number as text, such as `area@2`."""
        return str(self.reference)

    def closure(self) -> list["Node"]:
        """Return every node that it reaches, each after its own dependencies, and itself last."""
        ordered: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node in ordered:
                return
            for dependency in node.dependencies.values():
                visit(dependency)
            ordered[node] = None

        visit(self)
        return list(ordered)

    def all_unresolved(self) -> list[Reference]:
        """Return the unresolved dependencies of its whole closure, each once."""
        unresolved = []
        for node in self.closure():
            unresolved += node.unresolved
        return list(dict.fromkeys(unresolved))


@dataclass(frozen=True, slots=True)
class Trial:
    """Source that is to be run as if it were stored."""

    definition: Definition
    replacing: Mapping[str, Definition] = field(default_factory=dict)
    """Other unstored definitions, which stand in for the active versions of their names."""
    drafts: Mapping[str, int] = field(default_factory=dict)
    """Pending drafts, by name and number, which stand in for the active versions of their functions."""
    vouched: bool = False
    """Whether a reviewer is making these very definitions active, so that the rules for drafts do not bind them."""


@dataclass(frozen=True, slots=True)
class Rerun:
    """A version that is to be run with the dependency versions that it once had. The rest are as they are today."""

    reference: Reference
    dependencies: tuple[Reference, ...] = ()


class Resolver:
    """Resolves the dependencies of one function. Make a new one for each, within one snapshot.

    Its methods raise Conflict if the dependencies form a cycle, or go too deep.
    """

    def __init__(self, catalog: Catalog):
        self._cache = cached(catalog)
        self._trial: Trial | None = None
        self._recorded: dict[str, list[StoredVersion]] = {}
        self._resolved: dict[Reference, Node] = {}
        self._path: list[str] = []

    def stored(self, version: StoredVersion) -> Node:
        """Resolve a stored version. A draft uses the drafts that it was tested with."""
        approved = version.status == VersionStatus.APPROVED
        drafts = {} if approved else version.origin.tested_with
        return self._resolve(version.reference, Node(version.definition, version.number, approved), drafts)

    def trial(self, trial: Trial) -> Node:
        """Resolve source that is not stored."""
        self._trial = trial
        return self._unstored(trial.definition, trial)

    def rerun(self, version: StoredVersion, recorded: Iterable[Reference]) -> Node:
        """Resolve a version with the dependency versions that an execution of it recorded."""
        found = []
        for reference in recorded:
            dependency = self._cache.find(reference)
            if dependency:
                found.append(dependency)
        pins = set(version.definition.dependencies)
        for dependency in found:
            pins.update(dependency.definition.dependencies)
        # A closure may hold two versions of one function. The one that nothing pins was the active one.
        found.sort(key=lambda dependency: (dependency.reference in pins, -dependency.number))
        for dependency in found:
            self._recorded.setdefault(dependency.name, []).append(dependency)
        return self._as_recorded(version)

    def _as_recorded(self, version: StoredVersion) -> Node:
        """Resolve a version that once ran. If it has since been rejected or retired, it runs as a draft does."""
        node = self.stored(version)
        if node.approved and self._cache.is_withdrawn(version):
            node.approved = False
        return node

    def _unstored(self, definition: Definition, trial: Trial) -> Node:
        node = Node(definition, None, approved=trial.vouched)
        return self._resolve(Reference(definition.name), node, trial.drafts)

    def _resolve(self, reference: Reference, node: Node, drafts: Mapping[str, int]) -> Node:
        """Fill in the node's dependencies, or return the node that has been made for this reference already."""
        if reference in self._resolved:
            return self._resolved[reference]
        self._path.append(reference.name)
        if len(self._path) > limits.DEPENDENCY_DEPTH:
            raise Conflict(
                f"The dependencies of {self._path[0]} go more than {limits.DEPENDENCY_DEPTH} deep."
            )
        for needed in node.definition.dependencies:
            self._check_no_cycle(needed.name)
            dependency = self._find_dependency(needed, drafts)
            if dependency:
                node.dependencies[needed.name] = dependency
            else:
                node.unresolved.append(needed)
        self._path.pop()
        node.has_listeners = self._cache.has_listeners(reference.name)
        self._resolved[reference] = node
        return node

    def _check_no_cycle(self, name: str) -> None:
        if name in self._path:
            cycle = [*self._path[self._path.index(name) :], name]
            raise Conflict(f"Functions cannot depend on each other in a cycle: {' -> '.join(cycle)}.")

    def _find_dependency(self, needed: Reference, drafts: Mapping[str, int]) -> Node | None:
        """Take the first there is: a recorded version, a trial's replacement, a draft, or an approved version."""
        name = needed.name
        for recorded in self._recorded.get(name, ()):
            if needed.version in (None, recorded.number):
                return self._as_recorded(recorded)

        is_pinned = needed.version is not None
        if not is_pinned and self._trial and name in self._trial.replacing:
            return self._unstored(self._trial.replacing[name], self._trial)
        if not is_pinned and name in drafts:
            draft = self._cache.find(Reference(name, drafts[name]))
            if draft and draft.status == VersionStatus.DRAFT:
                return self.stored(draft)

        version = self._cache.find(needed)
        if version is None or version.status != VersionStatus.APPROVED:
            return None
        if self._cache.is_withdrawn(version):
            return None
        return self.stored(version)


def transitive_dependents(
    catalog: Catalog, name: str, *, pinned_too: bool = False
) -> Iterator[StoredVersion]:
    """Yield the active versions that call a function, directly or through others.

    One that pins a numbered version of the function is not affected by a change of the active version, so it is
    left out unless `pinned_too` is given.
    """
    cache = cached(catalog)
    cache.load_dependents([name])
    waiting = deque(user for user, pin in cache.approved_dependents(name) if pin is None or pinned_too)
    seen = set()
    while waiting:
        reference = waiting.popleft()
        if reference in seen or reference.name == name:
            continue
        seen.add(reference)
        version = cache.get(reference)
        if version.active:
            yield version
        # A version is reached by a pin of its number and, while it is active, by its bare name.
        for user, pin in cache.approved_dependents(version.name):
            if pin == version.number or (pin is None and version.active):
                waiting.append(user)
