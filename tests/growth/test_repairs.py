"""Repairs, rejections that steer, and descriptions."""

import pytest

from functionz.errors import Conflict, ExecutionError, Forbidden, InvalidInput, Regression
from tests.support.libraries import acting_as, last
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning

MEAN = '''import math

def _total(values):
    return math.fsum(values)

def mean(values: list[float]) -> float:
    """The average."""
    return _total(values) / len(values)
'''
FIXED = fenced("def mean(values: list[float]) -> float:\n    return _total(values) / (len(values) or 1)")


@pytest.fixture
def failed(growing):
    growing.add(MEAN, examples=["[10, 30] -> 20"], timeout=7, labels=["maths"], idempotent=True)
    with pytest.raises(ExecutionError) as raised:
        growing.call("mean", {"values": []})
    return raised.value.execution_id


def test_a_failed_call_becomes_an_example_of_a_new_draft(database, growing, model, failed):
    model.says(fenced(returning("len(values)", "mean", "values: list[float]")), FIXED, FIXED)
    request = growing.repair("mean")
    assert (request.status, request.kind, request.version, request.verified) == ("done", "repair", 2, True)
    assert [check.written_by for check in request.checks] == ["earlier_version", "model"]
    assert "ZeroDivisionError" in model.prompt(0)
    assert "should give 20, but gives 2" in model.prompt(1)
    draft = growing.get("mean@2")
    assert [(example.inputs, example.result) for example in draft.examples] == [([[10, 30]], 20), ([[]], 0)]
    assert draft.status == "draft"
    assert draft.active_version == 1
    assert draft.timeout == 7
    assert draft.labels == ["maths"]
    assert draft.description == "The average."
    growing.approve("mean")
    assert growing.call("mean", {"values": []}) == 0


def test_tries_can_agree_when_the_only_example_is_an_empty_list(growing, model):
    growing.add(MEAN)
    model.says(FIXED, FIXED)
    request = growing.repair("mean", examples=["[] -> 0"])
    assert (request.version, request.model_calls) == (2, 2)
    assert "2 independent tries behave alike" in str(request.steps)


def test_null_can_be_the_expected_result(growing, model, failed):
    none = FIXED.replace("(len(values) or 1)", "len(values) if values else None")
    model.says(FIXED, none, none)
    request = growing.repair("mean", execution=failed, expect=None)
    assert (request.checks[0].passed, request.checks[0].actual) == (True, None)


def test_a_result_reported_as_wrong(growing, model):
    growing.add(TO_FAHRENHEIT.replace("9 / 5", "2"), examples=["0 -> 32"])
    growing.call("to_fahrenheit", {"celsius": 100})
    with pytest.raises(InvalidInput, match="did not fail"):
        growing.repair("to_fahrenheit", execution=last(growing).id)
    special = TO_FAHRENHEIT.replace("return celsius * 9 / 5", "return 212 if celsius == 100 else celsius * 2")
    model.says(fenced(special), fenced(TO_FAHRENHEIT.replace("celsius", "c")), fenced(TO_FAHRENHEIT))
    request = growing.repair("to_fahrenheit", expect=212)
    assert (request.functions[0].code, request.model_calls) == (TO_FAHRENHEIT, 3)
    assert "callers need it to stay" in str(request.steps)


def test_a_new_example_replaces_an_older_one_only_by_force(growing, model):
    growing.add(returning("n * 10", parameters="n"), examples=["5 -> 50", "0 -> 0"])
    model.says(fenced(returning("n * 100", parameters="n")))
    growing.repair("f", ["n=5 -> 500"])
    with pytest.raises(Regression):
        growing.approve("f")
    assert [example.result for example in growing.approve("f", force=True).examples] == [500, 0]


