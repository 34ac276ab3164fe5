"""Opens a library's database, migrating it if it is behind."""

import threading

import sqlalchemy as sa

from functionz.errors import Conflict
from functionz.store import reserve
from functionz.store.database import Connection, Database

HEAD = "0008"
"""The newest migration. Knowing it here spares every start the import of Alembic."""

VERSION_TABLE = "fz_alembic_version"
# Alembic keeps the migration in progress in module globals.
_ALEMBIC_LOCK = threading.Lock()


def opened(database: Database) -> Database:
    """Create or upgrade the database's schema, and return the database. If that fails, the database is closed."""
    try:
        database.prepare_file()
        with database.connect() as connection:
            revision = _current_revision(connection)
        if revision != HEAD:
            with database.change() as connection:
                _upgrade(connection, database.label)
    except BaseException:
        database.close()
        raise
    reserve.replenish(database.file)
    return database


def check_known(revision: str | None, label: str) -> None:
    """Raise Conflict if a schema's revision is newer than this release. `label` says where the library is."""
    if revision is not None and revision > HEAD:
        raise Conflict(
            f"The library at {label} was written by a newer functionz (schema {revision}). Upgrade functionz."
        )


def migrate(connection: Connection, revision: str) -> None:
    """Run the migrations up to a revision. Call it within `Database.change`."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "functionz.migrations:")
    with _ALEMBIC_LOCK:
        command.upgrade(config, revision)


def _current_revision(connection: Connection) -> str | None:
    if not connection.dialect.has_table(connection, VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def _upgrade(connection: Connection, label: str) -> None:
    # Asked again, because another process may have migrated while this one waited for its turn.
    revision = _current_revision(connection)
    if revision == HEAD:
        return
    check_known(revision, label)
    migrate(connection, HEAD)
