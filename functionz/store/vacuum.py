"""Gives the unused pages of a SQLite file back to the disk. On PostgreSQL, that is the server's business."""

import shutil
from contextlib import suppress

from functionz.errors import DiskFull
from functionz.store import disk
from functionz.store.database import Connection, Database

_INCREMENTAL = 2
# Calls wait while a step is written. A step shrinks to one page on a disk that has no room for more.
_PAGES_A_STEP = 256
# Writers wait for as long as a checkpoint waits for readers.
_READERS_MILLISECONDS = 200


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def has_unused_pages(database: Database) -> bool:
    if database.file is None:
        return False
    with database.connect() as connection:
        return _pragma(connection, "freelist_count") > 0


def _checkpoint(database: Database) -> bool:
    """Move SQLite's log into the database, and empty it. Return False if a reader prevents that."""
    if database.file is None:
        return True
    with database.maintenance() as connection:
        patience = _pragma(connection, "busy_timeout")
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_READERS_MILLISECONDS}")
        try:
            return not _pragma(connection, "wal_checkpoint(TRUNCATE)")
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={patience}")


def free_log(database: Database) -> None:
    """Give the space of SQLite's log back, unless a reader or a full disk prevents that."""
    with suppress(DiskFull):
        _checkpoint(database)


def can_shrink_in_steps(database: Database) -> bool:
    """False for a file that was made without `auto_vacuum`, until it has been rewritten."""
    if database.file is None:
        return False
    with database.snapshot() as connection:
        # A connection learns of the setting when it reads the file.
        _pragma(connection, "freelist_count")
        return _pragma(connection, "auto_vacuum") == _INCREMENTAL


def shrink(database: Database) -> bool:
    """Cut off the unused pages. Raises DiskFull. Return False if a reader keeps the file at its size for now."""
    if can_shrink_in_steps(database):
        _shrink_in_steps(database)
    elif has_unused_pages(database):
        _rewrite(database)
    return _checkpoint(database)


def _shrink_in_steps(database: Database) -> None:
    pages = _PAGES_A_STEP
    while has_unused_pages(database):
        try:
            with database.write() as connection:
                for _ in range(min(pages, _pragma(connection, "freelist_count"))):
                    # Python's driver takes only this statement's first step, which frees one page.
                    connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
        except DiskFull:
            free_log(database)
            if pages == 1:
                raise
            pages //= 4


def _rewrite(database: Database) -> None:
    """Rewrite the whole file, once, so that it shrinks in steps from now on. That needs room for what stays."""
    free_log(database)
    try:
        with database.maintenance() as connection:
            pages = _pragma(connection, "page_count") - _pragma(connection, "freelist_count")
            needed = pages * _pragma(connection, "page_size")
            if database.file and shutil.disk_usage(database.file.parent).free < needed:
                raise disk.full(database.file)
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("VACUUM")
    except DiskFull:
        free_log(database)
        raise
