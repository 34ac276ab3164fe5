"""Serves a request of several steps by running one function on the result of another. No model is needed."""

import ast
from collections.abc import Collection, Sequence

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition, define, top_functions
from functionz.definitions.names import local_name
from functionz.definitions.scope import BUILTINS
from functionz.growth.checks.candidate_tests import Candidate, Requirements, verify
from functionz.growth.checks.comparison import alike, inputs_for
from functionz.growth.checks.evidence import is_ample
from functionz.growth.context import RequestContext
from functionz.growth.reuse import matches
from functionz.growth.writers import new_names
from functionz.growth.writers.plans import has_several_steps
from functionz.store.versions import StoredVersion
from functionz.values.display import printable
from functionz.values.examples import Example


def find_chain(
    context: RequestContext, need: Requirements, nominees: Sequence[StoredVersion]
) -> Candidate | None:
    """Among so many pairs one may pass by luck, so it takes ample examples, and no rival that differs."""
    if need.options or need.inputs or not has_several_steps(need.text) or not is_ample(need.examples):
        return None
    plain = [v for v in nominees if not v.definition.is_async and v.name not in BUILTINS]
    found: list[Candidate] = []
    for first in matches.fitting(plain, need.examples):
        halfway = [context.bench.run(first, example) for example in need.examples]
        if any(attempt.error for attempt in halfway):
            continue
        rest = [Example([attempt.actual], {}, attempt.example.result) for attempt in halfway]
        for second in matches.fitting(plain, rest):
            if matches.passing(context, second, rest):
                name = f"{local_name(first.name)}_then_{local_name(second.name)}"
                definition = chained(context, need, name, [first.definition, second.definition])
                drafts = {version.name: version.number for version in (first, second) if not version.active}
                verdict = verify(context, need, Trial(definition, drafts=drafts))
                found += [verdict] if isinstance(verdict, Candidate) else []
    for other in found[1:]:
        inputs = inputs_for(context.bench, found[0].trial, other.trial, need.examples)
        if not alike(context.bench, found[0].trial, other.trial, inputs):
            context.add_step(
                "plan", "Several pairs of functions give these results, and they differ elsewhere."
            )
            return None
    if found:
        used = " and ".join(needed.name for needed in found[0].trial.definition.dependencies)
        context.add_step("plan", f"{used} together give the examples' results.")
    return found[0] if found else None


def chained(
    context: RequestContext,
    need: Requirements,
    name: str,
    steps: Sequence[Definition],
    taken: Collection[str] = (),
) -> Definition:
    """A function that takes what the examples give, and runs each step on the result of the one before."""
    first = steps[0]
    arguments = top_functions(ast.parse(first.source))[first.entry].args
    given = max(len(example.args) for example in need.examples)
    named = {key for example in need.examples for key in example.kwargs}
    declared = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    used = [parameter for place, parameter in enumerate(declared) if place < given or parameter.arg in named]
    documented = ""
    for place, parameter in enumerate(used):
        said = first.input_schema["properties"][parameter.arg].get("description")
        if place < given and parameter.arg in (step.name.partition(".")[0] for step in steps):
            parameter.arg = f"given_{parameter.arg}"
        # Arguments are read in the units that these name.
        documented += f"\n        {parameter.arg}: {said}" if said else ""
        # Any other annotation would need the imports and classes of its own source.
        if any(isinstance(n, ast.Name) and n.id not in BUILTINS for n in ast.walk(parameter)):
            parameter.annotation = None
    call = ", ".join(p.arg if place < given else f"{p.arg}={p.arg}" for place, p in enumerate(used))
    for step in steps:
        call = f"{step.name}({call})"
    wanted = new_names.telling_name(name, need.text)
    with context.services.database.connect() as connection:
        name = new_names.free_name(connection, context.caller, wanted, taken)
    summaries = (step.summary.rstrip(".") or step.name for step in steps)
    docstring = ". Then: ".join(summaries) + "." + (f"\n\n    Args:{documented}\n    " if documented else "")
    docstring = docstring.replace("\\", "\\\\").replace('"', "'")
    source = (
        f"def {local_name(name)}({', '.join(map(ast.unparse, used))}):\n"
        f'    """{printable(docstring)}"""\n'
        f"    return {call}\n"
    )
    return define(source, {"name": name})
