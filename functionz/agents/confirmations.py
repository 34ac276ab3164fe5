"""Pauses an agent while a person decides on its high-risk calls."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from functionz.access.visibility import shown_execution, shown_label
from functionz.growth.context import RequestContext
from functionz.jobs import execution_states, request_states
from functionz.jobs.recovery import Recovery
from functionz.records.executions import Execution
from functionz.records.requests import ToolCall

# How often a paused agent looks whether it has been cancelled.
_POLL_SECONDS = 0.5
# Recovery takes a request that is past its stored deadline for abandoned, so that deadline is generous.
_DEADLINE_MARGIN_SECONDS = 7200


@dataclass(frozen=True, slots=True)
class _WaitingCall:
    name: str
    execution_id: str


class Pauses:
    """Stops an agent's clock while its calls wait for a confirmation. It is the `Watcher` of the agent's runs.

    Time during which several calls wait together is given back once.
    """

    def __init__(self, context: RequestContext, recovery: Recovery):
        self._context = context
        self._recovery = recovery
        self._lock = threading.RLock()
        self._open_pauses = 0
        self._paused_at = 0.0

    def check(self) -> None:
        """Raise if the agent has been cancelled."""
        self._context.check_not_cancelled()

    def waiting(self, record: Execution) -> AbstractContextManager[None]:
        """Return a context that pauses the agent while a nested call waits for a confirmation."""
        name = shown_label(self._context.caller, record.function)
        return self._paused([_WaitingCall(name, record.id)])

    def wait_for_decisions(self, calls: Sequence[ToolCall]) -> list[Execution]:
        """Pause until each of the agent's own calls has been decided and has ended, and return their records.

        If the agent ends first, the calls that still wait are cancelled.
        """
        if not calls:
            return []
        waiting_calls = [_WaitingCall(call.name, str(call.execution_id)) for call in calls]
        for call in calls:
            # In the transcript, a call that waits is still under way.
            call.observation = None
            call.failed = False
        try:
            with self._paused(waiting_calls):
                return [self._wait_for_end(call.execution_id) for call in waiting_calls]
        except BaseException:
            for waiting_call in waiting_calls:
                self._cancel(waiting_call.execution_id)
            raise

    @contextmanager
    def _paused(self, calls: Sequence[_WaitingCall]) -> Iterator[None]:
        with self._lock:
            if self._open_pauses == 0:
                self._paused_at = time.monotonic()
            self._open_pauses += 1
        try:
            with self._lock:
                self._extend_stored_deadline()
                for call in calls:
                    self._ask_for_confirmation(call)
            yield
        finally:
            with self._lock:
                self._open_pauses -= 1
                if self._open_pauses == 0:
                    self._context.allowance.deadline += time.monotonic() - self._paused_at

    def _extend_stored_deadline(self) -> None:
        settings = self._context.services.settings
        seconds = settings.confirmation_seconds + settings.request_seconds + _DEADLINE_MARGIN_SECONDS
        with self._context.services.database.write() as connection:
            deadline = execution_states.deadline_after(seconds)
            request_states.set_deadline(connection, self._context.request, deadline)

    def _ask_for_confirmation(self, call: _WaitingCall) -> None:
        message = f"{call.name} is high risk, and waits for a yes: functionz confirm {call.execution_id}"
        self._context.add_step("confirm", message, call.execution_id)

    def _wait_for_end(self, execution_id: str) -> Execution:
        while True:
            record = self._recovery.wait_for_execution(execution_id, _POLL_SECONDS)
            if record.finished_at:
                return shown_execution(self._context.caller, record)
            self._context.check_not_cancelled()

    def _cancel(self, execution_id: str) -> None:
        with self._context.services.database.write() as connection:
            execution_states.cancel_waiting(
                connection, execution_id, "Its agent ended before it was confirmed."
            )
