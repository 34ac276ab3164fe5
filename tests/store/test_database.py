"""What the database itself guarantees, and the errors of one that cannot be used."""

import datetime as dt
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from functionz import Library
from functionz.errors import InvalidInput, Unavailable
from functionz.library import runtime_of
from functionz.records.executions import Execution
from functionz.store import execution_writes
from tests.support.libraries import acting_as, sql
from tests.support.sources import AREA, returning


def test_threads_may_open_new_libraries_at_once(tmp_path):
    def added(number):
        with Library(tmp_path / str(number % 2)) as lib:
            return lib.add(returning(number)).version

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(added, range(6))) == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE fz_versions SET definition = '{}'",
        "UPDATE fz_versions SET content_hash = 'x' WHERE status = 'draft'",
        "UPDATE fz_versions SET status = 'rejected' WHERE number = 1",
        "UPDATE fz_versions SET active = TRUE WHERE number = 1",
        "UPDATE fz_versions SET active = TRUE WHERE status = 'draft'",
        "DELETE FROM fz_versions WHERE number = 1",
    ],
)
def test_the_database_itself_keeps_versions_immutable_with_one_active(both, statement):
    both.add(returning(1))
    both.add(returning(2))
    acting_as(both, "author").add(AREA)
    with pytest.raises(sa.exc.IntegrityError):
        sql(statement)


def test_sqlite_is_in_wal_mode_and_private(home):
    # Not the fixture `lib`, whose folder and file are made by the tests.
    with Library() as lib:
        lib.add(AREA)
        assert sql("PRAGMA journal_mode") == [("wal",)]
        paths = [home, home / "functionz.db", home / "functionz.db-wal"]
        assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0]


def test_an_old_sqlite_is_refused_before_anything_is_written(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(Unavailable, match=r"has SQLite 3\.34\.1, and functionz needs 3\.35 .*PostgreSQL"):
        Library()
    assert not home.exists()


def test_a_token_is_stored_only_as_a_digest(both):
    token = both.create_token("app", "caller")
    assert token[3:] not in json.dumps(
        [sql("SELECT * FROM fz_tokens"), sql("SELECT * FROM fz_audit")], default=repr
    )


def test_a_database_that_cannot_be_used_is_a_clear_error(tmp_path, postgresql):
    (tmp_path / "file").write_text("not a database, " * 100)
    with pytest.raises(Unavailable, match="not a database"):
        Library(database_url=f"sqlite:///{tmp_path}/file")
    with pytest.raises(Unavailable, match="Set FUNCTIONZ_HOME"):
        Library(tmp_path / "file" / "below")
    with pytest.raises(Unavailable, match='"absent" does not exist') as raised:
        Library(database_url=postgresql.url.replace("test@", "test:hunter2@") + "/absent")
    assert "hunter2" not in str(raised.value)
    for url in ("mysql://x/y", "sqlite://", "nonsense"):
        with pytest.raises(InvalidInput, match="FUNCTIONZ_DATABASE_URL"):
            Library(database_url=url)


@pytest.mark.slow
def test_a_database_made_under_the_c_locale_works(postgresql):
    postgresql.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    with Library(database_url=f"{postgresql.url}/plain") as lib, lib.working():
        lib.add('def f():\n    """Größe."""\n    return "面积"')
        assert (lib.wait(lib.submit("f").id, 30).result, lib.get("f").description) == ("面积", "Größe.")


def test_a_compiled_statement_stores_what_sqlalchemy_does(both):
    whole_second = dt.datetime(2026, 3, 1, 0, 30, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    records = [
        Execution(f"{number}", "f", "call", "started", "me", whole_second, arguments={"é\0": [number, 1.5]})
        for number in range(4)
    ]
    database = runtime_of(both).database
    with database.write() as connection:
        execution_writes.add(connection, records[0])
    execution_writes.insert_and_commit(database, records[1])
    # The linked calls are inserted by one statement.
    execution_writes.finish_and_commit(database, records[1], records[2:])

    stored = sql("SELECT started_at, output, arguments FROM fz_executions ORDER BY id")
    started_at, output, arguments = stored[0]
    for number, row in enumerate(stored):
        assert tuple(row) == (started_at, output, arguments.replace("[0,", f"[{number},"))
    assert len(stored) == 4
