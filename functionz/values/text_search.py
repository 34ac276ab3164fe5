"""Finds a text within values, whatever its case and however Unicode composes it."""

import json
import unicodedata
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from functionz.values.json_form import Json


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def texts(value: Json) -> Iterator[str]:
    """Every string, key and number in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from texts(list(item) if isinstance(item, tuple) else item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


class Finder:
    """Also finds the text as it is escaped in JSON, in a traceback and in a URL."""

    def __init__(self, text: str):
        data = text.encode(errors="replace")
        escaped = (json.dumps(text)[1:-1], repr(text)[1:-1], repr(data)[2:-1])
        self._forms = set(map(folded, (text, *escaped, quote(data), quote(data, safe=""), quote_plus(data))))

    def within(self, value: Json) -> bool:
        whole = folded("\0".join(texts(value)))
        return any(form in whole for form in self._forms)

    def within_file(self, data: bytes) -> bool:
        return any(
            self.within(data.decode(encoding, "replace")) for encoding in ("utf-8", "utf-16", "cp1252")
        )
