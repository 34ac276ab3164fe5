"""Judges how much it says of new code that it passes some examples. `reuse.rule` weighs that for stored code."""

from collections.abc import Sequence
from itertools import combinations

from functionz.values.examples import Example, is_same_result
from functionz.values.json_form import Json

# Among the integers up to here, unrelated formulas often meet: 2 + 2 = 2 * 2, and 3 * 3 = 3 ** 2.
_SMALL_INTEGER = 10
_MAX_WORDS_OF_A_SHORT_TEXT = 100
_FAILED_TRIES_OF_A_HARD_TASK = 2


def is_strong(examples: Sequence[Example]) -> bool:
    """Return whether a wrong function is unlikely to pass all of the examples by luck."""
    if any(_is_distinctive(example) for example in examples):
        return True
    return have_different_results(examples) and not all(is_degenerate(example) for example in examples)


def is_ample(examples: Sequence[Example]) -> bool:
    """Return whether new code that passes the examples needs no second opinion.

    It takes two or more, since new code may have been bent to fit a single example.
    """
    if len(examples) < 2:
        return False
    if len(examples) == 2:
        return any(_is_distinctive(example) for example in examples)
    return is_strong(examples)


def is_too_few_for_a_hard_task(examples: Sequence[Example], failed_tries: int) -> bool:
    """Return whether there is one example, and the model has found the task hard.

    The few tries that pass it have then been picked out by that very example, and often share one mistake.
    """
    return len(examples) == 1 and failed_tries >= _FAILED_TRIES_OF_A_HARD_TASK


def is_page_long(text: str) -> bool:
    """Return whether a request's text is a specification, and not a few sentences."""
    return len(text.split()) > _MAX_WORDS_OF_A_SHORT_TEXT


def have_different_results(examples: Sequence[Example]) -> bool:
    """Return whether any example has another result than the first."""
    return any(not example.has_same_outcome(examples[0]) for example in examples)


def echoes_an_argument(example: Example) -> bool:
    """Return whether the result is one of the arguments, as it would be for a function that does nothing."""
    return any(is_same_result(example.result, argument) for argument in example.inputs)


def _is_distinctive(example: Example) -> bool:
    """Return whether unrelated code is unlikely to pass this one example by chance."""
    result = example.result
    arguments = example.inputs
    if not result or is_small_integer(result) or is_degenerate(example):
        return False
    has_one_small_argument = len(arguments) == 1 and is_small_integer(arguments[0])
    if has_one_small_argument and is_small_integer(result, bound=_SMALL_INTEGER**2):
        return False
    return not picks_an_input(example)


def picks_an_input(example: Example) -> bool:
    """Return whether the result is one of the arguments, or an item of one.

    The largest item of one list may as well be its first, its last or its commonest.
    """
    for argument in example.inputs:
        items = argument if isinstance(argument, list) else [argument]
        if any(is_same_result(example.result, item) for item in items):
            return True
    return False


def is_degenerate(example: Example) -> bool:
    """Return whether the example repeats an argument, or gives its only argument back."""
    arguments = example.inputs
    repeats_an_argument = any(is_same_result(first, second) for first, second in combinations(arguments, 2))
    return repeats_an_argument or is_same_result(arguments, [example.result])


def is_small_integer(value: Json, bound: int = _SMALL_INTEGER) -> bool:
    """Return whether the value is a whole number within the bound. A boolean counts as one."""
    return isinstance(value, int | float) and abs(value) <= bound and value == int(value)
