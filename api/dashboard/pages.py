"""Makes the dashboard's responses: pages, links and redirects. Whatever goes into a page is escaped."""

import secrets
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from functionz._version import __version__
from functionz.api.dashboard.guard import PREFIX
from functionz.api.dashboard.remedies import error_text, reworded
from functionz.api.dashboard.template_filters import FILTERS, SHOWN_CHARS
from functionz.api.dashboard.visit import Form, Visit, cookie_name, csrf_token, may
from functionz.api.responses import public_message
from functionz.errors import FunctionzError, Unauthenticated
from functionz.records.phrases import EVIDENCE, author_text
from functionz.values.display import printable, shorten

# A cookie holds 4,096 bytes, and one character can take twelve.
_NOTICE_CHARS = 300
_NOTICE_SECONDS = 60


def _finalize(value: object) -> object:
    """Return what a template prints for a value. Controls, direction overrides and lone surrogates are spelt out."""
    if value is None:
        return ""
    if isinstance(value, Markup):
        return value
    if isinstance(value, FunctionzError):
        value = error_text(value)
    return printable(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("functionz.api.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(FILTERS)
_TEMPLATES.globals.update(release=__version__, EVIDENCE=EVIDENCE, author_text=author_text)
_TEMPLATES.globals.update(SHOWN_CHARS=SHOWN_CHARS, new_form_key=secrets.token_urlsafe)


def base_path(request: Request) -> str:
    """Return the path of the dashboard's first page, under whatever path the application is mounted at."""
    return str(request.scope.get("root_path", "")) + PREFIX


def link(request: Request, *segments: object, **query: object) -> str:
    """Return the URL of a page of the dashboard. Empty query parameters are left out."""
    url = base_path(request)
    for segment in segments:
        url += "/" + quote(str(segment), safe="@", errors="replace")
    parameters = {name: value for name, value in query.items() if value not in (None, "")}
    if parameters:
        url += "?" + urlencode(parameters, errors="replace")
    return url


def render(
    request: Request, template: str, error: FunctionzError | None = None, /, **values: Any
) -> Response:
    """Render a template, which needs no signed-in visitor. An error is shown on the page, and gives its status."""
    notice_cookie = cookie_name(request, "notice")
    notice = unquote(request.cookies.get(notice_cookie, ""))
    caller = getattr(request.state, "caller", None)
    common_values = {
        "link": partial(link, request),
        "who": caller,
        "may": lambda operation: caller is not None and may(caller, operation),
        "csrf": csrf_token(request),
        "query": dict(request.query_params),
        "notice": notice,
        "error": error,
        "form": Form(),
    }
    html = _TEMPLATES.get_template(f"{template}.html").render(common_values | values)
    status = max(error.status, 400) if error else 200
    response = HTMLResponse(html, status)
    if notice:
        response.delete_cookie(notice_cookie, base_path(request))
    return response


def page(visit: Visit, template: str, error: FunctionzError | None = None, **values: Any) -> Response:
    """Render a page for a signed-in visitor. A form that was sent is shown again as it was filled in."""
    response = render(visit.request, template, error, form=visit.form, **values)
    if visit.form["code"]:
        # The page holds code that has not been saved. A browser can go back to it only if it may keep a copy.
        response.headers["Cache-Control"] = "private, no-cache"
    return response


def error_page(request: Request, error: FunctionzError) -> Response:
    """Show an error on a page of its own, or send a visitor who is not signed in to the sign-in page."""
    if isinstance(error, Unauthenticated):
        return RedirectResponse(link(request, "sign-in", next=_url_to_return_to(request)), 303)
    error.args = (public_message(error),)
    return render(request, "error", error)


def _url_to_return_to(request: Request) -> str | None:
    """Return where to go after signing in, or None for the first page. A form is not sent again."""
    url = request.url.path
    if request.url.query:
        url += f"?{request.url.query}"
    if request.method != "GET" or url == base_path(request):
        return None
    return url


def redirect(
    request: Request, *segments: object, notice: str = "", anchor: str = "", **query: object
) -> Response:
    """Redirect to a page of the dashboard, which shows the `notice` once."""
    url = link(request, *segments, **query)
    if anchor:
        url += f"#{anchor}"
    response = RedirectResponse(url, 303)
    if notice:
        text = printable(shorten(reworded(notice), _NOTICE_CHARS))
        set_cookie(response, request, "notice", value=quote(text, safe=""), seconds=_NOTICE_SECONDS)
    return response


def set_cookie(response: Response, request: Request, kind: str, *, value: str, seconds: float) -> None:
    """Set a cookie, such as the `session`. It is sent only to the dashboard, and no script can read it."""
    response.set_cookie(
        cookie_name(request, kind),
        value,
        max_age=int(seconds),
        path=base_path(request),
        secure=request.url.scheme == "https",
        httponly=True,
        # With "strict", a browser would not send it on the way back from the OpenID provider.
        samesite="lax",
    )
