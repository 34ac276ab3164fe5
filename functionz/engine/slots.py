"""Waits for a slot of a function whose concurrency is limited, for a run that has a thread waiting on it.

A background run in a server does not wait here. It is held in the queue, and takes no thread meanwhile.

Slots are counted in the database, so waiting for one means polling. Of the runs that wait for one function in this
process, only one polls. The others stand in line for that, and their tokens take turns.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from functionz import limits
from functionz.engine.runs import Run
from functionz.errors import Busy, LimitExceeded
from functionz.jobs import execution_states
from functionz.jobs.queue import Queue
from functionz.jobs.recovery import Recovery
from functionz.records.executions import Execution
from functionz.sandbox.places import Places
from functionz.sandbox.sharing import Applicant, announce_wait
from functionz.store import queued_executions, unfinished
from functionz.store.database import Database

_POLL_SECONDS = 0.02
_POLLS_BETWEEN_RECOVERIES = 50


class _NoLongerQueued(Exception):
    """The execution was cancelled, or another process has claimed it."""


class Slots:
    """Starts runs as their slots come free."""

    def __init__(self, database: Database, queue: Queue, recovery: Recovery):
        self._database = database
        self._queue = queue
        self._recovery = recovery
        self._lines: dict[str, Places] = {}

    def start(self, run: Run, concurrency: int, seconds: float, inputs: str | None) -> None:
        """Store a new run as started. Raises Busy if no slot comes free in time."""
        record = run.record
        check_not_waiting_for_itself(run)

        def check_parent() -> None:
            if run.parent:
                # This raises when the calling function's time is up.
                run.parent.clock()

        applicant = Applicant(run.caller.token_id, check_parent)
        give_up_at = time.monotonic() + limits.PLACE_SECONDS
        with self._polling(record.function, applicant, give_up_at) as polls:
            for _ in polls:
                check_parent()
                if self._seems_free(record.function, concurrency) and execution_states.start_in_free_slot(
                    self._database, record, concurrency, seconds, inputs
                ):
                    return
        raise Busy(
            f"{record.function} runs only {concurrency} at a time (option concurrency), and no turn "
            f"came within {limits.PLACE_SECONDS:.0f} s. Try again later, or queue the call."
        )

    def claim(
        self, execution_id: str, check: Callable[[], None] | None = None
    ) -> tuple[Execution, str] | None:
        """Start a queued execution as `Queue.claim_execution` does, however long its slot takes to come free.

        `check` is called while it waits, and may raise.
        """
        with self._database.connect() as connection:
            queued = queued_executions.find(connection, execution_id)
        if queued is None or queued.concurrency is None:
            return self._queue.claim_execution(execution_id)
        with self._database.connect() as connection:
            token_id = unfinished.read(connection, "execution", execution_id, "token_id")

        def keep_reserved() -> None:
            with self._database.write() as connection:
                if not self._queue.reserve(connection, execution_id):
                    raise _NoLongerQueued
            if check:
                check()

        applicant = Applicant(token_id, keep_reserved)
        with suppress(_NoLongerQueued), self._polling(queued.function, applicant, math.inf) as polls:
            for _ in polls:
                claimed = self._queue.claim_execution(execution_id)
                if claimed:
                    return claimed
                keep_reserved()
        return None

    @contextmanager
    def _polling(self, function: str, applicant: Applicant, give_up_at: float) -> Iterator[Iterable[None]]:
        """Wait for the turn to poll for a function's slots, and give the polls. If no turn comes, there are none."""
        line = self._lines.setdefault(function, Places(1))
        if not line.take(applicant, give_up_at):
            yield ()
            return
        try:
            yield self._polls(give_up_at)
        finally:
            line.give_back(applicant.owner)

    def _seems_free(self, function: str, concurrency: int) -> bool:
        """Look without a lock, so that those who wait do not hold up those who write."""
        with self._database.connect() as connection:
            return queued_executions.count_running(connection, function) < concurrency

    def _polls(self, give_up_at: float) -> Iterator[None]:
        """Yield now, and then at intervals. A dead process keeps its slots until somebody recovers its work."""
        while True:
            for _ in range(_POLLS_BETWEEN_RECOVERIES):
                yield
                if time.monotonic() > give_up_at:
                    return
                announce_wait()
                time.sleep(_POLL_SECONDS)
            self._recovery.recover_unless_serving()


def check_not_waiting_for_itself(run: Run) -> None:
    """Raise LimitExceeded if the functions that led to a nested call have taken all of its slots themselves."""
    definition = run.runnable.node.definition
    callers = run.call_stack()[:-1]
    taken = sum(calling.record.function == definition.name for calling in callers)
    if definition.slots and taken >= definition.slots:
        raise LimitExceeded(
            f"{definition.name} was called again while it ran, and would wait for itself: it runs only "
            f"{definition.slots} at a time."
        )
