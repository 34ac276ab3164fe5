"""Reads rows in batches that are bounded in bytes as well as in number, since one row may hold megabytes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from functionz import limits
from functionz.records.pages import Batch
from functionz.store.database import Connection

T = TypeVar("T")


def read_batch(
    connection: Connection,
    query: sa.Select[Any],
    payloads: Sequence[sa.ColumnElement[Any]],
    limit: int,
    read: Callable[[sa.Select[Any]], list[T]],
) -> Batch[T]:
    """Read up to `limit` rows of an ordered query, ending with the row at which the `payloads` fill a page."""
    size = 0
    if limit > 1:
        limit, size = _measure(connection, query, payloads, limit)
    items = read(query.limit(limit))
    return Batch(items, len(items) == limit, size)


def _measure(
    connection: Connection, query: sa.Select[Any], payloads: Sequence[sa.ColumnElement[Any]], limit: int
) -> tuple[int, int]:
    """How many rows may be read, and how many bytes their payloads take."""
    # PostgreSQL knows this length without reading the value. SQLite measures a row only when it is fetched.
    length = sa.func.octet_length if connection.dialect.name == "postgresql" else sa.func.length
    size = 0
    with connection.execute(query.with_only_columns(*map(length, payloads)).limit(limit)) as measured:
        for count, lengths in enumerate(measured, 1):
            size += sum(filter(None, lengths))
            if size >= limits.PAGE_BYTES:
                return count, size
    return limit, size
