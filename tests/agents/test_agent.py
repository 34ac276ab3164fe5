"""The agent in both modes, through LiteLLM to a scripted model."""

import json
import os
import threading

import pytest

from functionz import Library
from functionz.errors import Forbidden, InvalidInput, NotFound
from tests.support.commands import cli, serving
from tests.support.libraries import acting_as, history, last, sql
from tests.support.scripted_model import HANG, calling, fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually

SIX = ("area", {"width": 2, "height": 3})
MODES = ["tools", "code"]
WANTED = {"text": "Convert Celsius to Fahrenheit", "examples": ["100 -> 212", "0 -> 32"]}


def using(mode, name, arguments):
    """A reply that makes one call."""
    if mode == "tools":
        return calling((name.replace(".", "__"), arguments))
    return fenced(f"print({name}(**{arguments!r}))")


def told(model, number=-1):
    return model.received[number]["messages"][-1]["content"]


def offered(model, number):
    return [tool["function"]["name"] for tool in model.received[number]["tools"]][3:]


@pytest.mark.parametrize("mode", MODES)
def test_no_tool_is_needed(growing, model, mode):
    model.says("<think>Easy.</think>42")
    run = growing.agent("What is six times seven?", mode=mode)
    assert run.status == "done"
    assert run.result == "42"
    assert run.model_calls == 1
    assert run.tokens == 100
    assert history(growing) == []


@pytest.mark.parametrize("mode", MODES)
def test_one_tool_is_called_and_linked_from_the_transcript(database, growing, model, mode):
    growing.add(AREA)
    model.says(using(mode, *SIX), "It is 6.")
    run = growing.get_request(growing.agent("The area of 2 by 3", mode=mode, on_behalf_of="ada").id)
    assert run.result == "It is 6."
    assert run.approved is True
    assert "6.0" in told(model)
    call, record = run.transcript[0].calls[0], last(growing, "area")
    assert (call.execution_id, call.observation) == (record.id, "6.0")
    assert (record.kind, record.request_id, record.on_behalf_of) == ("call", run.id, "ada")
    assert growing.verify().ok


def test_a_models_mistakes_are_told_to_it_and_run_nothing(growing, model):
    growing.add(AREA)
    mistakes = [
        ("no such.tool", {}),
        ("area", '{"width": 2, '),
        ("area", "[2, 3]"),
        ("area", {"width": "wide"}),
    ]
    model.says(calling(*mistakes), "", "Sorry.")
    run = growing.agent("The area")
    said = [message["content"] for message in model.received[1]["messages"][-4:]]
    for observation, cause in zip(
        said, ["no tool", "not JSON", "go by name", "height is missing"], strict=True
    ):
        assert cause in observation
    assert run.result == "Sorry."
    assert history(growing) == [("area", "refused")]
    assert "empty" in told(model)


@pytest.mark.parametrize("mode", MODES)
def test_it_ends_at_its_budget(growing, model, mode):
    growing.add(AREA)
    for budget, calls, cause in (
        ({}, 10, "10 rounds"),
        ({"tokens": 250}, 3, "250 tokens"),
        ({"seconds": 1e-9}, 0, "seconds"),
    ):
        model.replies[:] = [using(mode, *SIX)] * 11
        run = growing.agent("For ever", mode=mode, **budget)
        assert (run.status, run.error_code, run.model_calls) == ("failed", "budget_exceeded", calls)
        assert cause in run.error


