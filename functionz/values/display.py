"""Makes values and text short and safe enough to show. Workers share this module."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from functionz.values.json_form import Json

_Scalar = TypeVar("_Scalar")

BEFORE_SHORTENING: ContextVar[Callable[[str], str]] = ContextVar("before_shortening", default=str)
"""Masks the secrets of the running function. A secret that has been cut can no longer be found."""

# Terminal controls other than tab and newline, direction overrides, and lone surrogates.
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def brief(value: object, width: int = 120) -> str:
    """Return the value as Python would show it, shortened for a message."""
    return shorten(repr(value), width)


def shorten(text: str, width: int) -> str:
    """Return the text in at most `width` characters, ending in an ellipsis if it was cut."""
    if len(text) <= width:
        return text
    mask = BEFORE_SHORTENING.get()
    masked = mask(text)
    if len(masked) <= width:
        return masked
    return masked[: width - 1] + "…"


def printable(text: str) -> str:
    """Return the text with terminal controls, direction overrides and lone surrogates written as escapes."""
    return re.sub(_UNPRINTABLE, _escape_match, text)


def docstring_text(text: str) -> str:
    """Return the text in a form that is safe between triple quotes."""
    return printable(text.replace("\\", "\\\\").replace('"', "'"))


def _escape_match(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def well_formed(value: Json) -> Json:
    """Return a JSON value that UTF-8 can hold: a lone surrogate is written as its escape."""
    if isinstance(value, list):
        return [well_formed(item) for item in value]
    if isinstance(value, dict):
        return {_escape_surrogates(key): well_formed(item) for key, item in value.items()}
    return _escape_surrogates(value)


def _escape_surrogates(scalar: _Scalar) -> _Scalar | str:
    if isinstance(scalar, str):
        return scalar.encode(errors="backslashreplace").decode()
    return scalar
