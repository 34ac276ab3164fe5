"""Turns results and errors into the REST API's HTTP responses."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import fields
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.records.executions import Result
from functionz.store.database import DatabaseAway
from functionz.values.display import shorten
from functionz.values.json_form import dumps, record_to_json

_MAX_VALIDATION_FAULTS = 5
_MAX_FIELD_PATH_CHARS = 100
_RESULT_FIELDS = [field.name for field in fields(Result)]


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    retryable: bool
    execution_id: str | None = None
    traceback: str | None = None


def answer(value: object, status: int = 200) -> Response:
    """Return a record, or any other value with a JSON form, as a JSON response."""
    if isinstance(value, Result):
        # Only the files need converting. What the function returned is in its JSON form already, and may be large.
        document = {name: getattr(value, name) for name in _RESULT_FIELDS}
        document["files"] = record_to_json(value.files)
    else:
        document = record_to_json(value)
    # Not FastAPI's encoder, which fails on a lone surrogate.
    return json_response(dumps(document), status)


def json_response(text: str, status: int = 200) -> Response:
    """Return text that is already JSON as a response."""
    return Response(text, status, {"X-Content-Type-Options": "nosniff"}, "application/json")


def public_message(error: FunctionzError) -> str:
    """Return the message that a client may read.

    While the database is away no token can be checked, so anyone may be reading. The cause is only logged.
    """
    if isinstance(error, DatabaseAway):
        logging.getLogger("functionz.server").warning("database_away: %s", error)
        return "The database cannot be used. The server's log has the cause."
    return str(error)


def problem(
    error: FunctionzError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an error as a problem document, with the error's own status unless another is given."""
    status = status or error.status
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": public_message(error),
        "code": error.code,
        "retryable": error.retryable,
        "execution_id": error.execution_id,
        "traceback": error.traceback,
    }
    content = dumps({name: value for name, value in document.items() if value is not None})

    all_headers = {}
    if status == HTTPStatus.UNAUTHORIZED:
        all_headers["WWW-Authenticate"] = "Bearer"
    elif error.retryable:
        all_headers["Retry-After"] = "1"
    if headers:
        all_headers.update(headers)
    return Response(content, status, all_headers, "application/problem+json")


def handle_errors(app: FastAPI, respond: Callable[..., Response] = problem) -> None:
    """Make an application answer every exception through `respond`, which takes what `problem` takes."""

    @app.exception_handler(FunctionzError)
    async def on_library_error(request: Request, error: FunctionzError) -> Response:
        if error.status < HTTPStatus.BAD_REQUEST:
            # Such an error says that a call was accepted, and only the routes for calls can answer so.
            return respond(error, 409)
        return respond(error)

    @app.exception_handler(RequestValidationError)
    async def on_validation_error(request: Request, error: RequestValidationError) -> Response:
        return respond(InvalidInput(_validation_message(error)))

    @app.exception_handler(HTTPException)
    async def on_routing_error(request: Request, error: HTTPException) -> Response:
        if error.status_code == HTTPStatus.BAD_REQUEST:
            message = "The body is not JSON, is nested too deeply, or holds too long a number."
            return respond(InvalidInput(message))
        error_class = NotFound if error.status_code == HTTPStatus.NOT_FOUND else InvalidInput
        message = f"{error.detail}. /openapi.json lists the routes."
        return respond(error_class(message), error.status_code, error.headers)

    @app.exception_handler(Exception)
    async def on_bug(request: Request, error: Exception) -> Response:
        return respond(FunctionzError("This is a bug in functionz. The server's log has the details."))


def _validation_message(error: RequestValidationError) -> str:
    faults = error.errors()
    first = faults[0]
    if first["type"] == "json_invalid":
        return f"The body is not JSON: {first['ctx']['error']}, at character {first['loc'][1]}."

    messages = []
    for fault in faults[:_MAX_VALIDATION_FAULTS]:
        field_path = ".".join(str(part) for part in fault["loc"])
        messages.append(f"{shorten(field_path, _MAX_FIELD_PATH_CHARS)}: {fault['msg']}")
    return "; ".join(messages) + "."
