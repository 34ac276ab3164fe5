"""Gives the unused pages of a SQLite file back to the disk. On PostgreSQL, that is the server's business."""

import shutil
from contextlib import suppress

from functionz.errors import DiskFull
from functionz.store import disk
from functionz.store.database import Connection, Database
from functionz.store.pacer import Pacer

# What `PRAGMA auto_vacuum` answers for a file that can shrink in steps.
_AUTO_VACUUM_INCREMENTAL = 2
# Calls wait while a step is written. A step shrinks to one page on a disk that has no room for more.
_PAGES_PER_STEP = 256
_STEP_DIVISOR = 4
# Writers wait for as long as a checkpoint waits for readers.
_WAIT_FOR_READERS_MS = 200


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def has_unused_pages(database: Database) -> bool:
    """Return whether the file holds space that deleted rows have left."""
    if database.file is None:
        return False
    with database.connect() as connection:
        return _pragma(connection, "freelist_count") > 0


def _checkpoint(database: Database) -> bool:
    """Move SQLite's log into the database, and empty it. Return False if a reader prevents that."""
    if database.file is None:
        return True
    with database.maintenance() as connection:
        # This one lets others write meanwhile, and leaves little for the next, which does not.
        _pragma(connection, "wal_checkpoint(PASSIVE)")
        usual_timeout = _pragma(connection, "busy_timeout")
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_WAIT_FOR_READERS_MS}")
        try:
            was_blocked = _pragma(connection, "wal_checkpoint(TRUNCATE)")
            return not was_blocked
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={usual_timeout}")


def free_log(database: Database) -> None:
    """Give the space of SQLite's log back, unless a reader or a full disk prevents that."""
    with suppress(DiskFull):
        _checkpoint(database)


def scrub(database: Database) -> bool:
    """Rewrite SQLite's files without what was deleted. Return False if a reader keeps the old log in place."""
    if database.file is None:
        return True
    with database.maintenance() as connection:
        connection.exec_driver_sql("VACUUM")
        was_blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        return not was_blocked


def can_shrink_in_steps(database: Database) -> bool:
    """Return whether the file can shrink in steps. One that was made without `auto_vacuum` must be rewritten."""
    if database.file is None:
        return False
    with database.snapshot() as connection:
        # A connection learns of the setting when it reads the file.
        _pragma(connection, "freelist_count")
        return _pragma(connection, "auto_vacuum") == _AUTO_VACUUM_INCREMENTAL


def shrink(database: Database) -> bool:
    """Cut off the unused pages. Raises DiskFull. Return False if a reader keeps the file at its size for now."""
    if can_shrink_in_steps(database):
        _shrink_in_steps(database)
    elif has_unused_pages(database):
        _rewrite(database)
    return _checkpoint(database)


def _shrink_in_steps(database: Database) -> None:
    pages = _PAGES_PER_STEP
    pacer = Pacer(database)
    while has_unused_pages(database):
        try:
            _free_pages(database, pages)
            pacer.pause_if_due()
        except DiskFull:
            free_log(database)
            if pages == 1:
                raise
            pages //= _STEP_DIVISOR


def _free_pages(database: Database, limit: int) -> None:
    with database.write() as connection:
        unused_pages = _pragma(connection, "freelist_count")
        for _ in range(min(limit, unused_pages)):
            # Python's driver takes only this statement's first step, which frees one page.
            connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()


def _rewrite(database: Database) -> None:
    """Rewrite the whole file, once, so that it shrinks in steps from now on. That needs room for what stays."""
    free_log(database)
    try:
        with database.maintenance() as connection:
            used_pages = _pragma(connection, "page_count") - _pragma(connection, "freelist_count")
            needed_bytes = used_pages * _pragma(connection, "page_size")
            if database.file and shutil.disk_usage(database.file.parent).free < needed_bytes:
                raise disk.full(database.file)
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("VACUUM")
    except DiskFull:
        free_log(database)
        raise
