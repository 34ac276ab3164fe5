"""Examples: arguments with the result that they should give."""

import keyword
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json
from functionz.values.literals import call_arguments, parse_expression, parse_literal
from functionz.values.sizes import is_surely_larger

ARROW = re.compile("->|=>|→")
"""Separates the arguments from the result in an example that is written as text."""

# Punctuation that suggests several values or a mistyped literal, where there would otherwise be plain text.
_NOT_PLAIN_TEXT = re.compile(r"""[,\[\]{}()"“”]|^['\u2018]|^\w+=""")
# Enough for the rounding of floating-point arithmetic, and for nothing that a person would write.
_RELATIVE_TOLERANCE = 1e-9
# No number is relatively close to zero.
_TOLERANCE_AT_ZERO = _RELATIVE_TOLERANCE / 1000

_FORMAT_HINT = """Write an example as '100 -> 212', '2, "a" -> "aa"' or {"args": [100], "result": 212}."""
_TOO_LARGE = f"The examples are larger than {limits.EXAMPLES_BYTES // limits.MIB} MiB."


@dataclass(frozen=True, slots=True)
class Example:
    """The arguments of a call, and the result that it should give."""

    args: list[Json] = field(default_factory=list)
    kwargs: dict[str, Json] = field(default_factory=dict)
    result: Json = None

    @property
    def inputs(self) -> list[Json]:
        """Return the values of all arguments, the positional ones first."""
        return [*self.args, *self.kwargs.values()]

    @property
    def key(self) -> str:
        """Return a text that is equal for two examples with the same arguments."""
        return dumps([self.args, sorted(self.kwargs.items())])

    def call_text(self, name: str, width: int = 200) -> str:
        """Return the call as it would be written in Python, with its arguments shortened to `width`."""
        return f"{name}({shorten(self._arguments_text(), width)})"

    def as_text(self) -> str:
        """Return one line that `read_examples` reads back."""
        if all(_is_plain_identifier(name) for name in self.kwargs):
            return f"{self._arguments_text()} -> {self.result!r}".lstrip()
        return repr({"args": self.args, "kwargs": self.kwargs, "result": self.result})

    def _arguments_text(self) -> str:
        positional = [repr(value) for value in self.args]
        named = [f"{name}={value!r}" for name, value in self.kwargs.items()]
        return ", ".join(positional + named)


def _is_plain_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def is_same_result(left: Json, right: Json) -> bool:
    """Return whether two JSON values are one result: 2 is 2.0 and 0.1 + 0.2 is 0.3, but True is not 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(is_same_result, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(is_same_result(left[key], right[key]) for key in left)
    if isinstance(left, int | float) and isinstance(right, int | float):
        return _is_same_number(left, right)
    return type(left) is type(right) and bool(left == right)


def _is_same_number(left: float, right: float) -> bool:
    # Two integers, and booleans, are compared exactly. So is an integer that is too large for a float.
    if {type(left), type(right)} in ({float}, {int, float}):
        absolute_tolerance = _TOLERANCE_AT_ZERO if left == 0 or right == 0 else 0
        with suppress(OverflowError):
            return math.isclose(left, right, rel_tol=_RELATIVE_TOLERANCE, abs_tol=absolute_tolerance)
    return type(left) is type(right) and bool(left == right)


def read_examples(given: object) -> tuple[Example, ...]:
    """Read a list of examples, each a dictionary or a text such as `100 -> 212`, and drop repeats.

    Raises InvalidInput if one cannot be read or two contradict each other, and TooLarge beyond the limits.
    """
    if given is None:
        return ()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput(f"Examples must be a list. {_FORMAT_HINT}")
    items = list(given)
    if len(items) > limits.EXAMPLES:
        raise TooLarge(f"There are more than {limits.EXAMPLES} examples.")
    # As text, an example may take more room than it does once it has been read.
    if is_surely_larger(items, 2 * limits.EXAMPLES_BYTES):
        raise TooLarge(_TOO_LARGE)

    by_arguments: dict[str, Example] = {}
    for item in items:
        example = _read_example(item)
        earlier = by_arguments.setdefault(example.key, example)
        if not is_same_result(earlier.result, example.result):
            raise InvalidInput(
                f"Two examples contradict each other: {example.call_text('f')} cannot give both "
                f"{brief(earlier.result)} and {brief(example.result)}."
            )

    size = sum(len(arguments) + len(dumps(example.result)) for arguments, example in by_arguments.items())
    if size > limits.EXAMPLES_BYTES:
        raise TooLarge(_TOO_LARGE)
    return tuple(by_arguments.values())


def _read_example(item: object) -> Example:
    if isinstance(item, Example):
        return item
    fields = _fields_from_text(item) if isinstance(item, str) else item
    if not isinstance(fields, Mapping) or "result" not in fields:
        raise InvalidInput(f"The example {brief(item)} has no result. {_FORMAT_HINT}")
    unknown_fields = set(fields) - {"args", "kwargs", "result"}
    if unknown_fields:
        raise InvalidInput(f"An example has the unknown field {brief(unknown_fields.pop())}. {_FORMAT_HINT}")

    args = fields.get("args")
    kwargs = fields.get("kwargs")
    if not isinstance(args, list | tuple | None) or not isinstance(kwargs, Mapping | None):
        raise InvalidInput(f"In the example {brief(item)}, args must be a list and kwargs a dictionary.")
    try:
        return Example(
            args=cast(list[Json], to_json(args or [])),
            kwargs=cast(dict[str, Json], to_json(kwargs or {})),
            result=to_json(fields["result"]),
        )
    except NoJsonForm as error:
        raise InvalidInput(f"An example cannot be stored: {error}.") from None


def _fields_from_text(text: str) -> object:
    """Read `arguments -> result`, or a dictionary that is written out. The caller checks the fields."""
    splits = [(text[: arrow.start()].strip(), text[arrow.end() :].strip()) for arrow in ARROW.finditer(text)]
    # An arrow may also stand inside a string: the one that counts has literals on both sides.
    for left, right in splits[: limits.EXAMPLES]:
        with suppress(ValueError):
            args, kwargs = _parse_arguments(left)
            return {"args": args, "kwargs": kwargs, "result": parse_literal(right)}
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return parse_literal(text)
    if len(splits) != 1:
        raise InvalidInput(f"The example {brief(text)} needs one arrow. {_FORMAT_HINT}")
    left, right = splits[0]
    return _fields_with_unquoted_text(left, right)


def _fields_with_unquoted_text(left: str, right: str) -> dict[str, object]:
    """Read the two sides of an arrow, either of which may be text without quotes, as in `abc -> ABC`."""
    try:
        args, kwargs = _parse_arguments(left)
    except ValueError as error:
        args = [_as_plain_text(left, error)]
        kwargs = {}
    try:
        result = parse_literal(right)
    except ValueError as error:
        result = _as_plain_text(right, error)
    return {"args": args, "kwargs": kwargs, "result": result}


def _parse_arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    # The newline keeps a trailing comment from hiding the closing parenthesis.
    return call_arguments(parse_expression(f"f({text}\n)"))


def _as_plain_text(text: str, parse_error: ValueError) -> str:
    """Accept what is no literal as text, unless it could be several values or a literal gone wrong."""
    if not text or _NOT_PLAIN_TEXT.search(text):
        raise InvalidInput(
            f"{brief(text)} in an example cannot be read: {parse_error}. Put text in straight quotes. "
            f"{_FORMAT_HINT}"
        ) from None
    return text
