"""Runs examples."""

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
from functionz.values.examples import Example, same
from functionz.values.json_form import Json


@dataclass(frozen=True, slots=True)
class Attempt:
    """What a function did with an example's arguments."""

    example: Example
    actual: Json = None
    error: FunctionzError | None = None

    @property
    def passed(self) -> bool:
        return self.error is None and same(self.actual, self.example.result)

    @property
    def could_not_run(self) -> bool:
        """Whether something is absent or not allowed in a test, rather than wrong in the code."""
        return isinstance(self.error, MissingDependency | MissingImport | NeedsGrants | PolicyRefused)

    def describe(self, name: str) -> str:
        happened = f"but: {self.error}" if self.error else f"but gives {brief(self.actual, 200)}"
        return f"{self.example.call_text(name)} should give {brief(self.example.result, 200)}, {happened}"


def attempt(
    engine: Engine,
    caller: Caller,
    target: Target,
    example: Example,
    context: RunOptions,
    call: Call | None = None,
) -> Attempt:
    try:
        call = call or Call(example.kwargs, example.args)
        return Attempt(example, engine.run(caller, target, call, context).result)
    except (ExecutionError, InvalidInput, NeedsGrants) as error:
        return Attempt(example, error=error)
