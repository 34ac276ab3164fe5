"""What the engine is asked to run, and what it knows of a run that is under way."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.dependencies import Rerun, Trial
from functionz.definitions.arguments import EncodedArguments
from functionz.definitions.names import Reference
from functionz.engine.clock import Clock
from functionz.engine.modes import Mode
from functionz.engine.resolution import CatalogState
from functionz.engine.runnable import Runnable
from functionz.jobs.queue import Pending
from functionz.records.executions import Execution, HttpExchange
from functionz.sandbox.pool import ReservedWorker
from functionz.values.calls import Call
from functionz.values.json_form import Json
from functionz.values.masks import NO_SECRETS, Masker

Target = str | Reference | Trial | Rerun
"""What to run: a stored version by its name, source that is not stored, or a version as it once ran."""


@dataclass(frozen=True, slots=True)
class CodeSession:
    """Links the steps of an agent's code. They share one worker, and the calls that they make are the agent's."""

    worker: ReservedWorker
    call: Callable[[object, Call], Json]
    """Makes a call for the code, and returns the reply for the worker. An ExecutionError ends the worker."""


class Watcher(Protocol):
    """The agent that a call is made for, at any depth of nesting."""

    def check(self) -> None:
        """Raise if the agent has been cancelled."""

    def waiting(self, record: Execution) -> AbstractContextManager[None]:
        """Return a context that lasts while a nested call waits for a confirmation."""


@dataclass(frozen=True, slots=True)
class Checking:
    """A watcher that only stops a run, when `check` raises."""

    check: Callable[[], None]

    def waiting(self, record: Execution) -> AbstractContextManager[None]:
        """Return a context that does nothing."""
        return nullcontext()


@dataclass(frozen=True, slots=True)
class RunOptions:
    """How a function is to be run, apart from its arguments."""

    mode: Mode = Mode.CALL
    request_id: str | None = None
    seconds: float = limits.MAX_TIMEOUT_SECONDS
    """A time limit, which holds where it is shorter than the function's own."""
    replay_of: str | None = None
    """The identifier of the recorded call that is being run again."""
    retry_of: str | None = None
    """The identifier of the failed call that a person is making again."""
    session: CodeSession | None = None
    watcher: Watcher | Checking | None = None
    exchanges: list[HttpExchange] | None = None
    """If given, the function's HTTP requests pass through the host, which appends them here."""


@dataclass(slots=True, kw_only=True)
class Run:
    """One execution, from its admission to its end."""

    record: Execution
    caller: Caller
    catalog: CatalogState
    runnable: Runnable
    call: Call
    options: RunOptions
    mode: Mode
    """The mode that it was admitted in. That can differ from the one asked for; see `admission`."""
    pending: Pending
    """The executions that it triggers are added to this list."""
    parent: "Run | None" = None
    masker: Masker = NO_SECRETS
    """Masks the secrets that it holds: its callers' from the start, and its own once they are handed to it."""
    encoded: EncodedArguments | None = None
    """The arguments that it was admitted with, before any was masked, named or parsed."""
    is_stored_in_part: bool = False
    """If so, its stored record does not yet say which dependencies and packages it runs with."""
    state: dict[str, Json] | None = None
    """The state that it was given, if its function uses any."""
    clock: Clock = field(init=False)

    def text_of(self, arguments: Json) -> str | None:
        """Return the JSON text of arguments that are still the admitted ones, and None for any others."""
        if self.encoded and arguments is self.encoded.values:
            return self.encoded.text
        return None

    def call_stack(self) -> list["Run"]:
        """Return the runs that called it, outermost first, and then itself."""
        if self.parent is None:
            return [self]
        return [*self.parent.call_stack(), self]


_CAUSE: ContextVar[Execution | None] = ContextVar("cause", default=None)


@contextmanager
def caused_by(record: Execution) -> Iterator[None]:
    """Make a running function the ancestor of whatever the host starts for it within the block.

    A function that adds a draft, or makes a request, could otherwise set itself off again without end.
    """
    token = _CAUSE.set(record)
    try:
        yield
    finally:
        _CAUSE.reset(token)


def current_ancestry() -> list[str] | None:
    """Return the names of the functions that caused what this thread is doing, if any did."""
    cause = _CAUSE.get()
    if cause is None:
        return None
    return ancestry_below(cause)


def ancestry_below(record: Execution) -> list[str]:
    """Return the ancestry of an execution that this one calls or triggers."""
    return [*(record.ancestry or ()), record.function]
