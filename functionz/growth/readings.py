"""Shows a writer the texts that came with a request, in pages, and keeps what it has read of the documents."""

import math
import re

from functionz import limits
from functionz.errors import InvalidInput
from functionz.growth.context import RequestContext
from functionz.tables import decode
from functionz.values.display import brief

PAGE_CHARS = 8000
_MAX_PLACES = 20
_CHARS_AROUND_A_PLACE = 150
# What the guided writer, which cannot turn pages, is shown of all documents together.
_EMBEDDED_MODELS_CHARS = 3000
_PROVIDERS_CHARS = 24_000
_GAP = "\n[…]\n"


def beginnings_of_docs(context: RequestContext) -> dict[str, str]:
    """Return as much of the start of each document as one prompt can hold, by name."""
    if not context.docs:
        return {}
    total_chars = _EMBEDDED_MODELS_CHARS if context.services.model.is_embedded else _PROVIDERS_CHARS
    width = total_chars // len(context.docs)
    for name, text in context.docs.items():
        if len(text) > width:
            context.add_step(
                "write", f"The guided writer reads only the first {width:,} characters of {name}."
            )
    beginnings = {name: text[:width] for name, text in context.docs.items()}
    context.request.doc_excerpts = beginnings
    return beginnings


class Readings:
    """The files and documents of one request."""

    def __init__(self, context: RequestContext):
        self._context = context
        self._texts = dict(context.docs)
        self._pages_read: dict[str, set[int]] = {}

    def page(self, name: str, number: int) -> str:
        """Return a page under a heading that says how many there are. Raises InvalidInput."""
        text = self._text_of(name)
        count = max(1, math.ceil(len(text) / PAGE_CHARS))
        if not 1 <= number <= count:
            raise InvalidInput(f"{name} has the pages 1 to {count}.")
        if name in self._context.docs:
            self._keep_page(name, number)
        return f"{name}, page {number} of {count}:\n{_page_of(text, number)}"

    def start(self, name: str, width: int) -> str:
        """Return the first characters under a heading that says how many there are. Raises InvalidInput."""
        text = self._text_of(name)
        if len(text) <= width:
            return f"The whole file {name}:\n{text}"
        heading = f"The first {width:,} of the {len(text):,} characters of the file {name}"
        return f"{heading} (a page of it has {PAGE_CHARS:,}):\n{text[:width]}"

    def find(self, name: str, wanted: str) -> str:
        """Return the places that hold a text, in any case, each with its page. Raises InvalidInput."""
        text = self._text_of(name)
        lines: list[str] = []
        for place in re.finditer(re.escape(wanted), text, re.IGNORECASE):
            if len(lines) == _MAX_PLACES:
                lines.append("There are more.")
                break
            start = max(0, place.start() - _CHARS_AROUND_A_PLACE)
            around = " ".join(text[start : place.end() + _CHARS_AROUND_A_PLACE].split())
            lines.append(f"page {place.start() // PAGE_CHARS + 1}: {around}")
        return "\n".join(lines) or f"{name} does not hold {brief(wanted)}."

    def _text_of(self, name: str) -> str:
        files = self._context.bench.files
        if name in self._texts:
            return self._texts[name]
        if name not in files:
            names = ", ".join([*files, *self._context.docs]) or "none"
            raise InvalidInput(f"There is no file {brief(name)}. The request has: {names}.")
        try:
            self._texts[name] = decode(files[name])
        except ValueError:
            raise InvalidInput(f"{name} is not text. Look at it with test_function.") from None
        return self._texts[name]

    def _keep_page(self, name: str, number: int) -> None:
        """Put the page into the request, so that a reply or a repair need not be handed the document again."""
        pages_kept = sum(map(len, self._pages_read.values()))
        if pages_kept >= limits.DOC_EXCERPT_CHARS // PAGE_CHARS:
            return
        numbers = self._pages_read.setdefault(name, set())
        numbers.add(number)
        excerpt = ""
        for kept in sorted(numbers):
            if kept > 1 and kept - 1 not in numbers:
                excerpt += _GAP
            excerpt += _page_of(self._texts[name], kept)
        self._context.request.doc_excerpts[name] = excerpt


def _page_of(text: str, number: int) -> str:
    return text[(number - 1) * PAGE_CHARS : number * PAGE_CHARS]
