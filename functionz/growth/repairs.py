"""Repairs a function: drafts a version that gets a new example or a failed call right, and the older examples."""

from functionz.errors import NeedsGrants, RequestFailed
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.revisions import requirements_for_revision, target_of, write_revision
from functionz.growth.writers.builder import Solution


def repair(context: RequestContext) -> None:
    """Have the model rewrite the version that the request targets, and store the result as a draft."""
    request = context.request
    version = target_of(context)
    requirements = requirements_for_revision(context, version, request.examples, words_overrule=False)
    # What follows a failed try is tried by the reviewer in its turn.
    if not version.definition.testable and not request.failed_try:
        raise NeedsGrants(
            f"{version.reference} has grants or is high risk, so a repair could not be tested. If it needs only "
            "the network and secrets, add it again with the option responses."
        )
    names_calls = bool(request.examples or request.failed_calls)
    if names_calls and not requirements.shows_change:
        raise RequestFailed(f"{version.reference} already gets that right, so there is nothing to repair.")

    candidate = write_revision(context, version, requirements)
    if names_calls:
        context.add_step(
            "store", "The call's arguments become an example, which anyone who sees the function can read."
        )
    store_solution(context, Solution(candidate))