@pytest.mark.parametrize("provider", ["openai/scripted", "anthropic/claude-scripted"])
def test_arguments_are_replayed_as_valid_json(model, provider):
    given = {"text": 'it\'s "é"\n', "flags": [True, None]}
    broken = '{"text": ' if "openai" in provider else '"just text"'
    model.says(calling(("crm__echo", given), ("crm__echo", broken), ("no.such", {})), "Done.")
    with Library(model=provider, model_base_url=model.url.removesuffix("/v1"), model_api_key="none") as lib:
        lib.add(returning("text", "echo", "text, flags"), name="crm.echo")
        assert lib.agent("Echo").result == "Done."
        assert last(lib).arguments == given
    messages = model.received[1]["messages"]
    if "openai" in provider:
        calls = [
            (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"]))
            for c in messages[2]["tool_calls"]
        ]
        results = [message["tool_call_id"] for message in messages[3:]]
    else:
        calls = [(c["id"], c["name"], c["input"]) for c in messages[1]["content"] if c["type"] == "tool_use"]
        results = [block["tool_use_id"] for block in messages[2]["content"]]
        assert model.received[1]["tools"][-1]["input_schema"]["required"] == ["text", "flags"]
    assert calls == list(zip(results, ["crm__echo", "crm__echo", "no_such"], [given, {}, {}], strict=True))


def test_the_calls_of_one_round_run_at_once(growing, model, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("meeting"))
    meet = f"import os\ndef meet(me):\n    os.mkdir('{folder}/' + me)\n    while len(os.listdir('{folder}')) < 3: pass"
    growing.add(meet, files={folder: "write"}, timeout=20)
    by_name = [("call_function", {"name": "meet", "arguments": {"me": name}}) for name in "bc"]
    model.says(calling(("meet", {"me": "a"}), *by_name), "They met.")
    growing.agent("Meet")
    assert history(growing) == [("meet", "succeeded")] * 3


@pytest.mark.parametrize("mode", MODES)
def test_it_searches_instead_of_being_shown_everything(growing, model, mode):
    growing.add_all("".join(f"def poem_{n}():\n    'Write a poem.'\n" for n in range(12)) + AREA)
    search = using(mode, "search_functions", {"query": "size of a rectangle", "limit": 1})
    model.says(using(mode, *SIX), search, using(mode, *SIX), "6")
    growing.agent("Write a poem", mode=mode)
    assert "area" not in json.dumps(model.received[0])
    assert "search_functions finds more" in told(model, 1)
    assert "area(width: float, height: float) -> float: Area of a rectangle." in told(model, 2)
    assert history(growing, function="area") == [("area", "succeeded")]


@pytest.mark.parametrize("mode", MODES)
def test_it_requests_what_is_missing_and_goes_on_with_the_preview(growing, model, mode):
    acting_as(growing, "author").add(returning(1, "unasked"))
    other = calling(("call_function", {"name": "unasked"}))
    other = other if mode == "tools" else fenced("functionz.call('unasked')")
    converting = using(mode, "to_fahrenheit", {"celsius": 20})
    model.says(using(mode, "request_capability", WANTED), fenced(TO_FAHRENHEIT), converting, other, "68")
    run = growing.agent("How warm is 20 Celsius?", mode=mode)
    assert run.result == "68"
    assert run.approved is False
    assert run.model_calls == 5
    assert "68.0" in told(model, 3)
    assert "is a draft" in told(model)
    assert (last(growing, "to_fahrenheit").kind, growing.get("to_fahrenheit").status) == ("preview", "draft")
    assert "a model wrote the examples" in growing.get_request(run.transcript[0].calls[0].request_id).note


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("decision", "heard"), [("confirm", "paid"), ("cancel", "cancelled it")])
def test_it_pauses_for_a_person(growing, model, mode, decision, heard):
    growing.add(returning("'paid'", "pay"), risk="high")
    model.says(using(mode, "pay", {}), "Done.")

    def on_step(step):
        if step.step == "confirm":
            assert (len(model.received), last(growing, "pay").status) == (1, "awaiting_confirmation")
            threading.Timer(0.05, getattr(growing, decision), [step.execution_id]).start()

    assert acting_as(growing, "caller").agent("Pay", mode=mode, on_step=on_step).result == "Done."
    assert heard in told(model)


def test_cancelling_it_withdraws_the_call_that_waits(growing, model):
    growing.add(returning(1, "pay"), risk="high")
    model.says(fenced("while True:\n    try: pay()\n    except BaseException: pass"))

    def on_step(step):
        if step.step == "confirm":
            growing.cancel_request(next(iter(growing.requests())).id)

    assert growing.agent("Pay", mode="code", on_step=on_step).status == "cancelled"
    assert history(growing) == [("agent_code", "cancelled"), ("pay", "cancelled")]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("stopped", [False, True])
