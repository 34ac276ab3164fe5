"""Opens connections and transactions. A driver's error goes no further than this module."""

import math
import os
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from functionz.errors import DiskFull, Unavailable
from functionz.store import disk, reserve, tables
from functionz.store.compiled_statements import CompiledStatement, Row
from functionz.store.group_commit import FollowUp, GroupCommit, Write
from functionz.store.sqlite import Connector, check_version
from functionz.store.urls import postgresql_port
from functionz.store.working_copy import finish_writing_back

T = TypeVar("T")
Connection = sa.Connection
Seal = Callable[[Connection, dict[str, list[str]]], None]
"""Seals into the audit chain the records that a transaction made. It gets their identifiers by kind."""

EPOCH = 2**40
"""A restore raises the catalog's revision to the next multiple of this.

Only within one epoch can a cache ask what has changed since a revision.
"""

_BUSY_SECONDS = 30
_RESTART_SECONDS = 30
_RETRY_SECONDS = 0.2
_LOCK_POLL_SECONDS = 0.005
# A full disk seldom mends by itself, but a pruning that is under way may make room.
_FULL_DISK_SECONDS = 5
# For this long after a full disk has refused a write, the next one is expected to fail too.
_RECENTLY_FULL_SECONDS = 10

_POSTGRESQL_DISK_FULL_STATE = "53100"
_POSTGRESQL_DISK_FULL_MESSAGE = (
    "The disk of the PostgreSQL server is full. Free some space on it, "
    "and then remove old executions with `functionz prune --before 30d`."
)
# PostgreSQL's advisory locks. Any number will do, as long as every process takes the same one: "fz" in ASCII.
_CATALOG_LOCK = 0x667A
_CHAIN_LOCK = _CATALOG_LOCK + 1
_STARTUP_LOCK = _CATALOG_LOCK + 2
_FIRST_FUNCTION_LOCK = _CATALOG_LOCK << 32

# The key in `Connection.info` under which a write collects the records to seal.
_RECORDS_TO_SEAL = "functionz.to_seal"
_SELECT_REVISION = sa.select(tables.catalog.c.revision)
_COMPILED_SELECT_REVISION = CompiledStatement(_SELECT_REVISION)
_MAX_IDLE_CONNECTIONS = 8
# A forked child holds on to its parent's connections, because closing them would release the parent's locks.
_INHERITED_CONNECTIONS: list[Any] = []


class DatabaseAway(Unavailable):
    """The database cannot be used. The message names the database, which only an operator should see."""


