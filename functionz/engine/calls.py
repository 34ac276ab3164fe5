"""A call: what is asked for, why, and what comes back."""

import base64
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from functionz import limits
from functionz.catalog.access import Caller
from functionz.catalog.closure import Rerun, Trial
from functionz.sandbox.pool import Kept
from functionz.spec.definition import Definition
from functionz.spec.files import Upload
from functionz.spec.masking import Masker
from functionz.spec.names import Reference
from functionz.spec.values import Json
from functionz.store.executions import Execution, File, Kind

Target = str | Reference | Trial | Rerun


@dataclass(frozen=True, slots=True)
class Call:
    arguments: Any = None
    args: Sequence[Any] = ()
    files: Mapping[str, Upload] = field(default_factory=dict)
    """For each of some parameters, a file. The parameter gets its path."""

    def packed(self) -> list[Json]:
        """The call as JSON, for the queue. The arguments are already in their JSON form."""
        files = {key: [name, base64.b64encode(data).decode()] for key, (name, data) in self.files.items()}
        return [self.arguments, list(self.args), files]

    @classmethod
    def unpack(cls, packed: list[Json]) -> Self:
        arguments, args, files = packed[:3]
        return cls(
            arguments, args, {key: (name, base64.b64decode(data)) for key, (name, data) in files.items()}
        )


@dataclass(frozen=True, slots=True)
class Session:
    """The steps of an agent's code. They share a worker, and their calls are the agent's own."""

    worker: Kept
    call: Callable[[object, Call], Json]
    """Gives the reply for the worker. An ExecutionError ends the step and the worker."""


@dataclass(frozen=True, slots=True)
class Body:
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
class Context:
    """Why a function runs. Any kind but `call` may run a draft, and only `call` has grants and triggers."""

    kind: Kind = "call"
    request_id: str | None = None
    seconds: float = limits.MAX_TIMEOUT_SECONDS
    """A time limit, which holds where it is shorter than the function's own."""
    granted: bool = False
    """For a replay: a person has said yes, so approved code has its grants. It still fires no trigger."""
    replay_of: str | None = None
    session: Session | None = None
    watcher: Watcher | None = None


@dataclass(frozen=True, slots=True)
class Result:
    execution_id: str
    version: int | None
    result: Json
    output: str
    approved: bool
    files: list[File]
