"""Alembic's entry point: runs on the connection that a library hands in, or else opens the configured one."""

from typing import Any

import sqlalchemy as sa
from alembic import context

from functionz.settings import Settings
from functionz.store import tables
from functionz.store.database import Connection, Database
from functionz.store.schema import VERSION_TABLE
from functionz.store.urls import database_url

for table in tables.metadata.tables.values():
    for index in table.indexes:
        index.dialect_options["postgresql"]["where"] = index.dialect_options["sqlite"]["where"]


def _is_ours(name: str | None, kind: str, parents: Any) -> bool:
    return kind != "table" or (name or "").startswith(tables.PREFIX)


def _render(kind: str, item: Any, autogenerate: Any) -> Any:
    """Migrations name plain column types, so that they never depend on today's code."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, sa.TypeDecorator) else False


def _migrate(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=tables.metadata,
        version_table=VERSION_TABLE,
        include_name=_is_ours,
        render_item=_render,
    )
    context.run_migrations()


if (given := context.config.attributes.get("connection")) is not None:
    _migrate(given)
else:
    database = Database(database_url(Settings.load()))
    database.prepare_file()
    with database.change() as opened:
        _migrate(opened)
    database.close()
