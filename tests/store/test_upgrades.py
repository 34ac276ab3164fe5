"""What each release wrote opens whole. The keys, tokens and secrets in it were made for these tests."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from functionz import Library
from functionz.settings import Settings
from functionz.store import schema, table_copy
from functionz.store.database import Database
from functionz.store.urls import database_url
from functionz.transfer.backup_format import Reader
from tests.support.libraries import last, sql
from tests.support.paths import FIRST_SCHEMA, SECOND_SCHEMA

SECOND_FUNCTIONS = {
    **dict.fromkeys(["after_sign", "area", "shout", "sign", "square", "wipe", "yearly"], 1),
    **dict.fromkeys(["key_length", "pending"], None),
}


def put_in_place(stored, home):
    """Make the home folder hold a stored library, and give its key and token."""
    home.mkdir()
    with closing(sqlite3.connect(home / "functionz.db")) as connection:
        connection.executescript((stored / "library.sql").read_text("utf-8"))
    return json.loads((stored / "access.json").read_text())


@pytest.mark.slow
def test_a_library_of_the_first_schema(home):
    access = put_in_place(FIRST_SCHEMA, home)
    with Library(secret_key=access["secret_key"]) as lib:
        found = lib.verify()
        assert found.problems == []
        assert found.events == 21
        assert found.versions == 9
        assert found.executions == 8
        assert found.requests == 1
        assert [run.function for run in lib.executions(text="zoë adler")] == ["after_sign", "sign"]
        assert {function.name: function.active_version for function in lib.functions()} == {
            **dict.fromkeys(["after_sign", "area", "sign", "square", "to_fahrenheit"], 1),
            "pending": None,
        }
        (request,), (queued,) = lib.requests(), lib.executions(status="queued")
        assert (request.function, len(lib.prompts(request.id))) == ("to_fahrenheit", 1)
        assert lib.as_token(access["token"]).call("sign", {"name": "a"}) == "a:17"
        assert not lib.add(lib.get("square").code).changed
        with lib.working():
            assert lib.wait(queued.id, 20).result == 25
        assert len(lib.erase("Zoë Adler").executions) == 2
        assert lib.verify(found.head).ok


@pytest.mark.slow
def test_a_library_of_the_second_schema_with_work_waiting(home):
    access = put_in_place(SECOND_SCHEMA, home)
    # Its high-risk call would have expired by now.
    sql("UPDATE fz_executions SET expires_at = NULL WHERE status = 'awaiting_confirmation'")
    with Library(secret_key=access["secret_key"]) as lib:
        assert lib.verify(access["head"]).problems == []
        assert {function.name: function.active_version for function in lib.functions()} == SECOND_FUNCTIONS
        assert [run.function for run in lib.executions(text="zoë adler")] == ["after_sign", "sign"]
        assert [(one.function, one.cron) for one in lib.schedules()] == [("yearly", "30 2 1 1 *")]
        (shouted,) = lib.executions("shout", status="succeeded")
        assert lib.get_file(shouted.id, "loud.txt") == b"QUIET"
        assert not lib.add(lib.get("square").code, idempotent=True).changed

        app, area = lib.as_token(access["token"]), last(lib, "area")
        assert app.call("sign", {"name": "a"}) == "a:18"
        assert (
            app.run("area", {"width": 2, "height": 3}, idempotency_key="first-call").execution_id == area.id
        )
        shout, square = lib.executions(status="queued")
        assert app.submit("square", {"side": 5}, idempotency_key="first-job").id == square.id
        queued, waiting = lib.requests()
        asked = [queued.text, ["4, 2.5 -> 10", "3, 2 -> 6"], {"width": 7, "height": 2}]
        assert app.request(*asked, wait=False, idempotency_key="first-request").id == queued.id

        assert lib.confirm(last(lib, "wipe").id).result == "wiped drafts"
        lib.approve("key_length")
        assert lib.get_request(waiting.id).result == 20
        with lib.working():
            assert [lib.wait(job.id, 20).result for job in (shout, square)] == [5, 25]
            list(lib.follow_request(queued.id))
        assert lib.get_request(queued.id).result == 14

        assert len(lib.erase("bolt nut").executions) == 1
        assert lib.prune("1s").executions > 0
        assert (list(lib.executions(text="bolt")), lib.verify(access["head"]).ok) == ([], True)


def test_a_library_of_the_second_schema_on_postgresql(postgresql, monkeypatch):
    """Its rows are put into the tables that the release had, which are migrated when the library is opened."""
    monkeypatch.setenv("FUNCTIONZ_DATABASE_URL", postgresql.new_database())
    access = json.loads((SECOND_SCHEMA / "access.json").read_text())
    with (
        closing(Database(database_url(Settings.load()))) as database,
        database.change() as connection,
        zipfile.ZipFile(SECOND_SCHEMA / "backup.zip") as backup,
        monkeypatch.context() as released,
    ):
        released.setattr(schema, "HEAD", "0002")
        schema.migrate(connection, "0002")
        table_copy.replace_all(connection, "0002", Reader(backup).rows, "the release")
    assert sql("SELECT version_num FROM fz_alembic_version") == [("0002",)]
    with Library(secret_key=access["secret_key"]) as lib:
        assert lib.verify(access["head"]).problems == []
        assert not lib.add(lib.get("square").code, idempotent=True).changed
        assert lib.pause("yearly").paused
        assert lib.as_token(access["token"]).call("sign", {"name": "a"}) == "a:18"
        assert lib.verify(access["head"]).ok


def test_a_backup_of_the_second_schema(both):
    access = json.loads((SECOND_SCHEMA / "access.json").read_text())
    both.restore(SECOND_SCHEMA / "backup.zip")
    assert both.verify(access["head"]).ok
    assert {function.name: function.active_version for function in both.functions()} == SECOND_FUNCTIONS
    assert both.as_token(access["token"]).call("sign", {"name": "a"}) == "a:18"
    assert [run.function for run in both.executions(status="cancelled")] == ["wipe", "shout", "square"]


def test_an_export_of_the_second_schema(lib):
    assert lib.import_files(SECOND_SCHEMA / "export").skipped == []
    assert {function.name: function.active_version for function in lib.functions()} == SECOND_FUNCTIONS
    assert (lib.call("square", {"side": 3}), lib.get("sign").grants.secrets) == (9, ["signing_key"])