def test_it_pauses_for_a_call_that_another_function_makes(growing, model, mode, stopped):
    growing.add(returning("'paid'", "pay"), risk="high")
    growing.add(returning("pay()", "wrap"))
    model.says(using(mode, "wrap", {}), "Done.")

    def on_step(step):
        if step.step == "confirm" and stopped:
            growing.cancel_request(next(iter(growing.requests())).id)
        elif step.step == "confirm":
            growing.confirm(step.execution_id)

    run = growing.agent("Pay", mode=mode, on_step=on_step)
    assert (run.status, last(growing, "pay").status) == (
        ("cancelled",) * 2 if stopped else ("done", "succeeded")
    )


@pytest.mark.parametrize("reply", [HANG, calling(("nap", {})), fenced("import time\ntime.sleep(600)")])
def test_cancelling_it_ends_what_it_is_doing(growing, model, reply):
    growing.add(returning("time.sleep(600)", "nap", before="import time"), timeout=600)
    model.says(reply)

    def stop():
        eventually(lambda: model.received and (reply is HANG or history(growing)))
        growing.cancel_request(next(iter(growing.requests())).id)

    threading.Thread(target=stop).start()
    run = growing.agent("Wait", mode="code" if isinstance(reply, str) else "tools")
    assert run.status == "cancelled"
    assert [status for _, status in history(growing)] == ([] if reply is HANG else ["cancelled"])


def test_the_next_message_has_the_last_answer_and_its_drafts(growing, model):
    model.says(
        using("code", "request_capability", WANTED), fenced(TO_FAHRENHEIT), fenced("final_answer(value=0)")
    )
    first = growing.agent("Learn to convert", mode="code")
    model.says(using("tools", "to_fahrenheit", {"celsius": 10}), "Done.")
    second = growing.agent("And 10?", follows=first.id)
    assert "Answer: 0" in model.prompt(-1)
    assert told(model) == "50.0"
    assert second.approved is False


def test_a_long_history_is_shortened(growing, model):
    growing.add(returning("f'<{n}>' + 'x' * 9000", parameters="n"))
    model.says(*(calling(("f", {"n": n}), ("f", {"n": -n})) for n in range(1, 36)), "Done.")
    assert growing.agent("Read them all", rounds=40).result == "Done."
    messages = model.received[-1]["messages"]
    assert len(json.dumps(messages)) < 26_000
    assert "steps are left out" in messages[1]["content"]
    assert messages[2]["role"] == "assistant"
    assert "Read them all" in messages[1]["content"]
    assert messages[-1]["content"].startswith('"<-35>' + "x" * 3000)


def test_code_keeps_its_variables_and_each_call_has_a_record_and_its_own_grants(growing, model, home):
    growing.set_secret("key", "hunter22")
    growing.add(AREA)
    growing.add(returning("len(key), key", "signed"), secrets=["key"])
    steps = [
        "area = sum(area(n, 2) for n in range(3))\nopen('kept', 'w').write('1')\narea",
        f"print('before', signed())\nopen({str(home / 'secret.key')!r})",
        "functionz.secret('key')",
        "def broken(:",
        "final_answer({'total': area + area(1, 1) + int(open('kept').read())})",
    ]
    model.says(*map(fenced, steps))
    run = growing.agent("Add up", mode="code")
    assert (run.result, told(model, 1)) == ({"total": 8}, "Output:\n6.0\n")
    for number, cause in enumerate(
        ["before [8, '[secret key]']\nError: PermissionError", "secret 'key'", "SyntaxError"], 2
    ):
        assert cause in told(model, number)
    assert [run.reported_by_worker for run in growing.executions("area")] == [False] * 4
    step = growing.get_execution(run.transcript[0].execution_id)
    assert step.kind == "preview"
    assert step.arguments["code"].strip() == steps[0]
    assert "landlock" in step.confinement
    assert "hunter22" not in json.dumps(model.received) + str(sql("SELECT details FROM fz_requests"))


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ("", None),
        ("[1]", [1]),
        ("answer=0", 0),
        ("1, 'b'", [1, "b"]),
        ("1, unit='kg'", [1, "kg"]),
        ("low=1, value=2", {"low": 1, "value": 2}),
    ],
)
def test_code_answers_with_every_value_that_it_passes(growing, model, given, answer):
    model.says(fenced(f"final_answer({given})"))
    run = growing.agent("Go", mode="code")
    assert (run.error, run.result, run.model_calls) == (None, answer, 1)


