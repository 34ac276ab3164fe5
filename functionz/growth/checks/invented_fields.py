"""Finds fields of data that only the model has named, such as those of an API's response that it has never seen.

Code and tests that share such a guess agree with each other, and with nothing real.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from functionz.growth.requirements import Requirements
from functionz.values.examples import Example
from functionz.values.json_form import Json, dumps


def invented_field(tests: Sequence[Example], requirements: Requirements) -> str | None:
    """Return a key that the tests' inputs all have, and that neither the words nor the arguments mention.

    A key that differs from test to test is data, as in a function that inverts any dictionary.
    """
    stated = " ".join([requirements.text, *requirements.changes, dumps(requirements.arguments)])
    stated_words = set(_words(stated))
    keys_by_test = [set(_keys_in(test.inputs)) for test in tests]
    for key in sorted(set.intersection(*keys_by_test)):
        # A single letter is a placeholder, as in {"a": 1}.
        if len(key) > 1 and not stated_words.issuperset(_words(key)):
            return key
    return None


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())]


def _keys_in(value: Json) -> Iterator[str]:
    """Yield the keys of the dictionaries within a value, and within a text that holds JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys_in(item)
