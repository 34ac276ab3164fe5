"""What is put on record, and that the chain shows any change to it."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.fernet import Fernet

from functionz import Library
from functionz.audit import audit_log
from functionz.errors import Forbidden, InvalidInput, WrongKey
from functionz.library import runtime_of
from tests.support.commands import cli, cli_json, serving
from tests.support.libraries import acting_as, last, sql
from tests.support.sources import AREA, returning
from tests.support.waiting import eventually


def filled(lib):
    """A sealed log. Gives its executions, oldest first, and its head."""
    lib.add(AREA)
    acting_as(lib, "author").add(returning(1))
    runs = [lib.run("area", {"width": n, "height": 2}).execution_id for n in range(3)]
    found = lib.verify()
    assert (found.ok, found.events, found.versions, found.executions) == (True, 4, 2, 3)
    return runs, found.head


def faults(lib, head=None):
    found = lib.verify(head)
    assert (found.ok, found.head is not None) == (not found.problems,) * 2
    return [(problem.kind, problem.id, problem.fault) for problem in found.problems]


def test_each_change_and_refusal_names_who_did_it(both):
    author, reviewer = acting_as(both, "author"), acting_as(both, "reviewer")
    author.add(returning(1), cron="0 3 * * *")
    with pytest.raises(Forbidden):
        author.approve("f@1")
    reviewer.approve("f@1", note="Fine.")
    author.add(returning(2))
    reviewer.reject("f@2")
    reviewer.retire("f")
    reviewer.activate("f@1")
    both.set_secret("key", "hunter22")
    both.delete_secret("key")
    both.revoke_token("author-0")
    events = list(both.audit())[::-1]
    me = events[0].actor
    assert [(event.actor, event.action, event.subject) for event in events] == [
        (me, "token_created", "author-0"),
        (me, "token_created", "reviewer-1"),
        ("author-0", "added", "f@1"),
        ("author-0", "refused", "f@1"),
        ("reviewer-1", "approved", "f@1"),
        ("reviewer-1", "triggers_changed", "f@1"),
        ("author-0", "added", "f@2"),
        ("reviewer-1", "rejected", "f@2"),
        ("reviewer-1", "retired", "f"),
        ("reviewer-1", "triggers_changed", "f"),
        ("reviewer-1", "activated", "f@1"),
        ("reviewer-1", "triggers_changed", "f@1"),
        (me, "secret_set", "key"),
        (me, "secret_deleted", "key"),
        (me, "token_revoked", "author-0"),
    ]
    assert (events[3].details["operation"], events[4].details["note"]) == ("approve", "Fine.")
    assert [event.subject for event in both.audit(actor="author-0", action="added", subject="f")] == [
        "f@2",
        "f@1",
    ]
    assert faults(both) == []


TAMPERING = {
    "UPDATE fz_executions SET result = '99' WHERE id = :run": ("execution", "run", "changed"),
    "UPDATE fz_executions SET caller = 'other' WHERE id >= :run": ("execution", "run", "changed"),
    "UPDATE fz_executions SET result = 'not JSON' WHERE id = :run": ("execution", "run", "changed"),
    "UPDATE fz_executions SET result = '99', seal = NULL WHERE id = :run": ("execution", "run", "changed"),
    "UPDATE fz_executions SET result = NULL, payloads = 'erased' WHERE id = :run": (
        "execution",
        "run",
        "changed",
    ),
    "DELETE FROM fz_executions WHERE id = :run": ("execution", "run", "removed"),
    "UPDATE fz_audit SET actor = 'other' WHERE id = 3": ("event", "3", "changed"),
    "DELETE FROM fz_audit WHERE id = 3": ("event", "3", "removed"),
    (
        "INSERT INTO fz_audit (id, at, actor, action, subject, details) "
        "SELECT 99, at, 'other', action, subject, details FROM fz_audit WHERE id = 3"
    ): ("event", "99", "added"),
    "UPDATE fz_versions SET status = 'approved', active = TRUE WHERE name = 'f'": (
        "version",
        "f@1",
        "changed",
    ),
    "INSERT INTO fz_triggers SELECT 'after', 'f', id FROM fz_versions WHERE name = 'area'": (
        "version",
        "area@1",
        "changed",
    ),
    "UPDATE fz_functions SET withdrawn = 1 WHERE name = 'area'": ("version", "area@1", "changed"),
    "UPDATE fz_versions SET decided_at = created_at WHERE name = 'f'": ("version", "f@1", "changed"),
    "UPDATE fz_versions SET note = '\"Forged\"' WHERE name = 'area'": ("version", "area@1", "changed"),
    "UPDATE fz_executions SET result = '{', seal = NULL WHERE id = :run": ("execution", "run", "changed"),
    "DELETE FROM fz_chain WHERE number = 2": ("link", "2", "removed"),
    "UPDATE fz_chain SET entries = '{}' WHERE number = 2": ("link", "2", "changed"),
    "UPDATE fz_chain SET kind = 'pruning', bound = 'z' WHERE number = 2": ("link", "2", "changed"),
}


@pytest.mark.parametrize(("statement", "found"), TAMPERING.items(), ids=range(len(TAMPERING)))
def test_the_first_record_that_was_tampered_with_is_named(both, statement, found):
    (_, run, _), _ = filled(both)
    sql(statement, **{"run": run} if ":run" in statement else {})
    assert faults(both)[0] == tuple(run if part == "run" else part for part in found)


def test_an_old_execution_that_is_slipped_in_is_named_as_sealed_late(lib):
    filled(lib)
    columns = "function, kind, status, caller, started_at, finished_at, reported_by_worker, attempt"
    sql(
        f"INSERT INTO fz_executions (id, {columns}) SELECT :key, {columns} FROM fz_executions LIMIT 1",
        key="0" * 24,
    )
    assert lib.verify().sealed_late == ["0" * 24]


def test_a_saved_head_catches_a_cut_tail_and_a_chain_written_anew(both):
    _, head = filled(both)
    number = head.partition(":")[0]
    sql("DELETE FROM fz_executions")
    sql("DELETE FROM fz_chain WHERE kind = 'executions'")
    assert faults(both) == []
    assert [fault for _, _, fault in faults(both, head)] == ["removed"]
    for n in range(3):
        both.set_secret("key", f"value {n}")
    assert faults(both, head) == [("link", number, "changed")]
    with pytest.raises(InvalidInput, match="is not a head"):
        both.verify("12")


def test_the_key_is_outside_the_database_and_may_be_rotated(both):
    _, head = filled(both)
    both.rotate_key()
    both.call("area", {"width": 1, "height": 1})
    assert faults(both, head) == []
    with Library(secret_key=Fernet.generate_key().decode()) as stranger:
        assert faults(stranger)[0] == ("link", "1", "unverifiable")
        assert faults(both, head) == []
        with pytest.raises(WrongKey):
            stranger.approve("f@1")
    assert faults(both, head) == []


def test_executions_are_sealed_in_batches_after_their_calls_have_returned(both):
    both.add(returning(1))
    both.call("f")
    assert sql("SELECT seal FROM fz_executions") == [(None,)]
    for _ in range(20):
        both.call("f")
    eventually(lambda: not sql("SELECT id FROM fz_executions WHERE seal IS NULL"))
    assert len(sql("SELECT DISTINCT seal FROM fz_executions")) < 5


def test_libraries_that_write_and_seal_at_once_keep_one_chain(empty_database):
    def work(number):
        with Library() as lib:
            for n in range(4):
                lib.add(returning(n, f"f{number}"))
                lib.call(f"f{number}")
                assert faults(lib) == []

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with Library() as lib:
        assert (lib.verify().ok, lib.verify().executions) == (True, 16)


def test_pruning_leaves_a_chain_that_verifies_and_excuses_nothing_else(both):
    (*_, kept), head = filled(both)
    queued, before = both.submit("area", {"width": 1, "height": 1}), both.get_execution(kept).started_at
    assert both.prune(before, dry_run=True).executions == 2
    assert len(list(both.executions())) == 4
    assert both.prune(before).executions == 2
    assert ([run.id for run in both.executions()], faults(both, head)) == ([queued.id, kept], [])
    assert (next(iter(both.audit())).action, both.usage("area").total.calls) == ("pruned", 3)
    sql("DELETE FROM fz_executions WHERE id = :run", run=kept)
    assert faults(both) == [("execution", kept, "removed")]


def test_retention_prunes_by_itself_and_spares_what_waits(lib, monkeypatch):
    _, head = filled(lib)
    queued = lib.submit("area", {"width": 1, "height": 1})
    monkeypatch.setattr(audit_log, "now", lambda: dt.datetime.now(dt.UTC) + dt.timedelta(days=31))
    with Library(retention_days=30) as retaining:
        retaining.call("area", {"width": 1, "height": 1})
    assert ([run.id for run in lib.executions()], faults(lib, head)) == ([queued.id], [])
    assert sql("SELECT * FROM fz_terms") == []


@pytest.mark.slow
@pytest.mark.parametrize("remote", [False, True])
def test_an_auditors_commands(lib, tmp_path, remote):
    (_, run, _), head = filled(lib)
    saved, token = tmp_path / "head.txt", lib.create_token("ada", "admin")
    saved.write_text(f"{head}\r\n", "utf-16")

    def commands(env):
        assert "The log verifies" in cli("audit", "verify", "--head-file", saved, env=env).stdout
        assert saved.read_text().strip() not in ("", head)
        assert "return width * height" in cli("provenance", run, env=env).stdout
        assert cli_json("replay", run, env=env)["same"]
        assert len(cli("logs", "--kind", "call", "--format", "csv", env=env).stdout.splitlines()) == 4
        assert cli_json("erase", "--match", "width", "--dry-run", env=env)["kept"] == ["area@1: source"]
        assert cli_json("prune", "--before", "1d", env=env)["executions"] == 0
        sql("UPDATE fz_executions SET result = '99' WHERE id = :run", run=run)
        assert f"Execution {run} has been changed" in cli("audit", "verify", ok=False, env=env).stderr
        assert last(lib).replay_of == run

    if remote:
        with serving() as url:
            commands({"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": token})
    else:
        commands({})


def test_a_record_with_an_unknown_status_is_reported_and_can_still_be_read_and_pruned(lib):
    lib.add(returning(1))
    execution_id = lib.run("f").execution_id
    request_id = lib.request("Anything at all").id
    assert lib.verify().ok
    sql("UPDATE fz_executions SET status = 'ok'")
    sql("UPDATE fz_requests SET status = 'ok'")
    assert {problem.id for problem in lib.verify().problems} == {execution_id, request_id}
    assert lib.get_execution(execution_id).status == "ok"
    assert lib.get_request(request_id).status == "ok"
    assert lib.prune("2099-01-01").executions == 1


@pytest.mark.parametrize(
    "damage", ["result = '{'", "duration_ms = 'soon'", "started_at = 'once'", "files = '[1]'"]
)
def test_a_record_that_was_damaged_before_its_sealing_holds_up_no_other(lib, monkeypatch, damage):
    monkeypatch.setattr(runtime_of(lib).engine, "_on_recorded", lambda: None)
    lib.add(returning("text", "echo", "text"))
    runtime_of(lib).audit_log.upkeep.close()
    damaged = lib.run("echo", {"text": "chestnut"})
    sound = lib.run("echo", {"text": "walnut"})
    sql(f"UPDATE fz_executions SET {damage} WHERE id = :id", id=damaged.execution_id)

    lib.verify()

    assert sql("SELECT count(*) FROM fz_executions WHERE seal IS NULL") == [(0,)]
    assert [run.id for run in lib.executions(text="walnut")] == [sound.execution_id]
    assert sum(day.calls for day in lib.usage("echo").days) == 1
