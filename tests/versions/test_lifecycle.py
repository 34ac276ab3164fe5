"""A version's life: adding, approving, rejecting, activating and retiring."""

import pytest

from functionz import Library
from functionz.errors import (
    Conflict,
    ExampleFailed,
    ExecutionError,
    Forbidden,
    InvalidInput,
    NotApproved,
    NotFound,
    Unauthenticated,
)
from tests.support.libraries import acting_as, states
from tests.support.sources import AREA, returning


def test_every_step_is_an_audit_event(both):
    author = both.as_token(both.create_token("an-author", "author"))
    both.add(returning("1"))
    assert author.add(returning("2")).status == "draft"
    assert both.call("f") == 1
    both.approve("f", 2, note="Looks right.")
    assert both.call("f") == 2
    author.add(returning("3"))
    both.reject("f", note="No.")
    both.activate("f@1")
    assert both.call("f") == 1
    assert states(both, "f") == [(1, "approved", True), (2, "approved", False), (3, "rejected", False)]
    both.retire("f")
    events = list(both.audit())[::-1]
    assert [f"{event.action} {event.subject}" for event in events] == [
        "token_created an-author",
        "added f@1",
        "approved f@1",
        "added f@2",
        "approved f@2",
        "added f@3",
        "rejected f@3",
        "activated f@1",
        "retired f",
    ]
    assert events[3].actor == "an-author"
    assert events[4].details == {"content_hash": both.get("f@2").content_hash, "note": "Looks right."}


def test_unchanged_content_makes_no_version_and_does_not_undo_a_rollback(both):
    assert [both.add(returning(n)).changed for n in (1, 1, 2)] == [True, False, True]
    both.activate("f", 1)
    again = both.add(returning(2))
    assert (again.version, again.changed, again.active, both.call("f")) == (2, False, False, 1)
    assert "activate f@2" in again.warnings[0]


def test_going_back_to_older_content_is_a_new_version(lib):
    assert [lib.add(returning(n)).version for n in (1, 2, 1)] == [1, 2, 3]
    assert lib.call("f") == 1


def test_an_admin_who_adds_a_pending_draft_approves_it(lib):
    acting_as(lib, "author").add(AREA)
    lib.add(AREA)
    assert states(lib, "area") == [(1, "approved", True)]


def test_wrong_decisions_change_nothing(lib):
    author = acting_as(lib, "author")
    lib.add(returning(1))
    for n in (2, 3, 4):
        author.add(returning(n))
    lib.reject("f@4")
    before = states(lib, "f"), list(lib.audit())
    for error, said, action in (
        (NotFound, "no version 9", lambda: lib.activate("f@9")),
        (NotFound, "no function named g", lambda: lib.approve("g")),
        (NotApproved, "is draft", lambda: lib.activate("f@2")),
        (InvalidInput, "Name the version", lambda: lib.activate("f")),
        (InvalidInput, "disagree", lambda: lib.approve("f@2", 3)),
        (Conflict, "f@2 or f@3", lambda: lib.approve("f")),
        (Conflict, "rejected it", lambda: lib.approve("f@4")),
        (Conflict, "approved it", lambda: lib.reject("f@1")),
        (NotApproved, "was rejected", lambda: lib.run("f@4", preview=True)),
        (Forbidden, "needs the role reviewer", lambda: author.approve("f@2")),
    ):
        with pytest.raises(error, match=said):
            action()
    assert not lib.approve("f@1").changed
    refusal, *earlier = lib.audit()
    assert (states(lib, "f"), earlier) == before
    assert (refusal.action, refusal.subject, refusal.details["operation"]) == ("refused", "f@2", "approve")


def test_a_failing_example_stores_nothing_of_the_batch(both):
    with pytest.raises(ExampleFailed, match=r"area\(2, 3\) should give 7, but gives 6"):
        both.add(AREA, examples=["2, 3 -> 7"])
    marked = "@functionz.function(examples=[{'result': 1}])"
    with pytest.raises(ExampleFailed):
        both.add_all(
            "import functionz"
            + returning(1, "a", before=f"\n{marked}")
            + returning("a() + 1", "b", before=marked)
        )
    assert (list(both.functions(all=True)), list(both.audit())) == ([], [])


def test_drafts_added_together_are_previewed_and_approved_together(lib):
    acting_as(lib, "author").add_all(
        returning("middle() + 1", "top") + returning("low()", "middle") + returning(1, "low")
    )
    assert lib.run("top", preview=True).result == 2
    assert lib.approve("top").also_approved == ["low@1", "middle@1"]
    assert lib.call("top") == 2


def test_a_draft_is_never_approved_unseen(lib):
    author = acting_as(lib, "author")
    author.add(returning(1, "helper"))
    author.add(returning("helper()", "top"))
    approved = lib.approve("top")
    assert approved.also_approved == []
    assert approved.unresolved == ["helper"]
    assert lib.get("helper").status == "draft"


def test_a_draft_whose_helper_was_rejected_cannot_be_approved(lib):
    acting_as(lib, "author").add_all(
        returning("middle()", "top") + returning("low()", "middle") + returning(1, "low")
    )
    lib.reject("low")
    with pytest.raises(Conflict, match="needs low"):
        lib.approve("top")
    assert len(list(lib.drafts())) == 2


