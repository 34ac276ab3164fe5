"""Copies a library to another database."""

from contextlib import closing
from dataclasses import dataclass

from functionz.catalog.access import Caller
from functionz.errors import Conflict
from functionz.parts import Parts
from functionz.settings import Settings
from functionz.store import copying, owners, schema, work
from functionz.store.database import Database, database_url


@dataclass(frozen=True, slots=True)
class Copy:
    database: str
    rows: dict[str, int]


def copy_to(parts: Parts, caller: Caller, url: str) -> Copy:
    """In one transaction. Queued work goes along, so only one of the two libraries may be served afterwards."""
    caller.require_whole("administer")
    parts.keys.check()
    target = Database(database_url(Settings.load(database_url=url or "none")))
    parts.log.catch_up()
    with closing(schema.opened(target)), parts.database.snapshot() as source:
        if any(owners.servers(source).values()):
            raise Conflict(
                "A server or a worker is using this library, and what it did next would be lost. Stop it."
            )
        with target.connect() as connection:
            if not copying.is_empty(connection):
                raise Conflict(f"The library at {target.label} is not empty, and a copy overwrites nothing.")
        tables = dict(copying.rows_by_table(source))
        with target.change() as connection:
            rows = copying.replace_all(connection, schema.HEAD, tables.__getitem__, target.label)
            work.undispatch(connection)
    return Copy(target.label, rows)
