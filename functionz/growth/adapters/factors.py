"""Notices that the examples' results are proportional to their argument.

A small model knows few constants, and those to fewer digits than the examples may have.
"""

from decimal import Decimal
from typing import cast

from functionz.growth.adapters.cores import Core
from functionz.growth.adapters.result_formats import find_format, is_number

# With fewer, any constant could be fitted, and too little would be left to check it.
_MIN_EXAMPLES = 3
_MAX_DIGITS = 12
# Beyond these, the arithmetic of floats would overflow.
_SMALLEST = 1e-100
_LARGEST = 1e100


def describe_factor(core: Core) -> str | None:
    """Name the shortest constant by which the argument is multiplied or divided, if there is one."""
    pairs = [(example.args[0], example.result) for example in core.examples if len(example.args) == 1]
    if not all(is_number(value) and is_number(result) for value, result in pairs):
        return None
    numbers = cast(list[tuple[float, float]], pairs)
    telling = [pair for pair in numbers if all(_SMALLEST < abs(number) < _LARGEST for number in pair)]
    if len(telling) < _MIN_EXAMPLES or any(abs(value) >= _LARGEST for value, _ in numbers):
        return None

    ranges = [_possible_factors(value, result) for value, result in telling]
    lowest = max(low for low, _ in ranges)
    highest = min(high for _, high in ranges)
    middle = (lowest + highest) / 2
    if lowest > highest or middle == 0:
        return None

    values = [value for value, _ in numbers]
    expected = [example.result for example in core.originals]
    for digits in range(1, _MAX_DIGITS + 1):
        factor = float(f"{middle:.{digits}g}")
        if find_format([value * factor for value in values], expected):
            return f"The result is the argument times {factor:.15g}."
        divisor = float(f"{1 / middle:.{digits}g}")
        if find_format([value / divisor for value in values], expected):
            return f"The result is the argument divided by {divisor:.15g}."
    return None


def _possible_factors(value: float, result: float) -> tuple[float, float]:
    """Return the lowest and the highest factor that give the result, once that is rounded to its last digit."""
    last_place = int(Decimal(repr(result)).as_tuple().exponent)
    rounding = 10.0**last_place / 2
    low, high = sorted([(result - rounding) / value, (result + rounding) / value])
    return low, high
