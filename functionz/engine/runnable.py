"""A resolved function, prepared once for many calls.

Each dependency is either linked or hosted. A linked one runs in the function's own worker, as a plain Python
call. A hosted one is called through the host, and gets a worker of its own.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from functionz.catalog.dependencies import Node
from functionz.definitions.advice import calls_by_name
from functionz.definitions.arguments import Validator
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.slicer import shared_classes
from functionz.errors import MissingDependency
from functionz.sandbox import packages
from functionz.sandbox.environments import Needs
from functionz.sandbox.program import Program
from functionz.values.json_form import Json, dumps


@dataclass(frozen=True, slots=True)
class Placement:
    """A program with its environment chosen."""

    program: Program
    versions: dict[str, str]
    """The versions of Python and of the packages, and the lock's digest if there is one, for the record."""


class Runnable:
    """A function with its dependencies, and the program that a worker is given for it."""

    def __init__(self, node: Node):
        self.node = node
        self.closure = node.closure()
        self.approved = all(member.approved for member in self.closure)
        self.first_with_grants_or_risk = self._first_where(lambda definition: definition.needs_grants)
        self.first_untestable = self._first_where(lambda definition: not definition.testable)
        self.uses_state = any(member.definition.uses_state for member in self.closure)
        self.validator = Validator(node.definition)

        # These two go into the record of each execution.
        self.dependencies = [member.label for member in self.closure[:-1]] or None
        unstored = [member for member in self.closure if member.number is None]
        self.sources = {member.label: member.definition.source for member in unstored} or None

        self.linked: list[Node] = []
        """What runs in this function's own worker, with the function itself last."""
        self._hosted: list[Node] = []
        self._hosted_runnables: dict[int, Runnable] = {}
        self.placement: Placement | None = None
        """Where it runs. `Preparation` fills this in once it has found all that the closure needs."""
        self.program = self._build_program()

    def _first_where(self, condition: Callable[[Definition], bool]) -> Node | None:
        """Return the function itself if it meets the condition, or else a dependency that does."""
        for member in reversed(self.closure):
            if condition(member.definition):
                return member
        return None

    def _build_program(self) -> Program:
        units: list[Json] = []
        self._link(self.node, units)
        definition = self.node.definition
        grants = definition.grants
        # A process that has started programs, or holds folders that may since have been replaced, is not kept.
        is_single_use = definition.fresh or grants.subprocess or grants.files
        is_stored_and_approved = all(member.approved and member.number for member in self.linked)
        return Program(
            dumps({"units": units}),
            definition.memory_mb,
            warm=is_stored_and_approved and not is_single_use,
            subprocess=grants.subprocess,
            network=bool(grants.network),
        )

    def _can_link(self, dependency: Node) -> bool:
        """Whether sharing a process gives neither side more rights, and the host need not see the call."""
        own = self.node.definition
        other = dependency.definition
        if other.fresh or other.remote:
            return False
        if other.triggers or dependency.has_listeners or other.risk == "high":
            return False
        # The host counts the runs of a function with slots, and every function with state has slots.
        if other.slots:
            return False
        # What a function that keeps no payloads passes on is withheld too, and the host must know when that is.
        if own.keep_payloads and not other.keep_payloads:
            return False
        return other.grants == own.grants and _share_an_environment(own, other)

    def _link(self, node: Node, units: list[Json]) -> int:
        """Add a unit for the node to the program, after those of its linked dependencies. Return its position."""
        if node in self.linked:
            return self.linked.index(node)
        bindings: dict[str, Json] = {}
        for name, dependency in node.dependencies.items():
            if self._can_link(dependency):
                bindings[name] = {"unit": self._link(dependency, units)}
            else:
                bindings[name] = {"hosted": len(self._hosted), "is_async": dependency.definition.is_async}
                self._hosted.append(dependency)

        definition = node.definition
        earlier_sources = {position: member.definition.source for position, member in enumerate(self.linked)}
        source, classes = shared_classes(definition.source, earlier_sources)
        self.linked.append(node)
        units.append(
            {
                "label": node.label,
                "content_hash": definition.content_hash,
                "entry": definition.entry,
                "source": source,
                "classes": classes,
                "is_async": definition.is_async,
                "parameters": [[parameter.name, parameter.kind] for parameter in definition.parameters],
                "input_schema": definition.input_schema,
                "dependencies": bindings,
                "raises_builtin_errors": bool(definition.babyagi),
            }
        )
        return len(units) - 1

    def hosted(self, number: int) -> "Runnable | None":
        """Return the hosted dependency that the program knows by this number, if there is one."""
        if not 0 <= number < len(self._hosted):
            return None
        if number not in self._hosted_runnables:
            self._hosted_runnables[number] = Runnable(self._hosted[number])
        return self._hosted_runnables[number]

    @cached_property
    def only_computes(self) -> bool:
        """Whether its calls change nothing and nobody must be told of each, so that a batch may run them together."""
        definition = self.node.definition
        if self.first_with_grants_or_risk or self._hosted or self.node.has_listeners:
            return False
        if definition.slots or definition.remote or not definition.keep_payloads or not self.program.warm:
            return False
        return not any(calls_by_name(member.definition.source) for member in self.linked)

    @cached_property
    def responses(self) -> dict[str, Json]:
        """The mock responses of everything in the worker, by URL."""
        responses: dict[str, Json] = {}
        for member in self.linked:
            responses.update(member.definition.responses)
        return responses

    @cached_property
    def needs(self) -> Needs:
        """What the code in this function's own worker must be able to import."""
        modules: set[str] = set()
        for member in self.linked:
            modules.update(member.definition.imports)
        return Needs(self.node.label, self.node.definition.requirements, sorted(modules))

    def check_dependencies(self) -> None:
        """Raise MissingDependency unless every function that the closure needs is there."""
        for member in self.closure:
            if member.unresolved:
                raise MissingDependency(
                    " ".join(lacking(member.label, needed) for needed in member.unresolved)
                )


def _share_an_environment(own: Definition, other: Definition) -> bool:
    """Whether a dependency would find the same packages in its caller's worker as in one of its own."""
    if not other.requirements and all(map(packages.is_standard, other.imports)):
        return True
    if own.requirements or other.requirements:
        return own.requirements == other.requirements
    return all(map(packages.is_installed, (*own.imports, *other.imports)))


def lacking(label: str, needed: Reference) -> str:
    """Return the message for a version that uses a name which nothing provides."""
    first_part = needed.name.partition(".")[0]
    if first_part in sys.stdlib_module_names:
        remedy = f"If you meant the module, add `import {first_part}`"
    else:
        remedy = "Add or approve it"
    return f"{label} uses {needed}, which is not defined, imported, or an approved function. {remedy}."
