"""Refuses what is too large before it is parsed or copied, which is where the time and the memory would go."""

from functionz import limits
from functionz.errors import TooLarge

_PUNCTUATION = b'[]{},:"'


def check_json_text(text: bytes | str, what: str) -> None:
    """Refuse JSON text that holds more values than any valid input does.

    Parsed, a value takes up to twenty times the room of its text, so the length of the text is too loose a
    bound. The punctuation bounds the number of values, and can be counted without parsing.
    """
    if len(text) <= limits.JSON_PUNCTUATION:
        return
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if sum(map(data.count, _PUNCTUATION)) > limits.JSON_PUNCTUATION:
        raise TooLarge(
            f"{what} holds too many values. Arguments are at most {limits.ARGUMENT_BYTES // limits.MIB} MiB "
            "as JSON. Hand larger data in as a file."
        )


def is_surely_larger(value: object, most: int) -> bool:
    """Whether the value's JSON form must be longer than `most`. It stops as soon as that is known."""
    size = 0
    level = [value]
    for _ in range(limits.NESTING):
        below: list[object] = []
        for item in level:
            if isinstance(item, (str, bytes)):
                size += len(item)
            elif isinstance(item, (list, tuple, set, dict, range)):
                # Each member takes at least one character, and a comma.
                size += 2 * len(item)
                if size <= most:
                    below.extend(item)
                    if isinstance(item, dict):
                        below.extend(item.values())
            if size > most:
                return True
        if not below:
            break
        level = below
    return False