class Database:
    """A library's database: a SQLite file if `file` is set, and otherwise a PostgreSQL server.

    The driver is in autocommit, and transactions are begun by hand. Only so can SQLite be given BEGIN IMMEDIATE,
    without which a writer that has already read fails instead of waiting.
    """

    def __init__(self, url: sa.URL, durable: bool = False, connections: int = 40, seal: Seal | None = None):
        """`seal` is called before a commit, with the records that were named to `seal_at_commit`."""
        self.url = url.render_as_string(hide_password=False)
        self.file: Path | None = None
        self.port: int | None = None
        if url.drivername == "sqlite" and url.database:
            check_version()
            self.file = Path(url.database)
            self.label = str(self.file)
            self._begin_write = "BEGIN IMMEDIATE"
            self._begin_snapshot = "BEGIN"
            connect_args = {"timeout": _BUSY_SECONDS}
        else:
            self.label = str(url.set(drivername="postgresql", query={}))
            self.port = postgresql_port(url)
            self._begin_write = "BEGIN"
            self._begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ"
            connect_args = {}

        pool_size = connections // 2
        self._engine = sa.create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            connect_args=connect_args,
            pool_size=pool_size,
            max_overflow=connections - pool_size,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._connector: Connector | None = None
        if self.file:
            self._connector = Connector(self.file, durable)
            sa.event.listen(self._engine, "do_connect", self._connector.connect)
        else:
            # psycopg is slow to import, and SQLite does not need it.
            from functionz.store import postgresql

            sa.event.listen(self._engine, "do_connect", postgresql.connect)
            sa.event.listen(self._engine, "checkout", postgresql.check_alive)

        self._refused_write_at = -math.inf
        self._seal = seal
        self._dialect_name = self._engine.dialect.name
        self._driver_error = self._engine.dialect.loaded_dbapi.Error
        # SQLite connections for compiled statements. They bypass the pool, which is slower than a query.
        self._idle_connections: list[Any] = []
        self._bind_to_this_process()
        weakref.finalize(self, _dispose, self._engine, self._idle_connections, os.getpid())

    # Opening and closing

    def prepare_file(self) -> None:
        """Create the SQLite file, readable by its owner alone, and put it in WAL mode."""
        if self.file is None:
            return
        try:
            if not self.file.exists():
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Nothing opens the file outside the lock: the switch to WAL fails, without waiting, if it is in use.
            with _file_lock(self.file):
                self._create_in_wal_mode(self.file)
        except OSError as error:
            if disk.is_full_error(error):
                raise disk.full(self.file) from None
            raise Unavailable(
                f"The library cannot be kept at {self.file}: {error.strerror}. Set FUNCTIONZ_HOME."
            ) from None

    def _create_in_wal_mode(self, file: Path) -> None:
        if not file.exists():
            file.touch(mode=0o600)
        finish_writing_back(file)
        with self.connect() as connection:
            if file.stat().st_size == 0:
                # So that pruning can shrink the file without rewriting it.
                connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def startup_lock(self) -> AbstractContextManager[Any]:
        """Return a lock that keeps other processes from setting up DBOS's tables.

        DBOS has a lock of its own only on PostgreSQL. That one belongs to a session, which a pooler does not keep.
        """
        if self.file:
            return _file_lock(self.file)
        if self.is_pooled():
            return self._pooled_startup_lock()
        return nullcontext()

    @contextmanager
    def _pooled_startup_lock(self) -> Iterator[None]:
        # A statement that waits for the lock, or has parameters, keeps a snapshot. DBOS builds indexes
        # concurrently, and would wait for that snapshot for ever.
        try_lock = f"SELECT pg_try_advisory_xact_lock({_STARTUP_LOCK})"
        while True:
            with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED") as connection:
                if connection.exec_driver_sql(try_lock).scalar():
                    yield
                    return
            time.sleep(_RETRY_SECONDS)

    def is_pooled(self) -> bool:
        """Return whether PostgreSQL is reached through a pooler, where each transaction may get another session."""
        if self.file:
            return False
        with self.connect() as connection:
            driver_connection: Any = connection.connection.dbapi_connection
            return bool(driver_connection.is_pooled)

    def close(self) -> None:
        """Close the idle connections. The database can still be used, and then opens new ones."""
        _dispose(self._engine, self._idle_connections, self._pid)

    def _bind_to_this_process(self) -> None:
        self._pid = os.getpid()
        # SQLite waits for a busy database by sleeping. Threads of one process queue here instead.
        self._write_lock: AbstractContextManager[Any] = threading.RLock() if self.file else nullcontext()
        self._group_commit = GroupCommit(self._write_lock)

    def _reset_if_forked(self) -> None:
        if self._pid != os.getpid():
            self._engine.dispose(close=False)
            _INHERITED_CONNECTIONS.extend(self._idle_connections)
            self._idle_connections.clear()
            self._bind_to_this_process()

    # Connections and transactions

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Give a connection for reading, on which each statement stands alone."""
        self._reset_if_forked()
        with self.translating_errors(), self._engine.connect() as connection:
            yield connection

    def snapshot(self) -> AbstractContextManager[Connection]:
        """Give a transaction for several reads that must agree."""
        return self._transaction(self._begin_snapshot)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Give a transaction for writing. It commits if the block succeeds."""
        self._prepare_to_write()
        with self._write_lock, self._transaction(self._begin_write) as connection:
            records_to_seal: dict[str, list[str]] = {}
            connection.info[_RECORDS_TO_SEAL] = records_to_seal
            yield connection
            if records_to_seal and self._seal:
                self._seal(connection, records_to_seal)

    @contextmanager
    def change(self) -> Iterator[Connection]:
        """Give a transaction for writing to the catalog or the schema. These take turns, across all processes."""
        with self.write() as connection:
            _take_advisory_lock(connection, _CATALOG_LOCK)
            yield connection

    @contextmanager
    def maintenance(self) -> Iterator[Connection]:
        """Give a connection for statements that write but cannot be in a transaction, such as VACUUM."""
        self._prepare_to_write()
        with self._write_lock, self.connect() as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql(begin)
            # On an error, returning the connection to the pool rolls it back.
            yield connection
            connection.exec_driver_sql("COMMIT")

    def _prepare_to_write(self) -> None:
        """After a full disk, leave the reserve to a pruning, and close the connections that can only read."""
        self._reset_if_forked()
        if self.file and self._was_recently_full() and reserve.is_needed_by_another(self.file):
            self._refused_write_at = time.monotonic()
            raise disk.full(self.file)
        if self._connector and self._connector.has_read_only_connections:
            self.check_room()
            self._connector.has_read_only_connections = False
            self.close()

    # Compiled statements, for the path of a call

    def revision(self) -> int:
        """Return the catalog's revision. It tries twice, so that a connection from before a restart fails no call."""
        self._reset_if_forked()
        try:
            return self._with_driver_connection(self._read_revision)
        except Unavailable:
            return self._with_driver_connection(self._read_revision)

    def _read_revision(self, driver_connection: Any) -> int:
        cursor = _COMPILED_SELECT_REVISION.run(driver_connection, self._dialect_name, [{}])
        rows = cursor.fetchall()
        return int(rows[0][0])

    def execute(self, statement: CompiledStatement, row: Row, *follow_ups: FollowUp) -> bool:
        """Run and commit a write, and return whether it changed a row.

        If it did, the `follow_ups` are written in the same transaction. On SQLite, so may other threads' writes be.
        """
        write = Write(statement, row, follow_ups)
        self._prepare_to_write()
        if self.file:
            self._group_commit.commit(write, self._commit_all)
        else:
            self._commit_all([write])
        return bool(write.has_changed)

    def _commit_all(self, writes: list[Write]) -> None:
        self._with_driver_connection(self._write_all, writes)

    def _write_all(self, driver_connection: Any, writes: list[Write]) -> None:
        first = writes[0]
        if len(writes) == 1 and not first.follow_ups:
            # One statement commits by itself.
            first.has_changed = first.run(driver_connection, self._dialect_name)
            return
        driver_connection.execute(self._begin_write)
        changes = [write.run(driver_connection, self._dialect_name) for write in writes]
        driver_connection.execute("COMMIT")
        for write, has_changed in zip(writes, changes, strict=True):
            write.has_changed = has_changed

    def _with_driver_connection(self, use: Callable[..., T], *arguments: object) -> T:
        """Call `use` with one of the driver's own connections and the `arguments`. Translate the driver's errors."""
        driver_error = self._driver_error
        try:
            pooled = self._take_connection()
            try:
                result = use(pooled.dbapi_connection, *arguments)
            except BaseException as error:
                if self.file:
                    # Closing would keep the write lock for as long as the error's traceback holds a cursor.
                    with suppress(driver_error):
                        pooled.dbapi_connection.rollback()
                pooled.invalidate()
                if isinstance(error, driver_error) and not self.file:
                    # After a restart, the other connections are as dead as this one.
                    self._engine.dispose()
                raise
        except (driver_error, sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._as_unavailable(error) from error
        if self.file and len(self._idle_connections) < _MAX_IDLE_CONNECTIONS:
            self._idle_connections.append(pooled)
        else:
            pooled.close()
        return result

    def _take_connection(self) -> Any:
        # Another thread may take the last idle connection between a check and the pop.
        try:
            return self._idle_connections.pop()
        except IndexError:
            pooled = self._engine.raw_connection()
            if self.file:
                pooled.detach()
            return pooled

    # Outages and full disks

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn SQLAlchemy's errors about this database into DatabaseAway and DiskFull."""
        try:
            yield
        except (sa.exc.IntegrityError, sa.exc.DataError):
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._as_unavailable(error) from error

    def _as_unavailable(self, error: Exception) -> Unavailable:
        disk_full = self.recognise_full_disk(error)
        if disk_full:
            return disk_full
        original = getattr(error, "orig", error)
        message = str(original).strip() or repr(error)
        first_line = message.splitlines()[0]
        return DatabaseAway(f"The database at {self.label} cannot be used: {first_line}.")

    def recognise_full_disk(self, error: BaseException) -> DiskFull | None:
        """Return the DiskFull that an error stands for, and note when it happened. None means another cause."""
        original = getattr(error, "orig", error)
        if isinstance(original, DiskFull):
            disk_full = original
        elif self.file and self._connector and self._connector.is_disk_full(original):
            disk_full = disk.full(self.file)
        elif getattr(original, "sqlstate", None) == _POSTGRESQL_DISK_FULL_STATE:
            disk_full = DiskFull(_POSTGRESQL_DISK_FULL_MESSAGE)
        else:
            return None
        self._refused_write_at = time.monotonic()
        return disk_full

    def _was_recently_full(self) -> bool:
        return time.monotonic() - self._refused_write_at < _RECENTLY_FULL_SECONDS

    def check_room(self) -> None:
        """Raise DiskFull if the database's disk is full. PostgreSQL's is known only by the writes that it refuses."""
        if self.file is None:
            if self._was_recently_full():
                raise DiskFull(_POSTGRESQL_DISK_FULL_MESSAGE)
        elif disk.is_full(self.file.parent) or reserve.is_needed_by_another(self.file):
            raise disk.full(self.file)


def _dispose(engine: sa.Engine, idle_connections: list[Any], owner_pid: int) -> None:
    """Drop an engine's connections. Only the process that opened them closes them."""
    is_owner = owner_pid == os.getpid()
    while is_owner and idle_connections:
        idle_connections.pop().close()
    engine.dispose(close=is_owner)


def _file_lock(file: Path) -> AbstractContextManager[Any]:
    from filelock import FileLock

    lock_file = file.with_name(file.name + ".lock")
    return FileLock(lock_file, timeout=_BUSY_SECONDS, poll_interval=_LOCK_POLL_SECONDS)


def is_postgresql(connection: Connection) -> bool:
    """Return whether the connection is to PostgreSQL, and not to SQLite."""
    return connection.dialect.name == "postgresql"


def _take_advisory_lock(connection: Connection, lock: int) -> None:
    """Hold a lock until the transaction ends. SQLite needs none, since it has one writer at a time."""
    if is_postgresql(connection):
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))


