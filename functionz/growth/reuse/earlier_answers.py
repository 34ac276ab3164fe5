"""Reuses the function that served the same request before, without a search or a model call."""

from dataclasses import replace

from functionz.catalog.dependencies import Resolver
from functionz.definitions.names import Reference
from functionz.growth.context import RequestContext
from functionz.growth.reuse.matches import Match, match_if_passes
from functionz.records.requests import Request
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example


def match_by_earlier_answer(context: RequestContext, fingerprint: str) -> Match | None:
    """Return the function that last served a request with this fingerprint, if it still serves.

    The match keeps the earlier request's evidence.
    """
    with context.services.database.connect() as connection:
        earlier = requests.last_served(connection, fingerprint)
    if earlier is None:
        return None
    match = _match_if_still_serves(context, earlier)
    if match is None:
        return None
    return replace(match, evidence=earlier.evidence, is_verified=earlier.verified)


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
    if not new_name_of or earlier.missing:
        return False
    earlier_arguments = earlier.arguments or {}
    arguments = {name: new_name_of.get(str(value), value) for name, value in earlier_arguments.items()}
    return context.bench.run(version, Example(kwargs=arguments)).error is not None
