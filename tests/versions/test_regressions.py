"""The replay of examples that guards an activation."""

import pytest

from functionz.errors import (
    Regression,
)
from tests.support.libraries import acting_as, states
from tests.support.sources import AREA, returning


def test_a_regression_blocks_activation_unless_forced(both):
    both.add(returning("2 * x", "double", "x"))
    both.add(returning("double(x) + 1", "middle", "x"))
    both.add(returning("middle(x)", "top", "x"), examples=["3 -> 7"])
    with pytest.raises(Regression, match=r"top\(3\) should give 7, but gives 10"):
        both.add(returning("3 * x", "double", "x"))
    assert states(both, "double") == [(1, "approved", True)]
    assert both.add(returning("x + x", "double", "x")).active
    both.add(returning("3 * x", "double", "x"), force=True)
    assert next(iter(both.audit())).details["forced"]
    assert both.add(returning("4 * x", "double", "x")).active, (
        "an example that already failed is no regression"
    )


def test_the_replaced_versions_examples_are_replayed(lib):
    lib.add(AREA, examples=["2, 3 -> 6"])
    acting_as(lib, "author").add(AREA.replace("*", "+"))
    with pytest.raises(Regression, match="gives 5"):
        lib.approve("area")
    assert lib.approve("area", force=True).active


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ("a: int", "b is gone"),
        ("b: int, a: int", "a has moved"),
        ("a: int, b: int, c", "c is now required"),
        ("a: str, b: int", "a has another type"),
    ],
)
def test_an_incompatible_signature_is_blocked_only_for_dependents_that_follow(lib, parameters, said):
    lib.add(returning(1, "base", "a: int, b: int"))
    lib.add(returning("base(1, 2)", "user"))
    with pytest.raises(Regression, match=said):
        lib.add(returning(1, "base", parameters))
    assert lib.add(returning(1, "base", "a: float, b: int, c=0")).active
    lib.add(returning("base(1, 2)", "user"), depends=["base@1"])
    assert lib.add(returning(1, "base", parameters)).active


def test_an_example_that_could_not_run_is_checked_when_its_dependency_arrives(lib):
    lib.add(returning("low(x) + 1", "top", "x"), examples=["1 -> 99"])
    with pytest.raises(Regression, match="should give 99, but gives 2"):
        lib.add(returning("x", "low", "x"))