def test_cycles_are_refused_by_name_and_recursion_works(lib):
    lib.add(returning("b()", "a"))
    lib.add(returning("c()", "b"))
    with pytest.raises(Conflict, match="c -> a -> b -> c"):
        lib.add(returning("a()", "c"), force=True)
    with pytest.raises(Conflict, match="cycle"):
        acting_as(lib, "author").add(returning("a()", "c"))
    assert [function.name for function in lib.functions(all=True)] == ["a", "b"]
    lib.add(returning("n * fact(n - 1) if n else 1", "fact", "n"))
    assert lib.call("fact", {"n": 5}) == 120


def test_retiring_keeps_history_and_waits_for_dependents(both):
    both.add(returning(1, "base"))
    both.add(returning("base()", "middle"))
    both.add(returning("middle()", "top"), depends=["middle@1"])
    both.add(returning(2, "middle"))
    with pytest.raises(Conflict, match="depend on it: top"):
        both.retire("base")
    both.retire("top")
    assert both.retire("base").retired
    for name in ("base", "base@1"):
        with pytest.raises(NotApproved, match="retired"):
            both.call(name)
    assert [function.name for function in both.functions()] == ["middle"]
    assert both.activate("base@1").active
    assert both.call("base") == 1


@pytest.mark.long
def test_lists_page_past_what_a_token_cannot_see(both):
    both.add_all("".join(returning(1, f"{prefix}{n:03}") for prefix in "ab" for n in range(110)))
    limited = acting_as(both, "caller", allow=["b10*"])
    first = limited.functions().page(6)
    names = [function.name for function in first.items + limited.functions().page(6, first.next).items]
    assert names == [f"b{n}" for n in range(100, 110)]


def test_a_batch_that_updates_active_functions_is_previewed_and_approved_whole(lib):
    lib.add_all(returning("x", "low", "x") + returning("low(x) + 1", "top", "x"))
    acting_as(lib, "author").add_all(
        returning("x * y", "low", "x, y") + returning("low(x, 10) + 2", "top", "x")
    )
    assert (lib.call("top", {"x": 1}), lib.run("top", {"x": 1}, preview=True).result) == (2, 12)
    assert (lib.approve("top").also_approved, lib.call("top", {"x": 1})) == (["low@2"], 12)


def test_a_limited_reviewer_cannot_approve_a_way_to_what_it_may_not_use(lib):
    lib.add(AREA)
    limited = acting_as(lib, "reviewer", allow=["mine*"])
    limited.add(returning("area(4, 5)", "mine"))
    limited.add(returning("len(key)", "mine_too"), secrets=["key"])
    for name, said in (("mine", "not area"), ("mine_too", "may not approve grants")):
        with pytest.raises(Forbidden, match=said):
            limited.approve(name)
    with pytest.raises(Forbidden, match="not area"):
        acting_as(lib, "admin", allow=["mine*"]).add(returning("area(4, 5)", "mine"), examples=["-> 0"])


def test_a_new_function_under_a_retired_name_does_not_bring_the_old_one_back(both):
    both.add(returning("'old'"))
    both.retire("f")
    both.add(returning("'new'"))
    with pytest.raises(NotApproved, match="f@1 is retired"):
        both.call("f@1")
    assert both.add(returning("f()", "g"), depends=["f@1"]).unresolved == ["f@1"]


@pytest.mark.parametrize("fresh", [False, True])
def test_functions_from_one_file_behave_as_they_do_in_python(lib, fresh):
    source = """
        from enum import Enum
        class Tier(Enum):
            GOLD = "gold"
        class Bad(Exception): pass
        BEST = Tier.GOLD
        RULES, RATES = [], {}
        def _rule(f):
            RULES.append(f)
        @_rule
        def _short(text):
            return len(text) < 8
        def set_rate(country, rate):
            RATES[country] = rate
        set_rate("de", 19)
        def tier() -> Tier:
            return Tier.GOLD
        def format(x):
            return f"${x}"
        def fail():
            raise Bad
        def catch():
            try:
                fail()
            except Bad:
                return "caught"
        def top():
            return tier() == BEST, format(1), [rule("a") for rule in RULES], RATES
    """
    lib.add_all(source, fresh=fresh)
    assert lib.call("top") == [True, "$1", [True], {"de": 19}]
    if fresh:
        # An exception of the file's own class does not cross from one process to another.
        with pytest.raises(ExecutionError, match=r"fail@1 failed: .*Bad"):
            lib.call("catch")
    else:
        assert lib.call("catch") == "caught"


def test_a_decision_holds_in_every_process_at_its_next_call(both):
    both.add(returning(1))
    token = both.create_token("app", "author")
    with Library() as other:
        app = other.as_token(token)
        assert app.call("f") == 1
        both.approve("f", app.add(returning(2)).version)
        assert app.call("f") == 2
        both.activate("f@1")
        assert app.call("f") == 1
        both.retire("f")
        with pytest.raises(NotApproved):
            app.call("f")
        both.revoke_token("app")
        with pytest.raises(Unauthenticated):
            other.as_token(token)
