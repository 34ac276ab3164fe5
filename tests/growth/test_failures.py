"""Failing early, and remembering it."""

import pytest

from functionz import Library
from tests.support.libraries import acting_as
from tests.support.replies import ASKED, RIGHT, WRONG
from tests.support.scripted_model import Status, fenced
from tests.support.sources import TO_CELSIUS, returning


@pytest.fixture
def failed(growing, model):
    model.says(*[WRONG] * 4)
    return growing.request(*ASKED)


def test_tries_go_on_while_they_get_further(growing, model):
    def passing(count):
        return fenced(returning(f"n * 100 if n <= {count} else 0", "scale", "n"))

    examples = [f"{n} -> {n * 100}" for n in range(1, 4)]
    model.says(*[passing(0)] * 3, *[passing(1)] * 3, passing(2), passing(3))
    assert growing.request("Scale", examples).model_calls == 8


def test_different_faults_stop_after_six_tries(growing, model):
    model.says(*[fenced(returning(f"c + {n}", parameters="c")) for n in range(8)])
    assert "in 6 tries" in growing.request(*ASKED).error


def test_a_repeat_fails_at_once_for_anyone(database, growing, failed):
    for library in (growing, growing, acting_as(growing, "caller")):
        again = library.request(*ASKED)
        assert (again.status, again.error_code, again.model_calls) == ("failed", "unverified", 0)
        assert "gives 210" in again.error
        assert "--retry" in again.error


def test_an_unrelated_function_changes_nothing_and_a_related_one_does(growing, model, failed):
    growing.add(returning("text.upper()", "shout", "text: str"), description="Write in capital letters.")
    assert growing.request(*ASKED).model_calls == 0
    growing.add(TO_CELSIUS)
    model.says(RIGHT)
    assert growing.request(*ASKED).result == 98.6


@pytest.mark.parametrize(
    "change",
    [{"retry": True}, {"text": "37 C in Fahrenheit"}, {"examples": ["100 -> 212", "5 -> 41"]}],
    ids=["retry", "words", "examples"],
)
def test_a_change_has_the_model_try_again(growing, model, failed, change):
    model.says(RIGHT)
    assert growing.request(**{"text": ASKED[0], "examples": ASKED[1], **change}).result == 98.6


def test_so_does_another_model(growing, model, failed):
    model.says(RIGHT)
    with Library(model="openai/stronger") as stronger:
        assert stronger.request(*ASKED).result == 98.6


def test_a_model_that_was_not_reached_is_not_remembered(growing, model):
    model.says(Status(400), RIGHT)
    assert growing.request(*ASKED).error_code == "model_unavailable"
    assert growing.request(*ASKED).result == 98.6


def test_a_failure_on_one_file_says_nothing_of_another(growing, model):
    code = fenced(returning("100 // functionz.read_table(path)[0]['n']", "share", "path"))
    model.says(*[code] * 6)
    assert growing.request("Share", files=[("a.csv", b"n,m\n0,1\n")]).status == "failed"
    assert growing.request("Share", files=[("a.csv", b"n,m\n4,1\n")]).result == 25
