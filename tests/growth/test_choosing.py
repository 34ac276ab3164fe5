"""How candidates, the model's tests and stored functions are weighed against each other."""

import json

import pytest

from functionz import Library
from tests.support.replies import ALSO_RIGHT, LUCKY, RIGHT, TESTS, TEXT, WRONG
from tests.support.scripted_model import fenced
from tests.support.sources import TO_CELSIUS, TO_FAHRENHEIT, returning


def outcome(request):
    return request.result, request.evidence, request.verified, request.model_calls


def test_one_example_needs_a_second_try_that_agrees(growing, model):
    model.says(RIGHT, ALSO_RIGHT)
    assert outcome(growing.request(TEXT, ["100 -> 212"])) == (98.6, "examples", True, 2)


def test_a_try_that_is_outvoted_leaves_a_doubt(growing, model):
    model.says(LUCKY, RIGHT, ALSO_RIGHT)
    request = growing.request(TEXT, ["100 -> 212"])
    assert outcome(request) == (98.6, "examples", False, 3)
    assert "gives other results elsewhere" in request.reason
    assert [model.prompt(n).partition("\nThis is independent try")[0] for n in (1, 2)] == [
        model.prompt(0)
    ] * 2


@pytest.mark.parametrize("later", [[WRONG] * 7, []], ids=["wrong", "the provider fails"])
def test_a_lone_pass_is_offered_but_not_as_verified(growing, model, later):
    model.says(RIGHT, *later)
    assert outcome(growing.request(TEXT, ["100 -> 212"]))[:3] == (98.6, "examples", False)


def test_a_wrong_hint_does_not_sink_right_code(growing, model):
    model.says(fenced(returning("é + b", "add", "é: int, b: 'int' = 2")))
    request = growing.request("Add", ["1.5, 20 -> 21.5", "1, 2 -> 3"])
    assert request.functions[0].code == "def add(é: float, b: 'int' = 2):\n    return é + b\n"


def test_without_examples_tests_and_code_are_written_apart(growing, model):
    model.says(RIGHT, ALSO_RIGHT, TESTS)
    request = growing.request(TEXT)
    assert outcome(request) == (98.6, "model_tests", True, 3)
    assert [(check.passed, check.written_by) for check in request.checks] == [(True, "model")] * 2
    assert not any(part in model.prompt(2) for part in ("9 / 5", "to_fahrenheit"))


def test_wrong_tests_do_not_sink_right_code_but_keep_it_from_being_verified(growing, model):
    model.says(RIGHT, ALSO_RIGHT, TESTS + "\nassert f(5) == 40")
    request = growing.request(TEXT)
    assert ([check.passed for check in request.checks], request.verified) == ([True, True, False], False)
    assert len(growing.get(request.function).examples) == 2


@pytest.mark.parametrize(
    ("text", "verified"), [("The price in a shop's response", False), ("The amount in a shop's data", True)]
)
def test_tests_on_fields_that_the_model_made_up_verify_nothing(growing, model, text, verified):
    code = fenced(returning("response['data']['amount']", "price", "response: dict"))
    tests = "\n".join(f"assert f({{'data': {{'amount': {amount}}}}}) == {amount}" for amount in (15, 70))
    model.says(code, code, tests)
    request = growing.request(text, arguments={})
    assert (request.evidence, request.verified) == ("model_tests", verified)
    assert ("the model has made up" in request.reason) is not verified


def test_nor_does_code_that_is_bent_to_them(growing, model):
    model.says(RIGHT, ALSO_RIGHT, "assert f(0) == 30\nassert f(5) == 7", RIGHT, WRONG)
    assert outcome(growing.request(TEXT)) == (98.6, "agreement", False, 5)


def test_right_tests_sink_wrong_code(growing, model):
    model.says(WRONG, WRONG, TESTS + "\nassert f(0) == 32", WRONG, RIGHT)
    assert growing.request(TEXT).result == 98.6
    assert "212" not in model.prompt(3)
    assert "should give 212" in model.prompt(4)


def test_with_nothing_for_any_candidate_the_request_fails(growing, model):
    tries = [fenced(returning(f"c + {n}", parameters="c")) for n in range(6)]
    model.says(*tries[:2], TESTS, *tries[2:])
    request = growing.request(TEXT)
    assert request.error_code == "unverified"
    assert "tests disagree" in request.error
    assert list(growing.drafts()) == []


@pytest.mark.parametrize(
    ("text", "evidence"),
    [("Convert 10 miles to km", "model_tests"), ("10 miles in km, rounded", "agreement")],
)
def test_the_models_rough_arithmetic_counts_unless_rounding_is_the_point(growing, model, text, evidence):
    code = fenced(returning("miles * 1.60934", "to_km", "miles"))
    model.says(code, code, "assert to_km(5) == 8.0", code, code)
    assert growing.request(text).evidence == evidence


@pytest.mark.parametrize(
    ("replies", "evidence"),
    [
        ([ALSO_RIGHT, ALSO_RIGHT, TESTS], "model_tests"),
        ([WRONG, WRONG, TESTS], "model_tests"),
        ([ALSO_RIGHT, ALSO_RIGHT, "assert f(0) == 1", ALSO_RIGHT, ALSO_RIGHT], "agreement"),
        ([ALSO_RIGHT, ALSO_RIGHT, "no", "no"], "agreement"),
    ],
    ids=["by both", "by its tests", "by its code when its tests are wrong", "by its code alone"],
)
def test_without_examples_the_model_gives_independent_evidence_for_reuse(growing, model, replies, evidence):
    growing.add(TO_CELSIUS)
    growing.add(TO_FAHRENHEIT)
    model.says(*replies)
    request = growing.request("What is 20 centigrade in °F?")
    assert request.outcome == "reused"
    assert request.function == "to_fahrenheit"
    assert request.result == 68
    assert request.evidence == evidence
    assert "9 / 5" not in model.prompt(0)
    assert (list(growing.drafts()), growing.teach("to_fahrenheit")) == ([], [])


