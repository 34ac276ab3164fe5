"""Repairs a function: drafts a version that gets a new example or a failed call right, and the older examples."""

from dataclasses import replace

from functionz.engine.attempts import Attempt
from functionz.engine.modes import Mode
from functionz.errors import NeedsGrants, RequestFailed
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.revisions import requirements_for_revision, target_of, write_revision
from functionz.growth.writers.builder import Solution
from functionz.store.versions import StoredVersion
from functionz.values.display import shorten
from functionz.values.examples import THE_MODEL, Example

_FAULT_CHARS = 600


def repair(context: RequestContext) -> None:
    """Have the model rewrite the version that the request targets, and store the result as a draft."""
    request = context.request
    version = target_of(context)
    requirements = requirements_for_revision(context, version, request.examples, words_overrule=False)
    if not version.definition.testable:
        raise NeedsGrants(
            f"{version.reference} has grants or is high risk, so a repair could not be tested. If it needs only "
            "the network and secrets, add it again with the option responses."
        )

    failed_calls = [Example(kwargs=arguments) for arguments in request.failed_calls]
    errors = _reproduce_errors(context, version, failed_calls)
    passes_examples = all(context.bench.run(version, example).passed for example in request.examples)
    if (request.examples or failed_calls) and passes_examples and not errors:
        raise RequestFailed(f"{version.reference} already gets that right, so there is nothing to repair.")

    requirements = replace(requirements, real_inputs=failed_calls, facts=[*errors, *requirements.facts])
    candidate = write_revision(context, version, requirements)
    if failed_calls or request.examples:
        context.add_step(
            "store", "The call's arguments become an example, which anyone who sees the function can read."
        )
    new_results = [_run_and_keep_result(context, candidate, call) for call in failed_calls]
    store_solution(context, Solution(replace(candidate, test_attempts=new_results)))


def _reproduce_errors(
    context: RequestContext, version: StoredVersion, failed_calls: list[Example]
) -> list[str]:
    """Run the version on the calls that had failed, and describe each error."""
    faults = []
    for call in failed_calls:
        error = context.bench.run(version, call).error
        if error:
            fault = f"{call.call_text(version.definition.entry)} should give a result, but: {error}"
            context.add_step("try", fault)
            faults.append(shorten(fault, _FAULT_CHARS))
    return faults


def _run_and_keep_result(context: RequestContext, candidate: Candidate, failed_call: Example) -> Attempt:
    """Make an example of what the new code gives for a call that had failed, for the reviewer to judge."""
    attempt = context.bench.run(candidate.trial, failed_call, Mode.TEST)
    return replace(attempt, example=replace(attempt.as_example(), given_by=THE_MODEL))
