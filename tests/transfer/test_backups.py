"""Backing up and restoring, on both databases and under a running server."""

import json
import os
import sqlite3
import threading
import zipfile
from contextlib import closing

import httpx
import pytest
import sqlalchemy as sa

from functionz import Library
from functionz.errors import Conflict, Forbidden, InvalidInput, Unavailable
from functionz.library import runtime_of
from functionz.store import schema, staging, table_copy
from functionz.store.database import Database
from functionz.transfer.backup_format import Writer
from tests.support.commands import cli, cli_json, serving
from tests.support.libraries import acting_as, history, sql
from tests.support.paths import FIRST_SCHEMA, ROOT
from tests.support.sources import AREA, returning
from tests.support.waiting import eventually

SIX = {"width": 2, "height": 3}


def test_everything_goes_from_one_database_to_the_other_and_back(database, tmp_path):
    with Library(tmp_path / "first", database_url="") as first:
        first.add_pack("starter")
        first.call("write_file", {"path": "a/b.txt", "text": "kept"})
        first.set_secret("key", "hunter2")
        first.add(
            returning("[len(key), open('made.bin', 'wb').write(b'\\0\\xff'), '\\0\\ud800']"), secrets=["key"]
        )
        ran, token = first.run("f"), first.create_token("app", "caller")
        queued, head = first.submit("f").id, first.verify().head
        made = first.backup(tmp_path / "first.zip")
    assert made.has_key is True
    assert made.workspace_files == 1
    assert (tmp_path / "first.zip").stat().st_mode & 0o777 == 0o600
    with Library() as second:
        assert "1 calls or requests were unfinished" in second.restore(made.file).warnings[0]
        assert (second.verify(head).ok, second.get_execution(queued).status) == (True, "cancelled")
        assert second.as_token(token).call("f") == second.get_execution(ran.execution_id).result == ran.result
        assert (second.add(AREA).version, bool(second.create_token("more", "caller"))) == (1, True)
        second.backup(tmp_path / "second.zip")
    with Library(tmp_path / "third", database_url="") as third:
        third.restore(tmp_path / "second.zip")
        assert (third.verify(head).ok, third.get_file(ran.execution_id, "made.bin")) == (True, b"\0\xff")
        assert (tmp_path / "third" / "workspace" / "a" / "b.txt").read_text() == "kept"


@pytest.mark.slow
def test_both_work_while_a_server_is_being_called(both, tmp_path):
    both.add(AREA)
    headers, statuses, stop = (
        {"Authorization": f"Bearer {both.create_token('app', 'caller')}"},
        [],
        threading.Event(),
    )
    with serving() as url, httpx.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60) as client:

        def call():
            while not stop.wait(0.01):
                statuses.append(client.post("/functions/area/call", json={"arguments": SIX}).status_code)

        (calling := threading.Thread(target=call)).start()
        try:
            eventually(lambda: len(statuses) > 5)
            made = cli_json("backup", tmp_path)
            both.add_all(AREA.replace("width * height", "0") + returning(1, "later"), force=True)
            assert [hit.name for hit in both.search("later", 1)] == ["later"]
            assert "--replace" in cli("restore", made["file"], ok=False).stderr
            kept = cli("restore", made["file"], "--replace").stderr.split("kept in ")[1].split(".zip")[0]
        finally:
            stop.set()
            calling.join()
        assert client.post("/functions/area/call", json={"arguments": SIX}).json()["result"] == 6
        queued = client.post("/functions/area/call", json={"arguments": SIX, "wait": False}).json()["id"]
        assert both.wait(queued, 30).result == 6
    assert set(statuses) - {503} == {200}
    assert [hit.name for hit in both.search("later")] == ["area"]
    assert both.verify().ok
    assert history(both, status="started") == []
    both.restore(f"{kept}.zip", replace=True)
    assert both.call("later") == 1


def test_the_first_format_restores(both):
    both.restore(ROOT / "tests" / "data" / "backup_1.zip")
    assert (both.verify().ok, both.call("sign_text", {"text": "abc"})) == (True, "fa368074b145")


