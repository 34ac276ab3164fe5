"""Opens connections to PostgreSQL, and keeps them usable through poolers, restarts and servers that hang."""

import select
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa

T = TypeVar("T")
Exchange = Generator[Any, Any, T]
"""psycopg's form of one exchange with the server. It is sent what the socket is ready for, or 0 after a pause."""

# A connection that has been unused for longer than this is tried before it is handed out.
_TRUSTED_SECONDS = 2.0
# After each such time without a word from the server, a second connection asks whether it still works.
_SILENT_SECONDS = 10.0
# A server process that has been idle for a while cannot be working on the statement that it was sent.
_SELECT_IS_IDLE = """
    SELECT 1 FROM pg_stat_activity
    WHERE pid = %s AND starts_with(state, 'idle') AND state_change < now() - make_interval(secs => %s)
"""


class _NoAnswer(psycopg.OperationalError):
    """The server has been silent for too long."""


class WatchedConnection(psycopg.Connection[Any]):
    """A connection that closes itself and raises if the server stops answering.

    TCP's timeouts do not notice a stopped server, whose kernel still acknowledges every packet. A limit on
    each statement would end a long migration or a wait for a lock. So silence leads to a check on the server.
    """

    options: dict[str, Any] | None = None
    """What a second connection is opened with. Without them, silence alone ends the wait."""
    is_pooled = False
    """Whether a pooler such as PgBouncer stands between this connection and the server."""
    answered_at = 0.0

    def wait(self, gen: Exchange[T], *args: Any, **kwargs: Any) -> T:
        """Carry out an exchange. psycopg does all of its waiting through this method."""
        try:
            result = super().wait(self._watch(gen), *args, **kwargs)
        except _NoAnswer:
            self.close()
            raise
        self.answered_at = time.monotonic()
        return result

    def has_input(self) -> bool:
        """Return whether the server has sent something that is not read yet, or has closed the connection."""
        poll = select.poll()
        poll.register(self.fileno(), select.POLLIN)
        return bool(poll.poll(0))

    def _watch(self, exchange: Exchange[T]) -> Exchange[T]:
        """Pass on the steps of an exchange, and raise _NoAnswer if the server hangs in it."""
        silent_since = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                if ready:
                    silent_since = time.monotonic()
                elif time.monotonic() - silent_since > _SILENT_SECONDS:
                    # The answer may arrive during the check.
                    if self._server_hangs() and not self.has_input():
                        raise _NoAnswer("the server has stopped answering")
                    silent_since = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _server_hangs(self) -> bool:
        """Return whether the server is silent on a new connection too, or is not working for this one."""
        if self.options is None:
            return True
        try:
            with WatchedConnection.connect(**self.options, autocommit=True) as second:
                idle = second.execute(
                    _SELECT_IS_IDLE, [self.info.backend_pid, _SILENT_SECONDS / 2]
                ).fetchone()
        except (psycopg.errors.ConnectionTimeout, _NoAnswer):
            return True
        except psycopg.Error:
            # A server that refuses a connection, as when it has too many, is at work.
            return False
        return idle is not None and not self.is_pooled


def connect(dialect: Any, record: Any, arguments: Any, options: dict[str, Any]) -> WatchedConnection:
    """Open a connection, as SQLAlchemy's `do_connect` event."""
    connection = WatchedConnection.connect(**options, autocommit=True)
    try:
        row = connection.execute("SELECT pg_backend_pid()").fetchone()
    except BaseException:
        connection.close()
        raise
    connection.options = dict(options)
    # A pooler greets its client with a process id that it has made up.
    connection.is_pooled = row != (connection.info.backend_pid,)
    if connection.is_pooled:
        # A prepared statement lives in one server process, and the next transaction may get another.
        connection.prepare_threshold = None
    return connection


def check_alive(connection: WatchedConnection, record: Any, proxy: Any) -> None:
    """Have the pool replace a connection that has died while unused, as SQLAlchemy's `checkout` event.

    A server that ends a connection says so, which can be seen without the round trip of `pool_pre_ping`.
    """
    was_used_lately = time.monotonic() - connection.answered_at < _TRUSTED_SECONDS
    try:
        if not was_used_lately or connection.has_input():
            connection.execute("SELECT 1")
    except psycopg.Error as error:
        # The pool's other connections are likely to be dead too.
        raise sa.exc.InvalidatePoolError(str(error)) from error
