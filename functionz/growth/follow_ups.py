"""Carries a request on after a reply: with the same function, with its next version, or with another one."""

from dataclasses import replace

from functionz.catalog.decisions import decision_on
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.engine.attempts import Attempt
from functionz.errors import Conflict
from functionz.growth.changes import change
from functionz.growth.context import RequestContext
from functionz.growth.outcomes import record_reuse, record_same_answer, save_outcome
from functionz.growth.reuse.matches import Match, match_if_passes
from functionz.growth.verdict import find_or_write
from functionz.jobs import request_states
from functionz.records.requests import Request
from functionz.store import phrasings, requests
from functionz.store.versions import StoredVersion


def follow_up(context: RequestContext, fingerprint: str) -> None:
    """Reach the verdict on a reply, and save the reply with its function. It raises as `find_or_write` does."""
    request = context.request
    with context.services.database.connect() as connection:
        earlier = requests.find(connection, str(request.follows))
    if earlier is None or earlier.erased:
        raise Conflict("The request that this replies to has been erased or pruned. Make a new one.")

    version = _version_in_question(context, earlier)
    if version and not request.note and _keep_version(context, earlier, version):
        return
    # A reply has a target if the earlier request wrote a version, or set out to revise one.
    if request.target:
        change(context, fingerprint, earlier)
        return
    if version and earlier.outcome == "reused":
        # Search has learnt the words from the examples alone, which were misleading.
        with context.services.database.change() as connection:
            phrasings.remove(connection, version.name, request.text)
    find_or_write(context, fingerprint)


def _version_in_question(context: RequestContext, earlier: Request) -> StoredVersion | None:
    """Return the version that the earlier request offered or asked about, if there is one."""
    if earlier.function:
        reference = Reference(earlier.function, earlier.version)
    elif earlier.question and earlier.question.version:
        reference = Reference(earlier.question.function, earlier.question.version)
    else:
        return None
    with context.services.database.connect() as connection:
        return look_up(connection, context.caller, reference)


def _keep_version(context: RequestContext, earlier: Request, version: StoredVersion) -> bool:
    """Save the reply as served by the version in question and return True, unless it calls for another."""
    request = context.request
    if not request.answers:
        if earlier.function:
            _run_with_other_arguments(context, earlier, version)
        return bool(earlier.function)

    # A draft with grants is tested on its responses, whereas an approved version has really run.
    cannot_run_again = context.lacks_files or (version.active and not version.definition.harmless)
    only_confirms = all(answer in earlier.shown_results for answer in request.answers)
    if cannot_run_again and only_confirms:
        _record_confirmation(context, earlier, version)
        return True
    # A draft that was written for the request gets a new version instead, which holds the answers.
    is_own_draft = request.target is not None and not version.active
    if cannot_run_again or is_own_draft or not version.live:
        return False
    return _reuse_if_borne_out(context, earlier, version)


def _run_with_other_arguments(context: RequestContext, earlier: Request, version: StoredVersion) -> None:
    with context.services.database.write() as connection:
        # Or else an approval would run the function on the earlier arguments too.
        request_states.cancel_waiting(connection, earlier.id, "A reply has given other arguments.")
        decision = decision_on(connection, earlier)
        if decision and decision.is_approval:
            # The draft itself cannot be run any more if a reviewer's revision was approved in its place.
            version = look_up(connection, context.caller, Reference(version.name, decision.version))
    record_same_answer(context, earlier, version)


def _record_confirmation(context: RequestContext, earlier: Request, version: StoredVersion) -> None:
    """Save the reply as served by the version, whose run for the earlier request is the evidence."""
    attempts = [Attempt(answer, answer.result) for answer in context.request.answers]
    match = Match(version, attempts, reason=f"The reply confirms what {version.name} gave.")
    context.add_step("try", str(match.reason))
    with context.services.database.write() as connection:
        served_request = save_outcome(connection, context, match, earlier.outcome or "reused")
    context.request = served_request


def _reuse_if_borne_out(context: RequestContext, earlier: Request, version: StoredVersion) -> bool:
    """Reuse a stored function that passes all of the examples, unless part of the question about it is still open."""
    request = context.request
    if earlier.question and not request.settles_question:
        return False
    match = match_if_passes(context, version, request.examples)
    if match is None:
        return False
    reason = f"{version.name} gives the results that the reply states."
    context.add_step("try", reason)
    record_reuse(context, replace(match, reason=reason), is_confirmed_by_examples=True)
    return True
