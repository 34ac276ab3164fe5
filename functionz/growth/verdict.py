"""Finds or makes the function that serves a request: steps 1 to 6."""

from dataclasses import replace

from functionz.catalog.dependencies import Resolver
from functionz.definitions.names import Reference
from functionz.errors import Forbidden, NoMatch, Unconfined
from functionz.growth.context import RequestContext
from functionz.growth.drafts import reuse_match, store_solution
from functionz.growth.reuse import matches
from functionz.growth.reuse.matches import Match
from functionz.growth.reuse.model_judgement import by_judgement
from functionz.growth.writers import new_names
from functionz.growth.writers.builder import Builder, Solution
from functionz.growth.writers.pipelines import find_chain
from functionz.growth.writers.prompt_context import need_of
from functionz.records.requests import Request
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import revision
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example

# In a library that never stops changing, a duplicate draft is better than no answer.
_DEDUP_ROUNDS = 5


def find_or_write(context: RequestContext, fingerprint: str) -> None:
    request, can_write = context.request, context.services.model.enabled
    with context.services.database.connect() as connection:
        earlier = requests.last_served(connection, fingerprint)
    if earlier and (match := _still_serves(context, earlier)):
        context.add_step("try", f"The same request was answered before, by {match.version.reference}.")
        return reuse_match(context, match)
    nominees = matches.nominate(context, request.text)
    count = len(nominees)
    context.add_step(
        "nominate",
        f"{count} function{'s' * (count != 1)} to consider." if count else "There is nothing to reuse.",
    )
    reason = (
        "Without examples, it takes a model to judge reuse. Add examples."
        if count
        else "There is nothing to reuse."
    )
    if request.examples and nominees and not request.network:
        found = matches.by_examples(context, nominees, request.examples)
        if isinstance(found, Match):
            context.add_step("try", f"{found.version.name} gives the examples' results.")
            return reuse_match(context, found, confirmed=True)
        context.add_step("try", reason := found)
    if match := by_judgement(context, nominees):
        return reuse_match(context, match)
    no_match = NoMatch(f"{reason} No function can be written, because FUNCTIONZ_MODEL is none.")
    try:
        context.services.preparation.check_drafts_can_run()
        new_names.check_can_name(context.caller)
    except (Unconfined, Forbidden) as error:
        raise error if can_write else no_match from None
    need = need_of(context, fingerprint)
    if chain := find_chain(context, need, nominees):
        return _keep(context, Solution(chain))
    if not can_write:
        raise no_match
    built = Builder(context, need, nominees).build()
    return reuse_match(context, built) if isinstance(built, Match) else _keep(context, built)


def _still_serves(context: RequestContext, earlier: Request) -> Match | None:
    """The version that served then or, if it passes that one's examples, the one that has replaced it."""
    with context.services.database.snapshot() as connection:
        version = then = versions.find(connection, Reference(str(earlier.function), earlier.version))
        if then and then.status == VersionStatus.APPROVED and not versions.is_withdrawn(connection, then):
            version = versions.find(connection, Reference(then.name))
        if not then or not version or not version.live or not context.caller.sees(version.name):
            return None
        root = Resolver(connection).stored(version)
    harmless, examples = all(node.definition.harmless for node in root.closure()), context.request.examples
    if version.id != then.id:
        examples = examples or list(then.definition.examples)
        if not harmless or not examples:
            return None
    if root.all_unresolved() or (harmless and _fails_on_files(context, version, earlier)):
        return None
    match = matches.passing(context, version, examples if harmless else ())
    return match and replace(match, evidence=earlier.evidence, verified=earlier.verified)


def _fails_on_files(context: RequestContext, version: StoredVersion, earlier: Request) -> bool:
    """Tables that begin with the same title may yet have other columns."""
    now_named = dict(zip((file.name for file in earlier.files), context.bench.files, strict=True))
    if not now_named or earlier.missing:
        return False
    arguments = {key: now_named.get(str(value), value) for key, value in (earlier.arguments or {}).items()}
    return context.bench.run(version, Example(kwargs=arguments)).error is not None


def _keep(context: RequestContext, solution: Solution) -> None:
    """Store the new code, unless the library has its like, which it may have gained a moment ago."""
    database, entry = context.services.database, solution.entry
    for rounds_left in reversed(range(_DEDUP_ROUNDS)):
        with database.connect() as connection:
            compared_at = revision(connection)
        definition = entry.trial.definition
        nominees = matches.nominate(
            context, f"{definition.name}: {definition.summary} {context.request.text}"
        )
        if twin := matches.twin_of(context, entry, nominees):
            return reuse_match(context, twin)
        if store_solution(context, solution, compared_at if rounds_left else None):
            break
    return None
