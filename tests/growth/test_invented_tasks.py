"""Growing by a person's tasks, tidying, statistics, and the cheap model."""

import json

import pytest

from functionz import Library
from functionz.errors import InvalidInput
from tests.support.libraries import acting_as
from tests.support.scripted_model import ScriptedModel, fenced
from tests.support.sources import AREA, TO_CELSIUS, TO_FAHRENHEIT, returning

TASKS = json.dumps({"tasks": ["Celsius to Fahrenheit", "Area of a rectangle", "Fahrenheit to Celsius"]})
ASKED = ("Celsius to Fahrenheit", ["100 -> 212", "0 -> 32"])


def test_grow_requests_each_task_and_goes_on_past_a_failure(database, growing, model):
    growing.add(TO_CELSIUS)
    model.says('{"tasks": null}', TASKS, *[fenced(TO_FAHRENHEIT)] * 2, "assert f(100) == 212", *["no"] * 5)
    model.says(*[fenced(TO_CELSIUS)] * 2, "assert f(212) == 100")
    grown = growing.grow("a cook", 3)
    assert [(task.outcome, task.function) for task in grown.tasks] == [
        ("generated", "to_fahrenheit"),
        (None, None),
        ("reused", "to_celsius"),
    ]
    assert (grown.status, grown.model_calls, grown.tokens) == (
        "done",
        len(model.received),
        100 * len(model.received),
    )
    assert growing.get_request(grown.id) == grown
    assert growing.get("to_fahrenheit").request_id == grown.tasks[0].request_id
    assert growing.stats().total.requests == 3


def test_grow_has_one_budget(model):
    model.says(TASKS, *[fenced(TO_FAHRENHEIT)] * 2, "assert f(100) == 212", *["no"] * 20)
    with Library(request_model_calls=6) as lib:
        grown = lib.grow("a cook", 3)
        assert (len(model.received), len(grown.tasks), grown.status, grown.error_code) == (
            6,
            2,
            "done",
            "budget_exceeded",
        )
        for person, count in (("", 1), ("a cook", 0), ("a cook", 21)):
            with pytest.raises(InvalidInput):
                lib.grow(person, count)


def test_without_a_model_these_fail_clearly(lib):
    lib.add(returning("1"))
    for request in (lib.grow("a cook"), lib.repair("f", ["-> 2"]), *lib.describe()):
        assert (request.status, "FUNCTIONZ_MODEL is none" in request.error) == ("failed", True)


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
    assert ("never" in unused["room"], "last called" in unused["in_f_plus"]) == (True, True)
    assert len(list(both.functions())) == 6
    assert acting_as(both, "reviewer", allow=["to_*"]).tidy() == []


def test_stats_give_rates_and_show_a_token_its_own(database, model):
    model.says(fenced(TO_FAHRENHEIT), *["no"] * 8)
    with Library(model="openai/gpt-4o") as lib:
        assert (lib.stats().periods, lib.stats().total.reuse_rate) == ([], None)
        caller, first = acting_as(lib, "caller"), lib.request(*ASKED)
        failed = lib.request("Anything", ["'a' -> 'b'"])
        caller.request(*ASKED)
        caller.request(*ASKED)
        total = lib.stats(by="month").total
        assert (total.requests, total.reused, total.generated, total.failed, total.start.day) == (
            4,
            2,
            1,
            1,
            1,
        )
        assert (total.reuse_rate, total.model_calls_per_request, total.tokens_per_request) == (0.5, 2.25, 225)
        assert total.cost_per_request == pytest.approx((first.cost + failed.cost) / 4)
        assert (caller.stats().total.reuse_rate, lib.stats(since="2999-01-01").total.requests) == (1, 0)
        with pytest.raises(InvalidInput, match="day, week, month"):
            lib.stats(by="year")


def test_cheap_steps_go_to_the_cheap_model_without_the_main_models_key(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "main-key")
    cheap = ScriptedModel()
    model.says(fenced(AREA))
    cheap.says('{"width": 4, "height": 2}')
    settings = {"cheap_model": "openai/small", "cheap_model_base_url": cheap.url, "model_api_key": "main-key"}
    with Library(**settings) as lib:
        request = lib.request("A wall 4 wide and 2 high", ["5, 7 -> 35", "2, 3 -> 6"])
        assert (request.result, request.model) == (8, "openai/scripted")
        assert [call.model for call in lib.prompts(request.id)] == ["openai/scripted", "openai/small"]
    cheap.close()
    assert (model.keys, "Bearer main-key" in cheap.keys) == (["Bearer main-key"], False)
    model.says('{"width": 3, "height": 2}')
    with Library(cheap_model="openai/small", model_api_key="main-key") as lib:
        assert lib.request("A wall 3 wide and 2 high", ["5, 7 -> 35"]).result == 6
    assert (model.received[-1]["model"], model.keys[-1]) == ("small", "Bearer main-key")


def test_tidy_keeps_the_more_used_and_merges_nothing_into_its_own_caller(lib):
    for name in ("old", "new"):
        lib.add(returning("n * 12", name, "n: int"))
    for name in ("old", "new", "new"):
        lib.call(name, {"n": 1})
    lib.add(returning("n * 7", "core", "n: int"))
    lib.add(returning("core(n)", "nightly", "n: int = 1"), cron="0 1 * * *")
    assert [(proposal.name, proposal.into) for proposal in lib.tidy()] == [("old", "new")]


def test_an_unknown_price_is_not_averaged_away(growing, model):
    model.says(fenced(TO_FAHRENHEIT))
    assert [growing.request(*ASKED).cost for _ in range(2)] == [None, 0]
    assert growing.stats().total.cost_per_request is None
