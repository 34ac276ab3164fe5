"""Pages for secrets and tokens."""

from fastapi import APIRouter, Response

from functionz.access.callers import DENIABLE, ROLES
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import counted
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import Conflict, FunctionzError, InvalidInput, NotFound
from functionz.library import runtime_of
from functionz.records.phrases import revocation_text, secret_text
from functionz.values.ids import now

router = APIRouter()

_PAGE_SIZE = 200
_ID_DIGITS = 18


@router.get("/secrets")
def secrets(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """List the secrets, beside the form that sets one."""
    return _secrets_page(visit, cursor=cursor)


@router.post("/secrets")
def set_secret(visit: CurrentVisit) -> Response:
    """Set a secret. Line breaks at the end of its value are dropped."""
    name = visit.form["name"].strip()
    value = visit.form["value"].rstrip("\n")
    allow = visit.form.words("allow") or None
    try:
        secret = visit.library.set_secret(name, value, allow=allow, unchanged_since=_shown_at(visit))
    except (InvalidInput, Conflict) as error:
        return _secrets_page(visit, error=error)
    return redirect(visit.request, "secrets", notice=secret_text(secret.name, secret.allow))


@router.post("/secrets/{name}/delete")
def delete_secret(visit: CurrentVisit, name: str) -> Response:
    """Delete a secret, unless it has been set again since the page showed it."""
    try:
        visit.library.delete_secret(name, unchanged_since=_shown_at(visit))
    except (NotFound, Conflict) as error:
        return _secrets_page(visit, error=error)
    return redirect(visit.request, "secrets", notice=f"The secret {name} is deleted.")


@router.post("/secrets/rotate")
def rotate_key(visit: CurrentVisit) -> Response:
    """Encrypt the secrets again under a new key."""
    try:
        count = visit.library.rotate_key()
    except (InvalidInput, Conflict) as error:
        return _secrets_page(visit, error=error)
    notice = f"The key is rotated, and {counted(count, 'value')} encrypted again."
    return redirect(visit.request, "secrets", notice=notice)


def _shown_at(visit: Visit) -> str | None:
    """Return the time up to which the page that sent the form knew of changes to the secret."""
    return visit.form["unchanged_since"] or None


def _secrets_page(visit: Visit, cursor: str | None = None, error: FunctionzError | None = None) -> Response:
    read_at = now()
    listing = visit.library.secrets().page(_PAGE_SIZE, cursor)
    return page(visit, "secrets", error, listing=listing, now=read_at)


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
    """Revoke the token that the page showed under this name, and say which triggers that stops."""
    try:
        revoked = visit.library.revoke_token(name, token_id=_token_id(visit))
    except (NotFound, Conflict) as error:
        return _tokens_page(visit, error=error)
    notice = revocation_text(revoked.name, revoked.stopped, "You can take them over below.")
    return redirect(visit.request, "tokens", notice=notice)


@router.post("/tokens/adopt")
def adopt_triggers(visit: CurrentVisit) -> Response:
    """Have the triggers that ran as one token run as the visitor."""
    token_id = _token_id(visit)
    if token_id is None:
        raise InvalidInput("The form names no token.")
    names = _sponsored_functions(visit).get(token_id, [])
    if not names:
        return redirect(visit.request, "tokens", notice="No trigger runs as that token any longer.")
    for name in names:
        visit.library.adopt(name)
    return redirect(visit.request, "tokens", notice=f"The triggers of {', '.join(names)} now run as you.")


def _token_id(visit: Visit) -> int | None:
    """Return the identifier of the token that a form is about. Unlike its name, that is never used again."""
    text = visit.form["token_id"]
    if not text:
        return None
    if not text.isdecimal() or len(text) > _ID_DIGITS:
        raise InvalidInput("The form names no token.")
    return int(text)


def _sponsored_functions(visit: Visit) -> dict[int | None, list[str]]:
    visit.caller.require_whole("administer")
    return runtime_of(visit.library).tokens.sponsored_functions()


def _tokens_page(
    visit: Visit, cursor: str | None = None, error: FunctionzError | None = None, new_token: str | None = None
) -> Response:
    return page(
        visit,
        "tokens",
        error,
        listing=visit.library.tokens().page(_PAGE_SIZE, cursor),
        sponsored=_sponsored_functions(visit),
        new_token=new_token,
        roles=list(ROLES),
        deniable=list(DENIABLE),
        now=now(),
    )
