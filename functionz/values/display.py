"""Makes values and text short and safe enough to show. Workers share this module."""

import re
from collections.abc import Callable
from contextvars import ContextVar

from functionz.values.json_form import Json

BEFORE_SHORTENING: ContextVar[Callable[[str], str]] = ContextVar("before_shortening", default=str)
"""Masks the secrets of the running function. A secret that has been cut can no longer be found."""


def brief(value: object, width: int = 120) -> str:
    """The value as Python would show it, shortened for a message."""
    return shorten(repr(value), width)


def shorten(text: str, width: int) -> str:
    """The text in at most `width` characters, ending in an ellipsis if it was cut."""
    if len(text) > width:
        text = BEFORE_SHORTENING.get()(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def printable(text: str) -> str:
    """The text with terminal controls, direction overrides and lone surrogates written as escapes."""
    unsafe = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unsafe, lambda match: match[0].encode("unicode_escape").decode(), text)


def well_formed(value: Json) -> Json:
    """A JSON value that UTF-8 can hold: a lone surrogate is written as its escape."""
    if isinstance(value, list):
        return [well_formed(item) for item in value]
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
