"""Answers and errors become HTTP responses here, and nowhere else."""

import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.store.database import DatabaseAway
from functionz.values.display import shorten
from functionz.values.json_form import dumps, record_to_json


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
    # Not FastAPI's encoder, which fails on a lone surrogate.
    return json_response(dumps(record_to_json(value)), status)


def json_response(text: str, status: int = 200) -> Response:
    return Response(text, status, {"X-Content-Type-Options": "nosniff"}, "application/json")


def said(error: FunctionzError) -> str:
    """While the database is away no token can be checked, so anyone may be reading."""
    if isinstance(error, DatabaseAway):
        logging.getLogger("functionz.server").warning("database_away: %s", error)
        return "The database cannot be used. The server's log has the cause."
    return str(error)


def problem(
    error: FunctionzError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    status = status or error.status
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": said(error),
        "code": error.code,
        "retryable": error.retryable,
        "execution_id": error.execution_id,
        "traceback": error.traceback,
    }
    extra = (
        {"WWW-Authenticate": "Bearer"} if status == 401 else {"Retry-After": "1"} if error.retryable else {}
    )
    content = dumps({key: value for key, value in document.items() if value is not None})
    return Response(content, status, {**extra, **(headers or {})}, "application/problem+json")


def handle_errors(app: FastAPI, problem: Callable[..., Response] = problem) -> None:
    @app.exception_handler(FunctionzError)
    async def ours(request: Request, error: FunctionzError) -> Response:
        # Only the route for calls can answer that one is accepted.
        return problem(error, 409 if error.status < 400 else None)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return problem(
                InvalidInput(
                    f"The body is not JSON: {first['ctx']['error']}, at character {first['loc'][1]}."
                )
            )
        faults = (
            f"{shorten('.'.join(map(str, item['loc'])), 100)}: {item['msg']}" for item in error.errors()[:5]
        )
        return problem(InvalidInput("; ".join(faults) + "."))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        if error.status_code == 400:
            return problem(
                InvalidInput("The body is not JSON, is nested too deeply, or holds too long a number.")
            )
        kind = NotFound if error.status_code == 404 else InvalidInput
        return problem(
            kind(f"{error.detail}. /openapi.json lists the routes."), error.status_code, error.headers
        )

    @app.exception_handler(Exception)
    async def bug(request: Request, error: Exception) -> Response:
        return problem(FunctionzError("This is a bug in functionz. The server's log has the details."))
