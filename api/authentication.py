"""Checks the token, and then the body's size, before any route or parser sees a request."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz import limits
from functionz.api.responses import problem
from functionz.errors import FunctionzError, TooLarge, Unauthenticated
from functionz.library import Library
from functionz.values.sizes import check_json_text

# The route for metrics checks its own token, because it must answer while the database is away.
OPEN_PATHS = ("/healthz", "/openapi.json", "/metrics")


class Authentication:
    def __init__(
        self, app: ASGIApp, library: Library, refuse: Callable[[FunctionzError], Response] = problem
    ):
        self._refuse = refuse
        self._app = app
        self._library = library

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].removeprefix(scope.get("root_path", "")) in OPEN_PATHS:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            request.state.library = await run_in_threadpool(self._library.as_token, bearer_token(request))
            body, replay = await read_body(request)
            check_json_text(body, "The body")
        except FunctionzError as error:
            return await self._refuse(error)(scope, receive, send)
        except ClientDisconnect:
            return None
        # Every body is JSON, whatever `curl -d` calls it. No browser sends a bearer token unasked.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        return await self._app(scope, replay, send)


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(
            "Send `Authorization: Bearer <token>`. `functionz token create NAME --role caller` makes one."
        )
    return token.strip()


async def read_body(request: Request, most: int = limits.BODY_BYTES) -> tuple[bytes, Receive]:
    """Read it whole, within the limit. Gives it, and what hands it on."""
    size = f"{most // limits.MIB} MiB" if most >= limits.MIB else f"{most // limits.KIB} KiB"
    declared, too_large = (
        request.headers.get("content-length", ""),
        TooLarge(f"The body is larger than {size}."),
    )
    if declared.isdecimal() and int(declared) > most:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large
    pending: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return pending.pop() if pending else await request.receive()

    return pending[0]["body"], replay


async def _library(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Library:
    library: Library = request.state.library
    return library


AsToken = Annotated[Library, Depends(_library)]
"""The library, acting as the request's token."""
