"""A provider that fails, and a request's budget."""

import socket

import pytest

from functionz import Library
from tests.support.replies import ASKED, RIGHT, WRONG, assert_failed
from tests.support.scripted_model import HANG, Status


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
