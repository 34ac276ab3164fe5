"""Runs a function on an example, and says whether it passed."""

from dataclasses import dataclass

from functionz.access.callers import Caller
from functionz.engine.engine import Engine
from functionz.engine.runs import RunOptions, Target
from functionz.errors import (
    ExecutionError,
    FunctionzError,
    InvalidInput,
    MissingDependency,
    MissingImport,
    NeedsGrants,
    PolicyRefused,
)
from functionz.values.calls import Call
from functionz.values.display import brief
from functionz.values.examples import Example, is_same_result
from functionz.values.json_form import Json

_SHOWN_CHARS = 200


@dataclass(frozen=True, slots=True)
class Attempt:
    """What a function did with an example's arguments."""

    example: Example
    actual: Json = None
    error: FunctionzError | None = None

    @property
    def passed(self) -> bool:
        """Whether the function returned the example's result."""
        return self.error is None and is_same_result(self.actual, self.example.result)

    @property
    def could_not_run(self) -> bool:
        """Whether something is absent or not allowed in a test, rather than wrong in the code."""
        return isinstance(self.error, MissingDependency | MissingImport | NeedsGrants | PolicyRefused)

    def describe(self, name: str) -> str:
        """Say what the function `name` should have given, and what happened instead."""
        if self.error:
            happened = f"but: {self.error}"
        else:
            happened = f"but gives {brief(self.actual, _SHOWN_CHARS)}"
        return f"{self.example.call_text(name)} should give {brief(self.example.result, _SHOWN_CHARS)}, {happened}"


def attempt(
    engine: Engine,
    caller: Caller,
    target: Target,
    example: Example,
    options: RunOptions,
    call: Call | None = None,
) -> Attempt:
    """Run a function on an example's arguments, or on `call` if that is given.

    An error that lies with the function or with the arguments is returned in the attempt. Any other is raised.
    """
    try:
        call = call or Call(example.kwargs, example.args)
        return Attempt(example, engine.run(caller, target, call, options).result)
    except (ExecutionError, InvalidInput, NeedsGrants) as error:
        return Attempt(example, error=error)
