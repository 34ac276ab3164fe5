"""Limits, times and traces every HTTP request, before anything else sees it."""

import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz import telemetry
from functionz.api.responses import problem
from functionz.errors import Busy

# A monitor must get its answer from an overloaded server too.
_UNLIMITED_PATHS = ("/healthz", "/metrics")


class Traffic:
    """Middleware that refuses a request while `most` others are waiting for their responses.

    A request stops counting when its response begins, so an open stream takes no place.
    """

    def __init__(self, app: ASGIApp, most: int):
        self._app = app
        self._limit = most
        self._unanswered = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        started_at = time.perf_counter()
        app = self._app
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if self._unanswered >= self._limit and path not in _UNLIMITED_PATHS:
            message = f"{self._limit} HTTP requests are in progress (FUNCTIONZ_HTTP_REQUESTS). Try again."
            app = problem(Busy(message))
        is_answered = False

        async def send_and_count(message: Message) -> None:
            nonlocal is_answered
            if not is_answered and message["type"] == "http.response.start":
                is_answered = True
                self._unanswered -= 1
                seconds = time.perf_counter() - started_at
                telemetry.counted("http_request", seconds, {"status": message["status"]})
            await send(message)

        self._unanswered += 1
        try:
            if telemetry.tracing():
                await _run_in_callers_trace(app, scope, receive, send_and_count)
            else:
                await app(scope, receive, send_and_count)
        finally:
            if not is_answered:
                self._unanswered -= 1


async def _run_in_callers_trace(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Run the application so that its spans join the trace that the request's headers name."""
    from opentelemetry import context, propagate

    callers_context = propagate.extract(Headers(scope=scope), context.get_current())
    token = context.attach(callers_context)
    try:
        await app(scope, receive, send)
    finally:
        context.detach(token)
