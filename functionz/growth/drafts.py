"""Stores a request's new functions as drafts: step 6."""

from dataclasses import replace
from typing import Literal

from functionz.catalog.dependencies import Node, Resolver
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import define
from functionz.definitions.names import Reference, local_name
from functionz.definitions.slicer import rename
from functionz.engine.attempts import Attempt
from functionz.growth import drafts
from functionz.growth.checks.candidate_tests import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.reuse.matches import Match
from functionz.growth.writers import new_names
from functionz.growth.writers.builder import Solution
from functionz.records.requests import Author, Check, Code, Request
from functionz.records.statuses import VersionStatus
from functionz.store import phrasings, requests
from functionz.store.database import Connection, revision
from functionz.store.versions import Origin
from functionz.values.json_form import record_to_json
from functionz.versions import lifecycle


def _in_use(solution: Solution) -> list[Candidate]:
    """The helpers that the entry point really calls, each after its own, and the entry point last."""
    ordered: dict[str, Candidate] = {}

    def take(written: Candidate) -> None:
        for needed in written.trial.definition.dependencies:
            if needed.name in solution.helpers and needed.name not in ordered:
                take(solution.helpers[needed.name])
        ordered[written.trial.definition.name] = written

    take(solution.entry)
    return list(ordered.values())


def insert_drafts(connection: Connection, context: RequestContext, solution: Solution) -> Reference:
    """Within one transaction. A name that was taken while the code was being written gives way."""
    group = _in_use(solution)
    names = {written.trial.definition.name: written.trial.definition.name for written in group}
    drafts = dict(solution.entry.trial.drafts)
    for written in group:
        tested = written.trial.definition
        if not written.need.base:
            others = {name for old, name in names.items() if old != tested.name}
            names[tested.name] = new_names.free_name(connection, context.caller, tested.name, others)
        name = names[tested.name]
        source = (
            tested.source
            if written.need.base
            else rename(tested.source, {**names, tested.entry: local_name(name)})
        )
        # An example that names a file could not be run again without it.
        examples = [] if context.bench.files else written.passed if tested.testable else written.need.examples
        options = {
            **written.need.options,
            "name": name,
            "description": tested.description,
            "examples": examples,
        }
        definition = define(source, options)
        origin = Origin(
            context.request.id,
            context.request.model,
            written.evidence,
            lifecycle.tested_with(definition, drafts),
            Reference.parse(target).version if (target := context.request.target) else None,
        )
        drafts[name] = lifecycle.draft(connection, context.caller, definition, origin)
    return Reference(name, drafts[name])


# Puts on record which version serves a request, together with any drafts that were written for it.


def store_solution(context: RequestContext, solution: Solution, compared_at: int | None = None) -> bool:
    """False, with nothing stored, if the library has changed since `compared_at`."""
    entry = solution.entry
    context.check_not_cancelled()
    with context.services.engine.catalog_change() as connection:
        if compared_at is not None and revision(connection) != compared_at:
            return False
        version = look_up(connection, context.caller, drafts.insert_drafts(connection, context, solution))
        match = Match(version, [*entry.examples, *entry.tests], entry.evidence, entry.verified)
        served = save_served(connection, context, match, "generated")
    context.request = served
    context.add_step("store", f"Stored {version.reference} as a draft.")
    return True


def reuse_match(context: RequestContext, match: Match, confirmed: bool = False) -> None:
    """Search learns only from the requester's own examples, so that a wrong guess cannot feed itself."""
    database = context.services.database
    with database.change() if confirmed else database.write() as connection:
        served = save_served(connection, context, match, "reused")
        if confirmed:
            phrasings.add(connection, match.version.name, served.text)
    context.request = served


def save_served(
    connection: Connection, context: RequestContext, match: Match, outcome: Literal["reused", "generated"]
) -> Request:
    """Save the request with its function. It is a copy: the original must not name one until this commits."""
    version = look_up(connection, context.caller, match.version.reference)
    served = replace(
        context.request,
        outcome=outcome,
        function=version.name,
        version=version.number,
        approved=version.status == VersionStatus.APPROVED,
        evidence=match.evidence,
        verified=match.verified,
        checks=[_check(version.name, attempt, context.request) for attempt in match.attempts],
        functions=code_of(context, Resolver(connection).stored(version)),
    )
    requests.update(connection, served)
    return served


def code_of(context: RequestContext, root: Node) -> list[Code]:
    """The function, after the drafts that it needs."""
    drafts = [
        node
        for node in root.closure()[:-1]
        if not node.approved and context.caller.sees(node.definition.name)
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
