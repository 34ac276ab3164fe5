"""Reuse, doubt or no: the rule, and the requests that it decides with no model."""

import pytest

from functionz.growth.reuse.luck import surprise
from functionz.growth.reuse.rule import Decision, Support, decide
from functionz.values.examples import Example, read_examples
from tests.support.replies import PAIRS
from tests.support.scripted_model import fenced
from tests.support.sources import IS_EVEN, TO_FAHRENHEIT, returning

PRIME = ("Is it a prime?", ["2 -> true", "9 -> false"])
IS_PRIME = returning("n > 1 and all(n % d for d in range(2, n))", "is_prime", "n: int")


def bits(*examples, elsewhere=()):
    return surprise(read_examples(examples), [Example(result=result) for result in elsewhere])


def test_a_rarer_result_is_more_of_a_surprise():
    assert bits("2, 2 -> 4", "0, 0 -> 0") == bits("7 -> true") == 0
    assert bits("4 -> true", "7 -> false") == 2
    assert (
        bits("4 -> true", "6 -> true")
        < 2
        < bits("'a' -> 1", "'bb' -> 2")
        < bits("'ab' -> 'ba'", "'cd' -> 'dc'")
    )
    assert bits("4 -> true", "7 -> false", elsewhere=[False] * 16) > 3
    assert bits("4 -> true", "6 -> true", elsewhere=[True] * 16) < 0.5


@pytest.mark.parametrize(
    ("best", "rivals", "decision"),
    [
        (Support(18, 10), [], Decision.REUSE),
        (Support(18, 10, 0.3, 0.5), [], Decision.REUSE),
        (Support(18, 10, 0.3, 0.7), [], Decision.DOUBT),
        (Support(6, 10, 0.75, 0.55), [], Decision.REUSE),
        (Support(6, 10, 0.6, 0.58), [], Decision.DOUBT),
        (Support(6, 1, 0.6, 0.58), [], Decision.REUSE),
        (Support(2, 10, 0.3, 0.6), [], Decision.NO),
        (Support(2, 1, 0.65, 0), [], Decision.DOUBT),
        (Support(2, 1, 0.9, 0), [], Decision.REUSE),
        (Support(0, 1, 1, 0), [], Decision.DOUBT),
        (Support(4, 1, 0.35, 0), [], Decision.DOUBT),
        (Support(18, 10), [Support(18, 10)], Decision.DOUBT),
        (Support(6, 10, 0.8, 0.5), [Support(6, 10, 0.3, 0.5)], Decision.REUSE),
    ],
)
def test_the_rule(best, rivals, decision):
    assert decide(best, rivals) is decision


def test_a_clear_case_says_why_and_needs_not_even_the_embedder(lib, monkeypatch):
    lib.add(TO_FAHRENHEIT)
    monkeypatch.delattr("functionz.search.vector_index.embed")
    request = lib.request("Anything", ["100 -> 212", "0 -> 32"])
    assert (request.outcome, request.verified, request.question) == ("reused", True, None)
    assert "about 1 time in 30,000, and 1 was tried" in request.reason


def test_one_yes_and_one_no_need_the_functions_own_words(lib):
    lib.add(IS_EVEN)
    assert lib.request("Check whether a number is even", PAIRS[1]).outcome == "reused"
    request = lib.request(*PRIME)
    assert (request.status, request.outcome, request.function, request.verified) == (
        "failed",
        None,
        None,
        False,
    )
    assert "may be luck" in request.reason
    assert lib.teach("is_even") == ["Check whether a number is even"]


def test_a_question_shows_both_results_on_new_inputs(lib):
    lib.add(IS_EVEN)
    question = lib.request(*PRIME).question
    assert (question.function, question.version, len(question.examples)) == ("is_even", 1, 3)
    assert all(example.result == (example.args[0] % 2 == 0) for example in question.examples)
    assert {example.result for example in question.examples} == {True, False}
    assert not {example.args[0] for example in question.examples} & {2, 9}


def test_a_question_splits_two_functions_that_pass_and_the_answer_picks_one(lib):
    lib.add(returning("sum(values)", "total", "values: list[int]"))
    lib.add(returning("sum(list(values))", "same_total", "values: list[int]"))
    examples = ["[100, 20] -> 120", "[300, 4, 50] -> 354"]
    assert lib.request("Add up", examples).outcome == "reused"
    lib.add(returning("sum(set(values))", "distinct_total", "values: list[int]"))
    request = lib.request("Add them up", examples)
    assert "the two differ" in request.error
    (values,) = request.question.examples[0].args
    assert values == [100, 20, 100]
    assert lib.reply(request.id, examples=[{"args": [values], "result": 120}]).function == "distinct_total"


def test_without_examples_or_a_model_close_words_lead_to_a_question(lib):
    lib.add(TO_FAHRENHEIT, examples=["100 -> 212"])
    assert lib.request("Draw a cat").question is None
    request = lib.request("Convert 37 Celsius to Fahrenheit")
    assert (request.function, request.question.function) == (None, "to_fahrenheit")
    assert lib.reply(request.id, yes=True).result == 98.6


def test_a_model_removes_the_doubt_either_way(growing, model):
    growing.add(IS_EVEN)
    model.says(*[fenced(IS_PRIME)] * 2, *[fenced(returning("not guests % 2", "in_pairs", "guests: int"))] * 2)
    prime = growing.request(*PRIME)
    assert (prime.function, prime.verified, prime.question) == ("is_prime", True, None)
    pairs = growing.request(*PAIRS)
    assert (pairs.outcome, pairs.function, pairs.verified, pairs.question) == (
        "reused",
        "is_even",
        True,
        None,
    )


def test_a_lone_try_that_differs_from_the_doubtful_function_is_asked_about(growing, model):
    growing.add(IS_EVEN)
    model.says(fenced(IS_PRIME))
    request = growing.request(*PRIME)
    assert (request.status, request.function, request.verified) == ("done", "is_prime", False)
    first = request.question.examples[0]
    assert first.result != (first.args[0] % 2 == 0)


def test_a_model_that_fails_leaves_the_question(growing, model):
    growing.add(IS_EVEN)
    model.says(*["no idea"] * 4)
    request = growing.request(*PAIRS)
    assert (request.error_code, request.question.function) == ("bad_reply", "is_even")
