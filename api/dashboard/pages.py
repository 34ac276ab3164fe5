"""Templates become responses here. Everything that goes into one is escaped, and shown as text."""

import datetime as dt
import json
from typing import Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup, escape

from functionz._version import __version__
from functionz.api.dashboard import highlighter
from functionz.api.dashboard.guard import PREFIX
from functionz.api.dashboard.visit import Form, Visit, cookie_name, csrf_mark
from functionz.api.responses import said
from functionz.errors import FunctionzError, Unauthenticated
from functionz.records.phrases import EVIDENCE, grants_text
from functionz.values.display import printable, shorten, well_formed
from functionz.values.json_form import record_to_json

SHOWN_CHARS = 20_000
# Of a payload in a table's row.
LISTED_CHARS = 100
# A cookie holds 4,096 bytes, and one character can take twelve.
_NOTICE_CHARS = 300


def base(request: Request) -> str:
    return str(request.scope.get("root_path", "")) + PREFIX


def link(request: Request, *parts: object, **query: object) -> str:
    path = "".join(f"/{quote(str(part), safe='@', errors='replace')}" for part in parts)
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return base(request) + path + (f"?{urlencode(given, errors='replace')}" if given else "")


def _value(value: object, width: int | None = None) -> str:
    """On one line of up to `width` characters, or else laid out."""
    text = json.dumps(record_to_json(value), ensure_ascii=False)
    if width is None and 80 < len(text) <= SHOWN_CHARS:
        text = json.dumps(record_to_json(value), ensure_ascii=False, indent=2)
    return shorten(text, width or SHOWN_CHARS)


def _when(moment: dt.datetime | str | None) -> Markup:
    if moment is None:
        return Markup()
    moment = (dt.datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(dt.UTC)
    return Markup('<time datetime="{}">{}</time>').format(
        moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    )


def duration(ms: float | None) -> str:
    if ms is None:
        return ""
    if ms >= 1000:
        return f"{ms / 1000:,.1f} s"
    return f"{ms:.0f} ms" if ms >= 10 else f"{ms:.2g} ms"


def money(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def _text(value: object) -> object:
    """Controls, direction overrides and lone surrogates are shown as escapes."""
    if value is None:
        return ""
    return value if isinstance(value, Markup) else printable(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("functionz.api.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_text,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    value=_value,
    # For a field that is sent back, where an escape would change the text.
    verbatim=lambda text: escape(well_formed(text)),
    when=_when,
    duration=duration,
    money=money,
    shorten=lambda text, width=SHOWN_CHARS: shorten(text or "", width),
    counted=lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}",
    ref=lambda version: f"{version.name}@{version.version}",
    grants=lambda grants: grants_text(record_to_json(grants)),
    code_lines=highlighter.code_lines,
    diff_lines=highlighter.diff_lines,
)
_TEMPLATES.globals.update(release=__version__, EVIDENCE=EVIDENCE)


def render(
    request: Request, template: str, error: FunctionzError | None = None, /, **values: Any
) -> Response:
    notice = unquote(request.cookies.get(cookie_name(request, "notice"), ""))
    common = {
        "link": lambda *parts, **query: link(request, *parts, **query),
        "who": getattr(request.state, "caller", None),
        "csrf": csrf_mark(request),
        "query": dict(request.query_params),
        "notice": notice,
        "error": error,
        "form": Form(),
    }
    page = _TEMPLATES.get_template(f"{template}.html").render(common | values)
    response = HTMLResponse(page, max(error.status, 400) if error else 200)
    if notice:
        response.delete_cookie(cookie_name(request, "notice"), base(request))
    return response


def page(visit: Visit, template: str, error: FunctionzError | None = None, **values: Any) -> Response:
    """With an error, the page's form is shown again as it was filled in."""
    return render(visit.request, template, error, form=visit.form, **values)


def set_cookie(response: Response, request: Request, kind: str, value: str, seconds: float) -> None:
    secure = request.url.scheme == "https"
    response.set_cookie(
        cookie_name(request, kind), value, int(seconds), path=base(request), secure=secure, httponly=True
    )


def go_to(request: Request, *parts: object, notice: str = "", anchor: str = "") -> Response:
    response = RedirectResponse(link(request, *parts) + f"#{anchor}" * bool(anchor), 303)
    if notice:
        set_cookie(response, request, "notice", quote(printable(shorten(notice, _NOTICE_CHARS)), safe=""), 60)
    return response


def failure(request: Request, error: FunctionzError) -> Response:
    if not isinstance(error, Unauthenticated):
        error.args = (said(error),)
        return render(request, "error", error)
    wanted = request.url.path + f"?{request.url.query}" * bool(request.url.query)
    again = wanted if request.method == "GET" and wanted != base(request) else None
    return RedirectResponse(link(request, "sign-in", next=again), 303)
