"""Connections and transactions. A driver's error goes no further than this module."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from functionz.errors import DiskFull, InvalidInput, Unavailable
from functionz.settings import Settings
from functionz.store import disk, reserve, tables
from functionz.store.compiled_statements import Direct, Row
from functionz.store.sqlite import Connector
from functionz.store.working_copy import finish_writing_back

Connection = sa.Connection
Seal = Callable[[Connection, dict[str, list[str]]], None]

EPOCH = 2**40
"""A restore raises the catalog's revision to the next multiple of this. What changed within one can be asked."""

_BUSY_SECONDS = 30
_CONNECT_SECONDS = 10
_RESTART_SECONDS = 30
# A full disk seldom mends by itself, but a pruning that is under way may make room.
_FULL_DISK_SECONDS = 5
# For this long after a full disk has refused a write, the next one is expected to fail too.
_LATELY_SECONDS = 10
_POSTGRESQL_DISK_FULL = "53100"
_POSTGRESQL_FULL = (
    "The disk of the PostgreSQL server is full. Free some space on it, "
    "and then remove old executions with `functionz prune --before 30d`."
)
# Any number, as long as every process takes the same one: "fz" in ASCII.
_CATALOG_LOCK = 0x667A
_CHAIN_LOCK = _CATALOG_LOCK + 1
_TO_SEAL = "functionz.to_seal"
_REVISION = sa.select(tables.catalog.c.revision)
_DIRECT_REVISION = Direct(_REVISION)
_KEPT = 8
_INHERITED: list[Any] = []
T = TypeVar("T")


class DatabaseAway(Unavailable):
    """Its message names the database, which is for an operator to know."""


def database_url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.home / "functionz.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in f"{url.host}{url.database}":
            raise InvalidInput("The database URL has a second @. In a password, write it as %40.")
        if not str(url.query.get("port", 0)).isdecimal():
            raise InvalidInput("The port in the database URL must be one number.")
        # Or else a database that was made under the C locale gives bytes for text.
        return url.set(drivername="postgresql+psycopg").update_query_dict({"client_encoding": "utf8"})
    if url.drivername == "sqlite" and url.database and url.database != ":memory:":
        return url.set(database=str(Path(url.database).expanduser().absolute()))
    raise InvalidInput(
        "A database URL, such as FUNCTIONZ_DATABASE_URL, must be sqlite:///<file> or postgresql://<user>@<host>/<name>."
    )