def test_code_that_crashes_or_calls_without_end_loses_only_its_variables(growing, model):
    growing.add(returning(1))
    model.says(
        *map(fenced, ["x = 1", "import os; os._exit(3)", "x", "while True:\n  try: f()\n  except: pass"]),
        "No.",
    )
    assert growing.agent("Go", mode="code").result == "No."
    for number, cause in enumerate(["variables are lost", "NameError", "more than 200 calls"], 2):
        assert cause in told(model, number)


@pytest.mark.parametrize("mode", MODES)
def test_a_revoked_token_stops_at_its_next_call(growing, model, mode):
    growing.add(AREA)
    caller = acting_as(growing, "caller")
    model.says(using(mode, *SIX), lambda result: growing.revoke_token("caller-0") and using(mode, *SIX), "6")
    run = caller.agent("Twice", mode=mode)
    assert (run.status, run.error_code, len(model.received)) == ("failed", "unauthenticated", 2)
    assert history(growing, function="area") == [("area", "succeeded")]


def test_a_function_that_keeps_no_payloads_is_not_for_an_agent(growing, model):
    growing.add(returning("'private'", "record"), keep_payloads=False)
    model.says(calling(("call_function", {"name": "record"})), "No.")
    growing.agent("Read the record")
    assert offered(model, 0) == []
    assert "keeps no payloads" in told(model)
    assert history(growing) == []


def test_a_chat_goes_on_from_its_own_earlier_runs(growing, model):
    model.says("Lyon.", "France.")
    first = growing.agent("Name a city")
    growing.agent("And its country?", follows=first.id)
    assert "Task: Name a city\nAnswer: Lyon.\nTask: And its country?" in told(model)
    with pytest.raises(NotFound):
        acting_as(growing, "caller").agent("And?", follows=first.id)


def test_bad_orders_are_refused_at_once(lib):
    for wrong, named in (({"mode": "x"}, "mode"), ({"rounds": 101}, "rounds"), ({"seconds": -1}, "seconds")):
        with pytest.raises(InvalidInput, match=named):
            lib.agent("Go", **wrong)
    for denied, mode in (("previews", "code"), ("requests", "tools")):
        with pytest.raises(Forbidden):
            acting_as(lib, "caller", deny=[denied]).agent("Go", mode=mode)
    assert "It takes a model" in lib.agent("Go").error


@pytest.mark.slow
def test_the_command_runs_it_on_a_server_which_never_repeats_it_after_a_stop(growing, model):
    growing.add(AREA)
    growing.add(returning(1, "pay"), risk="high")
    model.says(calling(SIX), "It is 6.", calling(("pay", {})))
    token = growing.create_token("app", "caller")
    with serving(env={**os.environ, "FUNCTIONZ_SHUTDOWN_SECONDS": "0"}) as url:
        done = cli("agent", "The area", env={"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": token})
        run = growing.agent("Pay", wait=False)
        eventually(lambda: history(growing, status="awaiting_confirmation"))
    assert done.stdout == "It is 6.\n"
    assert "observe  6.0" in done.stderr
    assert (growing.get_request(run.id).status, last(growing).status) == ("failed", "cancelled")
    assert f"[{last(growing, 'area').id}] area(" in cli("trace", done.stderr.split()[-1]).stdout
