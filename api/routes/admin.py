"""Routes for tokens, secrets and the state of the machine."""

from typing import Annotated

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routing import OperationRouter
from functionz.operations import NewToken, Paging, SecretValue

router = OperationRouter(tags=["administration"])


@router.operation("create_token", status_code=201)
def create_token(library: AsToken, body: NewToken) -> Response:
    """The answer is `{name, token}`. The token cannot be read again."""
    return answer({"name": body.name, "token": library.create_token(**dict(body))}, 201)


@router.operation("tokens")
def tokens(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.tokens().page(query.limit, query.cursor))


@router.operation("revoke_token")
def revoke_token(library: AsToken, name: str) -> Response:
    return answer(library.revoke_token(name))


@router.operation("set_secret")
def set_secret(library: AsToken, name: str, body: SecretValue) -> Response:
    return answer(library.set_secret(name, body.value))


@router.operation("secrets")
def secrets(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.secrets().page(query.limit, query.cursor))


@router.operation("delete_secret")
def delete_secret(library: AsToken, name: str) -> Response:
    library.delete_secret(name)
    return answer({"name": name})


@router.operation("rotate_key")
def rotate_key(library: AsToken) -> Response:
    return answer({"reencrypted": library.rotate_key()})


@router.operation("doctor")
def doctor(library: AsToken) -> Response:
    return answer(library.doctor())
