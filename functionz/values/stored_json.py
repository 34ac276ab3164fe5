"""Large payloads as the JSON text that the database holds. A list passes them on without parsing them."""

import json
import re
import secrets
from contextlib import suppress

from functionz.values.json_form import Json, Unparsed, record_to_json

# Stored text is ASCII, in which one character takes up to two escapes of six.
_ESCAPED_CHARS = 12
# Shorter text costs little to parse.
_PARSED_CHARS = 4096
_LAST_NUMBER = re.compile(r"(?:^|(?<=[\[,:]))[-+.\deE]++$")


def read_lazily(text: str | None, parsed_chars: int = _PARSED_CHARS) -> Json:
    """The value of stored text, or `Unparsed` if the text is long."""
    if text is None:
        return None
    if len(text) > parsed_chars:
        return Unparsed(text)
    return json.loads(text)


def parsed(value: Json) -> Json:
    return json.loads(value.text) if isinstance(value, Unparsed) else value


def excerpt_length(chars: int) -> int:
    """How much stored text must be read to show more than `chars` characters of a value."""
    return _ESCAPED_CHARS * (chars + 2)


def read_excerpt(text: str | None, length: int) -> Json:
    """The value of stored text or, if the text was cut at `length`, as much of the value's start as it holds.

    Where that start is no value, as with one very long number, the text itself stands for it.
    """
    from pydantic_core import from_json

    if text is None:
        return None
    if len(text) != length:
        return json.loads(text)
    # The start of a number would pass for another number.
    start = _LAST_NUMBER.sub("", text)
    if 2 * len(start) > length:
        # This parser takes no lone surrogate.
        with suppress(ValueError):
            return from_json(start, allow_partial="trailing-strings")
    return text + "…"


def record_text(record: object, indent: int | None = None) -> str:
    """One of our records as ASCII JSON text, with each `Unparsed` value put in as it stands."""
    marker = secrets.token_hex(16)
    unparsed = []

    def mark(value: Unparsed) -> str:
        unparsed.append(value.text)
        return marker

    separators = (",", ": " if indent else ":")
    text = json.dumps(record_to_json(record), indent=indent, separators=separators, default=mark)
    first, *rest = text.split(f'"{marker}"')
    pieces = [first]
    for value, following in zip(unparsed, rest, strict=True):
        pieces += [value, following]
    return "".join(pieces)
