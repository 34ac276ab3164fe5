"""Limits how often something is done in one process, a minute at a time."""

import threading
import time
from collections import Counter
from collections.abc import Hashable

from functionz.errors import Busy

_MINUTE = 60


class RateLimiter:
    """Keeps a count for each of several users, such as tokens."""

    def __init__(self, per_minute: int, complaint: str, variable: str):
        """`complaint` begins the error's message, with `{}` for the limit. `variable` is the setting's name."""
        self._per_minute = per_minute
        self._complaint = f"{complaint.format(per_minute)} in a minute ({variable})."
        self._lock = threading.Lock()
        self._minute_began = time.monotonic()
        self._counts = Counter[Hashable]()

    def count(self, user: Hashable) -> None:
        """Count one use, and raise Busy if it is one too many."""
        with self._lock:
            moment = time.monotonic()
            if moment - self._minute_began >= _MINUTE:
                self._minute_began = moment
                self._counts.clear()
            self._counts[user] += 1
            if self._counts[user] > self._per_minute:
                seconds_left = self._minute_began + _MINUTE - moment
                raise Busy(f"{self._complaint} Try again in {seconds_left + 1:.0f} s.")
