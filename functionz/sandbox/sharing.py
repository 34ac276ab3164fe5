"""The rule by which tokens share what a process has only so much of, and how a call waits for its turn.

Places, memory and HTTP requests are all shared by this rule.
"""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

Owner = int | None
"""The identifier of a token. None stands for the local user."""

# A token that is alone can so have eight ninths of the whole, and the next token eight ninths of the rest.
_HELD_PER_FREE = 8
_CHECK_SECONDS = 1


def is_within_share(held: float, free: float) -> bool:
    """Return whether a token that holds `held` may take more, while `free` is left for everyone."""
    return held < _HELD_PER_FREE * free


def _do_nothing() -> None:
    pass


on_wait: ContextVar[Callable[[], None]] = ContextVar("on_wait", default=_do_nothing)
"""What `announce_wait` calls. A server sets it for a request, in order to let in the token's next one."""


def announce_wait() -> None:
    """Say that the present call has no work for this process for a while."""
    on_wait.get()()


@dataclass(frozen=True, slots=True)
class Applicant:
    """Whom a call is made for, and what can end its wait. A call that need not wait makes neither check."""

    owner: Owner = None
    check_while_waiting: Callable[[], None] = _do_nothing
    """It is called every second, and raises if the call is no longer wanted."""
    check_after_waiting: Callable[[], None] = _do_nothing
    """It is called when the turn has come, and raises if the call may no longer run."""

    def wait(self, turn: threading.Event, give_up_at: float) -> bool:
        """Wait until `turn` is set, and return False if `time.monotonic()` reaches `give_up_at` first."""
        announce_wait()
        while not turn.wait(min(_CHECK_SECONDS, give_up_at - time.monotonic())):
            if time.monotonic() >= give_up_at:
                return False
            self.check_while_waiting()
        self.check_after_waiting()
        return True


LOCAL_USER = Applicant()
