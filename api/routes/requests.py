"""Routes that grow the library, and that keep it in shape."""

from typing import Annotated, Any

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routes.functions import IdempotencyKey
from functionz.api.routing import OperationRouter
from functionz.operations import Ask, Describe, Grow, Repair, StatsFilter, Teach, Tidy
from functionz.records.pages import Page
from functionz.records.requests import Request

router = OperationRouter(tags=["growth"])


def _asked(request: Request, waited: bool) -> Response:
    return answer(request, 200 if waited else 202)


@router.operation("request")
def request(library: AsToken, body: Ask, idempotency_key: IdempotencyKey = None) -> Response:
    """Ask for a capability. The answer is 202, or with `wait` 200, even for a request that fails."""
    fields: dict[str, Any] = dict(body) | {"files": [file.decoded() for file in body.files]}
    return _asked(library.request(**fields, idempotency_key=idempotency_key), body.wait)


@router.operation("repair")
def repair(library: AsToken, name: str, body: Repair | None = None) -> Response:
    """Ask for a draft that gets a call right, and all the older examples."""
    fields: dict[str, Any] = {"wait": False, **(body.model_dump(exclude_unset=True) if body else {})}
    return _asked(library.repair(name, **fields), fields["wait"])


@router.operation("grow")
def grow(library: AsToken, body: Grow) -> Response:
    return _asked(library.grow(**dict(body)), body.wait)


@router.operation("describe")
def describe(library: AsToken, body: Describe | None = None) -> Response:
    return answer(Page(library.describe(**dict(body or ())), None))


@router.operation("teach")
def teach(library: AsToken, name: str, body: Teach | None = None) -> Response:
    return answer(Page(library.teach(name, **dict(body or ())), None))


@router.operation("tidy")
def tidy(library: AsToken, body: Tidy | None = None) -> Response:
    """It runs functions to compare them, and changes nothing."""
    return answer(Page(library.tidy(**dict(body or ())), None))


@router.operation("stats")
def stats(library: AsToken, query: Annotated[StatsFilter, Query()]) -> Response:
    return answer(library.stats(**dict(query)))
