"""Who is at the dashboard, and the form that they have sent."""

import hashlib
import hmac
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from functionz import limits
from functionz.access.callers import Caller
from functionz.api.authentication import bearer_token, read_body
from functionz.errors import Forbidden, Unauthenticated
from functionz.library import Library, caller_of, runtime_of, view_as
from functionz.values.calls import Upload
from functionz.values.sizes import check_json_text


@dataclass(frozen=True, slots=True)
class Form:
    fields: dict[str, str] = field(default_factory=dict)
    files: list[tuple[str, Upload]] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].split("\n") if line.strip()]

    def words(self, name: str) -> list[str]:
        return self[name].replace(",", " ").split()


@dataclass(frozen=True, slots=True)
class Visit:
    request: Request
    library: Library
    """Acting as whoever has signed in."""
    form: Form

    @property
    def caller(self) -> Caller:
        return caller_of(self.library)


def cookie_name(request: Request, kind: str = "session") -> str:
    """Browsers share cookies among the ports of a host, and two libraries may be served on one."""
    return f"functionz_{kind}_{request.url.port or ''}"


def session_of(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def csrf_mark(request: Request) -> str:
    return hashlib.sha256(f"csrf {session_of(request)}".encode(errors="replace")).hexdigest()


async def read_form(request: Request, most: int = limits.BODY_BYTES) -> Form:
    _, replay = await read_body(request, most)
    form = Form()
    async with Request(request.scope, replay).form(max_files=limits.FILES, max_part_size=most) as parsed:
        for name, value in parsed.multi_items():
            if not isinstance(value, UploadFile):
                # A browser sends every line break as CRLF.
                form.fields[name] = value.replace("\r\n", "\n")
            elif value.filename:
                form.files.append((name, (value.filename, await value.read())))
    check_json_text("".join(form.fields.values()), "The form")
    return form


def _acting(request: Request) -> Library:
    library: Library = request.app.state.library
    if session := session_of(request):
        runtime = runtime_of(library)
        caller = runtime.sessions.caller(session)
        runtime.rate_limiter.count(caller)
        return view_as(library, caller)
    if "authorization" in request.headers:
        return library.as_token(bearer_token(request))
    raise Unauthenticated("")


async def visit(request: Request) -> Visit:
    """The body is read only for someone who has signed in."""
    library = await run_in_threadpool(_acting, request)
    request.state.caller = caller_of(library)
    form = await read_form(request) if request.method == "POST" else Form()
    # No browser sends a bearer token unasked, so only a session needs the mark.
    marked = hmac.compare_digest(form["csrf"].encode(errors="replace"), csrf_mark(request).encode())
    if request.method == "POST" and session_of(request) and not marked:
        raise Forbidden(
            "The form is from another session or another site, and nothing was done. Reload its page."
        )
    return Visit(request, library, form)


Visiting = Annotated[Visit, Depends(visit)]
