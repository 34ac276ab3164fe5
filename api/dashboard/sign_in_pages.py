"""Signs visitors in and out, and serves the static files, which need no session."""

from importlib.resources import files
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from functionz import limits
from functionz.access.sessions import SESSION_LIFETIME
from functionz.access.tokens import is_jwt
from functionz.api.dashboard.pages import base_path, render, set_cookie
from functionz.api.dashboard.visit import CurrentVisit, cookie_name, read_form, session_of
from functionz.errors import FunctionzError, NotFound, Unauthenticated
from functionz.library import Library, caller_of, runtime_of

router = APIRouter()

_STATIC_MEDIA_TYPES = {"style.css": "text/css", "script.js": "text/javascript", "icon.svg": "image/svg+xml"}
_SIGN_IN_FORM_BYTES = 16 * limits.KIB


@router.get("/static/{name}")
def static(name: str) -> Response:
    """Return the style sheet, the script or the icon."""
    if name not in _STATIC_MEDIA_TYPES:
        raise NotFound("There is no such file.")
    content = (files("functionz.api.dashboard") / "static" / name).read_bytes()
    return Response(content, headers={"Cache-Control": "max-age=600"}, media_type=_STATIC_MEDIA_TYPES[name])


@router.get("/sign-in")
def sign_in_page(request: Request, code: str | None = None, next: str = "") -> Response:
    """Show the sign-in form, or sign in with the one-time code that the server has printed."""
    if code is None:
        return sign_in_form(request, next)
    try:
        session = runtime_of(request.app.state.library).sessions.redeem(code)
    except Unauthenticated as error:
        return sign_in_form(request, next, error)
    return redirect_with_session(request, session, next_url=next)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Sign in with a token."""
    form = await read_form(request, _SIGN_IN_FORM_BYTES)
    try:
        session = await run_in_threadpool(_begin_session, request.app.state.library, form["token"].strip())
    except Unauthenticated as error:
        return sign_in_form(request, form["next"], error)
    return redirect_with_session(request, session, next_url=form["next"])


@router.post("/sign-out")
def sign_out(visit: CurrentVisit) -> Response:
    """End the session, and go to the sign-in page."""
    request = visit.request
    runtime_of(visit.library).sessions.end(session_of(request))
    response = RedirectResponse(f"{base_path(request)}/sign-in", 303)
    response.delete_cookie(cookie_name(request), base_path(request))
    return response


def sign_in_form(request: Request, next_url: str, error: FunctionzError | None = None) -> Response:
    """Render the sign-in page, which offers the OpenID provider if there is one."""
    issuer = runtime_of(request.app.state.library).settings.oidc_issuer
    return render(request, "sign_in", error, next=next_url, has_provider=issuer is not None)


def _begin_session(library: Library, token: str) -> str:
    if is_jwt(token):
        # The session would outlast it by hours.
        raise Unauthenticated("A provider's access token cannot begin a session. Use single sign-on.")
    caller = caller_of(library.as_token(token))
    return runtime_of(library).sessions.begin(caller)


def redirect_with_session(request: Request, session: str, next_url: str) -> Response:
    """Set the session's cookie, and go to `next_url` if that is in the dashboard, or else to the first page."""
    if next_url.startswith(f"{base_path(request)}/") and ".." not in next_url:
        destination = quote(next_url, safe="/?&=%@+", errors="replace")
    else:
        destination = base_path(request)
    response = RedirectResponse(destination, 303)
    set_cookie(response, request, "session", value=session, seconds=SESSION_LIFETIME.total_seconds())
    return response
