"""Carries a request on after a reply: with the same function, with its next version, or with another one."""

from dataclasses import replace

from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.engine.attempts import Attempt
from functionz.growth.changes import change
from functionz.growth.context import RequestContext
from functionz.growth.outcomes import record_reuse, record_same_answer, save_outcome
from functionz.growth.reuse.matches import Match, match_if_passes
from functionz.growth.verdict import find_or_write
from functionz.records.requests import Request
from functionz.records.statuses import VersionStatus
from functionz.store import phrasings, requests, versions
from functionz.store.versions import StoredVersion


def follow_up(context: RequestContext, fingerprint: str) -> None:
    """Reach the verdict on a reply, and save the reply with its function. It raises as `find_or_write` does."""
    request = context.request
    with context.services.database.connect() as connection:
        earlier = requests.find(connection, str(request.follows))
    # An erasure or a pruning may have taken it while the reply was queued.
    earlier = earlier or replace(request, function=None, question=None)
    version = _version_in_question(context, earlier)

    gives_only_arguments = not request.answers and not request.note
    if version and earlier.function and gives_only_arguments:
        record_same_answer(context, earlier, version)
    elif version and _confirms_result_for_lost_files(context, earlier):
        _record_confirmation(context, earlier, version)
    elif request.target:
        change(context, fingerprint, earlier)
    elif not (version and _reuse_if_confirmed(context, earlier, version)):
        find_or_write(context, fingerprint)


def _version_in_question(context: RequestContext, earlier: Request) -> StoredVersion | None:
    """Return the version that the earlier request offered or asked about, unless it is no longer in use."""
    if earlier.function:
        reference = Reference(earlier.function, earlier.version)
    elif earlier.question and earlier.question.version:
        reference = Reference(earlier.question.function, earlier.question.version)
    else:
        return None
    with context.services.database.snapshot() as connection:
        version = look_up(connection, context.caller, reference)
        is_in_use = version.status != VersionStatus.REJECTED and not versions.is_withdrawn(
            connection, version
        )
    return version if is_in_use else None


def _reuse_if_confirmed(context: RequestContext, earlier: Request, version: StoredVersion) -> bool:
    """Reuse the stored function if the reply bears it out, and return whether it does."""
    request = context.request
    match = None
    if version.definition.harmless and not request.note:
        match = match_if_passes(context, version, request.examples)
    if match is None:
        # Search has learnt the words from the examples alone, which were misleading.
        if earlier.outcome == "reused":
            with context.services.database.change() as connection:
                phrasings.remove(connection, version.name, request.text)
        return False
    if not request.settles_question and not earlier.verified:
        return False
    reason = f"{version.name} gives the results that the reply states."
    context.add_step("try", reason)
    record_reuse(context, replace(match, reason=reason), is_confirmed_by_examples=True)
    return True


def _confirms_result_for_lost_files(context: RequestContext, earlier: Request) -> bool:
    """Return whether the reply says yes to what a function gave for files that were not handed in again."""
    request = context.request
    lacks_files = bool(request.files) and not context.bench.files
    return lacks_files and bool(request.answers) and not request.note


def _record_confirmation(context: RequestContext, earlier: Request, version: StoredVersion) -> None:
    """Save the reply as served by the version, whose run for the earlier request is the evidence."""
    attempts = [Attempt(answer, answer.result) for answer in context.request.answers]
    match = Match(version, attempts, reason=f"The reply confirms what {version.name} gave for the files.")
    context.add_step("try", str(match.reason))
    with context.services.database.write() as connection:
        served_request = save_outcome(connection, context, match, earlier.outcome or "reused")
    context.request = served_request
