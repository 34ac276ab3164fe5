"""Triggers without a server: the calling process runs the chain before it returns."""

import pytest

from functionz import limits
from functionz.errors import ExecutionError, Forbidden
from tests.support.libraries import acting_as, history, last
from tests.support.sources import returning


@pytest.fixture
def lib(both):
    return both


def test_listeners_get_the_result_or_the_failure_and_cannot_fail_their_source(both):
    both.add(returning("1 / x", "source", "x"))
    both.add(returning("result * 2", "double", "result"), after=["source"])
    both.add(returning("1 / 0", "broken"), after=["source"])
    both.add(returning("failure['error']", "alert", "failure: dict"), after_failure=["source", "broken"])
    run = both.run("source", {"x": 4})
    assert history(both) == [
        ("source", "succeeded"),
        ("broken", "failed"),
        ("double", "succeeded"),
        ("alert", "succeeded"),
    ]
    record = last(both, "double")
    assert record.result == 0.5
    assert record.triggered_by == run.execution_id
    assert record.trigger == "after source"
    assert record.parent_id is None
    assert record.confinement.startswith("landlock")
    with pytest.raises(ExecutionError):
        both.call("source", {"x": 0})
    assert last(both).function == "alert"
    assert "source@1 failed: ZeroDivisionError" in last(both).result


def test_only_the_active_version_listens_and_only_to_real_calls(lib):
    lib.add(returning("x + 10", "source", "x"))
    acting_as(lib, "author").add(returning(1, "listener"), after=["source"])
    lib.call("source", {"x": 1})
    lib.approve("listener")
    lib.request("Add ten", ["1 -> 11", "2 -> 12"])
    lib.add(returning("source(1)", "user"), examples=["-> 11"])
    assert history(lib, function="listener") == []
    lib.call("user")
    assert last(lib).ancestry == ["user", "source"]
    lib.add(returning(2, "listener"))
    lib.call("user")
    assert history(lib, function="listener") == [("listener", "succeeded")]


@pytest.mark.parametrize(
    ("functions", "expected"),
    [
        ({"a": ("1", "a")}, "a a-"),
        ({"a": ("1", "c"), "b": ("1", "a"), "c": ("1", "b")}, "a b c a-"),
        ({"a": ("1", ""), "b": ("a()", "a")}, "a b a b-"),
        ({"a": ("1", ""), "b": ("functionz.call('a')", "a")}, "a b a b-"),
        ({"b": ("1", "c"), "c": ("1", ""), "a": ("b(), c()", "")}, "a b c b"),
        ({"a": ("1", ""), "b": ("1", "a"), "c": ("1", "a"), "d": ("1", "bc")}, "a b c d d"),
    ],
    ids=[
        "self-loop",
        "ring",
        "calls its source",
        "calls it dynamically",
        "ran earlier, but no ancestor",
        "diamond",
    ],
)
def test_the_recursion_guard(lib, functions, expected):
    for name, (expression, after) in functions.items():
        lib.add(returning(expression, name, before="import functionz"), after=list(after))
    lib.call("a")
    assert (
        " ".join(name + {"succeeded": "", "skipped": "-"}[status] for name, status in history(lib))
        == expected
    )
    assert all("It would loop: a -> " in run.error for run in lib.executions(status="skipped"))


def test_chains_have_a_depth_and_a_total_limit(lib, monkeypatch):
    for n in range(40):
        lib.add(returning(1, f"f{n}"), after=[f"f{n - 1}"] if n else [])
    lib.call("f0")
    assert (history(lib)[-1], len(history(lib))) == (("f32", "skipped"), 33)
    monkeypatch.setattr(limits, "CHAIN_EXECUTIONS", 5)
    lib.call("f0")
    assert (last(lib).function, last(lib).error) == ("f6", "The chain has triggered 5 executions already.")


def test_library_events(both):
    both.add(returning("event", "watch", "event: dict"), on=["added", "approved"])
    acting_as(both, "author").add(returning(1))
    assert last(both).result == {"event": "added", "function": "f", "version": 1}
    both.approve("f")
    assert [run.result["event"] for run in both.executions()] == ["approved", "added"]


def test_a_trigger_runs_as_whoever_approved_it_while_they_still_may(lib):
    lib.add(returning(1, "source"))
    acting_as(lib, "author").add(returning(1, "listener"), after=["source"])
    with pytest.raises(Forbidden, match="not source"):
        acting_as(lib, "reviewer", allow=["listener"]).approve("listener")
    lib.as_token(lib.create_token("a-reviewer", "reviewer")).approve("listener")
    caller = acting_as(lib, "caller")
    caller.call("source")
    assert (last(lib).caller, history(caller)) == ("a-reviewer", [("source", "succeeded")])
    lib.revoke_token("a-reviewer")
    assert caller.call("source") == 1
    assert (last(lib).status, last(lib).error_code) == ("refused", "unauthenticated")
