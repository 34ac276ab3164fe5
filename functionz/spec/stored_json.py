"""Large payloads as the JSON text that the database holds. A list passes them on without parsing them."""

import json
import secrets

from functionz.spec.values import Json, Unparsed, record_to_json

# Stored text is ASCII, in which one character takes up to two escapes of six.
_ESCAPED_CHARS = 12
# Shorter text costs little to parse.
_PARSED_CHARS = 4096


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


def read_excerpt(text: str | None) -> Json:
    """The value of stored text that may have been cut: as much of its start as the text holds."""
    from pydantic_core import from_json

    if text is None:
        return None
    try:
        return json.loads(text)
    except ValueError:
        pass
    try:
        return from_json(text, allow_partial="trailing-strings")
    except ValueError:
        # This parser takes no lone surrogate.
        return text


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
