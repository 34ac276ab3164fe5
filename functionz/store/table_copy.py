"""Every row of a library as JSON, and back, on either database. The schema is read from the database itself,
so rows that an earlier release wrote are put into the tables that it had, and are then migrated."""

import base64
import datetime as dt
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa

from functionz.store import schema, tables
from functionz.store.database import EPOCH, Connection, revision
from functionz.values.json_form import Json

# These are about the processes and browsers of one moment.
_PASSING = (tables.processes.name, tables.sessions.name, schema.VERSION_TABLE)
_AT_ONCE = 500
BAD_ROW = sa.exc.StatementError


def _reflected(connection: Connection) -> sa.MetaData:
    metadata = sa.MetaData()
    metadata.reflect(connection, only=lambda name, _: name.startswith(tables.PREFIX))
    return metadata


def _written(value: object) -> Json:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, dt.date) else value


def rows_by_table(connection: Connection) -> Iterator[tuple[str, Iterator[dict[str, Json]]]]:
    """Within a snapshot. A table comes after those that it refers to."""

    def rows(table: sa.Table) -> Iterator[dict[str, Json]]:
        key, page = list(table.primary_key), table.select().order_by(*table.primary_key).limit(_AT_ONCE)
        found = connection.execute(page).mappings().all()
        while found:
            yield from ({str(k): _written(v) for k, v in row.items() if v is not None} for row in found)
            later = sa.tuple_(*key) > tuple(found[-1][column.name] for column in key)
            found = connection.execute(page.where(later)).mappings().all()

    return ((t.name, rows(t)) for t in _reflected(connection).sorted_tables if t.name not in _PASSING)


def is_empty(connection: Connection) -> bool:
    kept = (tables.versions, tables.executions, tables.requests, tables.secrets, tables.tokens)
    return not any(connection.scalar(sa.select(sa.literal(1)).select_from(table).limit(1)) for table in kept)


def _reader(column: sa.Column[Any]) -> Callable[[Any], Any]:
    readers: dict[type, Callable[[Any], Any]] = {
        dt.datetime: dt.datetime.fromisoformat,
        dt.date: dt.date.fromisoformat,
        bytes: base64.b64decode,
    }
    read = readers.get(column.type.python_type, lambda value: value)
    return lambda value: None if value is None else read(value)


def replace_all(
    connection: Connection, at: str, rows_of: Callable[[str], Iterable[dict[str, Json]]], label: str
) -> dict[str, int]:
    """Within `Database.change`: drop the library, and put in its place one whose schema is `at`. Counts the rows."""
    counts: dict[str, int] = {}
    schema.check_known(at, label)
    epoch = revision(connection) // EPOCH + 1
    _reflected(connection).drop_all(connection)
    if is_postgresql := connection.dialect.name == "postgresql":
        connection.exec_driver_sql("DROP FUNCTION IF EXISTS fz_refuse")
    schema.migrate(connection, at)
    for table in (table for table in _reflected(connection).sorted_tables if table.name not in _PASSING):
        readers, rows = {column.name: _reader(column) for column in table.c}, iter(rows_of(table.name))
        connection.execute(table.delete())
        counts[table.name] = 0
        while batch := list(islice(rows, _AT_ONCE)):
            counts[table.name] += len(batch)
            connection.execute(
                table.insert(), [{n: read(row.get(n)) for n, read in readers.items()} for row in batch]
            )
        if is_postgresql and (counted := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, counted.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(counted))))
    schema.migrate(connection, schema.HEAD)
    connection.execute(tables.catalog.update().values(revision=epoch * EPOCH))
    connection.execute(tables.functions.update().values(revision=epoch * EPOCH))
    return counts
