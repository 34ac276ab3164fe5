"""PostgreSQL behind a pooler, after its connections have died, and when it hangs."""

import os
import signal
import socket
from contextlib import closing, contextmanager, suppress
from unittest import mock

import psycopg
import pytest

from functionz import Library
from functionz.errors import Unavailable
from functionz.settings import Settings
from functionz.store import postgresql as connections
from functionz.store.database import Database
from functionz.store.urls import database_url
from tests.support.pgbouncer import PGBOUNCER, pgbouncer
from tests.support.sources import AREA


@pytest.fixture
def url(postgresql, postgresql_template):
    url = postgresql.new_database(copy_of=postgresql_template)
    yield url
    postgresql.drop(url)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "_SILENT_SECONDS", 0.15)


def opened(url):
    return closing(Database(database_url(Settings.load(database_url=url))))


def value_of(database, expression):
    with database.connect() as connection:
        return connection.exec_driver_sql(f"SELECT {expression}").scalar()


def end_all_connections(url):
    """End them as a restart or an idle timeout does, and wait until they are gone."""
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with psycopg.connect(url, autocommit=True) as connection:
        while connection.execute(f"SELECT pg_terminate_backend(pid) {others}").fetchall():
            pass


@contextmanager
def stopped(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.skipif(PGBOUNCER is None, reason="pgbouncer is not installed")
def test_calls_and_jobs_work_through_pgbouncer_in_transaction_mode(url):
    with pgbouncer(url) as pooled_url, Library(database_url=pooled_url) as lib:
        lib.add(AREA)
        # psycopg prepares a statement at its sixth use.
        for width in range(8):
            assert lib.call("area", {"width": width, "height": 2}) == 2 * width
        with lib.working():
            jobs = [lib.submit("area", {"width": width, "height": 3}) for width in range(8)]
            assert [lib.wait(job.id, 30).result for job in jobs] == [3 * width for width in range(8)]
        with opened(pooled_url) as database:
            with suppress(ZeroDivisionError), database.write() as connection:
                connection.exec_driver_sql("CREATE TABLE undone (n int)")
                raise ZeroDivisionError
            assert value_of(database, "to_regclass('undone')") is None


def test_a_direct_connection_prepares_statements_and_has_tcp_timeouts(url):
    with opened(f"{url}?keepalives_idle=7") as database:
        for _ in range(8):
            prepared_count = value_of(database, "count(*) FROM pg_prepared_statements")
        assert prepared_count == 1
        with database.connect() as connection:
            descriptor = connection.connection.dbapi_connection.fileno()
            with socket.socket(fileno=os.dup(descriptor)) as tcp:
                assert tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 7
                assert tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 30_000


def test_the_next_operation_succeeds_after_the_server_has_ended_the_connections(url):
    with Library(database_url=url) as lib:
        end_all_connections(url)
        assert lib.add(AREA).version == 1
        end_all_connections(url)
        assert lib.get("area").version == 1
        end_all_connections(url)
        assert lib.call("area", {"width": 2, "height": 3}) == 6
        end_all_connections(url)
        assert lib.create_token("app", "caller")


def test_an_unused_connection_that_has_gone_silent_is_replaced(url, impatient, monkeypatch):
    monkeypatch.setattr(connections, "_TRUSTED_SECONDS", 0)
    with opened(url) as database:
        pid = value_of(database, "pg_backend_pid()")
        with stopped(pid):
            assert value_of(database, "pg_backend_pid()") != pid


def test_a_slow_statement_is_waited_for_but_a_stopped_server_is_not(url, postgresql, impatient):
    with opened(url) as database:
        pid = value_of(database, "pg_backend_pid() FROM pg_sleep(0.3)")
        with (
            # psycopg takes no connect_timeout below two seconds.
            mock.patch("psycopg.connection.timeout_from_conninfo", return_value=0.1),
            pytest.raises(Unavailable, match="stopped answering"),
            database.connect() as connection,
            stopped(postgresql.pid, pid),
        ):
            connection.exec_driver_sql("SELECT 1")
        assert value_of(database, "1") == 1