def test_a_repair_that_is_needless_impossible_or_not_allowed(growing, model, failed):
    assert "nothing to repair" in growing.repair("mean", ["[1, 3] -> 2"]).error
    model.says(*[fenced(MEAN)] * 8)
    assert "Nothing has changed" in growing.repair("mean").error
    assert growing.get("mean").drafts == []
    growing.add(AREA, subprocess=True)
    assert growing.repair("area", ["1, 1 -> 2"]).error_code == "needs_grants"
    for given, said in (({}, "no failed call"), ({"execution": failed}, "not a call of area")):
        with pytest.raises(InvalidInput, match=said):
            growing.repair("area", **given)
    with pytest.raises(Forbidden):
        acting_as(growing, "caller").repair("mean", ["[] -> 0"])


def test_a_rejections_note_steers_the_next_repair(growing, model, failed):
    better = FIXED.replace("(len(values) or 1)", "max(1, len(values))")
    model.says(FIXED, FIXED, FIXED, better, better)
    growing.reject("mean", growing.repair("mean").version, note="Use max.")
    assert "max(1" in growing.repair("mean").functions[0].code
    assert "requires this: Use max." in model.prompt(2)
    assert "rejected this very code" in model.prompt(3)


def test_a_rejections_note_steers_the_next_request_in_those_words(growing, model):
    model.says(fenced(TO_FAHRENHEIT), fenced(TO_FAHRENHEIT.replace("9 / 5", "1.8")), fenced(AREA))
    growing.reject(
        growing.request("Celsius to Fahrenheit", ["100 -> 212", "0 -> 32"]).function, note="Write 1.8."
    )
    growing.request("Celsius  to Fahrenheit", ["50 -> 122", "0 -> 32"])
    growing.request("Area", ["5, 7 -> 35", "2, 3 -> 6"])
    assert ["Write 1.8." in model.prompt(n) for n in range(3)] == [False, True, False]


def test_describe_drafts_a_description_and_changes_nothing_else(growing, model):
    growing.add(AREA)
    options = {
        "cron": "0 9 * * *",
        "timezone": "Europe/Berlin",
        "after": "area",
        "network": "shop.test",
        "risk": "high",
    }
    old = growing.add(returning("area(x, x)", parameters="x=2"), depends=["area@1"], **options)
    model.says("```python", '<think>Hm</think>"Give the area of a square."\nIt multiplies.')
    (request,) = growing.describe()
    assert request.result == "Give the area of a square."
    assert request.version == 2
    assert "area(x, x)" in model.prompt(0)
    new = growing.get("f@2")
    for name in ("code", "grants", "triggers", "dependencies", "risk", "timeout"):
        assert getattr(new, name) == getattr(old, name)
    assert (new.status, new.description, growing.describe()) == ("draft", request.result, [])


def test_a_draft_does_not_undo_what_was_approved_since(growing, model, failed):
    model.says("Average some values.", FIXED, FIXED)
    growing.describe("mean")
    growing.approve("mean", growing.repair("mean").version)
    with pytest.raises(Conflict, match="would undo mean@3"):
        growing.approve("mean@2")


def test_a_call_with_a_file_is_not_repaired_without_it(growing):
    growing.add(returning("int(open(path).read())", parameters="path"))
    with pytest.raises(ExecutionError):
        growing.run("f", files={"path": ("a.txt", b"x")})
    with pytest.raises(InvalidInput, match="which was not kept"):
        growing.repair("f")


def test_a_repeated_request_follows_a_repair_but_not_a_name_that_was_taken_anew(growing, model):
    model.says(*[fenced(TO_FAHRENHEIT)] * 2, "assert f(100) == 212")
    growing.approve(growing.request("10 Celsius in Fahrenheit").function)
    growing.add(TO_FAHRENHEIT.replace("9 / 5", "1.8"))
    assert growing.request("10 Celsius in Fahrenheit").version == 2
    growing.retire("to_fahrenheit")
    growing.add(returning("'something else'", "to_fahrenheit", "celsius"))
    assert growing.request("10 Celsius in Fahrenheit").function is None
    assert growing.teach("to_fahrenheit") == []
