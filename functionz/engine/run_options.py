"""A call: what is asked for, why, and what comes back."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.dependencies import Rerun, Trial
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.records.executions import Execution, ExecutionKind
from functionz.sandbox.pool import Kept
from functionz.values.calls import Call
from functionz.values.json_form import Json
from functionz.values.masks import Masker

Target = str | Reference | Trial | Rerun


@dataclass(frozen=True, slots=True)
class Session:
    """The steps of an agent's code. They share a worker, and their calls are the agent's own."""

    worker: Kept
    call: Callable[[object, Call], Json]
    """Gives the reply for the worker. An ExecutionError ends the step and the worker."""


@dataclass(frozen=True, slots=True)
class RunningFunction:
    """A running function, as it asks something of BabyAGI's `func`."""

    caller: Caller
    record: Execution
    definitions: Sequence[Definition]
    """What runs in its process, itself last."""
    real: bool
    clock: Callable[[], float]
    note: Callable[[str], None]
    masker: Masker


class Watcher(Protocol):
    """The agent that a call is made for, at any depth."""

    def check(self) -> None:
        """Raises if the call is no longer wanted."""

    def waiting(self, record: Execution) -> AbstractContextManager[None]:
        """Around a nested call's wait for a person's yes."""


@dataclass(frozen=True, slots=True)
class RunOptions:
    """Why a function runs. Any kind but `call` may run a draft, and only `call` has grants and triggers."""

    kind: ExecutionKind = "call"
    request_id: str | None = None
    seconds: float = limits.MAX_TIMEOUT_SECONDS
    """A time limit, which holds where it is shorter than the function's own."""
    granted: bool = False
    """For a replay: a person has said yes, so approved code has its grants. It still fires no trigger."""
    replay_of: str | None = None
    session: Session | None = None
    watcher: Watcher | None = None
