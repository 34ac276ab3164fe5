"""Builds the tables of a restore beside the library, so that calls wait only while those are swapped in.

What a killed restore has left is removed by the next. If that takes away the tables of one that is still running,
that one fails and changes nothing.
"""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from functionz.errors import Unavailable
from functionz.store import table_copy
from functionz.store.database import Connection, Database
from functionz.store.table_copy import RowsOf

Swap = Callable[[Connection], None]
"""Replaces the library with the staged one. Call it within `Database.change`."""

_SCHEMA_PREFIX = "fz_restore_"
_SELECT_STAGING_SCHEMAS = sa.text(
    "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, :prefix) AND pg_has_role(nspowner, 'USAGE')"
)


def staged(database: Database, schema_revision: str, rows_of: RowsOf) -> AbstractContextManager[Swap]:
    """Build a library from rows that have the schema `schema_revision`, and give the function that swaps it in."""
    if database.file:
        return _staged_in_file(database.file, schema_revision, rows_of)
    return _staged_in_schema(database, schema_revision, rows_of)


# SQLite: another file. The library's file may hold other programs' tables too, so it cannot just be replaced.


@contextmanager
def _staged_in_file(library_file: Path, schema_revision: str, rows_of: RowsOf) -> Iterator[Swap]:
    prefix = f".{library_file.name}-restore-"
    for path in library_file.parent.iterdir():
        if path.name.startswith(prefix):
            shutil.rmtree(path, ignore_errors=True)

    with tempfile.TemporaryDirectory(prefix=prefix, dir=library_file.parent) as folder:
        file = Path(folder, "staged.db")
        url = sa.URL.create("sqlite", database=str(file))
        with closing(Database(url)) as staging, staging.write() as connection:
            table_copy.build(connection, schema_revision, rows_of)
            table_names = table_copy.table_names(connection)
        yield partial(_copy_from_file, file, table_names)


def _copy_from_file(file: Path, table_names: list[str], connection: Connection) -> None:
    # A file cannot be detached within the transaction, so this connection is closed afterwards and not used again.
    connection.detach()
    connection.exec_driver_sql("ATTACH DATABASE ? AS staged", (str(file),))
    with table_copy.replacing(connection):
        _create_as_staged(connection, "table")
        _create_as_staged(connection, "index")
        for name in table_names:
            # Between tables that are alike and have no triggers, SQLite copies rows and indexes without decoding them.
            connection.exec_driver_sql(f"INSERT INTO main.{name} SELECT * FROM staged.{name}")
        _create_as_staged(connection, "trigger")


def _create_as_staged(connection: Connection, kind: str) -> None:
    query = sa.text(
        "SELECT sql FROM staged.sqlite_master WHERE type = :kind AND sql IS NOT NULL ORDER BY rowid"
    )
    for statement in connection.scalars(query, {"kind": kind}).all():
        connection.exec_driver_sql(statement)


# PostgreSQL: another schema, from which tables move without being copied.


@contextmanager
def _staged_in_schema(database: Database, schema_revision: str, rows_of: RowsOf) -> Iterator[Swap]:
    _drop_schemas(database, _SCHEMA_PREFIX)
    schema_name = _SCHEMA_PREFIX + uuid.uuid4().hex
    with database.write() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema_name}")
        connection.exec_driver_sql(f"SET LOCAL search_path TO {schema_name}")
        table_copy.build(connection, schema_revision, rows_of)
        table_names = table_copy.table_names(connection)
    try:
        yield partial(_move_from_schema, schema_name, table_names)
    finally:
        with suppress(Unavailable):
            _drop_schemas(database, schema_name)


def _move_from_schema(schema_name: str, table_names: list[str], connection: Connection) -> None:
    target = connection.scalar(sa.text("SELECT quote_ident(current_schema())"))
    with table_copy.replacing(connection):
        for name in table_names:
            connection.exec_driver_sql(f"ALTER TABLE {schema_name}.{name} SET SCHEMA {target}")
        connection.exec_driver_sql(
            f"ALTER FUNCTION {schema_name}.{table_copy.GUARD_FUNCTION} SET SCHEMA {target}"
        )


def _drop_schemas(database: Database, prefix: str) -> None:
    with database.write() as connection:
        for name in connection.scalars(_SELECT_STAGING_SCHEMAS, {"prefix": prefix}).all():
            connection.execute(sa.schema.DropSchema(name, cascade=True, if_exists=True))
