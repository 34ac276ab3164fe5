"""The time that a running function has left, which a cancellation can cut short."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from functionz.errors import TimedOut

# Looking for a cancellation costs a query, which a quick call so never pays.
_CHECK_EVERY_SECONDS = 0.2


class Clock:
    """Call it to get the seconds that are left. It starts at the first call, when a worker is ready."""

    def __init__(self, seconds: float, check_not_stopped: Callable[[], None], parent: "Clock | None"):
        """`check_not_stopped` raises if the run is to be stopped. A nested call also ends with its `parent`."""
        self._seconds = seconds
        self._check_not_stopped = check_not_stopped
        self._parent = parent
        self._deadline: float | None = None
        self._checked_at = 0.0

    def __call__(self) -> float:
        """Return the seconds that are left. Raises if there are none, or if the run has been stopped."""
        moment = time.monotonic()
        if self._deadline is None:
            self._deadline = moment + self._seconds
            self._checked_at = moment
        if moment - self._checked_at > _CHECK_EVERY_SECONDS:
            self._check_not_stopped()
            self._checked_at = moment
        seconds_left = self._deadline - moment
        if self._parent:
            seconds_left = min(seconds_left, self._parent())
        if seconds_left <= 0:
            raise TimedOut(f"it ran past its time limit of {self._seconds:.3g} s (option timeout)")
        return seconds_left

    def restart(self) -> None:
        """Give the next row of a batch the whole time limit."""
        self._deadline = time.monotonic() + self._seconds

    @property
    def seconds_used(self) -> float:
        """The time since the clock started, or was restarted."""
        if self._deadline is None:
            return 0
        return time.monotonic() - (self._deadline - self._seconds)

    def check(self) -> None:
        """Raise if this run, or one that called it, has been stopped. The time limit is not looked at."""
        self._check_not_stopped()
        if self._parent:
            self._parent.check()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop this clock and its callers' during the block, as when waiting for a person or for a model to load."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._extend(time.monotonic() - began)

    def _extend(self, seconds: float) -> None:
        if self._deadline is not None:
            self._deadline += seconds
        if self._parent:
            self._parent._extend(seconds)
