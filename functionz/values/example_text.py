"""Reads examples that are typed as text, such as `100 -> 212`, into their fields."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from functionz import limits
from functionz.errors import InvalidInput
from functionz.values.display import brief
from functionz.values.literals import (
    GROUPED_NUMBER,
    AmbiguousNumber,
    call_arguments,
    check_no_thousands,
    parse_expression,
    parse_literal,
)

ARROW = re.compile("->|=>|→")
"""Separates the arguments from the result in an example that is written as text."""
FORMAT_HINT = """Write an example as '100 -> 212', '2, "a" -> "aa"' or {"args": [100], "result": 212}."""

_RAISES = re.compile(r"raises(?: +(?:\w+\.)*([A-Z]\w*))?")
# Brackets and quotes suggest a mistyped literal, where there would otherwise be plain text.
_MISTYPED_LITERAL = re.compile(r"""[\[\]{}()"“”]|^['\u2018]""")
_SEVERAL_ARGUMENTS = re.compile(r",|^\w+=")
# Parentheses as in "(415) 555-0100" or "Paris (France)". Those of a call or a tuple look different.
_PARENTHESES_IN_PROSE = re.compile(r"^\([^(),]+\)(?=.)|(?<= )\([^()]+\)")
_DIGITS = re.compile(r"[0-9]+")


@dataclass(frozen=True, slots=True)
class _Sides:
    """What stands before and after an example's arrow."""

    left: str
    right: str


def read_example_texts(items: Sequence[object]) -> list[object]:
    """Return the fields of each item that is text, and any other item as it is. The caller checks the fields."""
    parts = [_split(item) if isinstance(item, str) else item for item in items]
    typed = [part for part in parts if isinstance(part, _Sides)]
    arguments_are_codes = _has_leading_zero([sides.left for sides in typed])
    results_are_codes = _has_leading_zero([sides.right for sides in typed])

    all_fields = []
    for part in parts:
        if isinstance(part, _Sides):
            part = _read_arguments(part.left, arguments_are_codes) | read_outcome(
                part.right, results_are_codes
            )
        all_fields.append(part)
    return all_fields


def _split(text: str) -> object:
    """Return the sides of `arguments -> result`, or the value of a dictionary that is written out."""
    splits = [
        _Sides(text[: arrow.start()].strip(), text[arrow.end() :].strip()) for arrow in ARROW.finditer(text)
    ]
    # An arrow may also stand inside a string: the one that counts has literals on both sides.
    for sides in splits[: limits.EXAMPLES]:
        with suppress(ValueError):
            _parse_arguments(sides.left)
            if not _RAISES.fullmatch(sides.right):
                parse_literal(sides.right)
            return sides
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return parse_literal(text)
    if len(splits) != 1:
        raise InvalidInput(f"The example {brief(text)} needs one arrow. {FORMAT_HINT}")
    return splits[0]


def _has_leading_zero(texts: list[str]) -> bool:
    """Return whether one of the texts is like `0100`. It is no number, and so neither is the `1800` beside it."""
    return any(_DIGITS.fullmatch(text) and text.startswith("0") and text.strip("0") for text in texts)


def _read_arguments(text: str, digits_are_text: bool) -> dict[str, object]:
    if digits_are_text and _DIGITS.fullmatch(text):
        return {"args": [text]}
    try:
        args, kwargs = _parse_arguments(text)
    except ValueError as error:
        if _SEVERAL_ARGUMENTS.search(text) or not _is_plain_text(text):
            raise _unreadable(text, error) from None
        return {"args": [text]}
    return {"args": args, "kwargs": kwargs}


def read_outcome(text: str, digits_are_text: bool) -> dict[str, object]:
    """Return the field `result` or `raises` for the text after an example's arrow. Raises InvalidInput."""
    raises = _RAISES.fullmatch(text)
    if raises:
        return {"raises": raises[1] or True}
    if text.startswith("raises "):
        raise InvalidInput(
            f"{brief(text)} in an example names no exception. Write `raises` or `raises ValueError`, or put a "
            "result that is text in quotes."
        )
    if digits_are_text and _DIGITS.fullmatch(text):
        return {"result": text}
    try:
        result = parse_literal(text)
    except ValueError as error:
        if isinstance(error, AmbiguousNumber) or not _is_plain_text(text):
            raise _unreadable(text, error) from None
        return {"result": text}
    if GROUPED_NUMBER.fullmatch(text):
        # A result is one value, so this is more likely a number or a text than a list without brackets.
        raise _unreadable(text, AmbiguousNumber(text[:40]))
    return {"result": result}


def _parse_arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    # The newline keeps a trailing comment from hiding the closing parenthesis.
    arguments = call_arguments(parse_expression(f"f({text}\n)"))
    check_no_thousands(text)
    return arguments


def _is_plain_text(text: str) -> bool:
    """Return whether what is no literal can be taken as text without quotes, as in `abc -> ABC`."""
    return bool(text) and not _MISTYPED_LITERAL.search(_PARENTHESES_IN_PROSE.sub("", text))


def _unreadable(text: str, parse_error: ValueError) -> InvalidInput:
    return InvalidInput(
        f"{brief(text)} in an example cannot be read: {parse_error}. Put text in straight quotes. {FORMAT_HINT}"
    )
