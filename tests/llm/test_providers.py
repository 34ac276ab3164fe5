"""A provider that fails, and a request's budget."""

import json
import os
import socket

import pytest

from functionz import Library
from functionz.errors import InvalidInput, ModelUnavailable
from functionz.llm import weights
from functionz.llm.endpoints import provider_endpoint
from functionz.settings import Settings
from tests.support.replies import ASKED, RIGHT, WRONG, assert_failed
from tests.support.scripted_model import HANG, Status, calling
from tests.support.sources import TO_FAHRENHEIT


def test_passing_failures_of_the_provider_are_retried(growing, model):
    model.says(Status(429, {"retry-after": "0"}), Status(500), RIGHT)
    assert growing.request(*ASKED).result == 98.6
    assert len(model.received) == 3


@pytest.mark.parametrize(
    ("reply", "tries", "said"),
    [
        (Status(500), 3, "after 3 tries"),
        (HANG, 3, "after 3 tries"),
        (Status(401, body='{"error": {"message": "bad key sk-secret"}}'), 1, "refused the key"),
        (Status(400), 1, "Check FUNCTIONZ_MODEL"),
        (Status(429, {"retry-after": "25"}), 1, "gave no reply"),
    ],
)
def test_lasting_failures_of_the_provider_end_the_request(model, reply, tries, said):
    model.says(*[reply] * 9)
    with Library(
        model_timeout=0.5 if reply is HANG else 20, model_api_key="sk-secret", request_seconds=20
    ) as lib:
        request = lib.request(*ASKED)
        assert_failed(lib, request, "model_unavailable", said)
    assert len(model.received) == tries
    assert "sk-secret" not in request.error


@pytest.mark.parametrize("body", ["<html>A proxy's page</html>", "{}", '{"choices": []}'])
def test_an_answer_that_is_no_completion_is_a_clear_failure(growing, model, body):
    model.says(*[Status(200, body=body)] * 30)
    request = growing.request(*ASKED)
    assert request.status == "failed"
    assert "FUNCTIONZ_MODEL" in request.error


def test_a_model_that_is_down_unknown_or_absent_is_a_clear_failure(tmp_path):
    (tmp_path / "damaged.gguf").write_text("not a model")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for settings, said in (
            (
                {"model": "openai/x", "model_base_url": f"http://127.0.0.1:{closed.getsockname()[1]}"},
                "BASE_URL",
            ),
            ({"model": "no-such-provider"}, "Check FUNCTIONZ_MODEL"),
            ({"model": f"local:{tmp_path}/absent.gguf"}, "neither a GGUF file"),
            ({"model": f"local:{tmp_path}/damaged.gguf"}, "cannot load"),
        ):
            with Library(**settings) as lib:
                assert_failed(lib, lib.request(*ASKED), "model_unavailable", said)


def test_a_providers_key_beside_the_embedded_model_is_pointed_out(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    with Library(model="local") as lib:
        assert "export FUNCTIONZ_MODEL=anthropic/" in lib.doctor().notes[0]


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"request_model_calls": 2}, 2),
        ({"request_tokens": 250}, 3),
        ({"request_cost": 1e-9, "model": "openai/gpt-4o"}, 1),
        ({"request_cost": 0.0009}, 2),
        ({"request_seconds": 1e-9}, 0),
    ],
)
def test_a_request_stops_at_its_budget(model, settings, calls):
    model.says(*[WRONG] * 9)
    with Library(**settings) as lib:
        assert_failed(
            lib, lib.request(*ASKED), "budget_exceeded", f"FUNCTIONZ_{next(iter(settings)).upper()}"
        )
    assert len(model.received) == calls


def test_an_account_without_credit_and_a_refusal_are_not_asked_again(growing, model):
    refusal = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
    choices = [{"index": 0, "finish_reason": "stop", "message": refusal}]
    model.says(
        Status(429, body='{"error": {"message": "No credit", "code": "insufficient_quota"}}'),
        Status(200, body=json.dumps({"id": "1", "model": "m", "choices": choices})),
    )
    assert_failed(growing, growing.request(*ASKED), "model_unavailable", "No credit")
    assert_failed(growing, growing.request(*ASKED), "model_refused", "I cannot help with that")
    assert len(model.received) == 2


def test_an_unusable_judgement_stores_no_duplicate(growing, model):
    growing.add(TO_FAHRENHEIT, network=["example.com"])
    model.says("", "", RIGHT)
    request = growing.request(*ASKED)
    assert (request.error_code, list(growing.drafts())) == ("bad_reply", [])


def test_options_reach_the_provider_and_state_a_price(model, monkeypatch):
    prices = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.002}
    options = {"max_completion_tokens": 900, "temperature": None, "extra_body": {"top_k": 3}, **prices}
    with Library() as lib:
        assert "price is unknown" in lib.doctor().notes[0]
    monkeypatch.setenv("FUNCTIONZ_MODEL_OPTIONS", f"'{json.dumps(options)}'")
    model.says(RIGHT)
    with Library() as lib:
        assert lib.request(*ASKED).cost == pytest.approx(0.14)
        (note,) = lib.doctor().notes
    assert "FUNCTIONZ_WRITER=tools" in note
    sent = model.received[0]
    assert (sent["max_completion_tokens"], sent["top_k"]) == (900, 3)
    assert not {"max_tokens", "temperature"} & sent.keys()


@pytest.mark.parametrize("options", ["[1]", "{no json", '{"stream": true}', '{"max_tokens": "many"}'])
def test_wrong_options_are_refused(options):
    with pytest.raises(InvalidInput, match="FUNCTIONZ_MODEL_OPTIONS"):
        Settings.load(model_options=options)


@pytest.mark.parametrize(
    ("name", "address", "gets_usual_key"),
    [
        ("openai/x", None, True),
        ("openai/x", "https://eu.api.openai.com/v1", True),
        ("azure/x", "https://mine.openai.azure.com", True),
        ("openai/x", "https://notopenai.com/v1", False),
        ("openai/x", "http://api.openai.com/v1", False),
        ("x", "https://gateway.example", False),
        ("together_ai/x", "https://gateway.example", False),
    ],
)
def test_a_providers_usual_key_goes_only_to_that_provider(name, address, gets_usual_key):
    endpoint = provider_endpoint(Settings.load(model=name, model_base_url=address))
    assert (endpoint.api_key is None) == gets_usual_key


def test_the_first_choice_of_embedded_model_is_tried_again_each_day(tmp_path, monkeypatch):
    first, fallback = tmp_path / "first.gguf", tmp_path / "fallback.gguf"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(weights, "_DEFAULT_SOURCES", (str(first), str(fallback)))
    reports = []
    with pytest.raises(ModelUnavailable, match="no embedded model"):
        weights.fetch("local", [].append)
    fallback.touch()
    assert (weights.fetch("local", reports.append).path, reports) == (fallback, [])
    os.utime(next(tmp_path.glob("functionz/models/*")), (0, 0))
    assert [weights.fetch("local", reports.append).path for _ in range(2)] == [fallback] * 2
    assert len(reports) == 1


def test_broken_arguments_from_gemini_behind_another_protocol_go_back_to_it(model):
    model.says(calling(("call_function", '{"name": "a')), "Sorry.")
    with Library(model="openai/gemini-2.5-pro") as lib:
        run = lib.agent("Anything")
    assert (run.result, "not JSON" in run.transcript[0].calls[0].observation) == ("Sorry.", True)
