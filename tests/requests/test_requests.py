"""Requests, through LiteLLM to a scripted model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from functionz.errors import ExampleFailed, Forbidden, InvalidInput, NotApproved, NotFound, Regression
from tests.support.libraries import acting_as, last
from tests.support.replies import ASKED, RIGHT, WRONG, assert_failed
from tests.support.scripted_model import fenced
from tests.support.sources import TO_CELSIUS, TO_FAHRENHEIT, returning

NAMED_TESTS = "assert to_fahrenheit(100) == 212\nassert to_fahrenheit(10) == 50"


def test_the_main_job(database, growing, model):
    model.says(RIGHT, fenced(TO_CELSIUS))
    steps = []
    first = growing.request(*ASKED, on_step=steps.append)
    assert first.status == "done"
    assert first.outcome == "generated"
    assert first.function == "to_fahrenheit"
    assert first.version == 1
    assert (first.result, first.approved, first.evidence, first.model_calls) == (98.6, False, "examples", 1)
    assert [step.step for step in steps] == ["nominate", "write", "test", "store", "answer"]
    assert [run.kind for run in growing.executions()] == ["preview", "test", "test"]
    assert {run.request_id for run in growing.executions()} == {first.id}
    assert growing.get_request(first.id) == first
    assert [call.reply for call in growing.prompts(first.id)] == [RIGHT]
    draft = growing.get("to_fahrenheit")
    assert draft.status == "draft"
    assert draft.request_id == first.id
    assert draft.model == "openai/scripted"
    assert len(draft.examples) == 2

    with pytest.raises(NotApproved):
        growing.call("to_fahrenheit", {"celsius": 0})
    growing.approve(first.function, first.version)
    assert growing.call("to_fahrenheit", {"celsius": -40}) == -40

    again = growing.request("What is 20 centigrade in °F?", ["50 -> 122", "5 -> 41"])
    assert again.outcome == "reused"
    assert again.function == "to_fahrenheit"
    assert again.approved is True
    assert again.result == 68
    assert again.model_calls == 0
    assert [run.kind for run in growing.executions(limit=3)] == ["call", "probe", "probe"]

    opposite = growing.request("Convert degrees Fahrenheit to Celsius", ["212 -> 100", "32 -> 0"])
    assert (opposite.status, opposite.outcome, opposite.function) == ("done", "generated", "to_celsius")
    assert (opposite.result, opposite.missing, opposite.model_calls) == (None, ["fahrenheit"], 1)


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ("Certainly! It is easy.", "not valid Python"),
        ("", "defines no function"),
        (WRONG, "should give 212, but gives 210.0"),
        (fenced(returning("{100: 212, 0: 32}[c]", parameters="c")), "only returns fixed answers"),
        (fenced(returning("open('/no/such/folder/' + str(c))", parameters="c")), "FileNotFoundError"),
    ],
)
def test_a_fault_goes_back_to_the_model(growing, model, reply, complaint):
    model.says(reply, RIGHT)
    assert growing.request(*ASKED).result == 98.6
    assert complaint not in model.prompt(0)
    assert complaint in model.prompt(1)
    assert [version.code for version in growing.drafts()] == [TO_FAHRENHEIT]


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [("la la la", "bad_reply", "no usable code"), (WRONG, "unverified", "gives 210")],
)
def test_a_model_that_never_gets_it_right_stores_nothing(growing, model, reply, code, said):
    model.says(*[reply] * 50)
    request = growing.request(*ASKED)
    assert_failed(growing, request, code, said)
    assert request.model_calls == len(model.received) == 4


def test_a_retired_function_is_written_anew_and_keeps_its_history(growing, model):
    model.says(RIGHT, RIGHT)
    growing.approve(growing.request(*ASKED).function)
    growing.retire("to_fahrenheit")
    request = growing.request(*ASKED)
    assert (request.outcome, request.version, request.approved) == ("generated", 2, False)
    assert [version.status for version in growing.versions("to_fahrenheit")] == ["approved", "draft"]


@pytest.mark.parametrize("examples", [ASKED[1], None])
def test_ten_identical_requests_at_once_yield_one_draft_for_one_requests_cost(growing, model, examples):
    model.says(RIGHT, RIGHT, NAMED_TESTS)
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: growing.request(ASKED[0], examples), range(10)))
    assert sorted(answer.outcome for answer in answers) == ["generated"] + ["reused"] * 9
    assert {(answer.result, answer.evidence) for answer in answers} == {
        (98.6, "examples" if examples else "model_tests")
    }
    assert len(list(growing.drafts())) == 1


def test_differently_worded_requests_at_once_yield_one_draft(database, growing, model):
    together = threading.Barrier(4)
    model.says(*[lambda prompt: (together.wait(20), RIGHT)[1]] * 4)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: growing.request(f"{n} C in F", ASKED[1]), range(4)))
    assert [answer.result for answer in answers] == [32, 33.8, 35.6, 37.4]
    assert len(list(growing.drafts())) == 1


def test_given_arguments_name_the_parameters_and_are_used_as_they_are(growing, model):
    model.says(RIGHT, RIGHT.replace("celsius", "degrees"))
    assert growing.request(*ASKED, {"degrees": 10}).result == 50
    wrong = growing.request(*ASKED, {"kelvin": 10})
    assert (wrong.status, wrong.result, wrong.error_code) == ("done", None, "invalid_arguments")
    assert wrong.execution_id == last(growing).id


def test_a_limited_token_grows_the_library_within_its_names(growing, model):
    growing.add(TO_FAHRENHEIT)
    model.says(RIGHT)
    limited = acting_as(growing, "caller", allow=["crm.*"], deny=["previews"])
    request = limited.request(*ASKED)
    assert (request.outcome, request.function, request.result) == ("generated", "crm.to_fahrenheit", None)
    with pytest.raises(NotFound):
        acting_as(growing, "caller").get_request(request.id)
    with pytest.raises(Forbidden, match="token denies it"):
        acting_as(growing, "caller", deny=["requests"]).request(*ASKED)


def test_bad_input_raises_and_an_interruption_cancels(growing, model):
    for text, examples, said in (
        ("", None, "not empty"),
        ("x", ["no arrow"], "needs one arrow"),
        ("x" * 9000, None, "longer than"),
    ):
        with pytest.raises(InvalidInput, match=said):
            growing.request(text, examples)

    def interrupt(step):
        if step.step == "test":
            raise KeyboardInterrupt

    model.says(RIGHT)
    with pytest.raises(KeyboardInterrupt):
        growing.request(*ASKED, on_step=interrupt)
    assert (growing.get_request(last(growing).request_id).status, list(growing.drafts())) == ("cancelled", [])


def test_examples_may_expect_an_error(growing, model):
    lenient = returning("n * 100", "scale", "n: int")
    strict = lenient.replace("    return", "    if n < 0:\n        raise KeyError(n)\n    return")
    examples = ["2 -> 200", {"args": [-1], "raises": "LookupError"}]
    model.says(fenced(lenient), fenced(strict))
    request = growing.request("Scale", examples, {})
    assert "Given (-1) it raises LookupError" in model.prompt(0)
    assert "scale(-1) should raise LookupError, but gives -100" in model.prompt(1)
    assert [(check.passed, check.raises) for check in request.checks] == [
        (True, False),
        (True, "LookupError"),
    ]
    growing.approve("scale")
    assert growing.request("A hundredfold", ["3 -> 300", "4 -> 400", "-2 -> raises"]).outcome == "reused"
    with pytest.raises(Regression, match="should raise LookupError"):
        growing.add(lenient)


def test_running_out_of_time_is_not_raising(lib):
    with pytest.raises(ExampleFailed, match="should raise an error"):
        lib.add("def wait():\n    while True: pass", examples=[{"raises": True}], timeout=0.2)


def test_a_page_long_text_is_one_function_and_holds_no_arguments(growing, model):
    text = "# Description\n\nScale a count. Then stop.\n\n" + "- For 7, the result is larger.\n" * 30
    model.says(*[fenced(returning("count * 100", "f", "count"))] * 2)
    request = growing.request(text, ["count=2 -> 200", "count=3 -> 300"])
    assert [call.purpose for call in growing.prompts(request.id)] == ["code", "code"]
    assert (request.function, request.verified, request.missing) == ("scale_count", True, ["count"])
    assert growing.get("scale_count").description == "Scale a count"
