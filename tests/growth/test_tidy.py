"""Proposals to merge and to retire functions."""

from tests.support.libraries import acting_as
from tests.support.sources import TO_FAHRENHEIT, returning


def test_tidy_proposes_and_changes_nothing(both):
    both.add(TO_FAHRENHEIT)
    both.add(returning("32 + 1.8 * c", "in_f", "c: float"))
    both.add(returning("abs(c) * 1.8 + 32", "in_f_above_zero", "c: float"))
    both.add(returning("in_f(20)", "room"))
    both.add(returning("c * 1.8 + 32 + extra", "in_f_plus", "c: float, extra: float = 0"))
    both.add(returning("1", "daily"), cron="0 9 * * *")
    both.call("in_f_plus", {"c": 1})
    assert [(p.action, p.name, p.into) for p in both.tidy()] == [("merge", "to_fahrenheit", "in_f")]
    unused = {p.name: p.reason for p in both.tidy(unused_since="0s") if p.action == "retire"}
    assert unused.keys() == {"in_f_above_zero", "in_f_plus", "room"}
    assert "never" in unused["room"]
    assert "last called" in unused["in_f_plus"]
    assert len(list(both.functions())) == 6
    assert acting_as(both, "reviewer", allow=["to_*"]).tidy() == []


def test_tidy_keeps_the_more_used_and_merges_nothing_into_its_own_caller(lib):
    for name in ("old", "new"):
        lib.add(returning("n * 12", name, "n: int"))
    for name in ("old", "new", "new"):
        lib.call(name, {"n": 1})
    lib.add(returning("n * 7", "core", "n: int"))
    lib.add(returning("core(n)", "nightly", "n: int = 1"), cron="0 1 * * *")
    assert [(proposal.name, proposal.into) for proposal in lib.tidy()] == [("old", "new")]
