"""Stores a request's new functions as drafts: step 6."""

from functionz.catalog import changes
from functionz.growth import naming
from functionz.growth.building import Solution
from functionz.growth.verifying import Written
from functionz.growth.work import Work
from functionz.spec.definition import define
from functionz.spec.names import Reference, local_name
from functionz.spec.slicing import rename
from functionz.store.database import Connection
from functionz.store.versions import Origin


def _in_use(solution: Solution) -> list[Written]:
    """The helpers that the entry point really calls, each after its own, and the entry point last."""
    ordered: dict[str, Written] = {}

    def take(written: Written) -> None:
        for needed in written.trial.definition.dependencies:
            if needed.name in solution.helpers and needed.name not in ordered:
                take(solution.helpers[needed.name])
        ordered[written.trial.definition.name] = written

    take(solution.entry)
    return list(ordered.values())


def store(connection: Connection, work: Work, solution: Solution) -> Reference:
    """Within one transaction. A name that was taken while the code was being written gives way."""
    group = _in_use(solution)
    names = {written.trial.definition.name: written.trial.definition.name for written in group}
    drafts = dict(solution.entry.trial.drafts)
    for written in group:
        tested = written.trial.definition
        if not written.need.base:
            others = {name for old, name in names.items() if old != tested.name}
            names[tested.name] = naming.free_name(connection, work.caller, tested.name, others)
        name = names[tested.name]
        source = (
            tested.source
            if written.need.base
            else rename(tested.source, {**names, tested.entry: local_name(name)})
        )
        # An example that names a file could not be run again without it.
        examples = [] if work.bench.files else written.passed if tested.testable else written.need.examples
        options = {
            **written.need.options,
            "name": name,
            "description": tested.description,
            "examples": examples,
        }
        definition = define(source, options)
        origin = Origin(
            work.request.id,
            work.request.model,
            written.evidence,
            changes.tested_with(definition, drafts),
            Reference.parse(target).version if (target := work.request.target) else None,
        )
        drafts[name] = changes.draft(connection, work.caller, definition, origin)
    return Reference(name, drafts[name])
