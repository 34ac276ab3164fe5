"""Sends a list as one JSON page while its items are still being made, so that the server never holds all of it."""

import time
from collections.abc import Iterator
from itertools import chain, islice

from fastapi import Response
from fastapi.responses import StreamingResponse

from functionz import limits
from functionz.values.json_form import dumps, record_to_json

# Each piece costs a switch of threads, so items are gathered until there is this much, or this long has passed.
_PIECE_CHARS = 64 * limits.KIB
_PIECE_SECONDS = 0.2


def streamed_page(items: Iterator[object]) -> Response:
    """Return the response. The first item is made now, so that an error before it still gets its own status."""
    first = list(islice(items, 1))
    pieces = _pieces(chain(first, items))
    return StreamingResponse(
        pieces, headers={"X-Content-Type-Options": "nosniff"}, media_type="application/json"
    )


def _pieces(items: Iterator[object]) -> Iterator[str]:
    piece = '{"items":['
    separator = ""
    sent_at = time.monotonic()
    for item in items:
        piece += separator + dumps(record_to_json(item))
        separator = ","
        if len(piece) > _PIECE_CHARS or time.monotonic() - sent_at > _PIECE_SECONDS:
            yield piece
            piece = ""
            sent_at = time.monotonic()
    yield piece + '],"next":null}'
