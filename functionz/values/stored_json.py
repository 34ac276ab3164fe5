"""Large payloads as the JSON text that the database holds. A list passes them on without parsing them."""

import json
import re
import secrets
from contextlib import suppress

from functionz.values.json_form import Json, Unparsed, record_to_json

# Stored text is ASCII, in which one character takes up to two escapes of six.
_MAX_STORED_CHARS_PER_CHAR = 12
# Shorter text costs little to parse.
_ALWAYS_PARSED_CHARS = 4096
_TRAILING_NUMBER = re.compile(r"(?:^|(?<=[\[,:]))[-+.\deE]++$")


def read_lazily(text: str | None, parsed_chars: int = _ALWAYS_PARSED_CHARS) -> Json:
    """Return the value of stored text, or an `Unparsed` if the text is longer than `parsed_chars`."""
    if text is None:
        return None
    if len(text) > parsed_chars:
        return Unparsed(text).as_json()
    return _parse(text)


def read_whole(text: str | None) -> Json:
    """Return the value of stored text, however long it is."""
    return None if text is None else _parse(text)


def parsed(value: Json | Unparsed) -> Json:
    """Return the value that an `Unparsed` stands for, and any other value as it is."""
    if isinstance(value, Unparsed):
        return _parse(value.text)
    return value


def excerpt_length(chars: int) -> int:
    """Return how much stored text must be read to show more than `chars` characters of a value."""
    return _MAX_STORED_CHARS_PER_CHAR * (chars + 2)


def read_excerpt(text: str | None, length: int) -> Json:
    """Return the value of stored text or, if the text was cut at `length`, as much of its start as is there.

    Where that start is no value, as with one very long number or key, the text itself stands for it.
    """
    from pydantic_core import from_json

    if text is None:
        return None
    was_cut = len(text) == length
    if not was_cut:
        return _parse(text)

    # The start of a number would pass for another number.
    start = _TRAILING_NUMBER.sub("", text)
    # This parser takes no lone surrogate.
    with suppress(ValueError):
        partial_value: Json = from_json(start, allow_partial="trailing-strings")
        if _is_enough_to_show(partial_value, length):
            return partial_value
    return text + "…"


def _is_enough_to_show(partial_value: Json, length: int) -> bool:
    """Whether more is left of a value than its excerpt shows. The parser drops a key or a number that was cut."""
    shown_chars = length // _MAX_STORED_CHARS_PER_CHAR - 2
    # What closes it was added by the parser.
    real_start = json.dumps(partial_value, ensure_ascii=False).rstrip(']}"')
    return len(real_start) > shown_chars


def record_text(record: object, indent: int | None = None) -> str:
    """Return one of our records as ASCII JSON text, with each `Unparsed` value put in as it stands."""
    # The encoder cannot write raw text. It writes a placeholder that no value can hold by chance.
    placeholder = secrets.token_hex(16)
    stored_texts = []

    def set_aside(value: Unparsed) -> str:
        stored_texts.append(value.text)
        return placeholder

    key_separator = ": " if indent else ":"
    text = json.dumps(
        record_to_json(record), indent=indent, separators=(",", key_separator), default=set_aside
    )

    first_piece, *later_pieces = text.split(f'"{placeholder}"')
    pieces = [first_piece]
    for stored_text, following_piece in zip(stored_texts, later_pieces, strict=True):
        pieces += [stored_text, following_piece]
    return "".join(pieces)


def _parse(text: str) -> Json:
    value: Json = json.loads(text)
    return value
