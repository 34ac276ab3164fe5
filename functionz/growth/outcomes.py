"""Records in a request which version serves it, with the evidence and the code that a reviewer will see."""

from dataclasses import replace
from typing import Literal

from functionz.catalog.dependencies import Node, Resolver
from functionz.catalog.lookup import look_up
from functionz.engine.attempts import Attempt
from functionz.growth.context import RequestContext
from functionz.growth.reuse.matches import Match
from functionz.records.requests import Author, Check, Code, Question, Request
from functionz.records.statuses import VersionStatus
from functionz.store import answers, phrasings, requests
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example
from functionz.values.json_form import record_to_json


def record_reuse(context: RequestContext, match: Match, *, is_confirmed_by_examples: bool = False) -> None:
    """Save the request as served by a stored function, which keeps the examples that a reply has given.

    Search learns the request's words only if the requester's own examples confirm the match, so that a wrong
    guess cannot feed itself.
    """
    request = context.request
    version = match.version
    # An example that names a file could not be run again without it.
    may_keep_answers = version.definition.keep_payloads and not request.files
    passed = [attempt.example for attempt in match.attempts if attempt.passed]
    new_answers = [answer for answer in request.answers if may_keep_answers and answer in passed]

    database = context.services.database
    transaction = database.change() if is_confirmed_by_examples or new_answers else database.write()
    with transaction as connection:
        served_request = save_outcome(connection, context, match, "reused")
        if is_confirmed_by_examples and request.kind == "request" and not request.corrections:
            phrasings.add(connection, version.name, request.text)
        if new_answers:
            answers.add(connection, version, new_answers)
    context.request = served_request


def record_same_answer(context: RequestContext, earlier: Request, version: StoredVersion) -> None:
    """Save the request with the verdict of an earlier one, whose version nothing has changed."""
    match = Match(version, [], earlier.evidence, earlier.verified, earlier.reason)
    with context.services.database.write() as connection:
        served_request = save_outcome(
            connection, context, match, earlier.outcome or "reused", earlier.question
        )
    context.request = replace(served_request, checks=earlier.checks)


def save_outcome(
    connection: Connection,
    context: RequestContext,
    match: Match,
    outcome: Literal["reused", "generated"],
    question: Question | None = None,
) -> Request:
    """Save a copy of the request that names its function, and return the copy.

    Assign it to `context.request` once the transaction has committed. Until then the original must name no
    function, since it is the one that is saved if the commit fails.
    """
    version = look_up(connection, context.caller, match.version.reference)
    served_request = replace(
        context.request,
        outcome=outcome,
        function=version.name,
        version=version.number,
        approved=version.status == VersionStatus.APPROVED,
        evidence=match.evidence,
        verified=match.is_verified,
        reason=match.reason,
        question=question,
        checks=[_check_record(version.name, attempt, context.request) for attempt in match.attempts],
        functions=code_to_show(context, Resolver(connection).stored(version)),
    )
    requests.update(connection, served_request)
    return served_request


def code_to_show(context: RequestContext, root: Node) -> list[Code]:
    """Return the code of the drafts that a function needs and the requester may see, and then its own."""
    dependencies = root.closure()[:-1]
    drafts = [
        node for node in dependencies if not node.approved and context.caller.sees(node.definition.name)
    ]
    return [_code_record(node) for node in (*drafts, root)]


def _code_record(node: Node) -> Code:
    status = VersionStatus.APPROVED if node.approved else VersionStatus.DRAFT
    return Code(
        name=node.definition.name,
        version=node.number or 0,
        status=status.value,
        code=node.definition.source,
        grants=record_to_json(node.definition.grants),
    )


def _check_record(function_name: str, attempt: Attempt, request: Request) -> Check:
    return Check(
        call=attempt.example.call_text(function_name),
        expected=attempt.example.result,
        actual=attempt.actual,
        error=str(attempt.error) if attempt.error else None,
        passed=attempt.passed,
        written_by=_author_of(attempt.example, request),
        given_by=attempt.example.given_by,
        raises=attempt.example.raises,
    )


def _author_of(example: Example, request: Request) -> Author:
    if example.is_guess:
        return "model"
    if example in request.examples:
        return "requester"
    return "earlier_version"
