"""An agent's pause while a person decides on its high-risk calls."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from functionz.access.visibility import shown_execution, shown_label
from functionz.growth.context import RequestContext
from functionz.jobs import execution_states, request_states, results
from functionz.jobs.recovery import Recovery
from functionz.records.executions import Execution
from functionz.records.requests import ToolCall
from functionz.values.json_form import Json

_LOOK_SECONDS = 0.5


class Pauses:
    """The wait is not the agent's time, and counts once however many of its calls wait together."""

    def __init__(self, context: RequestContext, recovery: Recovery):
        self._context = context
        self._recovery = recovery
        self._lock = threading.RLock()
        self._waiting = 0
        self._since = 0.0

    def check(self) -> None:
        self._context.check_not_cancelled()

    def waiting(self, record: Execution) -> AbstractContextManager[None]:
        return self._paused([(shown_label(self._context.caller, record.function), record.id)])

    @contextmanager
    def _paused(self, calls: Sequence[tuple[str, str]]) -> Iterator[None]:
        context, settings = self._context, self._context.services.settings
        with self._lock:
            self._since, self._waiting = self._since if self._waiting else time.monotonic(), self._waiting + 1
        try:
            with self._lock:
                with context.services.database.write() as connection:
                    patience = execution_states.deadline_after(
                        settings.confirmation_seconds + settings.request_seconds + 7200
                    )
                    request_states.set_deadline(connection, context.request, patience)
                for name, key in calls:
                    context.add_step(
                        "confirm", f"{name} is high risk, and waits for a yes: functionz confirm {key}", key
                    )
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                context.allowance.deadline += 0 if self._waiting else time.monotonic() - self._since

    def await_yes(self, calls: Sequence[ToolCall]) -> list[Callable[[], Json]]:
        """Once all have ended: for each, what gives its result or raises."""
        named = [(call.name, str(call.execution_id)) for call in calls]
        for call in calls:
            call.observation, call.failed = None, False
        try:
            with self._paused(named) if calls else nullcontext():
                return [partial(_result, _ended(self._context, self._recovery, key)) for _, key in named]
        except BaseException:
            for _, key in named:
                with self._context.services.database.write() as connection:
                    execution_states.cancel_waiting(
                        connection, key, "Its agent ended before it was confirmed."
                    )
            raise


def _ended(context: RequestContext, recovery: Recovery, key: str) -> Execution:
    while not (record := recovery.wait_for_execution(key, _LOOK_SECONDS)).finished_at:
        context.check_not_cancelled()
    return shown_execution(context.caller, record)


def _result(record: Execution) -> Json:
    return results.stored_result(record).result
