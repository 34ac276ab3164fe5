"""Lets in a token's requests a few at a time while the process is busy and other tokens are using it too.

Threads share one interpreter, so 200 requests that begin at once would make every other request 200 times as slow.
A request that waits here has no thread yet. This costs no throughput, because a turn ends as soon as the process
has time to spare.
"""

import asyncio
import math
import time
from collections import defaultdict

from anyio.lowlevel import RunVar

from functionz.sandbox.sharing import Owner

_TURNS_PER_TOKEN = 2
# A token shares the server for this long after another token's request.
_SHARED_SECONDS = 10
_LOOK_EVERY_SECONDS = 0.005
# A process that uses less of one core than this has time to spare.
_BUSY_CORES = 0.5
# A request that is only waiting must not keep its turn for as long as others keep the process busy.
_LONGEST_TURN_SECONDS = 0.1


class Turn:
    """One of a token's turns. It ends by itself, unless its request is answered first."""

    def __init__(self, turns: asyncio.Semaphore):
        self._turns = turns
        self._ends_at = time.monotonic() + _LONGEST_TURN_SECONDS
        self._timer: asyncio.TimerHandle | None = None
        self._look_later()

    def end(self) -> None:
        """Let in the token's next request. A second call does nothing."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._turns.release()

    def _look_later(self) -> None:
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_LOOK_EVERY_SECONDS, self._look, time.monotonic(), time.process_time())

    def _look(self, since: float, cpu_seconds_then: float) -> None:
        moment = time.monotonic()
        cpu_seconds = time.process_time() - cpu_seconds_then
        is_busy = cpu_seconds >= _BUSY_CORES * (moment - since)
        if is_busy and moment < self._ends_at:
            self._look_later()
        else:
            self.end()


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


_PACER = RunVar[_Pacer]("pacer")


async def wait_for_turn(owner: Owner) -> Turn | None:
    """Wait until a token's request may begin. Return its turn, or None if the token has the server to itself."""
    pacer = _PACER.get(None)
    if pacer is None:
        pacer = _Pacer()
        _PACER.set(pacer)
    return await pacer.wait_for_turn(owner)
