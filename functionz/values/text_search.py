"""Finds a text within values, whatever its case and however Unicode composes it."""

import json
import unicodedata
from collections.abc import Iterable
from itertools import chain
from urllib.parse import quote, quote_plus

from functionz.values.json_form import Json

_FILE_ENCODINGS = ("utf-8", "utf-16", "cp1252")


def folded(text: str) -> str:
    """Return the text in the form in which it is compared: case-folded and normalized."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold()


def texts(value: Json) -> list[str]:
    """Return every string, key and number in a JSON value, as text. A tuple counts as a list."""
    found: list[str] = []
    _collect_texts([value], found)
    return found


def _collect_texts(values: Iterable[object], found: list[str]) -> None:
    for value in values:
        if isinstance(value, str):
            found.append(value)
        elif isinstance(value, dict):
            _collect_texts(chain.from_iterable(value.items()), found)
        elif isinstance(value, (list, tuple)):
            _collect_texts(value, found)
        elif value is not None and not isinstance(value, bool):
            found.append(str(value))


class Finder:
    """Looks for one text, also as it is escaped in JSON, in a traceback and in a URL."""

    def __init__(self, text: str):
        data = text.encode(errors="replace")
        forms = (
            text,
            # As in a JSON string, a Python string and Python bytes, each without its quotes.
            json.dumps(text)[1:-1],
            repr(text)[1:-1],
            repr(data)[2:-1],
            quote(data),
            quote(data, safe=""),
            quote_plus(data),
        )
        self._forms = {folded(form) for form in forms}

    def within(self, value: Json) -> bool:
        """Return whether any string, key or number in the value holds the text."""
        # The separator keeps a match from running over from one string into the next.
        searched = folded("\0".join(texts(value)))
        return any(form in searched for form in self._forms)

    def within_file(self, data: bytes) -> bool:
        """Return whether a file's contents hold the text, in any common encoding."""
        return any(self.within(data.decode(encoding, "replace")) for encoding in _FILE_ENCODINGS)
