"""Keeps a queue within its length, without counting it for every job that is added."""

import threading
import time
from collections.abc import Callable

# One count serves for at most this share of the length, which is also how far one process can overshoot it.
_COUNTS_FOR_A_FULL_QUEUE = 100
# After this long, a count no longer says what other processes have added.
_TRUSTED_SECONDS = 1.0


class Room:
    """The free places in one queue, as this process last counted them."""

    def __init__(self, length: int):
        self.length = length
        self._lock = threading.Lock()
        self._places = 0
        self._counted_at = 0.0

    def take(self, count_waiting: Callable[[], int]) -> bool:
        """Take a place for one job, and return False if there is none. A refusal always rests on a new count."""
        with self._lock:
            if self._places > 0 and time.monotonic() - self._counted_at < _TRUSTED_SECONDS:
                self._places -= 1
                return True
        free = self.length - count_waiting()
        if free <= 0:
            return False
        with self._lock:
            self._places = min(free, self.length // _COUNTS_FOR_A_FULL_QUEUE) - 1
            self._counted_at = time.monotonic()
        return True
