"""Makes functionz's errors catchable as the built-in exceptions that caused them.

This is for code that expects a callee's exception to reach it as it was raised, although the callee ran in
another process. The host and the workers share this module.
"""

import builtins
import functools
import re
from collections.abc import Callable
from typing import Any

from functionz.errors import ExecutionError, FunctionzError, InvalidArguments, MissingImport, NotFound

ORIGINAL_ERROR = "functionz_error"
"""The attribute under which a converted error keeps the error that it was made from."""

# As in "outer@1 failed: inner@2 failed: KeyError: 'x'".
_FAILURE_MESSAGE = re.compile(r"(?:\S+ failed: )+(?P<name>\w+)(?:: (?P<text>.*))?", re.DOTALL)
_BUILTIN_EQUIVALENTS: dict[type, type] = {
    InvalidArguments: TypeError,
    NotFound: ValueError,
    MissingImport: ImportError,
}


def raising_builtin_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that `except ValueError`, say, catches its error if a ValueError caused that."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except FunctionzError as error:
            raise _also_builtin(error).with_traceback(error.__traceback__) from None

    return wrapper


def split_failure_message(message: str) -> tuple[str, str]:
    """Split an execution's error message into the exception's name and its text. The name may be empty."""
    match = _FAILURE_MESSAGE.fullmatch(message)
    if not match:
        return "", message
    return match["name"], match["text"] or ""


def _also_builtin(error: FunctionzError) -> FunctionzError:
    """Return a copy that is of both the error's class and a built-in one, or the error itself if none fits."""
    if type(error) is ExecutionError:
        name, message = split_failure_message(str(error))
        builtin_class = _builtin_class_for(name)
    else:
        message = str(error)
        builtin_class = _BUILTIN_EQUIVALENTS.get(type(error))
    if builtin_class is None:
        return error
    error_class: type = type(error)
    converted = _combined_class(error_class, builtin_class)(message)
    vars(converted).update(vars(error))
    setattr(converted, ORIGINAL_ERROR, error)
    return converted


def _builtin_class_for(name: str) -> type | None:
    """Return the built-in class that stands for an exception's name, and that a message is enough to make."""
    if name == "JSONDecodeError":
        return ValueError
    builtin = getattr(builtins, name, None)
    if not isinstance(builtin, type) or not issubclass(builtin, Exception) or builtin is ExceptionGroup:
        return None
    if issubclass(builtin, UnicodeError):
        return ValueError
    return builtin


@functools.cache
def _combined_class(error_class: type, builtin_class: type) -> type[FunctionzError]:
    """Return a subclass of both, which looks like the built-in one in a traceback."""
    members = {"__str__": BaseException.__str__, "__module__": "builtins", "__init__": _init_with_message}
    return type(builtin_class.__name__, (error_class, builtin_class), members)


def _init_with_message(self: BaseException, message: str) -> None:
    self.args = (message,)
