"""A missing or wrong key changes nothing, and there is a way on for one that is lost."""

import json

import pytest
from cryptography.fernet import Fernet
from fastapi.testclient import TestClient

from functionz import Library
from functionz.api import create_app
from functionz.errors import (
    Conflict,
    Forbidden,
    MissingSecret,
    WrongKey,
)
from functionz.library import runtime_of
from functionz.store import tables
from tests.support.commands import cli, cli_json
from tests.support.libraries import acting_as, sql
from tests.support.paths import ROOT
from tests.support.sources import AREA, returning

# An earlier release wrote this backup after it had made a second key. Both keys were made for this test.
STRAY = ROOT / "tests" / "data" / "stray_key"
STRAY_KEYS = json.loads((STRAY / "keys.json").read_text())
FAULTS = {
    "is missing": None,
    "is empty": b"",
    "damaged": b"\x00\xff garbled",
    "does not hold this library's key": Fernet.generate_key(),
}


def write_key(home, content):
    file = home / "secret.key"
    file.unlink(missing_ok=True)
    if content is not None:
        file.touch(0o600)
        file.write_bytes(content)


def read_key(home):
    if not (home / "secret.key").exists():
        return None
    return (home / "secret.key").read_bytes()


def every_row():
    return {name: sql(f"SELECT * FROM {name}") for name in tables.metadata.tables}


def fill(lib):
    """Add a function, a secret and a queued call, and seal the log. Return the call's identifier."""
    lib.add(returning(1))
    lib.set_secret("key", "hunter22")
    lib.add(returning("len(key)", "size"), secrets=["key"])
    lib.call("f")
    queued = lib.submit("f").id
    assert lib.verify().ok
    return queued


def writes(lib, queued, folder):
    return [
        lambda: lib.call("f"),
        lambda: lib.call("absent"),
        lambda: lib.submit("f"),
        lambda: lib.cancel(queued),
        lambda: lib.add(AREA),
        lambda: lib.retire("f"),
        lambda: lib.request("Add two numbers", ["1, 2 -> 3"]),
        lambda: lib.set_secret("other", "value"),
        lambda: lib.delete_secret("key"),
        lambda: lib.rotate_key(),
        lambda: lib.create_token("app", "caller"),
        lambda: lib.backup(folder),
        lambda: lib.copy_to(f"sqlite:///{folder}/copy.db"),
        lambda: lib.add_files({"area.py": AREA}),
        lambda: lib.prune("0s"),
        lambda: lib.erase("hunter"),
    ]


@pytest.mark.slow
def test_nothing_is_written_without_the_key_and_all_is_well_once_it_is_back(both, home, tmp_path):
    queued = fill(both)
    right_key = read_key(home)
    rows = every_row()
    (tmp_path / "out").mkdir()
    for cause, content in FAULTS.items():
        write_key(home, content)
        for write in writes(both, queued, tmp_path / "out"):
            with pytest.raises(WrongKey, match=cause):
                write()
        with Library() as opened_now:
            with pytest.raises(MissingSecret, match=cause):
                opened_now.call("size")
            with pytest.raises(Conflict, match=cause):
                opened_now.working()
            assert opened_now.usage("f").total.calls == 1
            assert opened_now.verify().problems[0].fault == "unverifiable"
        assert read_key(home) == content
        assert cause in both.doctor().notes[0]
    assert every_row() == rows
    assert list((tmp_path / "out").iterdir()) == []
    write_key(home, right_key)
    assert both.call("size") == 8
    assert both.verify().ok


@pytest.mark.parametrize("variable", [None, "not a key", Fernet.generate_key().decode()], ids=range(3))
def test_a_second_machine_makes_no_key_of_its_own(lib, home, tmp_path, variable):
    lib.add(returning(1))
    url = f"sqlite:///{home}/functionz.db"
    with Library(tmp_path / "second", database_url=url, secret_key=variable) as second:
        for write in (lambda: second.call("f"), lambda: second.set_secret("key", "value")):
            with pytest.raises(WrongKey, match="FUNCTIONZ_SECRET_KEY"):
                write()
    assert read_key(tmp_path / "second") is None
    assert lib.verify().ok


@pytest.mark.slow
def test_a_server_whose_key_vanishes_holds_its_jobs_until_the_key_is_back(lib, home):
    lib.add(returning(1), risk="high")
    lib.add(AREA)
    headers = {"Authorization": f"Bearer {lib.create_token('app', 'caller')}"}
    queued = lib.submit("f").id
    right_key = read_key(home)
    with lib.working(), TestClient(create_app(lib), headers=headers) as client:
        write_key(home, None)
        sql("UPDATE fz_executions SET status = 'queued', expires_at = NULL")
        runtime_of(lib).queue.wake()
        assert runtime_of(lib).queue.next_job("execution") is None
        refused = client.post("/api/v1/functions/area/call", json={"arguments": {"width": 1, "height": 2}})
        assert (refused.status_code, refused.json()["code"]) == (503, "wrong_key")
        ready = client.get("/healthz?ready=true")
        assert ready.status_code == 503
        assert str(home) not in ready.text
        assert client.get("/api/v1/functions").status_code == 200
        with pytest.raises(Conflict, match="stop them all first"):
            lib.forget_key()
        assert read_key(home) is None
        write_key(home, right_key)
        assert client.get("/healthz?ready=true").status_code == 200
        assert lib.wait(queued, 30).result == 1
    assert lib.verify().ok


