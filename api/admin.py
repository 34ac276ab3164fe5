"""Routes for tokens and the state of the machine."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from functionz.api.bodies import NewToken, Paging
from functionz.api.gate import Acting
from functionz.api.responses import answer
from functionz.catalog.paging import Page
from functionz.engine.diagnosis import Diagnosis
from functionz.store.tokens import Token

router = APIRouter(tags=["administration"])


@router.post("/tokens", status_code=201, response_model=dict[str, str])
def create_token(library: Acting, body: NewToken) -> Response:
    """The answer is `{name, token}`. The token cannot be read again."""
    return answer({"name": body.name, "token": library.create_token(**dict(body))}, 201)


@router.get("/tokens", response_model=Page[Token])
def tokens(library: Acting, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.tokens().page(query.limit, query.cursor))


@router.delete("/tokens/{name}", response_model=Token)
def revoke_token(library: Acting, name: str) -> Response:
    return answer(library.revoke_token(name))


@router.get("/doctor", response_model=Diagnosis)
def doctor(library: Acting) -> Response:
    return answer(library.doctor())
