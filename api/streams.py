"""Server-sent events."""

from collections.abc import AsyncIterator, Callable

import anyio
from starlette.concurrency import run_in_threadpool

from functionz.errors import FunctionzError
from functionz.records.requests import Request
from functionz.records.statuses import UNFINISHED
from functionz.values.json_form import dumps, record_to_json

_POLL_SECONDS = 0.2
# Proxies close a connection that is silent for a minute, and a model can be.
_POLLS_BETWEEN_PINGS = 50


async def request_events(read: Callable[[], Request], seen: int) -> AsyncIterator[str]:
    """A `step` event for each step after the first `seen`, then an `end` event with the whole request."""
    polls = 0
    while True:
        try:
            request = await run_in_threadpool(read)
        except FunctionzError as error:
            yield f"event: error\ndata: {dumps({'code': error.code, 'detail': str(error)})}\n\n"
            return
        for step in request.steps[seen:]:
            seen += 1
            yield f"event: step\nid: {seen}\ndata: {dumps(record_to_json(step))}\n\n"
        if request.status not in UNFINISHED:
            yield f"event: end\ndata: {dumps(record_to_json(request))}\n\n"
            return
        if (polls := polls + 1) % _POLLS_BETWEEN_PINGS == 0:
            yield ": waiting\n\n"
        await anyio.sleep(_POLL_SECONDS)
