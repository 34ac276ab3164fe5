"""Routes for tokens, secrets and the state of the machine."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from functionz.api.authentication import AsToken
from functionz.api.bodies import NewToken, Paging, SecretValue
from functionz.api.responses import answer
from functionz.records.admin import Diagnosis, RevokedToken, Secret, Token
from functionz.records.pages import Page

router = APIRouter(tags=["administration"])


@router.post("/tokens", status_code=201, response_model=dict[str, str])
def create_token(library: AsToken, body: NewToken) -> Response:
    """The answer is `{name, token}`. The token cannot be read again."""
    return answer({"name": body.name, "token": library.create_token(**dict(body))}, 201)


@router.get("/tokens", response_model=Page[Token])
def tokens(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.tokens().page(query.limit, query.cursor))


@router.delete("/tokens/{name}", response_model=RevokedToken)
def revoke_token(library: AsToken, name: str) -> Response:
    return answer(library.revoke_token(name))


@router.put("/secrets/{name}", response_model=Secret)
def set_secret(library: AsToken, name: str, body: SecretValue) -> Response:
    return answer(library.set_secret(name, body.value))


@router.get("/secrets", response_model=Page[Secret])
def secrets(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.secrets().page(query.limit, query.cursor))


@router.delete("/secrets/{name}", response_model=dict[str, str])
def delete_secret(library: AsToken, name: str) -> Response:
    library.delete_secret(name)
    return answer({"name": name})


@router.post("/secrets/rotate", response_model=dict[str, int])
def rotate_key(library: AsToken) -> Response:
    return answer({"reencrypted": library.rotate_key()})


@router.get("/doctor", response_model=Diagnosis)
def doctor(library: AsToken) -> Response:
    return answer(library.doctor())
