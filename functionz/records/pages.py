"""Lists that are read a page at a time, so that none is held whole or holds a transaction open."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic, TypeVar

from functionz import limits
from functionz.errors import InvalidInput
from functionz.records import log_export
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.ids import is_id

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, slots=True)
class Batch(Generic[T]):
    """The rows that one query has read."""

    items: list[T]
    more: bool
    """Whether further rows may follow."""
    size: int = 0
    """The bytes that the items' payloads take in the database. A batch that is asked for one row is not measured."""

    def map(self, change: Callable[[T], U]) -> "Batch[U]":
        """Return the same batch with each item changed."""
        return Batch([change(item) for item in self.items], self.more, self.size)


_BATCH = 100
_SHOWN_IN_REPR = 10


@dataclass(frozen=True)
class Page(Generic[T]):
    """A part of a list. `next` is the cursor of the following page, or None after the last."""

    items: list[T]
    next: str | None


def _as_it_is(item: T) -> T:
    return item


class Items(Generic[T]):
    """A list that is read as it is used. Iterate over all of it, or take one `page`."""

    def __init__(
        self,
        fetch: Callable[[str | None, int], list[T] | Batch[T]],
        cursor_of: Callable[[T], str],
        visible: Callable[[T], bool] = lambda item: True,
        limit: int | None = None,
        kind: type[T] | None = None,
        parse: Callable[[T], T] = _as_it_is,
    ):
        """Describe how the list is read.

        Args:
            fetch: Reads up to a number of items after a cursor.
            cursor_of: Gives the cursor at which the list goes on after an item.
            visible: Says whether an item that was read belongs in the list.
            limit: The most items that iterating gives.
            kind: The dataclass of the items, if they can be exported.
            parse: Completes an item that is handed out.
        """
        self._kind = kind
        self._fetch = fetch
        self._cursor_of = cursor_of
        self._visible = visible
        self._limit = None if limit is None else inputs.count(limit)
        self._parse = parse

    def _batches(self, cursor: str | None, wanted: int | None) -> Iterator[Batch[T]]:
        count = min(wanted or _BATCH, _BATCH)
        while True:
            batch = self._fetch(cursor, count)
            if isinstance(batch, list):
                batch = Batch(batch, more=len(batch) == count)
            yield batch
            if not batch.more:
                return
            cursor = self._cursor_of(batch.items[-1])
            count = _BATCH

    def __iter__(self) -> Iterator[T]:
        all_items = chain.from_iterable(batch.items for batch in self._batches(None, self._limit))
        visible = filter(self._visible, all_items)
        return map(self._parse, islice(visible, self._limit))

    def page(self, limit: int = 50, cursor: str | None = None) -> Page[T]:
        """Return up to `limit` items after `cursor`, which is an earlier page's `next`.

        A page of large items ends early, so only a `next` of None means that the list has ended.
        """
        # One more is read, to see whether another page follows.
        wanted = inputs.count(limit, limits.PAGE_ITEMS) + 1
        items: list[T] = []
        size = 0
        for batch in self._batches(cursor or None, wanted):
            if size >= limits.PAGE_BYTES:
                # This page is full, and is only looking for an item that would begin the next.
                limit = min(limit, len(items))
            shown = list(islice(filter(self._visible, batch.items), wanted - len(items)))
            items += shown
            if shown:
                size += batch.size
            if len(items) > limit:
                break
        following = self._cursor_of(items[limit - 1]) if len(items) > limit else None
        return Page([self._parse(item) for item in items[:limit]], following)

    def where(self, wanted: Callable[[T], bool]) -> "Items[T]":
        """Return the list of only those items that meet a condition."""
        narrowed = copy.copy(self)
        narrowed._visible = lambda item: self._visible(item) and wanted(self._parse(item))
        return narrowed

    def export(self, format: str = "jsonl") -> Iterator[str]:
        """Yield all the items as lines of `jsonl` or `csv`. Only executions and audit events are exported."""
        inputs.choice(format, tuple(log_export.FORMATS), "format")
        if self._kind is None:
            raise InvalidInput("Only executions and audit events are exported.")
        return log_export.lines(without_parsing(self), self._kind, format)

    def __repr__(self) -> str:
        first = self.page(min(self._limit or _SHOWN_IN_REPR, _SHOWN_IN_REPR))
        lines = [repr(item) for item in first.items]
        if first.next and len(first.items) != self._limit:
            lines.append("...")
        return "[" + ",\n ".join(lines) + "]"


def newest_first(lists: Sequence[Items[T]]) -> Items[T]:
    """Return the items of several lists as one. Each must be ordered by falling cursors, as identifiers are."""
    first = lists[0]

    def fetch(cursor: str | None, size: int) -> Batch[T]:
        pages = [without_parsing(items).page(size, cursor) for items in lists]
        # Beyond the end of a page that has a next one, that list may have items which were not read.
        known_until = max((page.next for page in pages if page.next), default="")
        found = [item for page in pages for item in page.items if first._cursor_of(item) >= known_until]
        return Batch(sorted(found, key=first._cursor_of, reverse=True), more=bool(known_until))

    return Items(fetch, first._cursor_of, kind=first._kind, parse=first._parse)


def without_parsing(items: Items[T]) -> Items[T]:
    """Return the same items with their large payloads left as text, for `record_text` to write out."""
    unparsed = copy.copy(items)
    unparsed._parse = _as_it_is
    return unparsed


def bad_cursor(cursor: str) -> InvalidInput:
    """Return the error for a cursor that does not belong to a list."""
    return InvalidInput(f"{brief(cursor)} is not a cursor of this list. Pass the `next` of an earlier page.")


def number_cursor(cursor: str | None) -> int:
    """Read the cursor of a list that is ordered by a number. With none, return 0."""
    if not cursor:
        return 0
    # The length is checked first, because a very long number is slow to read.
    if not cursor.isdecimal() or len(cursor) >= 12 or int(cursor) > limits.VERSION_NUMBER:
        raise bad_cursor(cursor)
    return int(cursor)


def id_cursor(cursor: str | None) -> str | None:
    """Check and return the cursor of a list that is ordered by identifier."""
    if cursor and not is_id(cursor):
        raise bad_cursor(cursor)
    return cursor