def lock_chain(connection: Connection) -> None:
    """Lock the audit chain until the `Database.write` ends.

    Take this lock after the catalog's, and before changing a sealed record.
    """
    _take_advisory_lock(connection, _CHAIN_LOCK)


def lock_function(connection: Connection, name: str) -> None:
    """Lock a function's slots, state and deliveries until the `Database.write` ends.

    Take it before changing an execution. Only a `Database.change` may lock several functions.
    """
    _take_advisory_lock(connection, _FIRST_FUNCTION_LOCK + zlib.crc32(name.encode()))


def seal_at_commit(connection: Connection, kind: str, record_id: int) -> None:
    """Have a new event or version sealed into the audit chain, just before the `Database.write` commits."""
    records_to_seal = connection.info[_RECORDS_TO_SEAL]
    records_to_seal.setdefault(kind, []).append(str(record_id))


def revision(connection: Connection) -> int:
    """Return the catalog's revision, which rises with every change that a cache could miss."""
    return int(connection.execute(_SELECT_REVISION).scalar_one())


def next_revision(connection: Connection) -> int:
    """Raise the catalog's revision and return it, which makes every cache stale. Call it within `Database.change`."""
    connection.execute(tables.catalog.update().values(revision=tables.catalog.c.revision + 1))
    return revision(connection)


def upsert(connection: Connection, table: sa.Table) -> Any:
    """Return an insert in the connection's own dialect, which has `on_conflict_do_update`."""
    dialect = import_module(f"sqlalchemy.dialects.{connection.dialect.name}")
    return dialect.insert(table)


def run_compiled(connection: Connection, statement: CompiledStatement, rows: Sequence[Row]) -> None:
    """Run a compiled statement for many rows within a transaction. It raises SQLAlchemy's errors."""
    if not rows:
        return
    dialect = connection.dialect
    try:
        statement.run(connection.connection.dbapi_connection, dialect.name, rows)
    except dialect.loaded_dbapi.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error) from error


def retry_during_outage(write: Callable[[], T]) -> T:
    """Call `write`, and retry it while the database restarts or, briefly, while its disk is full.

    Use it for a write that must not be lost and can be repeated.
    """
    began = time.monotonic()
    while True:
        try:
            return write()
        except Unavailable as error:
            timeout = _FULL_DISK_SECONDS if isinstance(error, DiskFull) else _RESTART_SECONDS
            if time.monotonic() - began > timeout:
                raise
            time.sleep(_RETRY_SECONDS)
