"""Puts on record which version serves a request, together with any drafts that were written for it."""

from dataclasses import replace
from typing import Literal

from functionz.catalog.closure import Node, Resolver
from functionz.catalog.functions import look_up
from functionz.engine.checks import Attempt
from functionz.growth import drafts
from functionz.growth.building import Solution
from functionz.growth.reuse import Match
from functionz.growth.work import Work
from functionz.spec.values import record_to_json
from functionz.store import phrasings, requests
from functionz.store.database import Connection, revision
from functionz.store.requests import Author, Check, Code, Request


def store(work: Work, solution: Solution, compared_at: int | None = None) -> bool:
    """False, with nothing stored, if the library has changed since `compared_at`."""
    entry = solution.entry
    work.check_wanted()
    with work.means.engine.changing() as connection:
        if compared_at is not None and revision(connection) != compared_at:
            return False
        version = look_up(connection, work.caller, drafts.store(connection, work, solution))
        match = Match(version, [*entry.examples, *entry.tests], entry.evidence, entry.verified)
        served = save_served(connection, work, match, "generated")
    work.request = served
    work.say("store", f"Stored {version.reference} as a draft.")
    return True


def reuse_match(work: Work, match: Match, confirmed: bool = False) -> None:
    """Search learns only from the requester's own examples, so that a wrong guess cannot feed itself."""
    database = work.means.database
    with database.change() if confirmed else database.write() as connection:
        served = save_served(connection, work, match, "reused")
        if confirmed:
            phrasings.add(connection, match.version.name, served.text)
    work.request = served


def save_served(
    connection: Connection, work: Work, match: Match, outcome: Literal["reused", "generated"]
) -> Request:
    """Save the request with its function. It is a copy: the original must not name one until this commits."""
    version = look_up(connection, work.caller, match.version.reference)
    served = replace(
        work.request,
        outcome=outcome,
        function=version.name,
        version=version.number,
        approved=version.status == "approved",
        evidence=match.evidence,
        verified=match.verified,
        checks=[_check(version.name, attempt, work.request) for attempt in match.attempts],
        functions=code_of(work, Resolver(connection).stored(version)),
    )
    requests.update(connection, served)
    return served


def code_of(work: Work, root: Node) -> list[Code]:
    """The function, after the drafts that it needs."""
    drafts = [
        node for node in root.closure()[:-1] if not node.approved and work.caller.sees(node.definition.name)
    ]
    return [
        Code(
            node.definition.name,
            node.number or 0,
            "approved" if node.approved else "draft",
            node.definition.source,
            record_to_json(node.definition.grants),
        )
        for node in (*drafts, root)
    ]


def _check(name: str, attempt: Attempt, request: Request) -> Check:
    example, error = attempt.example, str(attempt.error) if attempt.error else None
    author: Author = "requester" if example in request.examples else "model"
    if author == "model" and request.target and example.kwargs not in request.failed_calls:
        author = "earlier_version"
    return Check(example.call_text(name), example.result, attempt.actual, error, attempt.passed, author)
