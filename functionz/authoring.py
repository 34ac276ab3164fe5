"""The names that a function's source may use from `functionz`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from functionz.errors import InvalidInput

F = TypeVar("F", bound=Callable[..., Any])


@overload
def function(target: F, /) -> F: ...
@overload
def function(**options: Any) -> Callable[[F], F]: ...
def function(target: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Carry a function's options in its file. It does nothing when run: `add` reads it from the text."""
    return target if target is not None else lambda decorated: decorated


def call(name: str, arguments: Mapping[str, Any] | None = None) -> Any:
    """Call a function chosen at run time, with the rights of the original caller.

    A worker puts the working implementation in this one's place.
    """
    raise InvalidInput(f"functionz.call works inside a stored function. Here, use Library().call({name!r}).")
