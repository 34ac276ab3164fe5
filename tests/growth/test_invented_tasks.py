"""Growing the library by the tasks that a kind of person might have."""

import json

import pytest

from functionz import Library
from functionz.errors import InvalidInput
from tests.support.scripted_model import fenced
from tests.support.sources import TO_CELSIUS, TO_FAHRENHEIT, returning

TASKS = json.dumps({"tasks": ["Celsius to Fahrenheit", "Area of a rectangle", "Fahrenheit to Celsius"]})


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
    assert grown.status == "done"
    assert grown.model_calls == len(model.received)
    assert grown.tokens == 100 * len(model.received)
    assert growing.get_request(grown.id) == grown
    assert growing.get("to_fahrenheit").request_id == grown.tasks[0].request_id
    assert growing.stats().total.requests == 3


def test_grow_has_one_budget(model):
    model.says(TASKS, *[fenced(TO_FAHRENHEIT)] * 2, "assert f(100) == 212", *["no"] * 20)
    with Library(request_model_calls=6) as lib:
        grown = lib.grow("a cook", 3)
        assert len(model.received) == 6
        assert len(grown.tasks) == 2
        assert grown.status == "done"
        assert grown.error_code == "budget_exceeded"
        for person, count, said in (("", 1, "not empty"), ("a cook", 0, "not 0"), ("a cook", 21, "not 21")):
            with pytest.raises(InvalidInput, match=said):
                lib.grow(person, count)


def test_without_a_model_these_fail_clearly(lib):
    lib.add(returning("1"))
    (describing,) = lib.describe()
    for request in (lib.grow("a cook"), lib.repair("f", ["-> 2"]), describing):
        assert request.status == "failed"
        assert "FUNCTIONZ_MODEL is none" in request.error