def test_rows_of_an_earlier_schema_are_migrated(both, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((FIRST_SCHEMA / "library.sql").read_text("utf-8"))
    old = Database(sa.make_url(f"sqlite:///{tmp_path}/old.db"))
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive, closing(old), old.snapshot() as connection:
        for table, rows in table_copy.rows_by_table(connection):
            archive.writestr(f"tables/{table}.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
        archive.writestr("secret.key", json.loads((FIRST_SCHEMA / "access.json").read_text())["secret_key"])
        archive.writestr(
            "backup.json", json.dumps({"format": 1, "schema": "0001", "made_at": "", "rows": {}})
        )
    both.restore(tmp_path / "old.zip")
    assert (both.verify().versions, both.verify().ok, both.call("sign", {"name": "a"})) == (9, True, "a:17")


def test_what_cannot_be_restored_changes_nothing(lib, tmp_path):
    lib.add(AREA)
    whole, keyless = (
        lib.backup(tmp_path / "whole.zip").file,
        lib.backup(tmp_path / "keyless.zip", with_key=False).file,
    )
    with pytest.raises(Conflict, match="overwrites nothing"):
        lib.backup(whole)
    with pytest.raises(Forbidden):
        acting_as(lib, "auditor").backup(tmp_path)

    def altered(member, change):
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(tmp_path / "altered.zip", "w") as target:
            for name in source.namelist():
                target.writestr(name, change(source.read(name)) if name == member else source.read(name))
        return tmp_path / "altered.zip"

    with Library(tmp_path / "other") as other:
        other.add(returning(1))
        for make, why in (
            (lambda: keyless, "does not hold the key"),
            (lambda: __file__, "not a backup"),
            (lambda: tmp_path / "absent.zip", "cannot be used"),
            (lambda: altered("backup.json", lambda data: data.replace(b'"000', b'"999')), "newer functionz"),
            (lambda: altered("tables/fz_versions.jsonl", lambda data: data * 2), "damaged"),
        ):
            with pytest.raises((Conflict, InvalidInput), match=why):
                other.restore(make(), replace=True)
            assert (other.call("f"), other.verify().ok) == (1, True)


def test_a_backup_that_does_not_read_back_leaves_no_file(lib, tmp_path, monkeypatch):
    lib.add(AREA)
    close = Writer.close

    def close_and_damage(writer):
        file = writer._zip.fp
        close(writer)
        file.seek(80)
        file.write(b"damage")

    monkeypatch.setattr(Writer, "close", close_and_damage)
    (tmp_path / "backups").mkdir()
    with pytest.raises(Unavailable, match="does not read back"):
        lib.backup(tmp_path / "backups")
    assert list((tmp_path / "backups").iterdir()) == []
    assert list(lib.audit(action="backed_up")) == []


def staging_areas(home):
    """The folders or schemas in which a restore builds its tables."""
    if os.environ["FUNCTIONZ_DATABASE_URL"].startswith("sqlite"):
        return list(home.glob(".functionz.db-restore-*"))
    return sql("SELECT nspname FROM pg_namespace WHERE starts_with(nspname, 'fz_restore_')")


def test_calls_go_on_while_a_restore_is_staged_and_the_swap_keeps_what_is_not_ours(both, home):
    both.add(returning(1))
    sql("CREATE TABLE orders (id INTEGER)")
    runtime = runtime_of(both)
    with runtime.database.snapshot() as connection:
        tables = {table: list(rows) for table, rows in table_copy.rows_by_table(connection)}
    both.add(returning(2))
    results = []

    def call_and_give_rows(table):
        if table == "fz_versions":
            results.append(both.call("f"))
        return tables[table]

    with staging.staged(runtime.database, schema.HEAD, call_and_give_rows) as swap:
        assert len(staging_areas(home)) == 1
        with runtime.database.change() as connection:
            swap(connection)
    assert (results, both.call("f")) == ([2], 1)
    assert (staging_areas(home), sql("SELECT * FROM orders")) == ([], [])
    with pytest.raises(sa.exc.IntegrityError, match="immutable"):
        sql("DELETE FROM fz_versions")


def test_a_restore_brings_the_search_index_and_leaves_no_copy_of_it(lib, tmp_path):
    lib.add(returning("text", "echo", "text"))
    kept = lib.run("echo", {"text": "walnut"})
    assert lib.verify().ok
    lib.backup(tmp_path / "backup.zip")
    sql("CREATE TABLE functionz_restored_terms_killed (term INTEGER)")
    sql("CREATE VIEW of_another_program AS SELECT * FROM a_dropped_table")

    lib.restore(tmp_path / "backup.zip", replace=True)

    assert sql("SELECT name FROM sqlite_master WHERE name LIKE '%terms%'") == [("fz_terms",)]
    assert sql("SELECT count(*) FROM fz_executions WHERE seal IS NULL") == [(0,)]
    assert [run.id for run in lib.executions(text="walnut")] == [kept.execution_id]


def test_a_restore_removes_what_a_killed_one_has_left(both, home):
    (home / ".functionz.db-restore-killed").mkdir(parents=True)
    if not runtime_of(both).database.file:
        sql("CREATE SCHEMA fz_restore_killed")
    assert len(staging_areas(home)) == 1
    both.restore(ROOT / "tests" / "data" / "backup_1.zip")
    assert staging_areas(home) == []
