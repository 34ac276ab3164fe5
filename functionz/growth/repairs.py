"""Repairs a function: drafts a version that gets a new example or a failed call right, and all the older examples."""

from dataclasses import replace
from functools import partial
from typing import Any

from functionz.catalog.lookup import look_up
from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.attempts import Attempt
from functionz.engine.modes import Mode
from functionz.errors import NeedsGrants, RequestFailed
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.requirements import Requirements
from functionz.growth.writers.builder import Solution
from functionz.growth.writers.prompt_context import normalised_code, with_rejections
from functionz.growth.writers.writer import Writer
from functionz.store import versions
from functionz.store.versions import StoredVersion
from functionz.values.display import brief, shorten
from functionz.values.examples import Example
from functionz.values.json_form import dumps

# How much of each kind the writer's prompt holds.
_SHOWN_REJECTIONS = 3
_SHOWN_OLDER_EXAMPLES = 3
_SHOWN_FAULTS = 3
_FAULT_CHARS = 600


def repair(context: RequestContext) -> None:
    """Have the model rewrite the version that the request targets, and store the result as a draft."""
    request = context.request
    with context.services.database.snapshot() as connection:
        version = look_up(connection, context.caller, Reference.parse(str(request.target)))
        rejected = versions.rejected_since(connection, version.reference, _SHOWN_REJECTIONS)
    # This refuses a tool of an MCP server, which has no code to repair.
    options = version.definition.options() | {"examples": None}
    if not version.definition.testable:
        raise NeedsGrants(
            f"{version.reference} has grants or is high risk, so a repair could not be tested. If it needs only "
            "the network and secrets, add it again with the option responses."
        )
    context.services.preparation.check_drafts_can_run()

    failed_calls = [Example(kwargs=arguments) for arguments in request.failed_calls]
    requirements = _requirements_for_repair(context, version, failed_calls, options)
    requirements = with_rejections(requirements, rejected)
    candidate = Writer(context, requirements, drafts=version.origin.tested_with).write()
    assert isinstance(candidate, Candidate), "there were no nominees"

    if failed_calls or request.examples:
        context.add_step(
            "store", "The call's arguments become an example, which anyone who sees the function can read."
        )
    new_results = [_run_and_keep_result(context, candidate, call) for call in failed_calls]
    store_solution(context, Solution(replace(candidate, test_attempts=new_results)))


def _requirements_for_repair(
    context: RequestContext, version: StoredVersion, failed_calls: list[Example], options: dict[str, Any]
) -> Requirements:
    request = context.request
    base = version.definition
    older_examples = _older_examples_to_keep(context, base)
    faults = _reproduce_faults(context, version, failed_calls)

    facts = [shorten(fault, _FAULT_CHARS) for fault in faults[:_SHOWN_FAULTS]]
    if request.note:
        facts.append(f"This is wanted: {request.note}")
    for example in older_examples[:_SHOWN_OLDER_EXAMPLES]:
        facts.append(f"It must still give {brief(example.result)} for {example.call_text(base.entry)}.")

    return Requirements(
        text=base.description,
        examples=[*request.examples, *older_examples],
        name=base.entry,
        real_inputs=failed_calls,
        facts=facts,
        options=options,
        base=base,
        objection=partial(_objection_to_repair, base),
    )


def _older_examples_to_keep(context: RequestContext, base: Definition) -> list[Example]:
    """Return the version's examples, without those that a new example with the same arguments replaces."""
    new_examples = context.request.examples
    new_calls = {_call_key(base, example) for example in new_examples}
    kept = []
    for example in base.examples:
        if _call_key(base, example) not in new_calls:
            kept.append(example)
        elif example not in new_examples:
            context.add_step(
                "try", f"The new example replaces {example.call_text(base.name)} -> {brief(example.result)}."
            )
    return kept


def _call_key(definition: Definition, example: Example) -> str:
    """Identify an example's arguments, whether it gives them by position or by name."""
    arguments = by_name(definition, example.args, example.kwargs)
    return dumps(sorted(arguments.items()))


def _reproduce_faults(
    context: RequestContext, version: StoredVersion, failed_calls: list[Example]
) -> list[str]:
    """Run the version on what it is said to get wrong, and describe each fault. Raises if none shows."""
    new_examples = context.request.examples
    name = version.definition.entry
    faults = []
    for example in new_examples:
        attempt = context.bench.run(version, example)
        if not attempt.passed:
            faults.append(attempt.describe(name))
    for call in failed_calls:
        error = context.bench.run(version, call).error
        if error:
            faults.append(f"{call.call_text(name)} should give a result, but: {error}")

    for fault in faults:
        context.add_step("try", fault)
    if not faults and (new_examples or failed_calls):
        raise RequestFailed(f"{version.reference} already gets that right, so there is nothing to repair.")
    return faults


def _objection_to_repair(base: Definition, repaired: Definition) -> str | None:
    keeps_parameters = repaired.parameters[: len(base.parameters)] == base.parameters
    newly_required = set(repaired.required) - set(base.required)
    if not keeps_parameters or newly_required:
        return f"Its callers need it to stay {base.signature}."
    if normalised_code(repaired) == normalised_code(base):
        return "Nothing has changed."
    return None


def _run_and_keep_result(context: RequestContext, candidate: Candidate, failed_call: Example) -> Attempt:
    """Make an example of what the new code gives for a call that had failed, for the reviewer to judge."""
    attempt = context.bench.run(candidate.trial, failed_call, Mode.TEST)
    example = replace(attempt.example, result=attempt.actual)
    return replace(attempt, example=example)
