"""Reads rows in batches that are bounded in bytes as well as in number, since one row may hold megabytes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from functionz import limits
from functionz.records.pages import Batch
from functionz.store.database import Connection, is_postgresql

T = TypeVar("T")


def read_batch(
    connection: Connection,
    query: sa.Select[Any],
    payloads: Sequence[sa.ColumnElement[Any]],
    limit: int,
    read: Callable[[sa.Select[Any]], list[T]],
    weight: sa.ColumnElement[Any] | None = None,
) -> Batch[T]:
    """Read up to `limit` rows of an ordered query, ending with the row at which the `payloads` fill a page.

    `read` runs the query once it has its limit, and turns the rows into items. A row whose `weight` is not NULL
    counts as that many towards the limit.
    """
    size = 0
    if limit > 1:
        limit, size = _measure(connection, query, payloads, limit, weight)
    items = read(query.limit(limit))
    return Batch(items, more=len(items) == limit, size=size)


def _measure(
    connection: Connection,
    query: sa.Select[Any],
    payloads: Sequence[sa.ColumnElement[Any]],
    limit: int,
    weight: sa.ColumnElement[Any] | None,
) -> tuple[int, int]:
    """Return how many rows may be read, and how many bytes their payloads take."""
    # PostgreSQL knows this length without reading the value. SQLite measures a row only when it is fetched.
    length = sa.func.octet_length if is_postgresql(connection) else sa.func.length
    weight = sa.null() if weight is None else weight
    lengths_query = query.with_only_columns(weight, *map(length, payloads)).limit(limit)
    size = 0
    total_weight = 0
    with connection.execute(lengths_query) as rows:
        for count, (row_weight, *lengths) in enumerate(rows, 1):
            # The length of NULL is NULL.
            size += sum(filter(None, lengths))
            total_weight += row_weight or 1
            if size >= limits.PAGE_BYTES or total_weight >= limit:
                return count, size
    return limit, size
