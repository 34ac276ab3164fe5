"""What every HTTP request passes first: a limit on how many there are, a count, and its caller's trace."""

import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz import telemetry
from functionz.api.responses import problem
from functionz.errors import Busy


class Traffic:
    def __init__(self, app: ASGIApp, most: int):
        self._app, self._most = app, most
        self._unanswered = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        app, began, waits = self._app, time.perf_counter(), True
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if self._unanswered >= self._most and path not in ("/healthz", "/metrics"):
            app = problem(
                Busy(f"{self._most} HTTP requests are in progress (FUNCTIONZ_HTTP_REQUESTS). Try again.")
            )

        async def sending(message: Message) -> None:
            """A stream takes no place once it has begun."""
            nonlocal waits
            if waits and message["type"] == "http.response.start":
                self._unanswered, waits = self._unanswered - 1, False
                telemetry.counted("http_request", time.perf_counter() - began, {"status": message["status"]})
            await send(message)

        self._unanswered += 1
        try:
            if telemetry.tracing():
                return await _in_callers_trace(app, scope, receive, sending)
            return await app(scope, receive, sending)
        finally:
            self._unanswered -= waits


async def _in_callers_trace(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract(Headers(scope=scope), context.get_current()))
    try:
        await app(scope, receive, send)
    finally:
        context.detach(token)