def test_a_function_is_not_reused_against_both_the_tests_and_another_try(growing, model):
    growing.add(TO_FAHRENHEIT)
    model.says(RIGHT, RIGHT, "assert f(212) == 100\nassert f(-40) == -40", WRONG, RIGHT, RIGHT, RIGHT)
    request = growing.request("Fahrenheit to Celsius")
    assert request.function is None
    assert "to_fahrenheit may be what is wanted" in request.error


def test_weak_evidence_is_no_match_and_dedup_then_finds_the_right_function(growing, model):
    growing.add(returning("a + b", "add", "a: int, b: int"))
    with Library(model="none") as plain:
        assert "Many functions would give these results" in plain.request("Multiply", ["2, 2 -> 4"]).error
    product = [*[fenced(returning("a * b", "times", "a: int, b: int"))] * 2, "assert times(3, 5) == 15"]
    model.says(*product, *product)
    assert growing.request("Multiply", ["2, 2 -> 4"]).outcome == "generated"
    again = growing.request("The product", ["2, 2 -> 4"])
    assert (again.outcome, again.function, len(list(growing.drafts()))) == ("reused", "times", 1)


def test_two_stored_functions_are_chained_without_a_model(both):
    both.add(
        returning(
            "[n for n in values if n % step == 0]", "lists.multiples", "values: list[int], step: int = 2"
        ).replace("lists.", ""),
        name="lists.multiples",
    )
    both.add(returning("sum(values)", "total", "values: list[int]"))
    asked = ("Keep the even ones of [1, 8, 10], then add them up", ["[3, 20, 14] -> 34", "[2, 5, 4] -> 6"])
    request = both.request(*asked)
    assert (request.outcome, request.result, request.verified) == ("generated", 18, True)
    assert request.functions[0].code.endswith("    return total(lists.multiples(values))\n")
    both.reject(request.function)
    assert both.request(asked[0], asked[1][:1]).error_code == "no_match"
    both.add(returning("values[0] + values[-1]", "ends", "values: list[int]"))
    assert "they differ elsewhere" in str(both.request(*asked).steps)


def test_the_planner_sees_the_nearest_signatures_only(growing, model):
    growing.add(TO_FAHRENHEIT)
    growing.add(returning("text.upper()", "shout", "text"), description="Write a text in capital letters.")
    label = {
        "name": "label",
        "description": "A label.",
        "parameters": ["c"],
        "dependencies": ["to_fahrenheit"],
    }
    plan = json.dumps({"functions": [label], "entry": "label"})
    model.says(plan, fenced(returning("f'{to_fahrenheit(c):.0f}F'", "label", "c")))
    request = growing.request("Convert Celsius to Fahrenheit, then append F", ["100 -> 212F", "0 -> 32F"])
    assert growing.get(request.function).dependencies == ["to_fahrenheit"]
    assert [part in model.prompt(0) for part in ("to_fahrenheit(celsius: float)", "shout", "9 / 5")] == [
        True,
        False,
        False,
    ]


def test_a_chain_keeps_the_units_of_its_first_function(lib):
    docstring = '"""A fare.\n\n    :param price: The way, in kilometres.\n    """'
    lib.add(f"def fare(price: float):\n    {docstring}\n    return price * 30")
    lib.add(returning("f'{amount:.0f} cents'", "price", "amount: float"))
    assert (
        lib.request("The fare for 4000 metres, then as text", ["2 -> 60 cents", "5 -> 150 cents"]).result
        == "120 cents"
    )


def test_one_yes_and_tries_that_agree_verify_nothing(growing, model):
    model.says(*[fenced(returning("a != b", "one_bit_apart", "a: int, b: int"))] * 2, "assert f(13, 9)")
    request = growing.request("Do two numbers differ in one bit?", ["13, 9 -> true"], {})
    assert (request.verified, len(request.question.examples)) == (False, 3)


@pytest.mark.parametrize(
    ("example", "verified"), [("[15, 70, 33], 2 -> 330", False), ("[15, 33], 2 -> 330", True)]
)
def test_code_that_ignores_an_argument_is_in_doubt_unless_that_is_a_length(growing, model, example, verified):
    model.says(*[fenced(returning("values[-1] * 10", "tenfold", "values: list, n: int"))] * 2)
    request = growing.request("Ten times an item", [example], {})
    assert (request.verified, "never reads its parameter n" in request.reason) == (verified, not verified)


@pytest.mark.parametrize(
    ("tests", "check_count"),
    [("assert f(10) == 50", 2), ("assert f(10) == 51", 2), ("assert f(10) == '50 F'", 1)],
    ids=["right", "wrong", "of another type"],
)
def test_after_two_failed_tries_one_example_leads_to_a_question(growing, model, tests, check_count):
    model.says(WRONG, WRONG, RIGHT, ALSO_RIGHT, tests)
    request = growing.request(TEXT, ["100 -> 212"])
    assert (request.result, request.verified, len(request.checks)) == (98.6, False, check_count)
    assert request.question is not None
