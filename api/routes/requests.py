"""Routes that grow the library, and that keep it in shape."""

from typing import Annotated, Any

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routes.functions import IdempotencyKey
from functionz.api.routing import OperationRouter, fields_of
from functionz.operation_inputs import Ask, Describe, Grow, Repair, Reply, Retry, StatsFilter, Teach, Tidy
from functionz.records.pages import Page
from functionz.records.requests import Request

router = OperationRouter(tags=["growth"])


def _request_response(request: Request, has_waited: bool) -> Response:
    return answer(request, 200 if has_waited else 202)


def _with_decoded_files(body: Ask | Reply | Retry) -> dict[str, Any]:
    fields = dict(body)
    fields["files"] = [file.decoded() for file in body.files]
    fields["docs"] = [file.decoded() for file in body.docs or ()]
    return fields


@router.operation("request")
def request(library: AsToken, body: Ask, idempotency_key: IdempotencyKey = None) -> Response:
    """Ask for a capability. The answer is 202, or with `wait` 200, even for a request that fails."""
    new_request = library.request(**_with_decoded_files(body), idempotency_key=idempotency_key)
    return _request_response(new_request, body.wait)


@router.operation("reply")
def reply(library: AsToken, id: str, body: Reply, idempotency_key: IdempotencyKey = None) -> Response:
    """Answer a request's question, or correct its answer. That makes a new request, which follows the first."""
    new_request = library.reply(id, **_with_decoded_files(body), idempotency_key=idempotency_key)
    return _request_response(new_request, body.wait)


@router.operation("retry")
def retry(
    library: AsToken, id: str, body: Retry | None = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """Make a request again that has failed, was cancelled or has had its draft rejected."""
    body = body or Retry.model_validate({})
    new_request = library.retry(id, **_with_decoded_files(body), idempotency_key=idempotency_key)
    return _request_response(new_request, body.wait)


@router.operation("repair")
def repair(library: AsToken, name: str, body: Repair | None = None) -> Response:
    """Ask for a draft that gets a call right, and all the older examples."""
    fields: dict[str, Any] = {"wait": False}
    if body:
        # An `expect` of null is a value, so only the fields that were sent are passed on.
        fields.update(body.model_dump(exclude_unset=True))
    return _request_response(library.repair(name, **fields), fields["wait"])


@router.operation("grow")
def grow(library: AsToken, body: Grow) -> Response:
    """Invent tasks that a person might have, and make a request of each."""
    return _request_response(library.grow(**dict(body)), body.wait)


@router.operation("describe")
def describe(library: AsToken, body: Describe | None = None) -> Response:
    """Ask for a draft with a description, for one function or for each that has none."""
    requests = library.describe(**fields_of(body))
    has_waited = body is None or body.wait
    return answer(Page(requests, None), 200 if has_waited else 202)


@router.operation("teach")
def teach(library: AsToken, name: str, body: Teach | None = None) -> Response:
    """Tell search that a function serves a request in these words or, with `forget`, that it does not."""
    phrasings = library.teach(name, **fields_of(body))
    return answer(Page(phrasings, None))


@router.operation("tidy")
def tidy(library: AsToken, body: Tidy | None = None) -> Response:
    """Propose functions to merge or retire. It runs functions to compare them, and changes nothing."""
    proposals = library.tidy(**fields_of(body))
    return answer(Page(proposals, None))


@router.operation("stats")
def stats(library: AsToken, query: Annotated[StatsFilter, Query()]) -> Response:
    """Return the reuse rate, and the model calls and cost of a request, by day, week or month."""
    return answer(library.stats(**dict(query)))