@pytest.mark.parametrize("content", FAULTS.values(), ids=range(len(FAULTS)))
def test_a_backup_brings_the_key_back(lib, home, tmp_path, content):
    fill(lib)
    right_key = read_key(home)
    made = lib.backup(tmp_path)
    write_key(home, content)
    lib.restore(made.file, replace=True)
    assert read_key(home).startswith(right_key)
    assert lib.call("size") == 8
    assert lib.verify().ok


def test_a_backup_is_refused_if_its_key_would_not_open_a_secret(lib, tmp_path):
    fill(lib)
    sql("UPDATE fz_secrets SET ciphertext = :other", other=Fernet(STRAY_KEYS["stray"]).encrypt(b"x").decode())
    (tmp_path / "out").mkdir()
    with pytest.raises(Conflict, match=r"could not be restored.*the secret key"):
        lib.backup(tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []
    assert lib.forget_key().secrets == ["key"]
    assert lib.backup(tmp_path / "out").has_key


@pytest.mark.slow
def test_an_operator_goes_on_without_a_lost_key(both, home, tmp_path):
    queued = fill(both)
    both.prune("0s")
    both.call("f")
    head = both.verify().head
    auditor = acting_as(both, "auditor")
    with pytest.raises(Conflict, match="No key is lost"):
        both.forget_key()
    with pytest.raises(Forbidden):
        auditor.forget_key()
    lost_key = read_key(home)
    write_key(home, None)

    refused = cli("call", "f", ok=False).stderr
    assert len(refused.splitlines()) == 1
    assert "secret forget-key" in refused
    assert queued in cli("secret", "forget-key", ok=False).stdout
    assert read_key(home) is None
    loss = cli_json("secret", "forget-key", "--yes")
    assert (loss["secrets"], loss["executions"]) == (["key"], [queued])

    assert both.get_execution(queued).status == "cancelled"
    assert next(iter(both.audit())).action == "key_forgotten"
    both.set_secret("key", "new value")
    assert both.call("size") == 9
    found = both.verify(head)
    assert found.ok
    assert found.key_lost_at
    with Library(tmp_path / "restored", database_url="") as restored:
        restored.restore(both.backup(tmp_path).file)
        assert restored.verify(head).ok

    write_key(home, lost_key)
    with pytest.raises(WrongKey):
        both.call("f")
    write_key(home, b"garbled")
    both.forget_key()
    assert both.verify(head).ok
    assert [file.read_bytes() for file in home.glob("secret.key.damaged-*")] == [b"garbled"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE fz_executions SET result = '99' WHERE result IS NOT NULL",
        "UPDATE fz_chain SET kind = 'pruning', bound = 'z' WHERE number = 2",
    ],
)
def test_what_a_lost_key_signed_cannot_be_changed_afterwards(lib, home, statement):
    fill(lib)
    write_key(home, None)
    lib.forget_key()
    sql(statement)
    assert lib.verify().problems[0].fault == "changed"


@pytest.mark.parametrize("at_hand", [["right", "stray"], ["right"], ["stray"]], ids="+".join)
def test_a_library_that_an_earlier_release_signed_under_a_stray_key_can_be_mended(lib, home, at_hand):
    assert "stray key" in lib.restore(STRAY / "backup.zip").warnings[0]
    write_key(home, "\n".join(STRAY_KEYS[name] for name in at_hand).encode())
    assert len(list(lib.executions())) == 2
    if len(at_hand) == 1:
        assert "secret forget-key" in lib.verify().problems[0].message
        assert "secret forget-key" in lib.doctor().notes[0]
        lib.forget_key()
    lib.rotate_key()
    write_key(home, read_key(home).split()[0])
    assert lib.call("f") == 1
    assert lib.verify().executions == 3
    assert lib.verify().ok


def test_a_key_that_is_only_outranked_by_the_variable_is_not_given_up(lib):
    lib.set_secret("key", "hunter22")
    with Library(secret_key=Fernet.generate_key().decode()) as mistaken:
        with pytest.raises(WrongKey, match=r"secret\.key does\. Unset the variable"):
            mistaken.create_token("app", "caller")
        with pytest.raises(Conflict, match="not lost"):
            mistaken.forget_key(dry_run=False)
    assert ([secret.name for secret in lib.secrets()], lib.verify().ok) == (["key"], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "key", [None, "not a key", Fernet.generate_key().decode()], ids=["no", "bad", "other"]
)
def test_a_server_without_the_librarys_key_does_not_start(lib, tmp_path, key):
    with lib.working():
        pass
    with Library(tmp_path / "other", database_url=runtime_of(lib).database.url, secret_key=key) as other:
        with pytest.raises(Conflict, match="FUNCTIONZ_SECRET_KEY"):
            other.working()
        assert "FUNCTIONZ_SECRET_KEY" in other.doctor().notes[0]
    assert lib.verify().ok
