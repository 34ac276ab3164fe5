"""Finds how the values that some code computes must be rounded and written, to give the examples' results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from functionz.growth.adapters.numbers_in_text import FramedNumbers, find_framed_numbers
from functionz.values.examples import is_same_result
from functionz.values.json_form import Json

_MAX_DECIMALS = 10
# So many digits show a float without the noise of its arithmetic.
_EXACT_DIGITS = 15
# A result with fewer digits than this has been rounded to decimals, as people do, if at all.
_MIN_SIGNIFICANT_DIGITS = 3
_SEPARATORS = (",", ", ", " ", "")


@dataclass(frozen=True, slots=True)
class ResultFormat:
    """One way to turn a computed value into a result: as a function, and as the code that does the same."""

    apply: Callable[[Any], Json]
    code: str
    """An expression of the variable `result`."""
    imports: str = ""


UNCHANGED = ResultFormat(lambda result: result, "result")


def find_format(computed: Sequence[Json], expected: Sequence[Json]) -> ResultFormat | None:
    """Return the simplest format that turns each computed value into its expected result, if there is one."""
    for result_format in _formats_to_try(computed, expected):
        try:
            results = [result_format.apply(value) for value in computed]
        except (ValueError, OverflowError):
            continue
        if is_same_result(results, list(expected)):
            return result_format
    return None


def is_number(value: Json) -> bool:
    """Return whether the value is a number, and not a boolean."""
    return type(value) in (int, float)


def _formats_to_try(computed: Sequence[Json], expected: Sequence[Json]) -> Iterator[ResultFormat]:
    yield UNCHANGED
    are_numbers = all(map(is_number, computed))
    framed = find_framed_numbers(expected)
    if are_numbers and framed:
        for number_format in _number_texts(framed):
            yield _with_frame(number_format, framed)
    elif are_numbers and all(map(is_number, expected)):
        yield from _roundings(example_count=len(expected))
    elif all(isinstance(value, str) for value in computed) and all(map(is_number, expected)):
        yield ResultFormat(int, "int(result)")
        yield ResultFormat(float, "float(result)")
    elif all(isinstance(value, list) for value in computed):
        yield from map(_joined, _SEPARATORS)


def _roundings(example_count: int) -> Iterator[ResultFormat]:
    # One whole number does not show whether it was rounded or cut off.
    if example_count > 1:
        yield ResultFormat(round, "round(result)")
    for decimals in range(1, _MAX_DECIMALS + 1):
        yield _rounded(decimals)
    for digits in range(_MIN_SIGNIFICANT_DIGITS, _MAX_DECIMALS + 1):
        yield _rounded_to_digits(digits)


def _number_texts(framed: FramedNumbers) -> Iterator[ResultFormat]:
    """Yield the ways to write a number: unrounded, with so many decimals or at most so many, or so many digits."""
    grouping = "," if framed.has_thousands_separator else ""
    most_decimals = max(len(text.partition(".")[2]) for text in framed.written)
    yield _text_with_digits(_EXACT_DIGITS, grouping)
    yield _text_with_decimals(most_decimals, grouping)
    for decimals in range(max(most_decimals, 1), _MAX_DECIMALS + 1):
        yield _text_with_decimals_at_most(decimals, grouping)
    for digits in range(_MIN_SIGNIFICANT_DIGITS, _EXACT_DIGITS):
        yield _text_with_digits(digits, grouping)


def _rounded(decimals: int) -> ResultFormat:
    return ResultFormat(lambda result: round(result, decimals), f"round(result, {decimals})")


def _rounded_to_digits(digits: int) -> ResultFormat:
    spec = f".{digits}g"
    return ResultFormat(lambda result: float(format(result, spec)), f"float(format(result, {spec!r}))")


def _text_with_decimals(decimals: int, grouping: str) -> ResultFormat:
    spec = f"{grouping}.{decimals}f"
    return ResultFormat(lambda result: format(result, spec), f"format(result, {spec!r})")


def _text_with_decimals_at_most(decimals: int, grouping: str) -> ResultFormat:
    spec = f"{grouping}.{decimals}f"
    return ResultFormat(
        lambda result: format(result, spec).rstrip("0").rstrip("."),
        f"format(result, {spec!r}).rstrip('0').rstrip('.')",
    )


def _text_with_digits(digits: int, grouping: str) -> ResultFormat:
    # By way of a Decimal, because `g` alone would write a million as 1e+06.
    rounding = f".{digits}g"
    spec = f"{grouping}f"
    return ResultFormat(
        lambda result: format(Decimal(format(result, rounding)), spec),
        f"format(Decimal(format(result, {rounding!r})), {spec!r})",
        imports="from decimal import Decimal\n",
    )


def _with_frame(number_format: ResultFormat, framed: FramedNumbers) -> ResultFormat:
    parts = [number_format.code]
    if framed.prefix:
        parts.insert(0, repr(framed.prefix))
    if framed.suffix:
        parts.append(repr(framed.suffix))
    return ResultFormat(
        lambda result: f"{framed.prefix}{number_format.apply(result)}{framed.suffix}",
        " + ".join(parts),
        number_format.imports,
    )


def _joined(separator: str) -> ResultFormat:
    return ResultFormat(
        lambda result: separator.join(map(str, result)), f"{separator!r}.join(map(str, result))"
    )
