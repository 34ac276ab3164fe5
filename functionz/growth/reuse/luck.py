"""Estimates how likely a function that does something else is to give the examples' results all the same."""

import math
from collections.abc import Sequence

from functionz.growth.checks.evidence import is_degenerate, is_small_integer, is_strong, picks_an_input
from functionz.values.examples import Example

# How often unrelated code gives a result of each kind.
_CHANCE_OF_YES_OR_NO = 1 / 2
_CHANCE_OF_AN_INPUT = 1 / 4
_CHANCE_OF_A_SMALL_NUMBER = 1 / 8
_CHANCE_OF_A_NUMBER_TO_100 = 1 / 64
_CHANCE_OF_ANYTHING_ELSE = 1 / 512
# The kind of a result counts for as much as this many runs on other inputs.
_WEIGHT_OF_THE_KIND = 4
# A function that gives a result once is likely to give it again.
_WEIGHT_OF_A_REPEAT = 0.5


def surprise(examples: Sequence[Example], elsewhere: Sequence[Example]) -> float:
    """Return how unlikely it is to pass all of the examples by luck, in bits: 10 is one chance in 1,024.

    `elsewhere` holds what the function gives on other inputs. A result that it often gives there is no surprise.
    Examples that are all like `2, 2 -> 4` count for nothing, and so does a single one like `7 -> true`.
    """
    if all(map(is_degenerate, examples)) or (len(examples) == 1 and not is_strong(examples)):
        return 0.0
    bits = 0.0
    for index, example in enumerate(examples):
        chance = _chance_of_its_kind(example)
        if has_common_result(example):
            hits = sum(example.has_same_outcome(other) for other in elsewhere)
            chance = (hits + _WEIGHT_OF_THE_KIND * chance) / (len(elsewhere) + _WEIGHT_OF_THE_KIND)
        is_repeat = any(example.has_same_outcome(earlier) for earlier in examples[:index])
        weight = _WEIGHT_OF_A_REPEAT if is_repeat else 1
        bits -= weight * math.log2(chance)
    return bits


def has_common_result(example: Example) -> bool:
    """Return whether the result is of a kind that many inputs share, so that other inputs show how rare it is."""
    return _chance_of_its_kind(example) >= _CHANCE_OF_A_SMALL_NUMBER


def _chance_of_its_kind(example: Example) -> float:
    result = example.result
    # This covers None, zero, an empty value and an error too.
    if not result or result is True or is_degenerate(example):
        return _CHANCE_OF_YES_OR_NO
    if picks_an_input(example):
        return _CHANCE_OF_AN_INPUT
    if is_small_integer(result):
        return _CHANCE_OF_A_SMALL_NUMBER
    if is_small_integer(result, bound=100):
        return _CHANCE_OF_A_NUMBER_TO_100
    return _CHANCE_OF_ANYTHING_ELSE
