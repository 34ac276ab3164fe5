"""The mode `tools` as the embedded model has it: calls written as JSON. Its replies are scripted."""

import json

import pytest

from functionz import Library
from functionz.llm.embedded_model import LocalModel
from functionz.llm.endpoints import Endpoint
from tests.support.libraries import history
from tests.support.sources import AREA, returning

ANSWER = '{"thought": "Known.", "answer": "6"}'


@pytest.fixture
def embedded(model, monkeypatch):
    endpoint = Endpoint("local:scripted", "openai/scripted", model.url, "none")
    monkeypatch.setattr(LocalModel, "endpoint", lambda *_: endpoint)
    with Library(model="local") as lib:
        lib.add(AREA)
        lib.add(returning("1 / x", "inverse", "x"))
        yield lib


def written(name, **arguments):
    return json.dumps({"thought": "Next.", "calls": [{"name": name, "arguments": arguments}]})


def allowed(model):
    """For each reply, the library's functions that its schema let the model call."""
    schemas = (json.dumps(asked["response_format"]) for asked in model.received)
    return [[name for name in ("area", "inverse") if f'["{name}"]' in schema] for schema in schemas]


def test_a_written_call_runs_and_a_reply_without_one_is_corrected(embedded, model):
    model.says('{"thought": "Hm."}', written("area", width=2, height=3), ANSWER)
    run = embedded.agent("The area of 2 by 3")
    told = [asked["messages"][-1]["content"].splitlines()[0] for asked in model.received[1:]]
    assert told == ['Error: the reply needs "calls" or "answer".', "area gave: 6.0"]
    assert (run.result, history(embedded)) == ("6", [("area", "succeeded")])


def test_a_round_that_brings_nothing_new_leaves_only_the_answer(embedded, model):
    model.says(written("inverse", x=2), written("inverse", x=4), written("inverse", x=2), ANSWER)
    embedded.agent("Invert")
    assert allowed(model) == [["area", "inverse"]] * 3 + [[]]


def test_a_function_is_withheld_for_one_round_after_the_same_call_fails_again(embedded, model):
    zero, text = written("inverse", x=0), written("inverse", x="a")
    model.says(zero, text, zero, written("area", width=2, height=3), ANSWER)
    embedded.agent("Invert")
    assert allowed(model) == [["area", "inverse"]] * 3 + [["area"], ["area", "inverse"]]


@pytest.mark.parametrize("call_id", [["a"], {"a": 1}, 7])
def test_an_id_that_is_not_text_is_replaced(embedded, model, call_id):
    call = {"id": call_id, "name": "area", "arguments": {"width": 2, "height": 3}}
    model.says(json.dumps({"thought": "Next.", "calls": [call]}), ANSWER)
    run = embedded.agent("The area of 2 by 3")
    assert run.transcript[0].calls[0].id == "call_0_0"
    assert run.result == "6"
