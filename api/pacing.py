"""Lets a token have only a few requests at work at once, while other tokens are using the server too.

Threads share one interpreter, so 200 requests that begin at once would make every other request 200 times as slow.
A request that waits here has no thread yet. Its turn ends when it is answered, or when it begins to wait for
something, as for a function that takes a while. So any number of calls can still run at once.
"""

import asyncio
import functools
import math
import time
from collections import defaultdict

from functionz.sandbox.sharing import Owner, on_wait

_TURNS_PER_TOKEN = 2
# A token shares the server for this long after another token's request.
_SHARED_SECONDS = 10
# Not every wait is announced. A much shorter time would let a slow machine's backlog in after all.
_LONGEST_TURN_SECONDS = 1


class Turn:
    """One of a token's turns, for the request in whose context it is made."""

    def __init__(self, turns: asyncio.Semaphore):
        self._turns = turns
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(_LONGEST_TURN_SECONDS, self.end)
        self._has_ended = False
        on_wait.set(self._end_from_thread)

    def end(self) -> None:
        """Let in the token's next request. A second call does nothing."""
        if not self._has_ended:
            self._has_ended = True
            self._timer.cancel()
            self._turns.release()

    def _end_from_thread(self) -> None:
        if not self._has_ended:
            self._loop.call_soon_threadsafe(self.end)


class _Pacer:
    """The turns of every token, on one event loop."""

    def __init__(self) -> None:
        self._turns = defaultdict[Owner, asyncio.Semaphore](lambda: asyncio.Semaphore(_TURNS_PER_TOKEN))
        self._last_owner: Owner = None
        self._last_request_at = -math.inf
        self._shared_until = -math.inf

    async def wait_for_turn(self, owner: Owner) -> Turn | None:
        moment = time.monotonic()
        if owner != self._last_owner:
            self._shared_until = self._last_request_at + _SHARED_SECONDS
        self._last_owner = owner
        self._last_request_at = moment
        if moment > self._shared_until:
            return None
        turns = self._turns[owner]
        await turns.acquire()
        return Turn(turns)


@functools.lru_cache(maxsize=8)
def _pacer_of(loop: asyncio.AbstractEventLoop) -> _Pacer:
    return _Pacer()


async def wait_for_turn(owner: Owner) -> Turn | None:
    """Wait until a token's request may begin. Return its turn, or None if the token has the server to itself."""
    return await _pacer_of(asyncio.get_running_loop()).wait_for_turn(owner)
