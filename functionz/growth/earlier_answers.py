"""Reuses the function that served the same request before, without a search or a model call."""

from dataclasses import replace

from functionz.catalog.dependencies import Resolver
from functionz.definitions.names import Reference
from functionz.growth.context import RequestContext
from functionz.growth.outcomes import record_reuse, record_same_answer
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
    for earlier in _earlier_requests(context, fingerprint):
        match = _match_if_still_serves(context, earlier)
        if match:
            _record_repeat(context, earlier, match)
            return True
    return False


def _record_repeat(context: RequestContext, earlier: Request, match: Match) -> None:
    reason = f"The same request was answered before, by {match.version.reference}."
    context.add_step("try", reason)
    is_question_open = earlier.question and match.version.status == VersionStatus.DRAFT
    # A question about a file shows what that file held.
    if is_question_open and not earlier.files and context.caller.can("preview"):
        record_same_answer(context, earlier, match.version)
        return
    if not earlier.verified and earlier.reason:
        reason += f" {earlier.reason}"
    record_reuse(
        context, replace(match, evidence=earlier.evidence, is_verified=earlier.verified, reason=reason)
    )


def _earlier_requests(context: RequestContext, fingerprint: str) -> list[Request]:
    """Return the caller's own last such request, and then anyone's. What a reply has led to holds only for its own."""
    with context.services.database.snapshot() as connection:
        own = requests.last_served_for(connection, fingerprint, context.caller.token_id)
        newest = requests.last_served(connection, fingerprint)
        found = [own] if own else []
        if newest and newest != own and not _was_written_for_a_reply(connection, newest):
            found.append(newest)
    return found


def _was_written_for_a_reply(connection: Connection, served: Request) -> bool:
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
    new_name_of = dict(zip(earlier_names, context.bench.files, strict=True))
    if not new_name_of or earlier.missing or earlier.arguments is None:
        return False
    arguments = {name: new_name_of.get(str(value), value) for name, value in earlier.arguments.items()}
    return context.bench.run(version, Example(kwargs=arguments)).error is not None
