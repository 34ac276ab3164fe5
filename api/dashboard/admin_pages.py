"""Pages for secrets and tokens."""

from fastapi import APIRouter, Response

from functionz.access.callers import DENIABLE, ROLES
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import Conflict, FunctionzError, InvalidInput
from functionz.records.phrases import revocation_text
from functionz.values.ids import now

router = APIRouter()

_PAGE_SIZE = 200


@router.get("/secrets")
def secrets(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """List the secrets, beside the form that sets one."""
    return _secrets_page(visit, cursor=cursor)


@router.post("/secrets")
def set_secret(visit: CurrentVisit) -> Response:
    """Set a secret. Line breaks at the end of its value are dropped."""
    name = visit.form["name"].strip()
    value = visit.form["value"].rstrip("\n")
    try:
        secret = visit.library.set_secret(name, value)
    except InvalidInput as error:
        return _secrets_page(visit, error=error)
    return redirect(visit.request, "secrets", notice=f"The secret {secret.name} is set.")


@router.post("/secrets/{name}/delete")
def delete_secret(visit: CurrentVisit, name: str) -> Response:
    """Delete a secret."""
    visit.library.delete_secret(name)
    return redirect(visit.request, "secrets", notice=f"The secret {name} is deleted.")


def _secrets_page(visit: Visit, cursor: str | None = None, error: FunctionzError | None = None) -> Response:
    return page(visit, "secrets", error, listing=visit.library.secrets().page(_PAGE_SIZE, cursor))


@router.get("/tokens")
def tokens(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """List the tokens, beside the form that makes one."""
    return _tokens_page(visit, cursor=cursor)


@router.post("/tokens")
def create_token(visit: CurrentVisit) -> Response:
    """Make a token, and show it this once."""
    form = visit.form
    try:
        token = visit.library.create_token(
            form["name"].strip(),
            form["role"],
            allow=form.words("allow"),
            deny=[right for right in DENIABLE if form[f"deny.{right}"]],
            expires=form["expires"].strip() or None,
        )
    except (InvalidInput, Conflict) as error:
        return _tokens_page(visit, error=error)
    return _tokens_page(visit, new_token=token)


@router.post("/tokens/{name}/revoke")
def revoke_token(visit: CurrentVisit, name: str) -> Response:
    """Revoke a token, and say which triggers that stops."""
    revoked = visit.library.revoke_token(name)
    return redirect(visit.request, "tokens", notice=revocation_text(revoked.name, revoked.stopped))


def _tokens_page(
    visit: Visit, cursor: str | None = None, error: FunctionzError | None = None, new_token: str | None = None
) -> Response:
    return page(
        visit,
        "tokens",
        error,
        listing=visit.library.tokens().page(_PAGE_SIZE, cursor),
        new_token=new_token,
        roles=list(ROLES),
        deniable=list(DENIABLE),
        now=now(),
    )
