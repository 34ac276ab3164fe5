"""Opens a library's database, migrating it if it is behind."""

import threading

import sqlalchemy as sa

from functionz.errors import Conflict
from functionz.store import reserve
from functionz.store.database import Connection, Database

HEAD = "0002"
"""The newest migration. Knowing it here spares every start the import of Alembic."""

VERSION_TABLE = "fz_alembic_version"
# Alembic keeps the migration in progress in module globals.
_ALEMBIC = threading.Lock()


def opened(database: Database) -> Database:
    try:
        database.prepare_file()
        with database.connect() as connection:
            current = _current(connection)
        if current != HEAD:
            with database.change() as connection:
                _upgrade(connection, database.label)
    except BaseException:
        database.close()
        raise
    reserve.keep(database.file)
    return database


def _current(connection: Connection) -> str | None:
    if not connection.dialect.has_table(connection, VERSION_TABLE):
        return None
    return connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))  # type: ignore[no-any-return]


def _upgrade(connection: Connection, label: str) -> None:
    # Asked again, because another process may have migrated while this one waited for its turn.
    current = _current(connection)
    if current == HEAD:
        return
    check_known(current, label)
    migrate(connection, HEAD)


def check_known(revision: str | None, label: str) -> None:
    if revision is not None and revision > HEAD:
        raise Conflict(
            f"The library at {label} was written by a newer functionz (schema {revision}). Upgrade functionz."
        )


def migrate(connection: Connection, revision: str) -> None:
    """Within `Database.change`."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "functionz.migrations:")
    with _ALEMBIC:
        command.upgrade(config, revision)
