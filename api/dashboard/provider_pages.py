"""Sends a visitor to the OpenID provider, and signs them in when they come back."""

import hmac
import logging
from dataclasses import asdict
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from functionz.api.dashboard.guard import PREFIX
from functionz.api.dashboard.pages import base_path, set_cookie
from functionz.api.dashboard.sign_in_pages import redirect_with_session, sign_in_form
from functionz.api.dashboard.visit import cookie_name
from functionz.api.forwarding import public_url
from functionz.api.responses import public_message
from functionz.errors import Forbidden, FunctionzError, NotFound, Unauthenticated, Unavailable
from functionz.library import runtime_of
from functionz.values.display import brief

if TYPE_CHECKING:
    from functionz.access.provider import Provider

router = APIRouter()

_LOG = logging.getLogger("functionz.sign_in")
_CALLBACK = "/sign-in/callback"
_ATTEMPT_COOKIE = "attempt"
_ATTEMPT_SECONDS = 600
# A cookie holds 4,096 bytes, and a byte of the address can take three.
_NEXT_BYTES = 1000


@router.get("/sign-in/provider")
def go_to_provider(request: Request, next: str = "") -> Response:
    """Begin a sign-in. A link leads here, since the content security policy lets no form end at another site."""
    provider = _provider(request)
    from functionz.access.provider import Attempt

    attempt = Attempt()
    try:
        url = provider.authorization_url(attempt, _redirect_uri(request))
    except Unavailable as error:
        return _refusal(request, error, next)
    kept = asdict(attempt)
    if len(next.encode()) <= _NEXT_BYTES:
        kept["next"] = next
    response = RedirectResponse(url, 303)
    set_cookie(response, request, _ATTEMPT_COOKIE, value=urlencode(kept), seconds=_ATTEMPT_SECONDS)
    return response


@router.get(_CALLBACK)
def come_back(request: Request) -> Response:
    """End a sign-in that this browser began, with a session or with the reason why there is none."""
    cookie = cookie_name(request, _ATTEMPT_COOKIE)
    kept = dict(parse_qsl(request.cookies.get(cookie, "")))
    next_url = kept.get("next", "")
    try:
        session = _begin_session(request, kept)
    except (Unauthenticated, Forbidden, Unavailable) as error:
        return _refusal(request, error, next_url)
    response = redirect_with_session(request, session, next_url)
    response.delete_cookie(cookie, base_path(request))
    return response


def _begin_session(request: Request, kept: dict[str, str]) -> str:
    """Check the provider's answer against what the browser has kept, and return the secret of a new session."""
    provider = _provider(request)
    from functionz.access.provider import Attempt

    # A value that the cookie lacks is made up anew, and so matches nothing.
    attempt = Attempt(**{name: kept[name] for name in asdict(Attempt()) if name in kept})
    answer = request.query_params
    if not hmac.compare_digest(answer.get("state", "").encode(), attempt.state.encode()):
        raise Unauthenticated("That sign-in was not begun in this browser, or took too long. Sign in again.")
    if not answer.get("code"):
        raise Unauthenticated(f"The provider did not sign you in: {brief(answer.get('error', 'no code'))}.")
    identity = provider.redeem(answer["code"], attempt, _redirect_uri(request))
    runtime = runtime_of(request.app.state.library)
    return runtime.sessions.begin(runtime.people.admit(identity))


def _provider(request: Request) -> "Provider":
    runtime = runtime_of(request.app.state.library)
    if runtime.settings.oidc_issuer is None:
        raise NotFound("Single sign-on is not set up for this library.")
    return runtime.provider()


def _redirect_uri(request: Request) -> str:
    return public_url(request) + PREFIX + _CALLBACK


def _refusal(request: Request, error: FunctionzError, next_url: str) -> Response:
    """Log a sign-in that has failed, and show the sign-in page with the reason."""
    error.args = (public_message(error),)
    address = request.client.host if request.client else None
    _LOG.warning("sign_in_refused", extra={"fields": {"address": address, "reason": str(error)}})
    return sign_in_form(request, next_url, error)
