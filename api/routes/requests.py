"""Routes that grow the library, and that keep it in shape."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from functionz.api.authentication import AsToken
from functionz.api.bodies import Ask, Describe, Grow, Repair, StatsFilter, Teach, Tidy
from functionz.api.responses import answer
from functionz.api.routes.functions import IdempotencyKey
from functionz.records.functions import Proposal
from functionz.records.pages import Page
from functionz.records.requests import Request
from functionz.records.statistics import Stats

router = APIRouter(tags=["growth"])


def _asked(request: Request, waited: bool) -> Response:
    return answer(request, 200 if waited else 202)


@router.post("/requests", response_model=Request)
def request(library: AsToken, body: Ask, idempotency_key: IdempotencyKey = None) -> Response:
    """Ask for a capability. The answer is 202, or with `wait` 200, even for a request that fails."""
    fields: dict[str, Any] = dict(body) | {"files": [file.decoded() for file in body.files]}
    return _asked(library.request(**fields, idempotency_key=idempotency_key), body.wait)


@router.post("/functions/{name}/repair", response_model=Request)
def repair(library: AsToken, name: str, body: Repair | None = None) -> Response:
    """Ask for a draft that gets a call right, and all the older examples."""
    fields: dict[str, Any] = {"wait": False, **(body.model_dump(exclude_unset=True) if body else {})}
    return _asked(library.repair(name, **fields), fields["wait"])


@router.post("/grow", response_model=Request)
def grow(library: AsToken, body: Grow) -> Response:
    return _asked(library.grow(**dict(body)), body.wait)


@router.post("/describe", response_model=Page[Request])
def describe(library: AsToken, body: Describe | None = None) -> Response:
    return answer(Page(library.describe(**dict(body or ())), None))


@router.post("/functions/{name}/teach", response_model=Page[str])
def teach(library: AsToken, name: str, body: Teach | None = None) -> Response:
    return answer(Page(library.teach(name, **dict(body or ())), None))


@router.post("/tidy", response_model=Page[Proposal])
def tidy(library: AsToken, body: Tidy | None = None) -> Response:
    """It runs functions to compare them, and changes nothing."""
    return answer(Page(library.tidy(**dict(body or ())), None))


@router.get("/stats", response_model=Stats)
def stats(library: AsToken, query: Annotated[StatsFilter, Query()]) -> Response:
    return answer(library.stats(**dict(query)))
