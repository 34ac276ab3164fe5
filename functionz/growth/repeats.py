"""Reuses the function that served the same request before, without a search or a model call."""

from dataclasses import replace

from functionz.catalog.dependencies import Resolver
from functionz.definitions.names import Reference
from functionz.errors import Conflict
from functionz.growth.context import RequestContext
from functionz.growth.outcomes import record_reuse, record_same_answer
from functionz.growth.questions.choice import question_about_stored
from functionz.growth.reuse.matches import Match, match_if_passes
from functionz.records.requests import Request
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example


def repeat_earlier_answer(context: RequestContext, fingerprint: str) -> bool:
    """Save the request with the function that last served this fingerprint, if that still serves, and return True.

    The request gets the earlier one's evidence and, as long as that is open, its question.
    """
    _check_no_reply_has_failed(context, fingerprint)
    for earlier in _earlier_requests(context, fingerprint):
        match = _match_if_still_serves(context, earlier)
        if match is None:
            continue
        if match.version.number == earlier.version:
            # The words are the same, so no model need read them again.
            context.request.offered_arguments = earlier.offered_arguments
        reason = f"The same request was answered before, by {match.version.reference}."
        is_question_open = earlier.question and match.version.status == VersionStatus.DRAFT
        if not is_question_open:
            context.add_step("try", reason)
            _record_repeat(context, earlier, match, reason)
            return True
        # A question shows its requester's arguments, and so is not for anyone else.
        if earlier.token_id == context.caller.token_id:
            context.add_step("try", reason)
            _record_open_question(context, earlier, match.version)
            return True
    return False


def _record_repeat(context: RequestContext, earlier: Request, match: Match, reason: str) -> None:
    if not earlier.verified and earlier.reason:
        reason += f" {earlier.reason}"
    record_reuse(
        context, replace(match, evidence=earlier.evidence, is_verified=earlier.verified, reason=reason)
    )


def _record_open_question(context: RequestContext, earlier: Request, draft: StoredVersion) -> None:
    question = earlier.question
    if context.bench.files:
        # The question is about what the draft gives for these files, and not for the earlier ones.
        question = question_about_stored(context, draft, rivals=[])
    record_same_answer(context, replace(earlier, question=question), draft)


def _check_no_reply_has_failed(context: RequestContext, fingerprint: str) -> None:
    """Raise Conflict if the caller has said that this request's answer is wrong, and nothing better has come of it."""
    if context.request.retry:
        return
    with context.services.database.snapshot() as connection:
        served = requests.last_served_for(connection, fingerprint, context.caller.token_id)
        if served is None:
            return
        later_failures = requests.failed_since(connection, fingerprint, served)
    for failed in later_failures:
        if failed.follows and (failed.answers or failed.note):
            raise Conflict(
                f"Your reply {failed.id} says that {served.function} is wrong for this request, and it has failed. "
                "Reply to that one with more, or use retry (--retry) to set it aside."
            )


def _earlier_requests(context: RequestContext, fingerprint: str) -> list[Request]:
    """Return the caller's own last such request, and then anyone's. What a reply has led to holds only for its own."""
    with context.services.database.snapshot() as connection:
        own = requests.last_served_for(connection, fingerprint, context.caller.token_id)
        newest = requests.last_served(connection, fingerprint)
        found = [own] if own else []
        if newest and newest != own and not _came_of_a_correction(connection, newest):
            found.append(newest)
    return found


def _came_of_a_correction(connection: Connection, served: Request) -> bool:
    """Return whether a reply chose or wrote the function. One that only bore out a question does not count."""
    if served.follows:
        earlier = requests.find(connection, served.follows)
        asked_about = earlier.question.function if earlier and earlier.question else None
        return served.outcome != "reused" or served.function != asked_about
    version = versions.find(connection, Reference(str(served.function), served.version))
    if version is None or version.origin.request_id is None:
        return False
    origin = requests.find(connection, version.origin.request_id)
    return origin is not None and origin.follows is not None


def _match_if_still_serves(context: RequestContext, earlier: Request) -> Match | None:
    """Match the version that served then or, if it passes the examples, the one that has replaced it."""
    with context.services.database.snapshot() as connection:
        served = versions.find(connection, Reference(str(earlier.function), earlier.version))
        if served is None:
            return None
        current = _current_version(connection, served)
        if current is None or not current.live or not context.caller.sees(current.name):
            return None
        root = Resolver(connection).stored(current)
    is_harmless = all(node.definition.harmless for node in root.closure())

    examples = context.request.examples
    if current.id != served.id:
        # Another version may do something else, so it must show that it does not.
        examples = examples or list(served.definition.examples)
        if not is_harmless or not examples:
            return None
    if root.all_unresolved():
        return None
    if not is_harmless:
        # It may not be run just to check it.
        return Match(current, attempts=[])
    if _fails_on_new_files(context, current, earlier):
        return None
    return match_if_passes(context, current, examples)


def _current_version(connection: Connection, served: StoredVersion) -> StoredVersion | None:
    """Follow an approved version to its function's current one. Any other version stands for itself."""
    if served.status == VersionStatus.APPROVED and not versions.is_withdrawn(connection, served):
        return versions.find(connection, Reference(served.name))
    return served


def _fails_on_new_files(context: RequestContext, version: StoredVersion, earlier: Request) -> bool:
    """Repeat the earlier call on this request's files. Tables with the same first line may have other columns."""
    earlier_names = [file.name for file in earlier.files]
    if len(earlier_names) != len(context.bench.files):
        # A reply has handed in others.
        return True
    new_name_of = dict(zip(earlier_names, context.bench.files, strict=True))
    if not new_name_of or earlier.missing or earlier.arguments is None:
        return False
    arguments = {name: new_name_of.get(str(value), value) for name, value in earlier.arguments.items()}
    return context.bench.run(version, Example(kwargs=arguments)).error is not None
