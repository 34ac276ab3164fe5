"""Examples: arguments with the result that they should give."""

import keyword
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json
from functionz.values.literals import call_arguments, parse_expression, parse_literal
from functionz.values.sizes import is_surely_larger

ARROW = re.compile("->|=>|→")
_FORM = """Write an example as '100 -> 212', '2, "a" -> "aa"' or {"args": [100], "result": 212}."""
# Enough for the rounding of floating-point arithmetic, and for nothing that a person would write.
_TOLERANCE = 1e-9
_TOO_LARGE = f"The examples are larger than {limits.EXAMPLES_BYTES // limits.MIB} MiB."


@dataclass(frozen=True, slots=True)
class Example:
    args: list[Json] = field(default_factory=list)
    kwargs: dict[str, Json] = field(default_factory=dict)
    result: Json = None

    @property
    def inputs(self) -> list[Json]:
        return [*self.args, *self.kwargs.values()]

    @property
    def key(self) -> str:
        """The same for two examples with the same arguments."""
        return dumps([self.args, sorted(self.kwargs.items())])

    def call_text(self, name: str, width: int = 200) -> str:
        """The call as it would be written in Python."""
        return f"{name}({shorten(self._arguments_text(), width)})"

    def _arguments_text(self) -> str:
        return ", ".join([*map(repr, self.args), *(f"{key}={value!r}" for key, value in self.kwargs.items())])

    def as_text(self) -> str:
        """One line that `read_examples` reads back."""
        if all(key.isascii() and key.isidentifier() and not keyword.iskeyword(key) for key in self.kwargs):
            return f"{self._arguments_text()} -> {self.result!r}".lstrip()
        return repr({"args": self.args, "kwargs": self.kwargs, "result": self.result})


def same(a: Json, b: Json) -> bool:
    """Whether two JSON values are one result: 2 is 2.0 and 0.1 + 0.2 is 0.3, but True is not 1."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if {type(a), type(b)} in ({float}, {int, float}):
        with suppress(OverflowError):
            return math.isclose(a, b, rel_tol=_TOLERANCE, abs_tol=0 if a and b else _TOLERANCE / 1000)
    return type(a) is type(b) and bool(a == b)


def read_examples(given: object) -> tuple[Example, ...]:
    """Examples from dictionaries, or from text such as `100 -> 212`."""
    if given is None:
        return ()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput(f"Examples must be a list. {_FORM}")
    items = list(given)
    if len(items) > limits.EXAMPLES:
        raise TooLarge(f"There are more than {limits.EXAMPLES} examples.")
    # As text, an example may take more room than it does once it has been read.
    if is_surely_larger(items, 2 * limits.EXAMPLES_BYTES):
        raise TooLarge(_TOO_LARGE)
    examples: dict[str, Example] = {}
    for item in items:
        example = _read(item)
        earlier = examples.setdefault(example.key, example)
        if not same(earlier.result, example.result):
            raise InvalidInput(
                f"Two examples contradict each other: {example.call_text('f')} cannot give both "
                f"{brief(earlier.result)} and {brief(example.result)}."
            )
    if sum(len(key) + len(dumps(e.result)) for key, e in examples.items()) > limits.EXAMPLES_BYTES:
        raise TooLarge(_TOO_LARGE)
    return tuple(examples.values())


def _read(item: object) -> Example:
    if isinstance(item, Example):
        return item
    fields = _from_text(item) if isinstance(item, str) else item
    if not isinstance(fields, Mapping) or "result" not in fields:
        raise InvalidInput(f"The example {brief(item)} has no result. {_FORM}")
    if unknown := set(fields) - {"args", "kwargs", "result"}:
        raise InvalidInput(f"An example has the unknown field {brief(unknown.pop())}. {_FORM}")
    args, kwargs = fields.get("args"), fields.get("kwargs")
    if not isinstance(args, list | tuple | None) or not isinstance(kwargs, Mapping | None):
        raise InvalidInput(f"In the example {brief(item)}, args must be a list and kwargs a dictionary.")
    try:
        return Example(to_json(args or []), to_json(kwargs or {}), to_json(fields["result"]))
    except NoJsonForm as error:
        raise InvalidInput(f"An example cannot be stored: {error}.") from None


def _arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    return call_arguments(parse_expression(f"f({text}\n)"))


def _or_plain_text(read: Callable[[str], Any], text: str, plain: Any) -> Any:
    """Text without quotes is text, unless it could be several values or a literal gone wrong."""
    try:
        return read(text)
    except ValueError as error:
        if not text or re.search(r"""[,\[\]{}()"“”]|^['\u2018]|^\w+=""", text):
            raise InvalidInput(
                f"{brief(text)} in an example cannot be read: {error}. Put text in straight quotes. {_FORM}"
            ) from None
        return plain


def _from_text(text: str) -> Any:
    sides = [(text[: arrow.start()].strip(), text[arrow.end() :].strip()) for arrow in ARROW.finditer(text)]
    # An arrow may also stand inside a string: the one that counts has literals on both sides.
    for left, right in sides[: limits.EXAMPLES]:
        with suppress(ValueError):
            args, kwargs = _arguments(left)
            return {"args": args, "kwargs": kwargs, "result": parse_literal(right)}
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return parse_literal(text)
    if len(sides) != 1:
        raise InvalidInput(f"The example {brief(text)} needs one arrow. {_FORM}")
    left, right = sides[0]
    args, kwargs = _or_plain_text(_arguments, left, ([left], {}))
    return {"args": args, "kwargs": kwargs, "result": _or_plain_text(parse_literal, right, right)}
