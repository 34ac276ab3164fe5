"""Finds or makes the function that serves a request: steps 1 to 6."""

from dataclasses import replace

from functionz.catalog.closure import Resolver
from functionz.errors import Forbidden, NoMatch, Unconfined
from functionz.growth import naming, reuse
from functionz.growth.briefing import need_of
from functionz.growth.building import Builder, Solution
from functionz.growth.chaining import find_chain
from functionz.growth.judging import by_judgement
from functionz.growth.reuse import Match
from functionz.growth.serving import reuse_match, store
from functionz.growth.work import Work
from functionz.spec.examples import Example
from functionz.spec.names import Reference
from functionz.store import requests, versions
from functionz.store.database import revision
from functionz.store.requests import Request
from functionz.store.versions import StoredVersion

# In a library that never stops changing, a duplicate draft is better than no answer.
_DEDUP_ROUNDS = 5


def find(work: Work, fingerprint: str) -> None:
    request, can_write = work.request, work.means.model.enabled
    with work.means.database.connect() as connection:
        earlier = requests.last_served(connection, fingerprint)
    if earlier and (match := _still_serves(work, earlier)):
        work.say("try", f"The same request was answered before, by {match.version.reference}.")
        return reuse_match(work, match)
    nominees = reuse.nominate(work, request.text)
    count = len(nominees)
    work.say(
        "nominate",
        f"{count} function{'s' * (count != 1)} to consider." if count else "There is nothing to reuse.",
    )
    reason = (
        "Without examples, it takes a model to judge reuse. Add examples."
        if count
        else "There is nothing to reuse."
    )
    if request.examples and nominees and not request.network:
        found = reuse.by_examples(work, nominees, request.examples)
        if isinstance(found, Match):
            work.say("try", f"{found.version.name} gives the examples' results.")
            return reuse_match(work, found, confirmed=True)
        work.say("try", reason := found)
    if match := by_judgement(work, nominees):
        return reuse_match(work, match)
    no_match = NoMatch(f"{reason} No function can be written, because FUNCTIONZ_MODEL is none.")
    try:
        work.means.engine.admission.check_drafts_can_run()
        naming.check_can_name(work.caller)
    except (Unconfined, Forbidden) as error:
        raise error if can_write else no_match from None
    need = need_of(work, fingerprint)
    if chain := find_chain(work, need, nominees):
        return _keep(work, Solution(chain))
    if not can_write:
        raise no_match
    built = Builder(work, need, nominees).build()
    return reuse_match(work, built) if isinstance(built, Match) else _keep(work, built)


def _still_serves(work: Work, earlier: Request) -> Match | None:
    """The version that served then or, if it passes that one's examples, the one that has replaced it."""
    with work.means.database.snapshot() as connection:
        version = then = versions.find(connection, Reference(str(earlier.function), earlier.version))
        if then and then.status == "approved" and not versions.is_withdrawn(connection, then):
            version = versions.find(connection, Reference(then.name))
        if not then or not version or not version.live or not work.caller.sees(version.name):
            return None
        root = Resolver(connection).stored(version)
    harmless, examples = all(node.definition.harmless for node in root.closure()), work.request.examples
    if version.id != then.id:
        examples = examples or list(then.definition.examples)
        if not harmless or not examples:
            return None
    if root.all_unresolved() or (harmless and _fails_on_files(work, version, earlier)):
        return None
    match = reuse.passing(work, version, examples if harmless else ())
    return match and replace(match, evidence=earlier.evidence, verified=earlier.verified)


def _fails_on_files(work: Work, version: StoredVersion, earlier: Request) -> bool:
    """Tables that begin with the same title may yet have other columns."""
    now_named = dict(zip((file.name for file in earlier.files), work.bench.files, strict=True))
    if not now_named or earlier.missing:
        return False
    arguments = {key: now_named.get(str(value), value) for key, value in (earlier.arguments or {}).items()}
    return work.bench.run(version, Example(kwargs=arguments)).error is not None


def _keep(work: Work, solution: Solution) -> None:
    """Store the new code, unless the library has its like, which it may have gained a moment ago."""
    database, entry = work.means.database, solution.entry
    for rounds_left in reversed(range(_DEDUP_ROUNDS)):
        with database.connect() as connection:
            compared_at = revision(connection)
        definition = entry.trial.definition
        nominees = reuse.nominate(work, f"{definition.name}: {definition.summary} {work.request.text}")
        if twin := reuse.twin_of(work, entry, nominees):
            return reuse_match(work, twin)
        if store(work, solution, compared_at if rounds_left else None):
            break
    return None
