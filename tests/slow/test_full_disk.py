"""A full disk leaves the library readable and its remedies working, and pruning gives space back."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from fastapi.testclient import TestClient

from functionz import Library
from functionz.api import create_app
from functionz.errors import DiskFull, InvalidInput, Unavailable
from functionz.library import runtime_of
from functionz.store import database, working_copy
from tests.support.commands import cli
from tests.support.libraries import sql
from tests.support.small_disk import on_small_disk
from tests.support.sources import AREA, returning
from tests.support.waiting import eventually

CALLS = 40
TEXT = {"text": "payload " * 2000}


def fill_log(lib):
    """Make a megabyte of executions. Half of them are not sealed."""
    lib.add(returning("text", parameters="text"))
    lib.set_secret("key", "hunter22")
    for _ in range(CALLS // 2):
        lib.call("f", TEXT)
    head = lib.verify().head
    # As if the process were killed before it could seal the rest.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime_of(lib).engine, "_on_recorded", lambda: None)
        runtime_of(lib).audit_log.upkeep.close()
        for _ in range(CALLS // 2):
            lib.call("f", TEXT)
    return head


def as_an_earlier_release_left_it(home):
    """It had no reserve, and a file that shrinks only by being rewritten."""
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript('PRAGMA auto_vacuum=0; VACUUM')"
    subprocess.run([sys.executable, "-I", "-S", "-c", script, home / "functionz.db"], check=True)
    (home / "functionz.reserve").unlink()


def size_of(home):
    return sum(file.stat().st_size for file in home.glob("functionz.db*"))


def cold_start(disk, elsewhere, is_earlier):
    home = disk.folder
    with Library() as lib:
        head = fill_log(lib)
    if is_earlier:
        as_an_earlier_release_left_it(home)
    assert not (home / "functionz.db-shm").exists()
    key = (home / "secret.key").read_bytes()
    size = size_of(home)
    disk.fill()
    with Library() as lib:
        assert len(list(lib.executions())) == CALLS
        assert lib.usage("f").total.calls == CALLS // 2
        assert lib.verify(head).ok
        assert "is full" in lib.doctor().notes[0]
        assert lib.prune("0s", dry_run=True).executions == CALLS
        made = lib.backup(elsewhere)
        assert "no record of it" in made.warnings[0]
        for write in (
            lambda: lib.call("f", TEXT),
            lambda: lib.submit("f", TEXT),
            lambda: lib.add(AREA),
            lambda: lib.create_token("app", "caller"),
            lambda: lib.restore(made.file, replace=True),
            lib.rotate_key,
            lib.working,
        ):
            with pytest.raises(DiskFull, match=f"{home}.* is full.*functionz prune"):
                write()
        with pytest.raises(InvalidInput, match="That disk is full"):
            lib.backup(home)
        assert (home / "secret.key").read_bytes() == key
        assert list(home.glob(".*")) == []

        pruned = lib.prune("0s")
        assert (pruned.executions, pruned.warnings) == (CALLS, [])
        assert size_of(home) < size / 2
        assert lib.call("f", {"text": "again"}) == "again"
        assert lib.verify(head).ok
    with Library(elsewhere / "restored") as restored:
        restored.restore(made.file)
        assert restored.verify(head).executions == CALLS


@pytest.mark.parametrize("is_earlier", [False, True], ids=["new", "earlier"])
def test_a_cold_start_on_a_full_disk(home, tmp_path, is_earlier):
    on_small_disk(home, cold_start, tmp_path, is_earlier)


def running_server(disk):
    # A call whose end finds no room is not waited for.
    database._FULL_DISK_SECONDS = 0
    with Library(concurrency=1) as lib, lib.working(), TestClient(create_app(lib)) as client:
        head = fill_log(lib)
        lib.add(returning("time.sleep(0.1)", "job", before="import time"))
        client.headers["Authorization"] = f"Bearer {lib.create_token('ada', 'admin')}"

        def call():
            return client.post("/api/v1/functions/f/call", json={"arguments": TEXT})

        def readiness():
            return client.get("/healthz?ready=true").status_code

        disk.fill()
        assert readiness() == 503
        disk.free()
        assert readiness() == 200
        for _ in range(3):
            lib.submit("job")
        disk.fill()
        eventually(lambda: call().status_code == 503)
        assert "functionz prune" in call().json()["detail"]
        assert client.get("/metrics").status_code == 200
        assert str(disk.folder) not in client.get("/healthz?ready=true").text

        size = size_of(disk.folder)
        assert client.post("/api/v1/prune", json={"before": "0s"}).json()["executions"] >= CALLS
        assert size_of(disk.folder) < size
        assert (readiness(), call().status_code) == (200, 200)
        eventually(lambda: not list(lib.executions(status="queued")))
        assert lib.verify(head).ok


def test_a_running_server_on_a_full_disk(home):
    on_small_disk(home, running_server)


def pruning_a_copy(disk, elsewhere):
    home = disk.folder
    tempfile.tempdir = str(elsewhere)
    with Library() as lib:
        head = fill_log(lib)
    as_an_earlier_release_left_it(home)
    disk.fill()
    working_copy._WAIT_FOR_COMMANDS_SECONDS = 0
    with Library() as lib, Library(), pytest.raises(DiskFull, match="stop the other processes"):
        lib.prune("0s")

    copy = shutil.copyfileobj

    def fail_to_write_back(source, target, size):
        if isinstance(target.name, int):
            target.write(b"half written" * 1000)
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        copy(source, target, size)

    with pytest.MonkeyPatch.context() as patch, Library() as lib:
        patch.setattr(shutil, "copyfileobj", fail_to_write_back)
        with pytest.raises(Unavailable, match="Keep that copy"):
            lib.prune("0s")
    with Library() as lib:
        assert list(lib.executions()) == []
        assert lib.verify(head).ok
    assert list(elsewhere.iterdir()) == []


def test_pruning_a_copy_needs_the_library_alone_and_is_finished_after_a_failure(home, tmp_path):
    (tmp_path / "temporary").mkdir()
    on_small_disk(home, pruning_a_copy, tmp_path / "temporary")


def test_pruning_shrinks_the_file_of_an_earlier_release_and_converts_it(home):
    with Library() as lib:
        head = fill_log(lib)
    as_an_earlier_release_left_it(home)
    size = size_of(home)
    assert f"Pruned {CALLS} executions" in cli("prune", "--before", "0s").stdout
    assert size_of(home) < size / 2
    assert sql("PRAGMA auto_vacuum") == [(2,)]
    assert "The log verifies" in cli("audit", "verify", "--head", head).stdout
