"""Finds out who is at the dashboard, and reads the form that they have sent."""

import hashlib
import hmac
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from functionz import limits
from functionz.access.callers import Caller
from functionz.api.authentication import bearer_token, read_body
from functionz.api.traffic import ticket_of
from functionz.errors import Forbidden, InvalidInput, Unauthenticated
from functionz.library import Library, caller_of, runtime_of, view_as
from functionz.operation_inputs import Fields
from functionz.operations import OPERATIONS
from functionz.values.calls import Upload
from functionz.values.display import brief
from functionz.values.sizes import check_json_text


@dataclass(frozen=True, slots=True)
class Form:
    """A form that was sent. `form[name]` is a field's text, and is empty if there is no such field."""

    fields: dict[str, str] = field(default_factory=dict)
    files: list[tuple[str, Upload]] = field(default_factory=list)
    """Each file, after the name of its field."""

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def lines(self, name: str) -> list[str]:
        """Return the lines of a field that are not blank, stripped."""
        return [line.strip() for line in self[name].split("\n") if line.strip()]

    def words(self, name: str) -> list[str]:
        """Return the items of a field that are separated by commas or white space."""
        return self[name].replace(",", " ").split()

    def integer(self, name: str) -> int:
        """Return a field as a whole number. Raises InvalidInput if it is not one."""
        try:
            return int(self[name])
        except ValueError:
            raise InvalidInput(f"The {name} must be a whole number, not {brief(self[name])}.") from None


@dataclass(frozen=True, slots=True)
class Visit:
    """One HTTP request from someone who has signed in."""

    request: Request
    library: Library
    """The library, acting as whoever has signed in."""
    form: Form

    @property
    def caller(self) -> Caller:
        """Whoever has signed in."""
        return caller_of(self.library)

    def require(self, operation: str) -> None:
        """Raise Forbidden unless the visitor may begin an operation. It guards a page that has only its form."""
        _check_permission(self.caller, operation)

    def query_filters(self, known_filters: type[Fields]) -> dict[str, Any]:
        """Return the filters that are filled in, from the query string. A form sends its empty fields too."""
        filters = {}
        for name in known_filters.model_fields:
            text = self.request.query_params.get(name, "").strip()
            # A version is no filter of its own here. It is typed with its function, as in area@2.
            if text and name != "version":
                filters[name] = text
        return filters


def may(caller: Caller, operation: str) -> bool:
    """Return whether a caller may begin an operation, and so whether a page should offer it."""
    try:
        _check_permission(caller, operation)
    except Forbidden:
        return False
    return True


def _check_permission(caller: Caller, operation: str) -> None:
    permission = OPERATIONS[operation].permission
    if permission:
        permission.check(caller)


def cookie_name(request: Request, kind: str = "session") -> str:
    """Return the name of one of the dashboard's cookies.

    It holds the port, because browsers share cookies among a host's ports, which may serve different libraries.
    """
    return f"functionz_{kind}_{request.url.port or ''}"


def session_of(request: Request) -> str:
    """Return the session cookie's value, or "" if there is none."""
    return request.cookies.get(cookie_name(request), "")


def csrf_token(request: Request) -> str:
    """Return the token that each form of this session must carry. Another site cannot work it out."""
    return hashlib.sha256(f"csrf {session_of(request)}".encode(errors="replace")).hexdigest()


async def read_form(request: Request, max_bytes: int = limits.BODY_BYTES) -> Form:
    """Read the request's form, with its files. Raises TooLarge if it is past a limit."""
    _, replay_body = await read_body(request, max_bytes)
    buffered_request = Request(request.scope, replay_body)
    form = Form()
    async with buffered_request.form(max_files=limits.FILES, max_part_size=max_bytes) as parsed:
        for name, value in parsed.multi_items():
            if not isinstance(value, UploadFile):
                # A browser sends every line break as CRLF.
                form.fields[name] = value.replace("\r\n", "\n")
            elif value.filename:
                upload = (value.filename, await value.read())
                form.files.append((name, upload))
    check_json_text("".join(form.fields.values()), "The form")
    return form


async def current_visit(request: Request) -> Visit:
    """Authenticate the visitor, and only then read and check their form."""
    library = await run_in_threadpool(_library_as_visitor, request)
    request.state.caller = caller_of(library)
    ticket = ticket_of(request.scope)
    ticket.assign(request.state.caller)
    has_form = request.method == "POST"
    form = await read_form(request) if has_form else Form()
    await ticket.wait_for_turn()
    # No browser sends a bearer token unasked, so only a session needs the CSRF token.
    if has_form and session_of(request):
        _check_csrf_token(request, form)
    return Visit(request, library, form)


CurrentVisit = Annotated[Visit, Depends(current_visit)]


def _library_as_visitor(request: Request) -> Library:
    """Return the library acting as the request's session, or else as its bearer token."""
    library: Library = request.app.state.library
    session = session_of(request)
    if session:
        runtime = runtime_of(library)
        caller = runtime.sessions.caller(session)
        runtime.rate_limiter.count(caller)
        return view_as(library, caller)
    if "authorization" in request.headers:
        return library.as_token(bearer_token(request))
    raise Unauthenticated("")


def _check_csrf_token(request: Request, form: Form) -> None:
    sent_token = form["csrf"].encode(errors="replace")
    if not hmac.compare_digest(sent_token, csrf_token(request).encode()):
        raise Forbidden(
            "The form is from another session or another site, and nothing was done. Reload its page."
        )
