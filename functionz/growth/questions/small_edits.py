"""Makes inputs that differ from the requester's own in one small way, where two readings of a request often part."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from functionz.growth.checks.samples import with_matching_lengths
from functionz.values.examples import Example
from functionz.values.json_form import Json

_MAX_EDITED_EXAMPLES = 2
_MAX_EDITS = 24


def small_edits(examples: Sequence[Example]) -> list[Example]:
    """Return calls that are one edit away from the examples, with the more telling edits first."""
    seeds = [example for example in examples if not example.raises][:_MAX_EDITED_EXAMPLES]
    edits_by_argument = []
    for seed in seeds:
        for position in range(len(seed.inputs)):
            edits_by_argument.append(_edits_of_argument(seed, position))
    in_turns = chain.from_iterable(zip_longest(*edits_by_argument))
    return [call for call in in_turns if call is not None][:_MAX_EDITS]


def _edits_of_argument(call: Example, position: int) -> Iterator[Example]:
    original = call.inputs
    for edited in _edits_of(original[position]):
        if edited == original[position]:
            continue
        values = with_matching_lengths(original, [*original[:position], edited, *original[position + 1 :]])
        keyword_values = values[len(call.args) :]
        yield Example(values[: len(call.args)], dict(zip(call.kwargs, keyword_values, strict=True)))


def _edits_of(value: Json) -> list[Json]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        one_less = value - 1 if value > 1 else value
        return [value + 1, one_less, value + 2, 2 * value, value + 5, value + 3, 3 * value]
    if isinstance(value, float):
        return [round(value + 1, 6), round(2 * value, 6), round(value + 0.25, 6)]
    if isinstance(value, str):
        return _edits_of_text(value)
    if isinstance(value, list) and value:
        return _edits_of_list(value)
    if isinstance(value, dict) and value:
        key = next(iter(value))
        return [{**value, key: edited} for edited in _edits_of(value[key])]
    return []


def _edits_of_text(text: str) -> list[Json]:
    words = text.split(" ")
    with_next_digits = re.sub(r"[0-8]\b", lambda digit: str(int(digit[0]) + 1), text)
    return [
        with_next_digits,
        f"{words[0]}-{text}" if len(words) > 1 else f"{text} {text}",
        text.lower() if text != text.lower() else text.title(),
        " ".join(reversed(words)),
        text.replace(" ", "  ", 1),
        words[0],
        text[:-1] or text,
        text.upper(),
    ]


def _edits_of_list(items: list[Json]) -> list[Json]:
    first, *rest = items
    with_other_first: list[Json] = [[edited, *rest] for edited in _edits_of(first)[:3]]
    return [[*items, first], items[::-1], *with_other_first, rest or items, items[:-1] or items]
