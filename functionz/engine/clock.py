"""The time that a running function has left, which a cancellation can cut short."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from functionz.errors import TimedOut

# Asking costs a query, which a quick call never pays.
_ASK_SECONDS = 0.2


class Clock:
    """It starts when first read. `check` raises if the execution is to be stopped."""

    def __init__(self, seconds: float, check: Callable[[], None], parent: "Clock | None"):
        self._seconds = seconds
        self._check = check
        self._parent = parent
        self._end: float | None = None
        self._checked = 0.0

    def __call__(self) -> float:
        moment = time.monotonic()
        if self._end is None:
            self._end, self._checked = moment + self._seconds, moment
        if moment - self._checked > _ASK_SECONDS:
            self._check()
            self._checked = moment
        left = min(self._end - moment, self._parent()) if self._parent else self._end - moment
        if left <= 0:
            raise TimedOut(f"it ran past its time limit of {self._seconds:.3g} s (option timeout)")
        return left

    def _line(self) -> Iterator["Clock"]:
        yield self
        if self._parent:
            yield from self._parent._line()

    def check(self) -> None:
        for clock in self._line():
            clock._check()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Waiting for a person, or for a model to load, is not the function's time, nor its callers'."""
        began = time.monotonic()
        try:
            yield
        finally:
            for clock in self._line():
                if clock._end is not None:
                    clock._end += time.monotonic() - began
