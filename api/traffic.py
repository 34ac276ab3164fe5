"""Limits, times and traces every HTTP request, before anything else sees it.

Every request that is let in can have a thread at once, so no request waits for a thread that another holds. What
is limited, and shared between tokens, is the number of requests.
"""

import asyncio
import functools
import time
from collections import Counter

import anyio.to_thread
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz import telemetry
from functionz.access.callers import Caller
from functionz.api import pacing
from functionz.api.responses import problem
from functionz.errors import Busy
from functionz.sandbox.sharing import Owner, is_within_share

# A monitor must get its answer from an overloaded server too.
_UNLIMITED_PATHS = ("/healthz", "/metrics")
# An open stream is not counted, and takes a thread only for a moment at a time.
_THREADS_FOR_STREAMS = 64
_TICKET = "functionz.ticket"


class _Counts:
    """How many more requests may be in progress, and how many each token has."""

    def __init__(self, most: int):
        self.most = most
        self.free = most
        self.held = Counter[Owner]()


class Ticket:
    """Counts one request as in progress. Only the event loop uses it."""

    def __init__(self, counts: _Counts, only_reads: bool):
        self.only_reads = only_reads
        """Whether the request stops counting when its response begins, so that an open stream takes no place."""
        self._counts = counts
        self._caller: Caller | None = None
        self._turn: pacing.Turn | None = None
        self._is_counted = True
        counts.free -= 1

    def assign(self, caller: Caller) -> None:
        """Count the request as a token's. Raises Busy if that token has its share already."""
        counts = self._counts
        held = counts.held[caller.token_id]
        # The request's own place was free until it came.
        if held and not is_within_share(held, counts.free + 1):
            raise Busy(
                f"This token has {held} HTTP requests in progress, which is its share of {counts.most} "
                "(FUNCTIONZ_HTTP_REQUESTS). Try again."
            )
        counts.held[caller.token_id] += 1
        self._caller = caller

    async def wait_for_turn(self) -> None:
        """Wait until the token may have one more request at work. Call it once the body has been read."""
        if self._caller:
            self._turn = await pacing.wait_for_turn(self._caller.token_id)

    def end(self) -> None:
        """Stop counting the request. A second call does nothing."""
        if not self._is_counted:
            return
        self._is_counted = False
        self._counts.free += 1
        if self._caller:
            self._counts.held[self._caller.token_id] -= 1
        if self._turn:
            self._turn.end()


def ticket_of(scope: Scope) -> Ticket:
    """Return the ticket of a request. One that has not passed `Traffic` gets a ticket that limits nothing."""
    return scope.get(_TICKET) or Ticket(_Counts(1), only_reads=True)


class Traffic:
    """Middleware that refuses a request while `most` others are in progress."""

    def __init__(self, app: ASGIApp, most: int):
        self._app = app
        self._counts = _Counts(most)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        started_at = time.perf_counter()
        counts = self._counts
        _allow_threads(asyncio.get_running_loop(), counts.most + _THREADS_FOR_STREAMS)
        app = self._app
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if counts.free <= 0 and path not in _UNLIMITED_PATHS:
            message = f"{counts.most} HTTP requests are in progress (FUNCTIONZ_HTTP_REQUESTS). Try again."
            app = problem(Busy(message))
        ticket = Ticket(counts, only_reads=scope["method"] == "GET")
        scope[_TICKET] = ticket

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                if ticket.only_reads:
                    ticket.end()
                seconds = time.perf_counter() - started_at
                telemetry.counted("http_request", seconds, {"status": message["status"]})
            elif not message.get("more_body"):
                ticket.end()
            await send(message)

        try:
            if telemetry.tracing():
                await _run_in_callers_trace(app, scope, receive, send_and_count)
            else:
                await app(scope, receive, send_and_count)
        finally:
            ticket.end()


@functools.lru_cache(maxsize=8)
def _allow_threads(loop: asyncio.AbstractEventLoop, count: int) -> None:
    """Raise the limit on the running loop's threads, once. A mounted application has no lifespan to do that in."""
    limiter = anyio.to_thread.current_default_thread_limiter()
    if limiter.total_tokens < count:
        limiter.total_tokens = count


async def _run_in_callers_trace(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Run the application so that its spans join the trace that the request's headers name."""
    from opentelemetry import context, propagate

    callers_context = propagate.extract(Headers(scope=scope), context.get_current())
    token = context.attach(callers_context)
    try:
        await app(scope, receive, send)
    finally:
        context.detach(token)