class Database:
    """The driver is in autocommit, and transactions are begun by hand: only so can SQLite be given
    BEGIN IMMEDIATE, without which a writer that has already read fails instead of waiting."""

    def __init__(self, url: sa.URL, durable: bool = False, connections: int = 40, seal: Seal | None = None):
        """`seal` is called before a commit, with the records that were named to `seal_at_commit`."""
        self.url = url.render_as_string(hide_password=False)
        self.file = Path(url.database) if url.drivername == "sqlite" and url.database else None
        self.label = str(self.file) if self.file else str(url.set(drivername="postgresql", query={}))
        self.port = (
            None if self.file else int(url.port or str(url.query.get("port", os.environ.get("PGPORT", 5432))))
        )
        patience = {"timeout": _BUSY_SECONDS} if self.file else {"connect_timeout": _CONNECT_SECONDS}
        self._engine = sa.create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            connect_args=patience,
            pool_size=connections // 2,
            max_overflow=connections - connections // 2,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._connector: Connector | None = None
        if self.file:
            self._connector = Connector(self.file, durable)
            sa.event.listen(self._engine, "do_connect", self._connector.connect)
        self._refused_write_at = -math.inf
        self._seal = seal
        self._dialect = self._engine.dialect.name
        self._kept: list[Any] = []
        self._own_by_this_process()
        weakref.finalize(self, _dispose, self._engine, self._kept, os.getpid())

    def _own_by_this_process(self) -> None:
        self._pid = os.getpid()
        # SQLite waits for a busy database by sleeping. Threads of one process queue here instead.
        self._turn: AbstractContextManager[Any] = threading.RLock() if self.file else nullcontext()

    def prepare_file(self) -> None:
        """Create the SQLite file, readable by its owner alone, and put it in WAL mode."""
        if self.file is None:
            return
        try:
            if not self.file.exists():
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Outside the lock nothing opens the file: the switch fails, without waiting, if it is in use.
            with _file_lock(self.file):
                if not self.file.exists():
                    self.file.touch(mode=0o600)
                finish_writing_back(self.file)
                with self.connect() as connection:
                    if self.file.stat().st_size == 0:
                        # So that pruning can shrink the file without rewriting it.
                        connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        except OSError as error:
            if disk.is_full_error(error):
                raise disk.full(self.file) from None
            raise Unavailable(
                f"The library cannot be kept at {self.file}: {error.strerror}. Set FUNCTIONZ_HOME."
            ) from None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """For reading, one statement at a time."""
        self._check_owner()
        with self.translating_errors(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn SQLAlchemy's errors about this database into DatabaseAway and DiskFull."""
        try:
            yield
        except (sa.exc.IntegrityError, sa.exc.DataError):
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._unavailable(error) from error

    def _check_owner(self) -> None:
        if self._pid != os.getpid():
            self._engine.dispose(close=False)
            # Closing them here would release the parent's locks.
            _INHERITED.extend(self._kept)
            self._kept.clear()
            self._own_by_this_process()

    def _unavailable(self, error: Exception) -> Unavailable:
        full = self.recognise_full_disk(error)
        if full:
            return full
        cause = (str(getattr(error, "orig", error)).strip() or repr(error)).splitlines()[0]
        return DatabaseAway(f"The database at {self.label} cannot be used: {cause}.")

    def recognise_full_disk(self, error: BaseException) -> DiskFull | None:
        """Return the DiskFull that an error stands for, and note when it happened. None means another cause."""
        original = getattr(error, "orig", error)
        if isinstance(original, DiskFull):
            full = original
        elif self.file and self._connector and self._connector.is_disk_full(original):
            full = disk.full(self.file)
        elif getattr(original, "sqlstate", None) == _POSTGRESQL_DISK_FULL:
            full = DiskFull(_POSTGRESQL_FULL)
        else:
            return None
        self._refused_write_at = time.monotonic()
        return full

    def has_been_full(self) -> bool:
        """Whether a full disk has ever refused a write of this process's."""
        return self._refused_write_at > -math.inf

    def _was_full_lately(self) -> bool:
        return time.monotonic() - self._refused_write_at < _LATELY_SECONDS

    def check_room(self) -> None:
        """Raise DiskFull if the database's disk is full. PostgreSQL's is known only by the writes that it refuses."""
        if self.file is None:
            if self._was_full_lately():
                raise DiskFull(_POSTGRESQL_FULL)
        elif disk.is_full(self.file.parent) or reserve.is_needed_by_another(self.file):
            raise disk.full(self.file)

    def _prepare_to_write(self) -> None:
        """After a full disk, leave the reserve to a pruning, and close the connections that can only read."""
        self._check_owner()
        if self.file and self._was_full_lately() and reserve.is_needed_by_another(self.file):
            self._refused_write_at = time.monotonic()
            raise disk.full(self.file)
        if self._connector and self._connector.read_only:
            self.check_room()
            self._connector.read_only = False
            self.close()

    def _directly(self, use: Callable[[Any], T]) -> T:
        """`use` gets a connection of the driver's. SQLite's are kept aside, since the pool is slower than a query."""
        self._check_owner()
        driver_error = self._engine.dialect.loaded_dbapi.Error
        try:
            try:
                pooled = self._kept.pop()
            except IndexError:
                pooled = self._engine.raw_connection()
                if self.file:
                    pooled.detach()
            try:
                result = use(pooled.dbapi_connection)
            except BaseException as error:
                pooled.invalidate()
                if isinstance(error, driver_error) and not self.file:
                    # After a restart, the others are as dead as this one.
                    self._engine.dispose()
                raise
        except (driver_error, sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._unavailable(error) from error
        self._kept.append(pooled) if self.file and len(self._kept) < _KEPT else pooled.close()
        return result

    def revision(self) -> int:
        """Asked twice if need be, so that a connection from before a restart fails no call."""

        def read(driver: Any) -> int:
            return int(_DIRECT_REVISION.run(driver, self._dialect, [{}]).fetchall()[0][0])

        try:
            return self._directly(read)
        except Unavailable:
            return self._directly(read)

    def execute(self, statement: Direct, row: Row, *also: tuple[Direct, Sequence[Row]]) -> bool:
        """A write that commits by itself. If it changed a row, it gives True, and `also` is written with it."""

        def write(driver: Any) -> bool:
            if also:
                driver.execute("BEGIN IMMEDIATE" if self.file else "BEGIN")
            changed = bool(statement.run(driver, self._dialect, [row]).rowcount)
            for other, rows in also if changed else ():
                other.run(driver, self._dialect, rows)
            if also:
                driver.execute("COMMIT")
            return changed

        self._prepare_to_write()
        with self._turn:
            return self._directly(write)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql(begin)
            # On an error, returning the connection to the pool rolls it back.
            yield connection
            connection.exec_driver_sql("COMMIT")

    def snapshot(self) -> AbstractContextManager[Connection]:
        """For several reads that must agree."""
        return self._transaction("BEGIN" if self.file else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        self._prepare_to_write()
        with self._turn, self._transaction("BEGIN IMMEDIATE" if self.file else "BEGIN") as connection:
            connection.info[_TO_SEAL] = records = dict[str, list[str]]()
            yield connection
            if records and self._seal:
                self._seal(connection, records)

    @contextmanager
    def change(self) -> Iterator[Connection]:
        """A write to the catalog or the schema. These take turns, across all processes."""
        with self.write() as connection:
            _take_turn(connection, _CATALOG_LOCK)
            yield connection

    @contextmanager
    def maintenance(self) -> Iterator[Connection]:
        """For statements that write, and cannot be in a transaction."""
        self._prepare_to_write()
        with self._turn, self.connect() as connection:
            yield connection

    def scrub(self) -> bool:
        """Rewrite SQLite's files without what was deleted. False if a reader keeps the old log in place."""
        if self.file is None:
            return True
        with self.maintenance() as connection:
            connection.exec_driver_sql("VACUUM")
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def starting_alone(self) -> AbstractContextManager[Any]:
        """On SQLite, keeps other processes from setting themselves up meanwhile."""
        return _file_lock(self.file) if self.file else nullcontext()

    def close(self) -> None:
        _dispose(self._engine, self._kept, self._pid)


def _take_turn(connection: Connection, lock: int) -> None:
    """Until the transaction ends. SQLite's writers take turns as it is."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))


def lock_chain(connection: Connection) -> None:
    """Within `Database.write`. Take it after the catalog's lock, and before changing a sealed record."""
    _take_turn(connection, _CHAIN_LOCK)


def seal_at_commit(connection: Connection, kind: str, key: int) -> None:
    connection.info[_TO_SEAL].setdefault(kind, []).append(str(key))


def upsert(connection: Connection, table: sa.Table) -> Any:
    """An insert that has `on_conflict_do_update`."""
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def _dispose(engine: sa.Engine, kept: list[Any], owner: int) -> None:
    while kept and owner == os.getpid():
        kept.pop().close()
    engine.dispose(close=owner == os.getpid())


def _file_lock(file: Path) -> AbstractContextManager[Any]:
    from filelock import FileLock

    return FileLock(file.with_name(file.name + ".lock"), timeout=_BUSY_SECONDS, poll_interval=0.005)


def revision(connection: Connection) -> int:
    return int(connection.execute(_REVISION).scalar_one())


def next_revision(connection: Connection) -> int:
    """Within `Database.change`: mark every cache of the catalog as stale."""
    connection.execute(tables.catalog.update().values(revision=tables.catalog.c.revision + 1))
    return revision(connection)


def run_directly(connection: Connection, statement: Direct, rows: Sequence[Row]) -> None:
    """For many rows within a transaction."""
    dialect = connection.dialect
    try:
        if rows:
            statement.run(connection.connection.dbapi_connection, dialect.name, rows)
    except dialect.loaded_dbapi.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error) from error


def patiently(write: Callable[[], T]) -> T:
    """For a write that must not be lost and can be repeated: it waits for a database that is restarting."""
    began = time.monotonic()
    while True:
        try:
            return write()
        except Unavailable as error:
            patience = _FULL_DISK_SECONDS if isinstance(error, DiskFull) else _RESTART_SECONDS
            if time.monotonic() - began > patience:
                raise
            time.sleep(0.2)
