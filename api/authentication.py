"""Checks the token, its share of the requests and the body's size, before any route or parser sees a request.

Every request to REST, to MCP and to BabyAGI's routes passes through here. The dashboard uses sessions instead.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz import limits
from functionz.access.tokens import is_jwt
from functionz.api.resource_metadata import challenge
from functionz.api.responses import problem
from functionz.api.traffic import ticket_of
from functionz.errors import FunctionzError, TooLarge, Unauthenticated
from functionz.library import Library, caller_of, runtime_of
from functionz.values.sizes import check_json_text

# The route for metrics checks its own token, because it must answer while the database is away.
OPEN_PATHS = ("/healthz", "/openapi.json", "/metrics")
# A delivery to a webhook carries a signature in place of a token, and its route checks that.
WEBHOOK_PREFIX = "/hooks/"
# Checking a token takes one short query, so a few threads serve any number of requests.
_THREADS = 8


class Authentication:
    """ASGI middleware. It leaves `library`, acting as the token, and the whole `body` in the request's state."""

    def __init__(
        self, app: ASGIApp, library: Library, refuse: Callable[[FunctionzError], Response] = problem
    ):
        """`refuse` makes the response to a request that is not let in."""
        self._app = app
        self._library = library
        self._refuse = refuse
        self._is_sqlite = runtime_of(library).database.file is not None
        # Threads of its own, so that a token's check never waits behind slow routes.
        self._threads = ThreadPoolExecutor(_THREADS, "functionz-token")
        # The check of an access token may wait for the provider, which must not hold up the library's own tokens.
        self._provider_threads = ThreadPoolExecutor(_THREADS, "functionz-provider")
        self._has_provider = runtime_of(library).settings.oidc_issuer is not None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _is_open(route_path(scope)):
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        ticket = ticket_of(scope)
        try:
            request.state.library = await self._as_token(bearer_token(request))
            ticket.assign(caller_of(request.state.library))
            body, receive_again = await read_body(request)
            await ticket.wait_for_turn()
            check_json_text(body, "The body")
        except FunctionzError as error:
            await self._refusal(request, error)(scope, receive, send)
            return
        except ClientDisconnect:
            return
        request.state.body = body
        # Every body is JSON, whatever `curl -d` calls it. No browser sends a bearer token unasked.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        await self._app(scope, receive_again, send)

    def _refusal(self, request: Request, error: FunctionzError) -> Response:
        response = self._refuse(error)
        if self._has_provider and isinstance(error, Unauthenticated):
            response.headers["WWW-Authenticate"] = challenge(request, route_path(request.scope))
        return response

    async def _as_token(self, token: str) -> Library:
        if is_jwt(token):
            return await asyncio.wrap_future(self._provider_threads.submit(self._library.as_token, token))
        if self._is_sqlite:
            # A read of a SQLite file waits for no writer, and takes far less time than a switch of threads.
            return self._library.as_token(token)
        return await asyncio.wrap_future(self._threads.submit(self._library.as_token, token))


def _is_open(path: str) -> bool:
    # Clients look under /.well-known for a way to sign in, and a 401 would send them round again.
    return path in OPEN_PATHS or path.startswith(("/.well-known/", WEBHOOK_PREFIX))


def route_path(scope: Scope) -> str:
    """Return a request's path without the prefix under which the application is mounted."""
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))


def bearer_token(request: Request) -> str:
    """Return the token in the request's Authorization header, or raise Unauthenticated."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(
            "Send `Authorization: Bearer <token>`. `functionz token create NAME --role caller` makes one."
        )
    return token.strip()


async def read_body(request: Request, most: int = limits.BODY_BYTES) -> tuple[bytes, Receive]:
    """Read a body of at most `most` bytes. Return it, and a `receive` from which it can be read again."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise _too_large(most)
    chunks = bytearray()
    async for chunk in request.stream():
        chunks += chunk
        if len(chunks) > most:
            raise _too_large(most)
    body = bytes(chunks)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        if unread:
            return unread.pop()
        return await request.receive()

    return body, receive_again


def _too_large(most: int) -> TooLarge:
    if most >= limits.MIB:
        return TooLarge(f"The body is larger than {most // limits.MIB} MiB.")
    return TooLarge(f"The body is larger than {most // limits.KIB} KiB.")


async def _library(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Library:
    # The second parameter only puts the bearer scheme into the OpenAPI document.
    library: Library = request.state.library
    return library


AsToken = Annotated[Library, Depends(_library)]
"""The type of a route's parameter that gets the library, acting as the request's token."""
