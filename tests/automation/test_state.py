"""`functionz.state`: what commits it, what may read it, and what happens to runs at the same time."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import functionz
from functionz import Library
from functionz.errors import (
    Conflict,
    ExecutionError,
    Forbidden,
    InvalidInput,
    InvalidResult,
    LimitExceeded,
    StateConflict,
)
from functionz.library import runtime_of
from tests.support.automation import COUNTER
from tests.support.commands import cli
from tests.support.libraries import acting_as, dump_of, history, last
from tests.support.sources import returning
from tests.support.waiting import eventually

EVALUATES = (
    "import datetime, functionz\ndef keep(code: str):\n    exec(code, {'state': functionz.state} | globals())"
)


def test_changes_commit_with_a_success_and_last_across_versions(both):
    both.add(COUNTER)
    assert [both.call("count"), both.call("count")] == [1, 2]
    with pytest.raises(ExecutionError):
        both.call("count", {"fail": True})
    both.add(COUNTER.replace("+ 1", "+ 10"))
    result = both.run("count")
    state = both.state("count")
    assert (result.result, state.values, state.execution_id) == (12, {"n": 12}, result.execution_id)


def test_nothing_but_a_real_call_commits(lib):
    lib.add(COUNTER, examples=[{"result": 1}])
    first = lib.run("count")
    assert lib.run("count", preview=True).result == 2
    assert last(lib).kind == "preview"
    assert lib.replay(first.execution_id).execution.result == 2
    assert lib.replay(first.execution_id, yes=True).execution.result == 2
    assert lib.test("count").passed == 1
    lib.edit("count", COUNTER + "# Changed.\n")
    assert lib.try_draft("count").result == 2
    lib.approve("count")
    assert lib.state("count").values == {"n": 1}


def test_a_draft_cannot_hand_the_state_to_its_author(lib):
    lib.add(COUNTER)
    lib.call("count")
    author = acting_as(lib, "author")
    author.add(returning("dict(functionz.state)", "count", before="import functionz"))
    assert author.run("count", preview=True).result == {}
    assert author.replay(last(author).id).execution.result == {}
    assert lib.run("count", preview=True).result == {"n": 1}
    with pytest.raises(Forbidden):
        author.state("count")


def test_runs_at_once_take_turns(both):
    both.add(COUNTER)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: both.call("count", {"seconds": 0.01}), range(12)))
    assert sorted(results) == list(range(1, 13))


def test_with_concurrency_only_runs_that_change_one_key_conflict(both):
    both.add(COUNTER, concurrency=3)
    with ThreadPoolExecutor() as pool:
        same_key = pool.submit(both.call, "count", {"seconds": 1})
        other_key = pool.submit(both.call, "count", {"seconds": 1, "key": "other"})
        eventually(lambda: len(history(both, status="started")) == 2)
        assert both.call("count", {"seconds": 0.1}) == 1
    assert other_key.result() == 1
    with pytest.raises(StateConflict, match="'n' in its state was changed") as raised:
        same_key.result()
    record = both.get_execution(raised.value.execution_id)
    assert (record.status, record.result) == ("failed", None)
    assert both.state("count").values == {"n": 1, "other": 1}


def test_a_dependency_has_a_state_of_its_own(lib):
    lib.add(COUNTER)
    lib.add(
        "from functionz import state\ndef twice():\n    state['own'] = [count(), count()]\n    return state"
    )
    assert lib.call("twice") == {"own": [1, 2]}
    assert lib.state("count").values == {"n": 2}


def test_a_function_that_would_wait_for_itself_is_refused(lib):
    lib.add("import functionz\ndef again():\n    functionz.state['n'] = 1\n    functionz.call('again')")
    with pytest.raises(LimitExceeded, match="would wait for itself"):
        lib.call("again")


def test_a_value_that_is_changed_in_place_or_deleted_is_kept_so(lib):
    lib.add(EVALUATES)
    for code in (
        "state.update(seen=[1], gone=1, flag=1)",
        "state['seen'].append('\\0')",
        "del state['gone']",
    ):
        lib.call("keep", {"code": code})
    lib.call("keep", {"code": "state['flag'] = True"})
    assert repr(lib.state("keep").values) == repr({"seen": [1, "\0"], "flag": True})


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("state[1] = 1", InvalidResult),
        ("state['a'] = {1: 2}", InvalidResult),
        ("state['a'] = {1}", InvalidResult),
        ("state['a'] = [datetime.date.today()]", InvalidResult),
        ("state['a'] = float('nan')", InvalidResult),
        ("state['a'] = state", InvalidResult),
        ("functionz.state = []", InvalidResult),
        ("state['a'] = 'x' * 2**20", LimitExceeded),
    ],
)
def test_what_would_not_be_read_back_as_it_is_fails_the_run(lib, code, error):
    lib.add(EVALUATES)
    with pytest.raises(error, match="its state"):
        lib.call("keep", {"code": code})
    assert lib.state("keep").values == {}


def test_state_that_is_reached_in_a_way_that_the_reviewer_cannot_see_is_refused(lib):
    lib.add(returning("getattr(functionz, 'state').get('n')", before="import functionz"))
    with pytest.raises(ExecutionError, match="whose source names it"):
        lib.call("f")
    with pytest.raises(InvalidInput):
        functionz.state["n"] = 1


def test_a_secret_is_masked_before_it_is_kept(lib, home):
    lib.set_secret("api_key", "very-secret-value")
    lib.add(
        "import functionz\ndef f():\n    functionz.state['auth'] = f'Bearer {api_key}'", secrets=["api_key"]
    )
    lib.call("f")
    assert lib.state("f").values == {"auth": "Bearer [secret api_key]"}
    assert "masked" in last(lib).notes[0]
    assert b"very-secret-value" not in dump_of(home)


def test_a_reset_is_audited_and_a_run_that_it_overtakes_fails(lib):
    lib.add(COUNTER)
    lib.call("count")
    lib.call("count", {"key": "other"})
    assert lib.reset_state("count", key="other").values == {"n": 1}
    with pytest.raises(Conflict, match="no key"):
        lib.reset_state("count", key="other")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lib.call, "count", {"seconds": 0.8})
        eventually(lambda: runtime_of(lib).sandbox.worker_counts()["busy"])
        assert lib.reset_state("count", note="Start again").values == {}
    assert isinstance(running.exception(), StateConflict)
    assert [event.details for event in lib.audit(action="state_reset")] == [
        {"keys": 1, "note": "Start again"},
        {"keys": 1},
    ]


def test_erasing_removes_only_the_entries_that_hold_the_text(lib, home):
    lib.add(EVALUATES)
    kept = {"cursor": 7, "seen": [{"who": "bo"}], "by": {"bo": 2}}
    state = {
        "cursor": 7,
        "seen": [{"who": "Ada King"}, {"who": "bo"}],
        "by": {"ada king": 1, "bo": 2},
        "a": "ADA KING",
    }
    lib.call("keep", {"code": f"state.update({state})"})
    assert lib.erase("Ada King", dry_run=True).states == ["keep"]
    assert lib.state("keep").values == state
    lib.erase("Ada King")
    assert lib.state("keep").values == kept
    assert b"ada king" not in dump_of(home).lower()


def test_a_backup_and_a_copy_hold_the_state_the_pause_and_the_adoption(both, tmp_path):
    acting_as(both, "author").add(COUNTER, cron="0 3 * * *")
    acting_as(both, "reviewer").approve("count")
    both.call("count")
    both.pause("count")
    (adopted,) = both.adopt("count")
    copy_url = f"sqlite:///{tmp_path}/copy.db"
    both.copy_to(copy_url)
    with Library(tmp_path / "restored", database_url="") as restored, Library(database_url=copy_url) as copy:
        restored.restore(both.backup(tmp_path).file)
        for library in (restored, copy):
            function = library.get("count")
            assert (library.call("count"), function.paused, function.runs_as) == (
                2,
                adopted.paused,
                adopted.runs_as,
            )
            assert library.verify().ok


def test_in_an_export_each_function_has_its_own_state_for_the_process(lib, tmp_path):
    lib.add(COUNTER)
    lib.add(
        "from functionz import state\ndef other():\n    state.setdefault('n', []).append(count())\n    return {**state}"
    )
    lib.export(tmp_path / "tools")
    code = "from tools import count, other; count(); other(); print(other())"
    assert cli("-c", code, command=[sys.executable], cwd=tmp_path).stdout == "{'n': [2, 3]}\n"
