"""Runs the jobs of one lane in *turns*. A turn is one DBOS workflow, which runs ready jobs one after another.

A workflow costs as much as several calls, so a turn that finds no job waits a while for the next.
"""

import math
import threading
import time
from collections.abc import Callable
from functools import partial

from functionz.store.ready_jobs import ReadyJob

RunJob = Callable[[str, Callable[[], None]], None]
"""Claims and runs a job by its identifier. It calls its second argument as soon as another job may be chosen."""

# A turn that was asked for may go to another process, or be lost in an outage.
_ASK_AGAIN_SECONDS = 0.5


class Turns:
    """The turns that one process has in one lane. One of them at a time looks for a job."""

    def __init__(
        self,
        places: int,
        next_job: Callable[[], ReadyJob | None],
        run_job: RunJob,
        ask_for_turn: Callable[[], None],
    ):
        """`next_job` chooses a ready job. `ask_for_turn` has DBOS call `take_turn` soon, in some process."""
        self.places = places
        self._next_job = next_job
        self._run_job = run_job
        self._ask_for_turn = ask_for_turn
        self._changed = threading.Condition()
        self._turn_count = 0
        self._waiting_count = 0
        self._looking_thread: int | None = None
        self._may_have_jobs = False
        self._asked_at = -math.inf
        self._is_closed = False

    @property
    def are_running(self) -> bool:
        """Whether any turn has not ended."""
        return self._turn_count > 0

    def wake(self) -> None:
        """Have a turn look for a job. If all are busy and a place is free, ask for another."""
        with self._changed:
            self._may_have_jobs = True
        self._find_a_turn_to_look()

    def close(self) -> None:
        """End each turn as soon as it has no job running."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def take_turn(self, wait_seconds: float) -> None:
        """Run jobs until none has come for `wait_seconds`."""
        with self._changed:
            # DBOS's own limit is shared by all processes, and the last one to start has set it.
            if self._turn_count >= self.places:
                return
            self._turn_count += 1
            self._asked_at = -math.inf
            self._may_have_jobs = True
        try:
            while self._wait_to_look(wait_seconds):
                self._run_next_job()
        finally:
            with self._changed:
                self._turn_count -= 1

    def _wait_to_look(self, seconds: float) -> bool:
        """Return True once this turn is the one to look for a job, and False if it is to end."""
        with self._changed:
            self._waiting_count += 1
            self._changed.wait_for(lambda: self._is_closed or self._is_look_due(), seconds)
            self._waiting_count -= 1
            if self._is_closed or not self._is_look_due():
                return False
            self._may_have_jobs = False
            self._looking_thread = threading.get_ident()
            return True

    def _is_look_due(self) -> bool:
        return self._may_have_jobs and self._looking_thread is None

    def _run_next_job(self) -> None:
        try:
            job = self._next_job()
            if job:
                self._run_job(job.id, partial(self._hand_over, job.has_others))
        finally:
            self._stop_looking()

    def _hand_over(self, has_more_jobs: bool) -> None:
        """Leave the looking to another turn, because this one is about to run a job."""
        with self._changed:
            self._may_have_jobs |= has_more_jobs
        self._stop_looking()
        self._find_a_turn_to_look()

    def _stop_looking(self) -> None:
        with self._changed:
            if self._looking_thread == threading.get_ident():
                self._looking_thread = None

    def _find_a_turn_to_look(self) -> None:
        with self._changed:
            if self._is_closed or not self._is_look_due():
                return
            if self._waiting_count:
                self._changed.notify()
                return
            has_just_asked = time.monotonic() - self._asked_at < _ASK_AGAIN_SECONDS
            if has_just_asked or self._turn_count >= self.places:
                return
            self._asked_at = time.monotonic()
        self._ask_for_turn()
