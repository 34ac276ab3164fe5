"""Takes a small, well-formed call to its route in one hop to a thread, where FastAPI and the gate would take three.

Anything else goes on to them, and so gets their errors.
"""

import asyncio
import contextvars
import json
import re
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from functionz import limits
from functionz.api.authentication import bearer_token, read_body
from functionz.api.bodies import Call
from functionz.api.responses import problem
from functionz.api.routes import functions
from functionz.errors import FunctionzError, TooLarge
from functionz.library import Library

_PATH = re.compile("/api/v1/functions/([^/]+)/call")
# The body is read before the token is checked.
_SMALL_BYTES = 64 * limits.KIB


class Shortcut:
    def __init__(self, app: ASGIApp, library: Library):
        self._app, self._library = app, library
        # Threads of their own, so that slow calls never keep another route from answering.
        self._threads = ThreadPoolExecutor(library._parts.settings.workers, "functionz-call")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope.get("method") == "POST" and _PATH.fullmatch(
            scope["path"].removeprefix(scope.get("root_path", ""))
        )
        if not found:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if not (size := request.headers.get("content-length", "")).isdecimal() or int(size) > _SMALL_BYTES:
            return await self._app(scope, receive, send)
        try:
            data, replay = await read_body(request)
            body = Call.model_validate(json.loads(data or b"{}"))
        except ClientDisconnect:
            return None
        except (ValueError, RecursionError, TooLarge):
            return await self._app(scope, replay, send)
        call = self._threads.submit(contextvars.copy_context().run, self._answer, request, found[1], body)
        await asyncio.wait([answer := asyncio.wrap_future(call)], timeout=limits.PLACE_SECONDS)
        # Only one that has not begun can be cancelled.
        response = problem(self._library._parts.sandbox.full()) if call.cancel() else await answer
        return await response(scope, receive, send)

    def _answer(self, request: Request, name: str, body: Call) -> Response:
        try:
            library = self._library.as_token(bearer_token(request))
            return functions.call(library, name, body, request.headers.get("idempotency-key"))
        except FunctionzError as error:
            return problem(error)
