"""Counts each token's HTTP requests, within one process."""

import threading
import time
from collections import Counter

from functionz.catalog.access import Caller
from functionz.errors import Busy


class Rates:
    def __init__(self, per_minute: int):
        self._per_minute = per_minute
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._counts = Counter[int | None]()

    def count(self, caller: Caller) -> None:
        with self._lock:
            if (age := time.monotonic() - self._began) >= 60:
                self._began, self._counts, age = time.monotonic(), Counter(), 0
            self._counts[caller.token_id] += 1
            if self._counts[caller.token_id] > self._per_minute:
                raise Busy(
                    f"This token has made {self._per_minute} requests in a minute (FUNCTIONZ_TOKEN_RATE). "
                    f"Try again in {61 - age:.0f} s."
                )
