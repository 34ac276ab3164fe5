"""Refuses what is too large before it is parsed or copied, which is where the time and the memory would go."""

from typing import Any

from functionz import limits
from functionz.errors import TooLarge

_PUNCTUATION = b'[]{},:"'


def check_json_text(text: bytes | str, what: str) -> None:
    """Raise TooLarge if JSON text holds more values than any valid input does.

    Parsed, a value takes up to twenty times the room of its text, so the length of the text is too loose a
    bound. The punctuation bounds the number of values, and can be counted without parsing.
    """
    if len(text) <= limits.JSON_PUNCTUATION:
        return
    data = text.encode(errors="replace") if isinstance(text, str) else text
    punctuation_count = sum(data.count(mark) for mark in _PUNCTUATION)
    if punctuation_count > limits.JSON_PUNCTUATION:
        raise TooLarge(
            f"{what} holds too many values. Arguments are at most {limits.ARGUMENT_BYTES // limits.MIB} MiB "
            "as JSON. Hand larger data in as a file."
        )


def is_surely_larger(value: object, max_bytes: int) -> bool:
    """Return whether the value's JSON form must be longer than `max_bytes`, without building that form.

    The value is measured one level of nesting at a time, and only until the answer is known.
    """
    min_bytes = 0
    level: list[Any] = [value]
    for _ in range(limits.NESTING):
        next_level: list[object] = []
        for item in level:
            # Most items are of JSON's own types, which are quicker to match exactly.
            item_type = type(item)
            if item_type is str:
                min_bytes += len(item)
            elif item_type is int or item_type is float or item is None:
                continue
            elif item_type is dict or isinstance(item, (list, tuple, set, dict, range)):
                # Each member takes at least one character, and a comma.
                min_bytes += 2 * len(item)
                if min_bytes > max_bytes:
                    # The members are not copied: a range may have billions.
                    return True
                next_level.extend(item)
                if isinstance(item, dict):
                    next_level.extend(item.values())
            elif isinstance(item, (str, bytes)):
                min_bytes += len(item)
        if min_bytes > max_bytes:
            return True
        if not next_level:
            break
        level = next_level
    return False
