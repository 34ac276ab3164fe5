"""The pages and files that need no session."""

from importlib.resources import files
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from functionz import limits
from functionz.access.sessions import SESSION_LIFETIME
from functionz.api.dashboard.pages import base, render, set_cookie
from functionz.api.dashboard.visit import Visiting, cookie_name, read_form, session_of
from functionz.errors import NotFound, Unauthenticated
from functionz.library import Library, caller_of, runtime_of

router = APIRouter()
_STATIC = {"style.css": "text/css", "script.js": "text/javascript", "icon.svg": "image/svg+xml"}
_FORM_BYTES = 16 * limits.KIB


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name not in _STATIC:
        raise NotFound("There is no such file.")
    content = (files("functionz.api.dashboard") / "static" / name).read_bytes()
    return Response(content, headers={"Cache-Control": "max-age=600"}, media_type=_STATIC[name])


def _signed_in(request: Request, session: str, wanted: str) -> Response:
    """It leads only to a page of the dashboard."""
    inside = wanted.startswith(f"{base(request)}/") and ".." not in wanted
    response = RedirectResponse(quote(wanted, "/?&=%@+", errors="replace") if inside else base(request), 303)
    set_cookie(response, request, "session", session, SESSION_LIFETIME.total_seconds())
    return response


@router.get("/sign-in")
def sign_in_page(request: Request, code: str | None = None, next: str = "") -> Response:
    library: Library = request.app.state.library
    try:
        if code is not None:
            return _signed_in(request, runtime_of(library).sessions.redeem(code), next)
    except Unauthenticated as error:
        return render(request, "sign_in", error, next=next)
    return render(request, "sign_in", next=next)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    library: Library = request.app.state.library
    form = await read_form(request, _FORM_BYTES)

    def begin() -> str:
        return runtime_of(library).sessions.begin(caller_of(library.as_token(form["token"].strip())))

    try:
        return _signed_in(request, await run_in_threadpool(begin), form["next"])
    except Unauthenticated as error:
        return render(request, "sign_in", error, next=form["next"])


@router.post("/sign-out")
def sign_out(visit: Visiting) -> Response:
    request = visit.request
    runtime_of(visit.library).sessions.end(session_of(request))
    response = RedirectResponse(f"{base(request)}/sign-in", 303)
    response.delete_cookie(cookie_name(request), base(request))
    return response
