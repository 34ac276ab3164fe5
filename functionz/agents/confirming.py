"""An agent's pause while a person decides on its high-risk calls."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from functionz.catalog.visibility import shown_execution, shown_label
from functionz.engine import recovery, waiting
from functionz.engine.queue import running_until
from functionz.growth.work import Work
from functionz.spec.values import Json
from functionz.store import requests
from functionz.store.executions import Execution
from functionz.store.transcripts import ToolCall

_LOOK_SECONDS = 0.5


class Pauses:
    """The wait is not the agent's time, and counts once however many of its calls wait together."""

    def __init__(self, work: Work):
        self._work = work
        self._lock = threading.RLock()
        self._waiting = 0
        self._since = 0.0

    def check(self) -> None:
        self._work.check_wanted()

    def waiting(self, record: Execution) -> AbstractContextManager[None]:
        return self._paused([(shown_label(self._work.caller, record.function), record.id)])

    @contextmanager
    def _paused(self, calls: Sequence[tuple[str, str]]) -> Iterator[None]:
        work, settings = self._work, self._work.means.settings
        with self._lock:
            self._since, self._waiting = self._since if self._waiting else time.monotonic(), self._waiting + 1
        try:
            with self._lock:
                with work.means.database.write() as connection:
                    patience = running_until(settings.confirmation_seconds + settings.request_seconds + 7200)
                    requests.update(connection, work.request, expires_at=patience)
                for name, key in calls:
                    work.say(
                        "confirm", f"{name} is high risk, and waits for a yes: functionz confirm {key}", key
                    )
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                work.allowance.deadline += 0 if self._waiting else time.monotonic() - self._since

    def await_yes(self, calls: Sequence[ToolCall]) -> list[Callable[[], Json]]:
        """Once all have ended: for each, what gives its result or raises."""
        named = [(call.name, str(call.execution_id)) for call in calls]
        for call in calls:
            call.observation, call.failed = None, False
        try:
            with self._paused(named) if calls else nullcontext():
                return [partial(_result, _ended(self._work, key)) for _, key in named]
        except BaseException:
            for _, key in named:
                waiting.withdraw(self._work.means.database, key, "Its agent ended before it was confirmed.")
            raise


def _ended(work: Work, key: str) -> Execution:
    while not (
        record := recovery.wait(work.means.database, work.means.engine, key, _LOOK_SECONDS)
    ).finished_at:
        work.check_wanted()
    return shown_execution(work.caller, record)


def _result(record: Execution) -> Json:
    return waiting.recorded_result(record).result
