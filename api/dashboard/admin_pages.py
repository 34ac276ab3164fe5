"""Secrets, tokens and schedules."""

from fastapi import APIRouter, Response

from functionz.access.callers import DENIABLE, ROLES
from functionz.api.dashboard.pages import LISTED_CHARS, go_to, page
from functionz.api.dashboard.visit import Visit, Visiting
from functionz.errors import Conflict, FunctionzError, InvalidInput
from functionz.records.phrases import revocation_text
from functionz.values.ids import now

router = APIRouter()
_LISTED = 200


@router.get("/schedules")
def schedules(visit: Visiting) -> Response:
    library = visit.library
    listed = [
        (s, library.executions(s.function, kind="call", excerpt=LISTED_CHARS).page(1).items)
        for s in library.schedules()
    ]
    return page(visit, "schedules", schedules=listed)


def _secrets(visit: Visit, cursor: str | None, error: FunctionzError | None = None) -> Response:
    return page(visit, "secrets", error, found=visit.library.secrets().page(_LISTED, cursor))


@router.get("/secrets")
def secrets(visit: Visiting, cursor: str | None = None) -> Response:
    return _secrets(visit, cursor)


@router.post("/secrets")
def set_secret(visit: Visiting) -> Response:
    try:
        secret = visit.library.set_secret(visit.form["name"].strip(), visit.form["value"].rstrip("\n"))
    except InvalidInput as error:
        return _secrets(visit, None, error)
    return go_to(visit.request, "secrets", notice=f"The secret {secret.name} is set.")


@router.post("/secrets/{name}/delete")
def delete_secret(visit: Visiting, name: str) -> Response:
    visit.library.delete_secret(name)
    return go_to(visit.request, "secrets", notice=f"The secret {name} is deleted.")


def _tokens(
    visit: Visit, cursor: str | None, error: FunctionzError | None = None, created: str | None = None
) -> Response:
    found = visit.library.tokens().page(_LISTED, cursor)
    return page(
        visit,
        "tokens",
        error,
        found=found,
        created=created,
        roles=list(ROLES),
        deniable=list(DENIABLE),
        now=now(),
    )


@router.get("/tokens")
def tokens(visit: Visiting, cursor: str | None = None) -> Response:
    return _tokens(visit, cursor)


@router.post("/tokens")
def create_token(visit: Visiting) -> Response:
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
        return _tokens(visit, None, error)
    return _tokens(visit, None, created=token)


@router.post("/tokens/{name}/revoke")
def revoke_token(visit: Visiting, name: str) -> Response:
    revoked = visit.library.revoke_token(name)
    return go_to(visit.request, "tokens", notice=revocation_text(revoked.name, revoked.stopped))
