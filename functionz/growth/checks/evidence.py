"""Whether passing some examples is enough to say that a function is the one that was asked for."""

from collections.abc import Sequence
from itertools import combinations

from functionz.values.examples import Example, same
from functionz.values.json_form import Json

# Among the integers up to here, unrelated formulas often meet: 2 + 2 = 2 * 2, and 3 * 3 = 3 ** 2.
_SMALL = 10


def _is_small(value: Json, bound: int = _SMALL) -> bool:
    return isinstance(value, int | float) and abs(value) <= bound and value == int(value)


def _is_degenerate(example: Example) -> bool:
    """It repeats an argument, or gives its only argument back."""
    inputs = example.inputs
    return any(same(a, b) for a, b in combinations(inputs, 2)) or same(inputs, [example.result])


def echoes(example: Example) -> bool:
    """Its result is one of its arguments, as it would be for a function that does nothing."""
    return any(same(example.result, value) for value in example.inputs)


def _is_distinctive(example: Example) -> bool:
    result, inputs = example.result, example.inputs
    if not result or _is_small(result) or _is_degenerate(example):
        return False
    if len(inputs) == 1 and _is_small(inputs[0]) and _is_small(result, _SMALL**2):
        return False
    # The largest item of one list may as well be its first, its last or its commonest.
    return not any(
        same(result, part) for value in inputs for part in (value if isinstance(value, list) else [value])
    )


def is_strong(examples: Sequence[Example]) -> bool:
    if any(map(_is_distinctive, examples)):
        return True
    differ = any(not same(example.result, examples[0].result) for example in examples)
    return differ and not all(map(_is_degenerate, examples))


def is_ample(examples: Sequence[Example]) -> bool:
    """Whether new code that passes them needs no second opinion. It may have been bent to fit just one."""
    return len(examples) >= 2 and (
        any(map(_is_distinctive, examples)) or (len(examples) > 2 and is_strong(examples))
    )
