"""Runs a token's calls one after another, on as few threads as keep the interpreter busy.

Threads that all have work hand the interpreter to each other at every system call, which adds about half to what a
quick call costs. So each token's calls stand in a line, and one thread works through it for a short shift. If the
calls turn out to wait, as for a slow function or for PostgreSQL, the next shift gets twice the threads, and
otherwise half. A call keeps its thread until it ends, so any number of slow calls still run at once.
"""

import asyncio
import functools
import time
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from functionz.sandbox.sharing import Owner

T = TypeVar("T")

# This often, the event loop looks whether the process has been busy.
_CHECK_SECONDS = 0.003
# A process that has used less than this share of a core has time for more calls.
_BUSY_SHARE = 0.4
# If no call begins for this long, the line goes on without the running ones, even if the process is busy.
_HELD_UP_SECONDS = 0.008
# Each thread adds this, because quick calls that share the interpreter take longer.
_HELD_UP_SECONDS_PER_THREAD = 0.002
# Answers are sent when a shift ends, so this is the longest that one is held.
_SHIFT_SECONDS = 0.05


@dataclass(slots=True)
class _Call:
    """Work that waits for a thread, and the future by which its request gets the answer."""

    work: Callable[[], Any]
    context: Context
    answer: asyncio.Future[Any]
    result: Any = None
    error: BaseException | None = None

    def run(self) -> None:
        """Do the work in its request's context, and keep what it returns or raises."""
        try:
            self.result = self.context.run(self.work)
        except BaseException as error:
            self.error = error

    def send_answer(self) -> None:
        """Hand the outcome to the request, if that still waits for it."""
        if self.answer.cancelled():
            return
        if self.error is None:
            self.answer.set_result(self.result)
        else:
            self.answer.set_exception(self.error)


@dataclass(slots=True)
class _Shift:
    """A stretch of time in which some threads take calls from the line."""

    thread_count: int = 0
    has_quick_calls: bool = False
    """Whether a call has begun and ended within it."""
    began_at: float = field(default_factory=time.monotonic)
    last_call_began_at: float = field(default_factory=time.monotonic)
    checked_at: float = field(default_factory=time.monotonic)
    cpu_seconds: float = field(default_factory=time.process_time)

    def is_held_up(self) -> bool:
        """Return whether the running calls have lasted longer than quick ones would."""
        patience = _HELD_UP_SECONDS + _HELD_UP_SECONDS_PER_THREAD * self.thread_count
        return time.monotonic() - self.last_call_began_at > patience

    def was_idle(self) -> bool:
        """Return whether the process has had time to spare since this was last asked."""
        moment = time.monotonic()
        cpu_seconds = time.process_time()
        is_idle = cpu_seconds - self.cpu_seconds < _BUSY_SHARE * (moment - self.checked_at)
        self.checked_at = moment
        self.cpu_seconds = cpu_seconds
        return is_idle


class _Line:
    """One token's calls on one event loop. Only `_take_calls` runs on other threads."""

    def __init__(self, loop: asyncio.AbstractEventLoop):
        self._loop = loop
        self._waiting: deque[_Call] = deque()
        self._ended: deque[_Call] = deque()
        self._shift: _Shift | None = None
        self._threads_per_shift = 1
        # The event loop holds its tasks only weakly.
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Put work at the end of the line, and return the future of its answer."""
        call = _Call(work, copy_context(), self._loop.create_future())
        self._waiting.append(call)
        self._add_thread()
        return call.answer

    def _add_thread(self) -> None:
        """Put one more thread on the shift, if it may have one. Begin a shift if there is none."""
        shift = self._shift
        if shift is None:
            shift = _Shift()
            self._shift = shift
            self._loop.call_later(_CHECK_SECONDS, self._check, shift)
        if shift.thread_count < self._threads_per_shift:
            shift.thread_count += 1
            task = self._loop.create_task(self._work(shift))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _work(self, shift: _Shift) -> None:
        await run_in_threadpool(self._take_calls, shift)
        self._send_answers()
        if shift is not self._shift:
            return
        if shift.has_quick_calls:
            self._threads_per_shift = max(1, self._threads_per_shift // 2)
        self._end_shift()

    def _take_calls(self, shift: _Shift) -> None:
        """Run the calls that stand in the line now, for as long as the shift lasts."""
        for _ in range(len(self._waiting)):
            try:
                call = self._waiting.popleft()
            except IndexError:
                return
            if not call.answer.cancelled():
                shift.last_call_began_at = time.monotonic()
                call.run()
                self._ended.append(call)
                shift.has_quick_calls = True
            if shift is not self._shift or time.monotonic() - shift.began_at > _SHIFT_SECONDS:
                return

    def _check(self, shift: _Shift) -> None:
        """Replace the shift with a larger one if its calls are waiting for something."""
        if shift is not self._shift:
            return
        if shift.is_held_up() or shift.was_idle():
            if self._waiting:
                self._threads_per_shift = max(self._threads_per_shift, 2 * shift.thread_count)
            self._end_shift()
        else:
            self._loop.call_later(_CHECK_SECONDS, self._check, shift)

    def _end_shift(self) -> None:
        """Send the answers, and begin the next shift if calls are waiting."""
        self._shift = None
        self._send_answers()
        for _ in range(min(len(self._waiting), self._threads_per_shift)):
            self._add_thread()

    def _send_answers(self) -> None:
        while self._ended:
            self._ended.popleft().send_answer()


# A line that is dropped from here still finishes its calls.
@functools.lru_cache(maxsize=256)
def _line_of(loop: asyncio.AbstractEventLoop, owner: Owner) -> _Line:
    return _Line(loop)


async def run_in_line(owner: Owner, work: Callable[[], T]) -> T:
    """Do what `run_in_threadpool` does, for a token's work that is often very quick."""
    return await _line_of(asyncio.get_running_loop(), owner).add(work)
