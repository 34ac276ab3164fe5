"""Copies a library to another database."""

from contextlib import closing

from functionz.access.keys import Keys
from functionz.audit.audit_log import AuditLog
from functionz.errors import Conflict
from functionz.records.transfer import Copy
from functionz.settings import Settings
from functionz.store import processes, schema, table_copy, unfinished
from functionz.store.database import Database
from functionz.store.urls import database_url


def copy_to(database: Database, keys: Keys, audit_log: AuditLog, url: str) -> Copy:
    """Copy every table to the empty database at `url`, in one transaction.

    Queued work goes along, so only one of the two libraries may be served afterwards.
    """
    keys.check()
    # An empty URL would mean the default database. "none" is no URL, and so is refused.
    target_settings = Settings.load(database_url=url or "none")
    target = Database(database_url(target_settings))
    audit_log.catch_up()
    with closing(schema.opened(target)), database.snapshot() as source:
        if any(processes.servers(source).values()):
            raise Conflict(
                "A server or a worker is using this library, and what it did next would be lost. Stop it."
            )
        with target.connect() as connection:
            if not table_copy.is_empty(connection):
                raise Conflict(f"The library at {target.label} is not empty, and a copy overwrites nothing.")
        rows_by_table = dict(table_copy.rows_by_table(source))
        with target.change() as connection:
            row_counts = table_copy.replace_all(
                connection, schema.HEAD, lambda table: rows_by_table[table], target.label
            )
            unfinished.undispatch(connection)
    return Copy(target.label, row_counts)
