"""The threads on which REST calls run, so that slow calls never keep another route from answering."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import Response

from functionz import limits
from functionz.errors import Busy


class CallThreads:
    """One thread for each place in the sandbox."""

    def __init__(self, places: int, no_place_error: Callable[[], Busy]):
        self._threads = ThreadPoolExecutor(places, "functionz-call")
        self._no_place_error = no_place_error

    async def run(self, call: Callable[[], Response]) -> Response:
        """Run a call on one of the threads. Raises Busy if none becomes free in time."""
        submitted = self._threads.submit(contextvars.copy_context().run, call)
        response = asyncio.wrap_future(submitted)
        await asyncio.wait([response], timeout=limits.PLACE_SECONDS)
        # Only a call that has not begun can be cancelled.
        if submitted.cancel():
            raise self._no_place_error()
        return await response
