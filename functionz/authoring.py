"""The names that a function's source may use from `functionz`.

A worker puts working implementations in the place of `secret`, `ask`, `call`, `state` and `headers`.
"""

from collections.abc import Callable, Mapping, MutableMapping
from types import MappingProxyType
from typing import Any, NoReturn, TypeVar, overload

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


class _NoState(MutableMapping[str, Any]):
    """Stands in for the state wherever there is none, and refuses every use."""

    def _refuse(self, *arguments: object) -> NoReturn:
        raise InvalidInput(
            "functionz.state works only inside a stored function whose source names it. "
            "Elsewhere, use Library().state(name)."
        )

    __getitem__ = __setitem__ = __delitem__ = __iter__ = __len__ = _refuse


state: MutableMapping[str, Any] = _NoState()
"""JSON values that the function keeps from run to run. Changes are committed when a call succeeds."""

headers: Mapping[str, str] = MappingProxyType({})
"""The headers of the webhook's delivery that began the run, by name in any case. Empty in any other run."""
