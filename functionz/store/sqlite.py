"""Opens connections to a SQLite file, also when its disk is full."""

import sqlite3
from pathlib import Path
from typing import Any

from functionz.errors import Unavailable
from functionz.store import disk
from functionz.store.reserve import largest_reserve

# The first that has RETURNING.
_OLDEST_VERSION = (3, 35)
_PAGE_BYTES = 4096
# Each checkpoint syncs the disk twice. At SQLite's default of 1,000 pages, that takes a tenth of a quick call's time.
_MAX_LOG_PAGES = 4000
# An extended result code has its primary code in the lowest byte.
_PRIMARY_CODE_MASK = 0xFF


def check_version() -> None:
    """Raise Unavailable if this Python's SQLite is too old for a library."""
    if sqlite3.sqlite_version_info >= _OLDEST_VERSION:
        return
    major, minor = _OLDEST_VERSION
    raise Unavailable(
        f"This Python has SQLite {sqlite3.sqlite_version}, and functionz needs {major}.{minor} or later. "
        "Use a Python that brings a newer one, as those of uv and conda-forge do, "
        "or set FUNCTIONZ_DATABASE_URL to a PostgreSQL database."
    )


class Connector:
    """Opens and configures the connections to one file. A `durable` one syncs the disk at every commit."""

    def __init__(self, file: Path, durable: bool):
        self._file = file
        self._durable = durable
        self.has_read_only_connections = False
        """Whether connections may be open that can only read. They must be closed before a write."""

    def connect(
        self, dialect: Any, record: Any, arguments: Any, options: dict[str, Any]
    ) -> sqlite3.Connection:
        """Open a connection, as SQLAlchemy's `do_connect` event. On a full disk it may be able only to read."""
        try:
            return self._open(str(self._file), options)
        except sqlite3.Error as error:
            if not self.is_disk_full(error):
                raise
        # A first connection needs 32 KiB for the log's index. With `readonly_shm`, SQLite keeps that in memory,
        # and still takes the locks that make it safe for another process to begin writing.
        self.has_read_only_connections = True
        read_only_uri = f"{self._file.as_uri()}?mode=ro&readonly_shm=1"
        return self._open(read_only_uri, options | {"uri": True})

    def _open(self, name: str, options: dict[str, Any]) -> sqlite3.Connection:
        connection: sqlite3.Connection = sqlite3.connect(name, **options)
        try:
            self._configure(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _configure(self, connection: sqlite3.Connection) -> None:
        synchronous = "FULL" if self._durable else "NORMAL"
        # This is the first statement that reads the file.
        connection.execute(f"PRAGMA synchronous={synchronous}")
        connection.execute("PRAGMA foreign_keys=ON")
        # 512 KiB. Each connection has a cache of its own, which any other's write empties.
        connection.execute("PRAGMA cache_size=-512")
        # Some builds overwrite every freed page, so deleting would need as much space as it frees.
        connection.execute("PRAGMA secure_delete=FAST")
        # On a small disk the log must stay small enough for the reserve to take it in.
        quarter_of_reserve = largest_reserve(self._file.parent) // 4
        log_pages = min(_MAX_LOG_PAGES, quarter_of_reserve // _PAGE_BYTES + 1)
        connection.execute(f"PRAGMA wal_autocheckpoint={log_pages}")
        connection.execute(f"PRAGMA journal_size_limit={2 * log_pages * _PAGE_BYTES}")

    def is_disk_full(self, error: BaseException) -> bool:
        """Return whether a full disk caused a driver's error. SQLite reports some of those as other faults."""
        code = int(getattr(error, "sqlite_errorcode", 0)) & _PRIMARY_CODE_MASK
        if code == sqlite3.SQLITE_READONLY:
            # A connection that was opened beside a read-only one is read-only too.
            self.has_read_only_connections = True
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            return disk.is_full(self._file.parent)
        return code == sqlite3.SQLITE_FULL
