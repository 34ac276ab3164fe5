"""Five providers' wire formats and rules, through LiteLLM."""

import json

import pytest

from functionz import Library
from functionz.errors import ExecutionError
from tests.conftest import copy_template
from tests.support.providers import MODELS, Says, serving_provider
from tests.support.replies import ASKED, RIGHT, assert_failed
from tests.support.sources import TO_FAHRENHEIT, returning

AWKWARD = '''
import datetime as dt
from typing import Literal

def order(größe: int, options: dict, pair: tuple[int, str], level: Literal[1, 2], day: dt.date | None = None, any=None):
    """Place an order."""
    return [größe, options, pair, level, any]
'''


@pytest.fixture(params=MODELS)
def provider(request, home, sqlite_template):
    copy_template(sqlite_template, home)
    with serving_provider(request.param) as serving:
        yield serving


def test_the_tools_writer_and_an_agent_keep_each_providers_rules(provider, monkeypatch):
    for variable in ("OPENAI", "ANTHROPIC", "GEMINI", "DEEPSEEK", "OLLAMA"):
        monkeypatch.setenv(f"{variable}_API_KEY", "key-for-another-address")
    options = (
        {"thinking": {"type": "enabled", "budget_tokens": 20_000}}
        if "claude" in str(provider.settings)
        else {}
    )
    provider.says(
        Says(
            calls=[("test_function", {"code": TO_FAHRENHEIT}), ("read_function", {"name": "absent"})],
            thinks=3000,
        ),
        Says("Saving.", [("save_function", {"code": TO_FAHRENHEIT, "arguments": {"celsius": 37}})]),
        "assert f(10) == 50\nassert f(-40) == -40",
    )
    with Library(**provider.settings, writer="tools", model_options=options) as lib:
        request = lib.request(*ASKED)
        assert (request.error, request.result, request.verified, request.model_calls) == (None, 98.6, True, 3)

        lib.add_all(AWKWARD + returning("'now'", "clock"))
        (tool,) = lib.tools("anthropic", names=["order"])
        size = next(iter(tool["input_schema"]["properties"]))
        arguments = {size: 3, "options": {"a": [1]}, "pair": [1, "b"], "level": 2, "any": [True]}
        assert lib.call_tool("order", arguments).result[0] == 3
        if "gemini" in str(provider.settings):
            arguments = {
                name: value if name == size else json.dumps(value) for name, value in arguments.items()
            }
        provider.says(Says(calls=[("order", arguments), ("clock", {})]), Says(calls=[("clock", {})]), "Done.")
        run = lib.agent("Order")
    assert run.result == "Done."
    assert json.loads(run.transcript[0].calls[0].observation) == [3, {"a": [1]}, [1, "b"], 2, [True]]
    assert not any("key-for-another-address" in headers for headers in provider.headers)


def test_a_reply_that_is_cut_off_or_refused_is_never_an_answer(provider):
    with Library(**provider.settings, request_tokens=10**6, request_cost=100) as lib:
        provider.says(*[Says(RIGHT, ending="length")] * 4)
        assert_failed(lib, lib.request(*ASKED), "bad_reply", "cut off")

        lib.add(returning("functionz.ask('Hello')", "greet", "", "import functionz"), model=True)
        lib.add(returning("'paid'", "pay"))
        provider.says(Says("Hel", ending="length"), Says(""))
        for said in ("cut off", "empty"):
            with pytest.raises(ExecutionError, match=said):
                lib.call("greet")
        provider.says(Says(calls=[("pay", {})], ending="length"), "Not paid.")
        assert (lib.agent("Pay").result, list(lib.executions("pay"))) == ("Not paid.", [])

        if "ollama" not in str(provider.settings):
            provider.says(Says(RIGHT, ending="filter"))
            refused = lib.request(*ASKED, retry=True)
            assert (refused.error_code, refused.function, refused.model_calls) == ("model_refused", None, 1)


def test_a_model_that_reasons_has_room_to_read_arguments_of_any_shape(provider):
    with Library(**provider.settings) as lib:
        lib.add(returning("[len(table), extra]", "size", "table: dict, extra"))
        # LiteLLM knows no model of Ollama's, so the first reply shows that it needs more room.
        replies = [Says('{"table": {"a": 1}, "extra": 7}', thinks=9000)] * (
            1 + ("ollama" in str(provider.settings))
        )
        provider.says(*replies)
        examples = ['{"a": 1, "b": 2}, 5 -> [2, 5]', "{}, 6 -> [0, 6]"]
        assert lib.request('The size of {"a": 1} with 7', examples).result == [1, 7]


def test_a_busy_provider_is_waited_for(provider):
    overloaded = 529 if "claude" in str(provider.settings) else 503
    provider.says(*[Says(status=429), Says(status=overloaded)] * 3, RIGHT)
    with Library(**provider.settings) as lib:
        assert lib.request(*ASKED).result == 98.6
