"""Pauses the workers when they outgrow their budget and the host is late in noticing.

The host decides which worker to end. But workers that are filling memory also fill the cores, and the host's
measuring thread can then wait for hundreds of milliseconds. The fork server has little else to do, so it is on time.
"""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

from functionz import limits
from functionz.sandbox.worker.memory_use import Meter
from functionz.values.json_form import Document

# About the fastest that one core can fill new pages.
_BYTES_PER_SECOND = 4096 * limits.MIB
_SHORTEST_INTERVAL_SECONDS = 0.005
_LONGEST_INTERVAL_SECONDS = 0.1
# A host that is on time makes the next measurement itself.
_GRACE_SECONDS = 0.005


def safe_interval(free_bytes: int, cores: int) -> float:
    """Return the seconds until the next measurement, within which workers on so many cores cannot fill what is free."""
    seconds = free_bytes / (cores * _BYTES_PER_SECOND)
    return min(max(seconds, _SHORTEST_INTERVAL_SECONDS), _LONGEST_INTERVAL_SECONDS)


class Brake:
    """The fork server's own check of its workers' memory."""

    def __init__(self, worker_pids: set[int]):
        self._worker_pids = worker_pids
        self._orders: Document = {}
        self._check_at: float | None = None
        self._paused: set[int] = set()

    @property
    def seconds_until_check(self) -> float | None:
        """How soon `check` is due, or None if it is not."""
        if self._check_at is None:
            return None
        return max(0, self._check_at - time.monotonic())

    def reset(self, orders: Document | None) -> None:
        """Let paused workers go on. With orders, check them unless the host has been back in time.

        Orders give the bytes that are `used`, `usable` and the budget's `total`, and the number of `cores`.
        """
        _signal_groups(self._paused & self._worker_pids, signal.SIGCONT)
        self._paused = set()
        self._check_at = None
        if orders:
            self._orders = orders
            self._plan_check(orders["used"], _GRACE_SECONDS)

    def check(self) -> None:
        """Measure the workers, and pause them all until the next `reset` if they hold more than is usable."""
        used = sum(used for _, used, _ in Meter().measure(self._worker_pids))
        if used <= self._orders["usable"]:
            self._plan_check(used, delay=0)
            return
        self._paused = set(self._worker_pids)
        self._check_at = None
        _signal_groups(self._paused, signal.SIGSTOP)

    def _plan_check(self, used: int, delay: float) -> None:
        interval = safe_interval(self._orders["total"] - used, self._orders["cores"])
        self._check_at = time.monotonic() + interval + delay


def _signal_groups(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, number)
