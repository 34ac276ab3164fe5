"""Serves a request of several steps by running one function on the result of another. No model is needed."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.definitions.names import local_name
from functionz.definitions.reader import define, top_functions
from functionz.definitions.scope import BUILTINS
from functionz.growth.checks.candidate_tests import verify
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.checks.comparison import can_stand_in, comparison_inputs
from functionz.growth.checks.evidence import is_ample
from functionz.growth.context import RequestContext
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.matches import match_if_passes
from functionz.growth.reuse.nominees import worth_trying
from functionz.growth.writers import new_names
from functionz.growth.writers.plans import has_several_steps
from functionz.store.versions import StoredVersion
from functionz.values.display import docstring_text
from functionz.values.examples import Example


def find_pipeline(
    context: RequestContext, requirements: Requirements, nominees: Sequence[StoredVersion]
) -> Candidate | None:
    """Return a new function that passes the examples by running one nominee on the result of another.

    Among so many pairs one may pass by luck, so it takes ample examples, and no other pair that differs.
    """
    if requirements.options or requirements.real_inputs:
        return None
    if not has_several_steps(requirements.text) or not is_ample(requirements.examples):
        return None
    if requirements.changes or any(example.raises for example in requirements.examples):
        return None

    pipelines = []
    for first, second in _passing_pairs(context, nominees, requirements.examples):
        candidate_or_fault = _verify_pair(context, requirements, first, second)
        if isinstance(candidate_or_fault, Candidate):
            pipelines.append(candidate_or_fault)
    if not pipelines:
        return None

    best, *rivals = pipelines
    for rival in rivals:
        inputs = comparison_inputs(context.bench, best.trial, rival.trial, requirements.examples)
        if not can_stand_in(context.bench, original=best.trial, substitute=rival.trial, inputs=inputs):
            context.add_step(
                "plan", "Several pairs of functions give these results, and they differ elsewhere."
            )
            return None
    names = " and ".join(dependency.name for dependency in best.definition.dependencies)
    context.add_step("plan", f"{names} together give the examples' results.")
    return best


def _passing_pairs(
    context: RequestContext, nominees: Sequence[StoredVersion], examples: Sequence[Example]
) -> Iterator[tuple[StoredVersion, StoredVersion]]:
    """Yield each pair of nominees in which the second turns the first's results into the examples' results."""
    # A pipeline's source awaits nothing, and in it a builtin's name would mean the builtin.
    usable = [
        version for version in nominees if not version.definition.is_async and version.name not in BUILTINS
    ]
    for first in worth_trying(usable, examples):
        attempts = [context.bench.run(first, example) for example in examples]
        if any(attempt.error for attempt in attempts):
            continue
        second_examples = [Example([attempt.actual], {}, attempt.example.result) for attempt in attempts]
        for second in worth_trying(usable, second_examples):
            if match_if_passes(context, second, second_examples):
                yield first, second


def _verify_pair(
    context: RequestContext, requirements: Requirements, first: StoredVersion, second: StoredVersion
) -> Candidate | Fault:
    name = f"{local_name(first.name)}_then_{local_name(second.name)}"
    definition = define_pipeline(context, requirements, name, [first.definition, second.definition])
    drafts = {version.name: version.number for version in (first, second) if not version.active}
    return verify(context, requirements, Trial(definition, drafts=drafts))


def define_pipeline(
    context: RequestContext,
    requirements: Requirements,
    name: str,
    steps: Sequence[Definition],
    taken_names: Collection[str] = (),
) -> Definition:
    """Define a function that takes what the examples give, and runs each step on the result of the one before.

    It gets `name`, or a variant of it that is free.
    """
    wanted_name = new_names.descriptive_name(name, requirements.text)
    with context.services.database.connect() as connection:
        free_name = new_names.free_name(connection, context.caller, wanted_name, taken_names)
    source = _pipeline_source(local_name(free_name), steps, requirements.examples)
    return define(source, {"name": free_name})


def _pipeline_source(name: str, steps: Sequence[Definition], examples: Sequence[Example]) -> str:
    first_step = steps[0]
    positional, by_keyword = _parameters_in_examples(first_step, examples)
    parameters = [*positional, *by_keyword]
    schemas = [first_step.input_schema["properties"][parameter.arg] for parameter in parameters]

    # A parameter with the name of a step, or of its namespace, would hide that step.
    step_names = {step.name.partition(".")[0] for step in steps}
    for parameter in positional:
        if parameter.arg in step_names:
            parameter.arg = f"given_{parameter.arg}"

    descriptions = {}
    for parameter, schema in zip(parameters, schemas, strict=True):
        # A request's arguments are read in the units that these descriptions name.
        if schema.get("description"):
            descriptions[parameter.arg] = schema["description"]
        # Any other annotation would need the imports and classes of its own source.
        if not _uses_only_builtins(parameter):
            parameter.annotation = None

    arguments = [parameter.arg for parameter in positional]
    arguments += [f"{parameter.arg}={parameter.arg}" for parameter in by_keyword]
    call = ", ".join(arguments)
    for step in steps:
        call = f"{step.name}({call})"
    signature = ", ".join(ast.unparse(parameter) for parameter in parameters)
    docstring = _pipeline_docstring(steps, descriptions)
    return f'def {name}({signature}):\n    """{docstring}"""\n    return {call}\n'


def _parameters_in_examples(
    definition: Definition, examples: Sequence[Example]
) -> tuple[list[ast.arg], list[ast.arg]]:
    """Return the function's parameters that the examples give by position, and those that they give by name."""
    signature = top_functions(ast.parse(definition.source))[definition.entry].args
    declared = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
    positional_count = max(len(example.args) for example in examples)
    keywords: set[str] = set()
    for example in examples:
        keywords.update(example.kwargs)
    by_keyword = [parameter for parameter in declared[positional_count:] if parameter.arg in keywords]
    return declared[:positional_count], by_keyword


def _uses_only_builtins(parameter: ast.arg) -> bool:
    return all(node.id in BUILTINS for node in ast.walk(parameter) if isinstance(node, ast.Name))


def _pipeline_docstring(steps: Sequence[Definition], parameter_descriptions: Mapping[str, str]) -> str:
    summaries = [step.summary.rstrip(".") or step.name for step in steps]
    docstring = ". Then: ".join(summaries) + "."
    if parameter_descriptions:
        docstring += "\n\n    Args:"
        for name, description in parameter_descriptions.items():
            docstring += f"\n        {name}: {description}"
        docstring += "\n    "
    return docstring_text(docstring)
