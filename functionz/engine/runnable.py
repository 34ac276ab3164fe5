"""A resolved function, prepared once for many calls."""

import sys
from functools import cached_property

from functionz.catalog.dependencies import Node
from functionz.definitions.arguments import Validator
from functionz.definitions.names import Reference
from functionz.definitions.slicer import shared_classes
from functionz.errors import MissingDependency
from functionz.sandbox import packages
from functionz.sandbox.program import Program
from functionz.values.json_form import Json, dumps


class Runnable:
    def __init__(self, node: Node):
        self.node = node
        self.closure = node.closure()
        self.approved = all(member.approved for member in self.closure)
        self.dependencies = [member.label for member in self.closure[:-1]] or None
        self.sources = {m.label: m.definition.source for m in self.closure if m.number is None} or None
        self.first_with_grants_or_risk = next(
            (m for m in reversed(self.closure) if not m.definition.harmless), None
        )
        self.first_untestable = next((m for m in reversed(self.closure) if not m.definition.testable), None)
        self.validator = Validator(node.definition)
        self.linked: list[Node] = []
        """What runs in this function's own worker, itself last."""
        self._hosted: list[Node] = []
        self._hosted_runnables: dict[int, Runnable] = {}
        self._complete = False
        units: list[Json] = []
        self._link(node, units)
        grants = node.definition.grants
        # A process that has started programs, or holds folders that may since have been replaced, is not kept.
        once = node.definition.fresh or grants.subprocess or grants.files
        warm = not once and all(unit.approved and unit.number for unit in self.linked)
        self.program = Program(
            dumps({"units": units}),
            node.definition.memory_mb,
            warm,
            subprocess=grants.subprocess,
            network=bool(grants.network),
        )

    def _can_link(self, dependency: Node) -> bool:
        """Only where sharing a process gives neither side more rights, and the host need not see the call."""
        definition = dependency.definition
        watched = definition.triggers or dependency.has_listeners or definition.risk == "high"
        plain = not (definition.fresh or definition.remote or watched)
        # What a function that keeps no payloads passes on is withheld too, and the host must know when that is.
        discreet = definition.keep_payloads or not self.node.definition.keep_payloads
        return plain and discreet and definition.grants == self.node.definition.grants

    def _link(self, node: Node, units: list[Json]) -> int:
        if node in self.linked:
            return self.linked.index(node)
        bindings: dict[str, Json] = {}
        for name, dependency in node.dependencies.items():
            if not self._can_link(dependency):
                bindings[name] = {"hosted": len(self._hosted), "is_async": dependency.definition.is_async}
                self._hosted.append(dependency)
            else:
                bindings[name] = {"unit": self._link(dependency, units)}
        definition = node.definition
        source, classes = shared_classes(
            definition.source, {n: u.definition.source for n, u in enumerate(self.linked)}
        )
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
        """A dependency that runs in a worker of its own, by the number that the program gives it."""
        if number not in self._hosted_runnables and 0 <= number < len(self._hosted):
            self._hosted_runnables[number] = Runnable(self._hosted[number])
        return self._hosted_runnables.get(number)

    @cached_property
    def responses(self) -> dict[str, Json]:
        return {url: body for node in self.linked for url, body in node.definition.responses.items()}

    @cached_property
    def environment(self) -> dict[str, str]:
        return packages.environment({module for node in self.linked for module in node.definition.imports})

    def check_complete(self) -> None:
        """Raise unless every dependency and import of the closure is there."""
        if not self._complete:
            for node in self.closure:
                if node.unresolved:
                    raise MissingDependency(
                        " ".join(lacking(node.label, needed) for needed in node.unresolved)
                    )
                packages.check_installed(node.label, node.definition.imports)
            self._complete = True


def lacking(label: str, needed: Reference) -> str:
    head = needed.name.partition(".")[0]
    remedy = (
        f"If you meant the module, add `import {head}`"
        if head in sys.stdlib_module_names
        else "Add or approve it"
    )
    return f"{label} uses {needed}, which is not defined, imported, or an approved function. {remedy}."
