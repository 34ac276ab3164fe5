"""The options of a function, whether given as arguments or on the decorator in its file."""

import ast
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints, ValidationError

from functionz import limits
from functionz.errors import InvalidInput, InvalidSource, Unsupported
from functionz.spec import scope
from functionz.spec.literals import evaluate
from functionz.spec.values import brief

# Names that are kept for features to come. Ignoring one would let a function seem to have a right,
# or a safeguard, that it lacks.
_RESERVED = ("secrets", "network", "files", "subprocess", "model", "after", "idempotent", "risk")
_Label = Annotated[str, StringConstraints(min_length=1, max_length=limits.NAME_CHARS)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: str | None = Field(None, description="Default: the name after `def`.")
    description: str | None = Field(None, max_length=limits.TEXT_CHARS, description="Default: the docstring.")
    examples: Any = Field(None, description="A list of {args, kwargs, result}.")
    depends: list[str] = Field([], description="Dependencies beyond those read from the code, and pins.")
    timeout: float = Field(limits.TIMEOUT_SECONDS, gt=0, le=limits.MAX_TIMEOUT_SECONDS, strict=True)
    memory_mb: int = Field(limits.MEMORY_MB, ge=64, le=1024 * 1024, strict=True)
    fresh: StrictBool = Field(False, description="Use a new process for every call.")
    labels: list[_Label] = Field([], max_length=32)


def read_options(given: Mapping[str, Any]) -> Options:
    for name in _RESERVED:
        if given.get(name) and (name, given[name]) != ("risk", "low"):
            raise Unsupported(f"The option {name!r} is not available in this release. Leave it out.")
    try:
        return Options(**{k: v for k, v in given.items() if k not in _RESERVED and v is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else ""
        if problem["type"] == "extra_forbidden":
            known = ", ".join(Options.model_fields)
            raise InvalidInput(f"There is no option {brief(name)}. The options are: {known}.") from None
        raise InvalidInput(f"Option {name}: {problem['msg']}.") from None


def marker(function: scope.Function, aliases: dict[str, str]) -> ast.expr | None:
    """The function's `@functionz.function` decorator, if it has one."""
    found = (d for d in function.decorator_list if scope.decorator_name(d, aliases) == "functionz.function")
    return next(found, None)


def declared_options(decorator: ast.expr | None) -> dict[str, Any]:
    if not isinstance(decorator, ast.Call):
        return {}
    try:
        if decorator.args or not all(keyword.arg for keyword in decorator.keywords):
            raise ValueError("options go by name")
        return {str(keyword.arg): evaluate(keyword.value) for keyword in decorator.keywords}
    except ValueError:
        raise InvalidSource(
            f"Line {decorator.lineno}: write each option of @functionz.function as name=literal, such as "
            "timeout=10. The file is read, not run."
        ) from None
