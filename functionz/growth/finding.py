"""Finds or makes the function that serves a request: steps 1 to 6."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from functionz.catalog.closure import Resolver
from functionz.catalog.functions import look_up
from functionz.engine.checks import Attempt
from functionz.errors import NoMatch
from functionz.growth import drafts, naming, reuse
from functionz.growth.building import Builder, Solution
from functionz.growth.reuse import Match
from functionz.growth.work import Work
from functionz.spec.names import Reference
from functionz.store import requests, versions
from functionz.store.database import Connection, revision
from functionz.store.requests import Check, Code, Evidence, Request

# In a library that never stops changing, a duplicate draft is better than no answer.
_DEDUP_ROUNDS = 5


def find(work: Work, fingerprint: str) -> None:
    request = work.request
    with work.means.database.connect() as connection:
        earlier = requests.last_served(connection, fingerprint)
    if earlier and (match := _still_serves(work, Reference(str(earlier.function), earlier.version))):
        work.say("try", f"The same request was answered before, by {match.version.reference}.")
        return _reuse(work, match, earlier.evidence)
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
    if request.examples and nominees:
        found = reuse.by_examples(work, nominees, request.examples)
        if isinstance(found, Match):
            work.say("try", f"{found.version.name} gives the examples' results.")
            return _reuse(work, found, "examples")
        work.say("try", reason := found)
    if not work.means.model.enabled:
        raise NoMatch(f"{reason} No function can be written, because FUNCTIONZ_MODEL is none.")
    work.means.engine.admission.check_drafts_can_run()
    naming.check_can_name(work.caller)
    built = Builder(work, nominees).build()
    return _reuse(work, built, "model_tests") if isinstance(built, Match) else _keep(work, built)


def _still_serves(work: Work, reference: Reference) -> Match | None:
    with work.means.database.snapshot() as connection:
        version = versions.find(connection, reference)
        if not version or not version.live or not work.caller.sees(version.name):
            return None
        if Resolver(connection).stored(version).all_unresolved():
            return None
    return reuse.passing(work, version, work.request.examples)


def _keep(work: Work, solution: Solution) -> None:
    """Store the new code, unless the library has its like, which it may have gained a moment ago."""
    database, entry = work.means.database, solution.entry
    for rounds_left in reversed(range(_DEDUP_ROUNDS)):
        with database.connect() as connection:
            compared_at = revision(connection)
        definition = entry.trial.definition
        nominees = reuse.nominate(work, f"{definition.name}: {definition.summary} {work.request.text}")
        if twin := reuse.twin_of(work, entry.trial, entry.passed, nominees):
            return _reuse(work, twin, "examples" if entry.examples else "model_tests")
        work.seconds_left()
        with work.means.engine.changing() as connection:
            if rounds_left and revision(connection) != compared_at:
                continue
            reference = drafts.store(connection, work, solution)
            attempts = [*entry.examples, *entry.tests]
            served = _served(connection, work, reference, "generated", drafts.evidence_of(entry), attempts)
        work.request = served
        return work.say("store", f"Stored {reference} as a draft.")
    return None


def _reuse(work: Work, match: Match, evidence: Evidence) -> None:
    with work.means.database.write() as connection:
        served = _served(connection, work, match.version.reference, "reused", evidence, match.attempts)
    work.request = served


def _served(
    connection: Connection,
    work: Work,
    reference: Reference,
    outcome: Literal["reused", "generated"],
    evidence: Evidence,
    attempts: Sequence[Attempt],
) -> Request:
    """Save the request with its function. It is a copy: the original must not name one until this commits."""
    version = look_up(connection, work.caller, reference)
    *needed, root = Resolver(connection).stored(version).closure()
    shown = [node for node in needed if not node.approved and work.caller.sees(node.definition.name)]
    served = replace(
        work.request,
        outcome=outcome,
        function=reference.name,
        version=reference.version,
        approved=root.approved,
        evidence=evidence,
        checks=[_check(reference.name, attempt, work.request) for attempt in attempts],
        functions=[
            Code(
                node.definition.name,
                node.number or 0,
                "approved" if node.approved else "draft",
                node.definition.source,
            )
            for node in (*shown, root)
        ],
    )
    requests.update(connection, served)
    return served


def _check(name: str, attempt: Attempt, request: Request) -> Check:
    example, error = attempt.example, str(attempt.error) if attempt.error else None
    author: Literal["requester", "model"] = "requester" if example in request.examples else "model"
    return Check(example.call_text(name), example.result, attempt.actual, error, attempt.passed, author)
