"""Runs a function on an example, and says whether it passed."""

import builtins
import re
from dataclasses import dataclass, replace

from functionz.access.callers import Caller
from functionz.engine.engine import Engine
from functionz.engine.runs import RunOptions, Target
from functionz.errors import (
    ExecutionError,
    FunctionzError,
    InvalidArguments,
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
# The message of a function that raised goes on with the exception's class, as in "f@1 failed: ValueError: …".
_RAISED_CLASS = re.compile(r"failed: (\w+)(?::|$)")


@dataclass(frozen=True, slots=True)
class Attempt:
    """What a function did with an example's arguments."""

    example: Example
    actual: Json = None
    error: FunctionzError | None = None

    @property
    def passed(self) -> bool:
        """Whether the function returned the example's result, or raised as the example expects."""
        expected_error = self.example.raises
        if not expected_error:
            return self.error is None and is_same_result(self.actual, self.example.result)
        if expected_error is True:
            return self.raised_class is not None or isinstance(self.error, InvalidArguments)
        return _is_subclass(self.raised_class, expected_error)

    @property
    def raised_class(self) -> str | None:
        """The name of the exception that the function raised. None if it gave a result, or was stopped."""
        if type(self.error) is not ExecutionError:
            return None
        found = _RAISED_CLASS.search(str(self.error))
        return found[1] if found else None

    def as_example(self) -> Example:
        """Return the example with what happened in place of what was expected."""
        return replace(self.example, result=self.actual, raises=self.error is not None)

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
        if self.example.raises is True:
            wanted = "raise an error"
        elif self.example.raises:
            wanted = f"raise {self.example.raises}"
        else:
            wanted = f"give {brief(self.example.result, _SHOWN_CHARS)}"
        return f"{self.example.call_text(name)} should {wanted}, {happened}"


def _is_subclass(name: str | None, base_name: str) -> bool:
    """Compare two exceptions by name. Only those of Python itself are known to derive from each other."""
    raised = getattr(builtins, name or "", None)
    base = getattr(builtins, base_name, None)
    if isinstance(raised, type) and isinstance(base, type):
        return issubclass(raised, base)
    return name == base_name or (name is not None and base is Exception)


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
