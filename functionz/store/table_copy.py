"""Reads every row of a library as JSON, and writes such rows back, on either database.

The schema is read from the database itself. So rows that an earlier release wrote are put into the tables that
it had, and are then migrated.
"""

import base64
import datetime as dt
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import sqlalchemy as sa

from functionz.store import schema, tables
from functionz.store.database import EPOCH, Connection, is_postgresql, revision
from functionz.values.json_form import Json

BAD_ROW = sa.exc.StatementError
"""What `build` raises for a row that its table does not take."""

JsonRow = dict[str, Json]
"""A row's values by column name, without those that are NULL."""
RowsOf = Callable[[str], Iterable[JsonRow]]
"""Gives a table's rows by its name."""

GUARD_FUNCTION = "fz_refuse"
"""On PostgreSQL, the migrations make this function for the triggers that keep versions immutable."""

# Processes and sessions belong to one moment, and the migrations write the schema's revision.
_UNCOPIED_TABLES = (tables.processes.name, tables.sessions.name, schema.VERSION_TABLE)
_BATCH_SIZE = 500
_DECODERS: dict[type, Callable[[Any], Any]] = {
    dt.datetime: dt.datetime.fromisoformat,
    dt.date: dt.date.fromisoformat,
    bytes: base64.b64decode,
}


def is_empty(connection: Connection) -> bool:
    """Return whether the library has no version, execution, request, secret or token."""
    for table in (tables.versions, tables.executions, tables.requests, tables.secrets, tables.tokens):
        if connection.scalar(sa.select(sa.literal(1)).select_from(table).limit(1)):
            return False
    return True


def rows_by_table(connection: Connection) -> Iterator[tuple[str, Iterator[JsonRow]]]:
    """Return each table's name with its rows. A table comes after those that it refers to.

    The rows are read as they are iterated over, so use them within one snapshot.
    """
    return ((table.name, _read_rows(connection, table)) for table in _copied_tables(connection))


def table_names(connection: Connection) -> list[str]:
    """Return the name of each of the library's tables, after those that it refers to."""
    return [table.name for table in _reflect(connection).sorted_tables]


def replace_all(connection: Connection, schema_revision: str, rows_of: RowsOf, label: str) -> dict[str, int]:
    """Replace the library in place, as `build` makes one. Call it within `Database.change`.

    `label` says in an error where the rows are from.
    """
    schema.check_known(schema_revision, label)
    with replacing(connection):
        return build(connection, schema_revision, rows_of)


@contextmanager
def replacing(connection: Connection) -> Iterator[None]:
    """Drop the library's tables, for the block to put others in their place. Every cache is then stale."""
    next_epoch = revision(connection) // EPOCH + 1
    _drop_library(connection)
    yield
    connection.execute(tables.catalog.update().values(revision=next_epoch * EPOCH))
    connection.execute(tables.functions.update().values(revision=next_epoch * EPOCH))


def build(connection: Connection, schema_revision: str, rows_of: RowsOf) -> dict[str, int]:
    """Make a library's tables from rows that have the schema `schema_revision`, and return each table's row count."""
    schema.migrate(connection, schema_revision)
    counts = {}
    for table in _copied_tables(connection):
        counts[table.name] = _fill_table(connection, table, rows_of(table.name))
        _reset_sequence(connection, table)
    schema.migrate(connection, schema.HEAD)
    return counts


def _reflect(connection: Connection) -> sa.MetaData:
    metadata = sa.MetaData()
    metadata.reflect(connection, only=lambda name, _: name.startswith(tables.PREFIX))
    return metadata


def _copied_tables(connection: Connection) -> list[sa.Table]:
    return [table for table in _reflect(connection).sorted_tables if table.name not in _UNCOPIED_TABLES]


def _read_rows(connection: Connection, table: sa.Table) -> Iterator[JsonRow]:
    key_columns = list(table.primary_key)
    first_batch = table.select().order_by(*key_columns).limit(_BATCH_SIZE)
    query = first_batch
    while rows := connection.execute(query).mappings().all():
        for row in rows:
            yield {str(name): _encode(value) for name, value in row.items() if value is not None}
        last_key = tuple(rows[-1][column.name] for column in key_columns)
        query = first_batch.where(sa.tuple_(*key_columns) > last_key)


def _encode(value: Any) -> Json:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, dt.date):
        return value.isoformat()
    scalar: Json = value
    return scalar


def _drop_library(connection: Connection) -> None:
    _reflect(connection).drop_all(connection)
    if is_postgresql(connection):
        connection.exec_driver_sql(f"DROP FUNCTION IF EXISTS {GUARD_FUNCTION}")


def _fill_table(connection: Connection, table: sa.Table, rows: Iterable[JsonRow]) -> int:
    """Insert the rows in place of any that a migration made, and return their number."""
    decoders = {column.name: _DECODERS.get(column.type.python_type) for column in table.c}
    remaining = iter(rows)
    connection.execute(table.delete())
    count = 0
    while batch := list(islice(remaining, _BATCH_SIZE)):
        count += len(batch)
        connection.execute(table.insert(), [_decode(row, decoders) for row in batch])
    return count


def _decode(row: JsonRow, decoders: dict[str, Callable[[Any], Any] | None]) -> dict[str, Any]:
    decoded = {}
    for name, decode in decoders.items():
        value = row.get(name)
        if decode and value is not None:
            value = decode(value)
        decoded[name] = value
    return decoded


def _reset_sequence(connection: Connection, table: sa.Table) -> None:
    """Make PostgreSQL number new rows after those that were inserted. SQLite does so by itself."""
    if not is_postgresql(connection):
        return
    column = table.autoincrement_column
    if column is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
