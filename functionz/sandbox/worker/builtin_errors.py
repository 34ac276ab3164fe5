"""BabyAGI lets a function's exception through to its caller. Workers share this module."""

import builtins
import functools
import re
from collections.abc import Callable
from typing import Any

from functionz.errors import ExecutionError, FunctionzError, InvalidArguments, MissingImport, NotFound

STANDS_FOR = "functionz_error"
_RAISED = re.compile(r"(?:\S+ failed: )+(\w+)(?:: (.*))?", re.DOTALL)
_THERE: dict[type, type] = {InvalidArguments: TypeError, NotFound: ValueError, MissingImport: ImportError}


def what_was_raised(message: str) -> tuple[str, str]:
    """From an execution's error: the name of the exception, if it has one, and its own text."""
    found = _RAISED.fullmatch(message)
    return (found[1], found[2] or "") if found else ("", message)


@functools.cache
def _both(*bases: Any) -> type[FunctionzError]:
    text = {"__str__": BaseException.__str__, "__module__": "builtins"}
    return type(bases[-1].__name__, bases, text | {"__init__": _without_fields})


def _without_fields(self: BaseException, message: str) -> None:
    self.args = (message,)


def plain(error: FunctionzError) -> FunctionzError:
    """The error as one that `except ValueError` catches too, if that is what was raised. It keeps its own class."""
    builtin, said = _THERE.get(type(error)), str(error)
    if type(error) is ExecutionError:
        name, text = what_was_raised(said)
        raised = getattr(builtins, name, None)
        if name == "JSONDecodeError" or (isinstance(raised, type) and issubclass(raised, UnicodeError)):
            builtin, said = ValueError, text
        elif isinstance(raised, type) and issubclass(raised, Exception) and raised is not ExceptionGroup:
            builtin, said = raised, text
    if builtin is None:
        return error
    ours: Any = type(error)
    both = _both(ours, builtin)(said)
    vars(both).update(vars(error), **{STANDS_FOR: error})
    return both


def raising_plainly(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def raising(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except FunctionzError as error:
            raise plain(error).with_traceback(error.__traceback__) from None

    return raising
