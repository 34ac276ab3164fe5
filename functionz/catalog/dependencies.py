"""The dependency graph: what a function needs, and what needs it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import Conflict
from functionz.records.statuses import VersionStatus
from functionz.store import versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion


@dataclass(eq=False, slots=True)
class Node:
    """A function with its dependencies resolved. `number` is None for source that is not stored."""

    definition: Definition
    number: int | None
    approved: bool
    dependencies: dict[str, "Node"] = field(default_factory=dict)
    unresolved: list[Reference] = field(default_factory=list)
    has_listeners: bool = False
    """Whether another function's trigger, or a hook, listens to it."""

    @property
    def label(self) -> str:
        return str(Reference(self.definition.name, self.number))

    def closure(self) -> list["Node"]:
        """Every node that it reaches, each after its dependencies, and itself last."""
        seen: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node not in seen:
                for dependency in node.dependencies.values():
                    visit(dependency)
                seen[node] = None

        visit(self)
        return list(seen)

    def all_unresolved(self) -> list[Reference]:
        return list(dict.fromkeys(reference for node in self.closure() for reference in node.unresolved))


@dataclass(frozen=True, slots=True)
class Trial:
    """Source to run as if it were stored, in a library where `replacing` were the active versions."""

    definition: Definition
    replacing: Mapping[str, Definition] = field(default_factory=dict)
    drafts: Mapping[str, int] = field(default_factory=dict)
    """Pending drafts that stand in for the active versions of their functions."""
    vouched: bool = False
    """A reviewer is making these very definitions active, so the rules for drafts do not bind them."""


@dataclass(frozen=True, slots=True)
class Rerun:
    """A version, to run with the dependency versions that it once had. What is not listed is as it is today."""

    reference: Reference
    dependencies: tuple[Reference, ...] = ()


class Resolver:
    """Resolves one closure. Use it within one snapshot."""

    def __init__(self, connection: Connection):
        self._connection = connection
        self._trial: Trial | None = None
        self._recorded: dict[str, list[StoredVersion]] = {}
        self._nodes: dict[Reference, Node] = {}
        self._path: list[str] = []

    def stored(self, version: StoredVersion) -> Node:
        approved = version.status == VersionStatus.APPROVED
        node = Node(version.definition, version.number, approved)
        return self._complete(version.reference, node, {} if approved else version.origin.tested_with)

    def rerun(self, version: StoredVersion, dependencies: Iterable[Reference]) -> Node:
        found = [known for needed in dependencies if (known := versions.find(self._connection, needed))]
        pins = {pin for known in (version, *found) for pin in known.definition.dependencies}
        # A closure may hold two versions of one function. The one that nothing pins was the active one.
        for known in sorted(found, key=lambda known: (known.reference in pins, -known.number)):
            self._recorded.setdefault(known.name, []).append(known)
        return self._as_recorded(version)

    def _as_recorded(self, version: StoredVersion) -> Node:
        """What has since been rejected or retired runs as a draft does."""
        node = self.stored(version)
        node.approved = node.approved and not versions.is_withdrawn(self._connection, version)
        return node

    def trial(self, trial: Trial) -> Node:
        self._trial = trial
        return self._unstored(trial.definition, trial)

    def _unstored(self, definition: Definition, trial: Trial) -> Node:
        return self._complete(Reference(definition.name), Node(definition, None, trial.vouched), trial.drafts)

    def _complete(self, key: Reference, node: Node, drafts: Mapping[str, int]) -> Node:
        if key in self._nodes:
            return self._nodes[key]
        self._path.append(key.name)
        if len(self._path) > limits.DEPENDENCY_DEPTH:
            raise Conflict(
                f"The dependencies of {self._path[0]} go more than {limits.DEPENDENCY_DEPTH} deep."
            )
        for reference in node.definition.dependencies:
            if reference.name in self._path:
                cycle = " -> ".join([*self._path[self._path.index(reference.name) :], reference.name])
                raise Conflict(f"Functions cannot depend on each other in a cycle: {cycle}.")
            if found := self._dependency(reference, drafts):
                node.dependencies[reference.name] = found
            else:
                node.unresolved.append(reference)
        self._path.pop()
        node.has_listeners = bool(versions.listeners(self._connection, None, key.name))
        self._nodes[key] = node
        return node

    def _dependency(self, reference: Reference, drafts: Mapping[str, int]) -> Node | None:
        name = reference.name
        for recorded in self._recorded.get(name, ()):
            if reference.version in (None, recorded.number):
                return self._as_recorded(recorded)
        if self._trial and reference.version is None and name in self._trial.replacing:
            return self._unstored(self._trial.replacing[name], self._trial)
        if reference.version is None and name in drafts:
            draft = versions.find(self._connection, Reference(name, drafts[name]))
            if draft and draft.status == VersionStatus.DRAFT:
                return self.stored(draft)
        found = versions.find(self._connection, reference)
        usable = (
            found
            and found.status == VersionStatus.APPROVED
            and not versions.is_withdrawn(self._connection, found)
        )
        return self.stored(found) if found and usable else None


def dependents(connection: Connection, name: str, *, pinned_too: bool = False) -> Iterator[StoredVersion]:
    """The active versions that reach the function's active version or, with `pinned_too`, any of them."""
    waiting = [user for user, pin in versions.users(connection, name) if pin is None or pinned_too]
    seen = set()
    while waiting:
        version = waiting.pop(0)
        if version.id in seen or version.name == name:
            continue
        seen.add(version.id)
        if version.active:
            yield version
        follows = (version.number, None) if version.active else (version.number,)
        waiting += [user for user, pin in versions.users(connection, version.name) if pin in follows]
