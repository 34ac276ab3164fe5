"""Routes for tokens, secrets and the state of the machine."""

from typing import Annotated

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routing import OperationRouter
from functionz.operation_inputs import NewToken, Paging, Revocation, SecretDeletion, SecretValue

router = OperationRouter(tags=["administration"])


@router.operation("create_token", status_code=201)
def create_token(library: AsToken, body: NewToken) -> Response:
    """Create a token. The answer is `{name, token}`, and the token cannot be read again."""
    token = library.create_token(**dict(body))
    return answer({"name": body.name, "token": token}, 201)


@router.operation("tokens")
def tokens(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    """List the tokens, revoked ones too, without their values."""
    return answer(library.tokens().page(query.limit, query.cursor))


@router.operation("revoke_token")
def revoke_token(library: AsToken, name: str, query: Annotated[Revocation, Query()]) -> Response:
    """Revoke a token from its next call on."""
    return answer(library.revoke_token(name, **dict(query)))


@router.operation("set_secret")
def set_secret(library: AsToken, name: str, body: SecretValue) -> Response:
    """Store a secret, in place of any of that name."""
    return answer(library.set_secret(name, **dict(body)))


@router.operation("secrets")
def secrets(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    """List the secrets by name, without their values."""
    return answer(library.secrets().page(query.limit, query.cursor))


@router.operation("delete_secret")
def delete_secret(library: AsToken, name: str, query: Annotated[SecretDeletion, Query()]) -> Response:
    """Delete a secret. Calls of the functions that need it are refused from then on."""
    library.delete_secret(name, **dict(query))
    return answer({"name": name})


@router.operation("rotate_key")
def rotate_key(library: AsToken) -> Response:
    """Encrypt the secrets and the inputs of queued work again under a new key, and count them."""
    return answer({"reencrypted": library.rotate_key()})


@router.operation("doctor")
def doctor(library: AsToken) -> Response:
    """Report what the sandbox enforces, which database and models are in use, and what needs attention."""
    return answer(library.doctor())
