import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from functionz import Library
from functionz.errors import Conflict, InvalidInput, Unavailable
from functionz.store.schema import HEAD
from tests.support.commands import cli
from tests.support.libraries import acting_as, sql
from tests.support.paths import ROOT
from tests.support.sources import AREA, returning


def test_alembic_upgrades_from_the_checkout_to_the_declared_schema(database):
    alembic = {"command": [str(Path(sys.executable).with_name("alembic"))], "cwd": ROOT}
    cli("upgrade", "head", **alembic)
    sql("CREATE TABLE someone_elses (x INTEGER)")
    assert "No new upgrade operations" in cli("check", **alembic).stdout
    assert ScriptDirectory(str(ROOT / "migrations")).get_heads() == [HEAD]


def test_processes_that_open_and_add_at_once_leave_consecutive_versions(database):
    script = """if True:
        import sys
        from functionz import Library
        print(flush=True)
        sys.stdin.read()
        with Library() as lib:
            for n in range(3):
                lib.add(f"def f(): return {sys.argv[1]}, {n}")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script, str(n)], **pipes) for n in range(16)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(subprocess.Popen.communicate, processes))
    assert [process.returncode for process in processes] == [0] * 16
    with Library() as lib:
        assert [(v.version, v.active) for v in lib.versions("f")] == [(n, n == 48) for n in range(1, 49)]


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


def test_sqlite_is_in_wal_mode_and_private(lib, home):
    lib.add(AREA)
    assert sql("PRAGMA journal_mode") == [("wal",)]
    assert {
        path.stat().st_mode & 0o077 for path in (home, home / "functionz.db", home / "functionz.db-wal")
    } == {0}


def test_a_token_is_stored_only_as_a_digest(both):
    token = both.create_token("app", "caller")
    assert token[3:] not in json.dumps(
        [sql("SELECT * FROM fz_tokens"), sql("SELECT * FROM fz_audit")], default=repr
    )


def test_a_newer_schema_is_refused(both):
    sql("UPDATE fz_alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer functionz"):
        Library()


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


def test_a_wrong_setting_is_named(monkeypatch):
    with pytest.raises(InvalidInput, match="no setting 'modle'"):
        Library(modle="x")
    monkeypatch.setenv("FUNCTIONZ_ALLOW_UNCONFINED", "perhaps")
    with pytest.raises(InvalidInput, match="FUNCTIONZ_ALLOW_UNCONFINED"):
        Library()
