"""Measures the workers while calls run. If they hold too much, it ends idle workers, and then stops calls.

Its thread exists only while there are calls, so an idle process spends nothing on it. A quick call does not start it.
"""

import os
import threading
import time
from collections.abc import Callable

from functionz import limits
from functionz.sandbox.forkserver import MemoryUse
from functionz.sandbox.memory_budget import Claim, MemoryBudget
from functionz.sandbox.process import Deadline
from functionz.sandbox.sharing import announce_wait

# About the fastest that one core can fill new pages. It sets how soon the next measurement is due.
_BYTES_PER_SECOND = 4096 * limits.MIB
_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.1
# A call starts the measurements when it has lasted this long.
_QUICK_SECONDS = 0.01
# So do quick calls that have lasted this long together, because each may leave something in its worker.
_UNWATCHED_SECONDS = 0.05


class MemoryWatch:
    """Keeps the workers within a budget."""

    def __init__(
        self,
        budget: MemoryBudget,
        measure: Callable[[], dict[int, MemoryUse]],
        end_idle_worker: Callable[[], int | None],
    ):
        """`measure` gives every worker's use, by process id. `end_idle_worker` returns the id of the one it ended."""
        self._budget = budget
        self._measure = measure
        self._end_idle_worker = end_idle_worker
        self._cores = os.cpu_count() or 1
        self._unwatched_seconds = 0.0
        # Guards `_thread`.
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def watching(self, claim: Claim, deadline: Deadline) -> Deadline:
        """Return a deadline like the one given, which announces a slow call and starts the measurements."""

        def seconds_left() -> float:
            if time.monotonic() - claim.granted_at < _QUICK_SECONDS:
                return min(deadline(), _QUICK_SECONDS)
            announce_wait()
            self._start()
            return deadline()

        return seconds_left

    def note_end(self, claim: Claim) -> None:
        """Count the time of a call that has ended, during which its worker may have grown unseen."""
        self._unwatched_seconds += time.monotonic() - claim.granted_at
        if self._unwatched_seconds > _UNWATCHED_SECONDS:
            self._start()

    def _start(self) -> None:
        with self._lock:
            # In a forked copy of the host, the thread is not alive.
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name="functionz-memory", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while True:
            self._unwatched_seconds = 0.0
            used = self._make_room()
            time.sleep(self._pause_at(used))
            with self._lock:
                if not self._budget.granted_count and not self._unwatched_seconds:
                    self._thread = None
                    return

    def _make_room(self) -> int:
        """Measure the workers, and end some until the rest fit. Return the bytes that those hold."""
        used_by_pid = self._budget.update(self._measure())
        while sum(used_by_pid.values()) > self._budget.usable:
            ended_pid = self._end_idle_worker() or self._budget.stop_a_call()
            if ended_pid is None:
                break
            used_by_pid.pop(ended_pid, None)
        return sum(used_by_pid.values())

    def _pause_at(self, used: int) -> float:
        """Return the seconds in which the workers could not yet fill the budget, even with one more call."""
        cores = min(self._budget.granted_count + 1, self._cores)
        seconds = (self._budget.total - used) / (cores * _BYTES_PER_SECOND)
        return min(max(seconds, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
