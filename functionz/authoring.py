"""The names that a function's source may use from `functionz`.

A worker puts working implementations in the place of `secret`, `ask` and `call`.
"""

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


def secret(name: str) -> str:
    """The value of a secret that the function declares."""
    raise InvalidInput(f"functionz.secret({name!r}) works inside a stored function only.")


def ask(prompt: str) -> str:
    """The configured model's reply, for a function with the grant `model`."""
    raise InvalidInput("functionz.ask works inside a stored function only.")


def call(name: str, arguments: Mapping[str, Any] | None = None) -> Any:
    """Call a function chosen at run time, with the rights of the original caller."""
    raise InvalidInput(f"functionz.call works inside a stored function. Here, use Library().call({name!r}).")
