"""Requests that are planned as several functions."""

import json

import pytest

from tests.support.replies import PARSE, PARSE_REPLIES, PLAN, STEPS, TOTAL, assert_failed
from tests.support.scripted_model import fenced
from tests.support.sources import returning


def test_a_plan_of_several_functions(database, growing, model):
    model.says(PLAN.replace('["parse"]', '["nowhere"]'), PLAN, *PARSE_REPLIES, fenced(PARSE + TOTAL))
    request = growing.request(*STEPS)
    assert (request.function, request.result, request.approved) == ("total", 15, False)
    assert "nowhere, which is neither planned nor existing" in model.prompt(1)
    assert [(function.name, function.code) for function in request.functions] == [
        ("parse", PARSE),
        ("total", TOTAL),
    ]
    assert growing.approve(request.function, request.version).also_approved == ["parse@1"]
    assert growing.call("total", {"line": "7 8"}) == 15


def test_a_planned_helper_that_exists_is_reused(growing, model):
    growing.add(PARSE.replace("parse", "integers"))
    model.says(PLAN, *PARSE_REPLIES, fenced(TOTAL))
    assert growing.request(*STEPS).result == 15
    assert [(draft.name, draft.dependencies) for draft in growing.drafts()] == [("total", ["integers"])]


@pytest.mark.parametrize("in_a_row", [True, False])
def test_a_plans_steps_are_chained_if_that_passes_and_otherwise_the_entry_is_written(
    growing, model, in_a_row
):
    growing.add('def add_up(numbers: list):\n    """Add up the numbers."""\n    return sum(numbers)')
    steps = [json.loads(PLAN)["functions"][0], {"name": "add_up", "description": "Add them up."}]
    plan = json.dumps({"functions": steps if in_a_row else steps[::-1], "entry": "total"})
    written = [] if in_a_row else [fenced(TOTAL.replace("sum", "add_up"))]
    model.says(plan, *PARSE_REPLIES, *written)
    request = growing.request(*STEPS)
    assert (request.result, request.verified, request.model_calls) == (15, True, 4 + len(written))
    assert "return add_up(parse(line))" in request.functions[-1].code


def test_a_plan_that_fails_half_way_stores_no_helper(growing, model):
    model.says(PLAN, *PARSE_REPLIES, *[fenced(TOTAL.replace("sum", "max"))] * 16)
    assert_failed(growing, growing.request(*STEPS), "unverified", "No code passed")


def test_a_request_never_adds_a_version_to_a_function_in_use(growing, model):
    def taken_meanwhile(prompt):
        growing.add(returning("'mine too'", "parse"))
        return fenced(TOTAL)

    growing.add(returning("'mine'", "total"))
    model.says(PLAN, *PARSE_REPLIES, taken_meanwhile)
    request = growing.request(*STEPS)
    assert ([function.name for function in request.functions], request.result) == (["parse_2", "total_2"], 15)
    assert (growing.get("total").drafts, growing.get("parse").drafts) == ([], [])
