"""Measures the workers while calls run. If they hold too much, it ends idle workers, and then stops calls.

Its thread exists only while there are calls, so an idle process spends nothing on it. A quick call does not start it.
"""

import os
import threading
import time
from collections.abc import Callable

from functionz.sandbox.forkserver import ForkServer
from functionz.sandbox.memory_budget import Claim, MemoryBudget
from functionz.sandbox.process import Deadline
from functionz.sandbox.sharing import announce_wait
from functionz.sandbox.worker.memory_brake import safe_interval

# A call starts the measurements when it has lasted this long.
_QUICK_SECONDS = 0.01
# So do quick calls that have lasted this long together, because each may leave something in its worker.
_UNWATCHED_SECONDS = 0.05


class MemoryWatch:
    """Keeps the workers within a budget."""

    def __init__(
        self,
        budget: MemoryBudget,
        fork_server: Callable[[], ForkServer | None],
        end_idle_worker: Callable[[], int | None],
    ):
        """`fork_server` gives the present one. `end_idle_worker` returns the process id of the one that it ended."""
        self._budget = budget
        self._fork_server = fork_server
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
            time.sleep(self._keep_within_budget())
            with self._lock:
                if self._budget.granted_count or self._unwatched_seconds:
                    continue
                server = self._fork_server()
                if server:
                    server.reset_brake(None)
                self._thread = None
                return

    def _keep_within_budget(self) -> float:
        """Measure the workers, and end some until the rest fit. Return the seconds until that is due again."""
        budget = self._budget
        server = self._fork_server()
        used_by_pid = budget.update(server.measure_workers() if server else {})
        while sum(used_by_pid.values()) > budget.usable:
            ended_pid = self._end_idle_worker() or budget.stop_a_call()
            if ended_pid is None:
                break
            used_by_pid.pop(ended_pid, None)

        used = sum(used_by_pid.values())
        # One more call may begin meanwhile.
        cores = min(budget.granted_count + 1, self._cores)
        if server:
            server.reset_brake({"used": used, "usable": budget.usable, "total": budget.total, "cores": cores})
        return safe_interval(budget.total - used, cores)
