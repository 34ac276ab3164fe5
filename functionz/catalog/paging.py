"""Lists that are read a page at a time, so that none is held whole or holds a transaction open."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from functionz import limits
from functionz.catalog import exporting, inputs
from functionz.errors import InvalidInput
from functionz.spec.values import brief
from functionz.store.ids import is_id

T = TypeVar("T")
_BATCH = 100


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None


class Items(Generic[T]):
    """Iterate over all of it, or take one `page`."""

    def __init__(
        self,
        fetch: Callable[[str | None, int], list[T]],
        cursor_of: Callable[[T], str],
        visible: Callable[[T], bool] = lambda item: True,
        limit: int | None = None,
        kind: type[T] | None = None,
    ):
        self._kind = kind
        self._fetch = fetch
        self._cursor_of = cursor_of
        self._visible = visible
        self._limit = None if limit is None else inputs.count(limit)

    def _after(self, cursor: str | None, wanted: int | None) -> Iterator[T]:
        size = min(wanted or _BATCH, _BATCH)
        while True:
            batch = self._fetch(cursor, size)
            yield from filter(self._visible, batch)
            if len(batch) < size:
                return
            cursor, size = self._cursor_of(batch[-1]), _BATCH

    def __iter__(self) -> Iterator[T]:
        return islice(self._after(None, self._limit), self._limit)

    def page(self, limit: int = 50, cursor: str | None = None) -> Page[T]:
        """Up to `limit` items after `cursor`, which is an earlier page's `next`."""
        wanted = inputs.count(limit, limits.PAGE_ITEMS) + 1
        items = list(islice(self._after(cursor or None, wanted), wanted))
        return Page(items[:limit], self._cursor_of(items[limit - 1]) if len(items) > limit else None)

    def where(self, wanted: Callable[[T], bool]) -> "Items[T]":
        """Those of the items that are wanted."""
        visible = self._visible
        return Items(
            self._fetch, self._cursor_of, lambda item: visible(item) and wanted(item), self._limit, self._kind
        )

    def export(self, format: str = "jsonl") -> Iterator[str]:
        """Of executions or audit events: all of them, as lines of `jsonl` or `csv`."""
        inputs.choice(format, tuple(exporting.FORMATS), "format")
        if self._kind is None:
            raise InvalidInput("Only executions and audit events are exported.")
        return exporting.lines(self, self._kind, format)

    def __repr__(self) -> str:
        first = self.page(min(self._limit or 10, 10))
        more = first.next and len(first.items) != self._limit
        return "[" + ",\n ".join([*map(repr, first.items), *(["..."] if more else [])]) + "]"


def bad_cursor(cursor: str) -> InvalidInput:
    return InvalidInput(f"{brief(cursor)} is not a cursor of this list. Pass the `next` of an earlier page.")


def number_cursor(cursor: str | None) -> int:
    if cursor and not (cursor.isdecimal() and len(cursor) < 12 and int(cursor) <= limits.VERSION_NUMBER):
        raise bad_cursor(cursor)
    return int(cursor or 0)


def id_cursor(cursor: str | None) -> str | None:
    if cursor and not is_id(cursor):
        raise bad_cursor(cursor)
    return cursor
