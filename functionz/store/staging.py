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
from functionz.store.tables import terms

Swap = Callable[[Connection], None]
"""Replaces the library with the staged one. Call it within `Database.change`."""

_SCHEMA_PREFIX = "fz_restore_"
# It is not the prefix of the library's tables, so a backup leaves such a copy out.
_TERMS_COPY_PREFIX = "functionz_restored_terms_"
_SELECT_TERMS_COPIES = sa.text(
    "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name GLOB :pattern"
)
_SELECT_STAGING_SCHEMAS = sa.text(
    "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, :prefix) AND pg_has_role(nspowner, 'USAGE')"
)


def staged(database: Database, schema_revision: str, rows_of: RowsOf) -> AbstractContextManager[Swap]:
    """Build a library from rows that have the schema `schema_revision`, and give the function that swaps it in."""
    if database.file:
        return _staged_in_file(database, database.file, schema_revision, rows_of)
    return _staged_in_schema(database, schema_revision, rows_of)


# SQLite: another file. The library's file may hold other programs' tables too, so it cannot just be replaced.


@contextmanager
def _staged_in_file(
    database: Database, library_file: Path, schema_revision: str, rows_of: RowsOf
) -> Iterator[Swap]:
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
        terms_copy = _TERMS_COPY_PREFIX + uuid.uuid4().hex
        try:
            with database.write() as connection:
                _attach(connection, file)
                _copy_terms_ahead(connection, terms_copy)
            yield partial(_copy_from_file, file, table_names, terms_copy)
        finally:
            with suppress(Unavailable), database.write() as connection:
                connection.exec_driver_sql(f"DROP TABLE IF EXISTS {terms_copy}")


def _attach(connection: Connection, file: Path) -> None:
    # A file cannot be detached within the transaction, so this connection is closed afterwards and not used again.
    connection.detach()
    connection.exec_driver_sql("ATTACH DATABASE ? AS staged", (str(file),))


def _copy_terms_ahead(connection: Connection, copy_name: str) -> None:
    """Copy the search index under another name, which shortens the swap by about 40%.

    The other large table cannot be copied ahead, because SQLite cannot rename its indexes.
    """
    for leftover in connection.scalars(_SELECT_TERMS_COPIES, {"pattern": f"{_TERMS_COPY_PREFIX}*"}).all():
        connection.exec_driver_sql(f"DROP TABLE {leftover}")
    query = sa.text("SELECT sql FROM staged.sqlite_master WHERE name = :name")
    statement = connection.execute(query, {"name": terms.name}).scalar_one()
    connection.exec_driver_sql(statement.replace(terms.name, copy_name, 1))
    connection.exec_driver_sql(f"INSERT INTO main.{copy_name} SELECT * FROM staged.{terms.name}")


def _copy_from_file(file: Path, table_names: list[str], terms_copy: str, connection: Connection) -> None:
    _attach(connection, file)
    with table_copy.replacing(connection):
        # Otherwise SQLite would check, and could stumble on, the views of other programs.
        connection.exec_driver_sql("PRAGMA legacy_alter_table=ON")
        connection.exec_driver_sql(f"ALTER TABLE main.{terms_copy} RENAME TO {terms.name}")
        _create_as_staged(connection, "table")
        _create_as_staged(connection, "index")
        for name in table_names:
            # Between tables that are alike and have no triggers, SQLite copies rows and indexes without decoding them.
            if name != terms.name:
                connection.exec_driver_sql(f"INSERT INTO main.{name} SELECT * FROM staged.{name}")
        _create_as_staged(connection, "trigger")


def _create_as_staged(connection: Connection, kind: str) -> None:
    query = sa.text(
        "SELECT sql FROM staged.sqlite_master WHERE type = :kind AND name != :copied AND sql IS NOT NULL ORDER BY rowid"
    )
    for statement in connection.scalars(query, {"kind": kind, "copied": terms.name}).all():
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
