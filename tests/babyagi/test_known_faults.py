"""One test for each fault that BabyAGI is known to have."""

import datetime as dt
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from functionz import Library
from functionz.errors import BadReply, ExecutionError, Forbidden, InvalidSource, MissingDependency, NotFound
from functionz.library import caller_of, runtime_of
from tests.support.babyagi import add, babyagi_client, func_of
from tests.support.libraries import dump_of, history, last
from tests.support.replies import ALSO_RIGHT, PARSE, PARSE_REPLIES, PLAN, RIGHT, STEPS, TESTS, TEXT, TOTAL
from tests.support.scripted_model import calling, fenced
from tests.support.sources import TO_FAHRENHEIT, returning


def test_a_function_gets_only_its_own_secrets_and_nothing_shows_them(babyagi, lib, home):
    client = babyagi_client(lib)
    babyagi.add_key_wrapper("mine", "first-value")
    client.post("/api/execute/add_key_wrapper", json={"key_name": "other", "key_value": "second-value"})
    snoop = (
        "[globals()['mine'], globals().get('oth' + 'er'), func.get_all_secret_keys(), get_all_secret_keys()]"
    )
    add(babyagi, returning(snoop))
    assert babyagi.f() == ["[secret mine]", None, *[{"mine": "[secret mine]"}] * 2]
    with pytest.raises(Forbidden):
        babyagi.get_all_secret_keys()
    shown = (
        client.get("/api/logs").content
        + client.post("/api/execute/get_all_secret_keys").content
        + dump_of(home)
    )
    assert b"first-value" not in shown
    assert b"second-value" not in shown
    assert len(list(lib.secrets())) == 2


def test_chat_runs_no_tool_that_it_was_not_offered(model, babyagi, lib):
    add(babyagi, returning(1, "offered"))
    add(babyagi, returning(2, "withheld"))
    around = [
        ("withheld", {}),
        ("call_function", {"name": "withheld"}),
        ("request_capability", {"text": "Two"}),
    ]
    model.says(calling(*around, ("offered", {})), "Done.")
    assert babyagi.chat_with_functions([{"role": "user", "message": "Go"}], ["offered"]) == "Done."
    assert [tool["function"]["name"] for tool in model.received[0]["tools"]] == ["offered"]
    assert history(lib) == [("offered", "succeeded")]


def test_markup_stays_text(babyagi, lib):
    markup = "<img src=x onerror=alert(1)>"
    add(babyagi, returning(repr(markup)), metadata={"description": markup, "tags": [markup]})
    babyagi.f()
    client = babyagi_client(lib)
    client.get(f"/dashboard/sign-in?code={runtime_of(lib).sessions.code_for(caller_of(lib))}")
    for page in ("functions", "functions/f", f"executions/{last(lib).id}"):
        shown = client.get(f"/dashboard/{page}").text
        assert (markup in shown, "&lt;img" in shown) == (False, True), page
    assert client.get("/api/function/f").headers["x-content-type-options"] == "nosniff"


def test_a_parent_cannot_be_forged(babyagi, lib):
    add(babyagi, returning(1))
    babyagi.f()
    victim = babyagi.get_logs_wrapper()[0]["id"]
    add(babyagi, returning(f"func.execute_function('f', parent_log_id={victim})", "forger"))
    babyagi_client(lib).post("/api/execute/f", json={"parent_log_id": victim, "triggered_by_log_id": victim})
    babyagi.forger()
    logs = babyagi.get_logs_wrapper()
    assert [log["parent_log_id"] for log in logs] == [None, None, None, logs[2]["id"]]


def test_editing_code_keeps_what_was_declared(babyagi, lib):
    add(babyagi, returning(2, "two"))
    declared = {
        "dependencies": ["two"],
        "imports": ["math"],
        "triggers": ["other"],
        "metadata": {"description": "D"},
    }
    add(babyagi, returning("two()"), **declared, timeout=7)
    babyagi_client(lib).put("/api/function/f", json={"code": returning("math.pow(two(), 3)")})
    now = babyagi.get_function_wrapper("f")
    assert ({key: now[key] for key in declared}, babyagi.f(), lib.get("f").timeout) == (declared, 8, 7)


def test_activating_a_missing_version_changes_nothing(babyagi):
    add(babyagi, returning(1))
    with pytest.raises(NotFound, match="no version 9"):
        babyagi.activate_function_version_wrapper("f", 9)
    assert babyagi.f() == 1


def test_concurrent_updates_get_their_own_numbers(both):
    func_of(both).add_function("f", code=returning(0))

    def update(number):
        with Library() as library:
            func_of(library).update_function("f", returning(number))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(update, range(1, 7)))
    versions = func_of(both).get_function_versions("f")
    assert ([v["version"] for v in versions], sum(v["is_active"] for v in versions)) == ([*range(1, 8)], 1)


def test_invalid_python_is_not_stored(babyagi, lib):
    with pytest.raises(InvalidSource, match="Line 1 is not valid Python"):
        add(babyagi, "def f(:\n    pass")
    assert list(lib.functions(all=True)) == []


def test_a_dependency_that_is_declared_early_is_kept(babyagi):
    add(babyagi, returning("later()"), dependencies=["later"])
    with pytest.raises(MissingDependency, match="later"):
        babyagi.f()
    add(babyagi, returning(5, "later"))
    assert (babyagi.f(), babyagi.get_function_wrapper("f")["dependencies"]) == (5, ["later"])


def test_a_set_and_a_date_can_be_returned(babyagi):
    add(babyagi, returning("[{2, 1}, datetime(2026, 3, 1).date()]"))
    assert babyagi.f() == babyagi.get_logs_wrapper()[0]["output"] == [[1, 2], dt.date(2026, 3, 1).isoformat()]


def test_system_exit_ends_the_log(babyagi):
    add(babyagi, "def f():\n    raise SystemExit(1)")
    with pytest.raises(ExecutionError, match="SystemExit"):
        babyagi.f()
    assert babyagi.get_logs_wrapper()[0]["log_type"] == "error"


def test_pip_never_runs(babyagi, monkeypatch):
    add(babyagi, returning(1, "warm"))
    babyagi.warm()
    started = []
    sys.addaudithook(lambda event, given: event == "subprocess.Popen" and started.append(given))
    add(babyagi, returning("absent_module.x"), imports=[{"name": "absent_module", "lib": "cowsay"}])
    with pytest.raises(ImportError, match="nothing is installed at run time"):
        babyagi.f()
    assert started == []


def test_a_listener_that_calls_its_source_does_not_loop(babyagi, lib):
    add(babyagi, returning(1, "source"))
    add(babyagi, returning("func.source()", "listener"), triggers=["source"])
    babyagi.source()
    assert history(lib, function="listener") == [("listener", "succeeded"), ("listener", "skipped")]


def test_a_trigger_fires_though_its_listener_ran_earlier(babyagi, lib):
    add(babyagi, returning(1, "source"))
    add(babyagi, returning("value", "listener", "value"), triggers=["source"])
    add(babyagi, returning("listener(0) + source()", "main"), dependencies=["listener", "source"])
    babyagi.main()
    assert [run.result for run in lib.executions("listener")] == [1, 0]


def test_the_first_planned_function_is_not_taken_as_main(growing, model):
    assert json.loads(PLAN)["functions"][0]["name"] == "parse"
    model.says(PLAN, *PARSE_REPLIES, fenced(PARSE + TOTAL))
    assert growing.request(*STEPS).function == "total"


def test_what_exists_is_not_written_again(model, babyagi, lib):
    add(babyagi, TO_FAHRENHEIT.replace("to_fahrenheit", "mine"))
    model.says(RIGHT, ALSO_RIGHT, TESTS)
    assert (babyagi.process_user_input(TEXT), [one.name for one in lib.functions()]) == (98.6, ["mine"])


def test_generated_code_never_replaces_a_persons(model, babyagi, lib):
    add(babyagi, returning("'mine'", "to_fahrenheit"))
    model.says(RIGHT, ALSO_RIGHT, TESTS)
    assert (babyagi.process_user_input(TEXT), babyagi.to_fahrenheit()) == (98.6, "mine")
    assert len(babyagi.get_function_versions_wrapper("to_fahrenheit")) == 1


def test_fenced_json_is_read_and_a_useless_reply_is_not_retried_for_ever(model, babyagi):
    model.says(f"```json\n{json.dumps({'tasks': [TEXT]})}\n```", RIGHT, ALSO_RIGHT, TESTS)
    assert babyagi.self_build("A cook", 1) == [{"query": TEXT, "output": 98.6}]
    model.says(*["```json\n{\n```"] * 50)
    with pytest.raises(BadReply):
        babyagi.self_build("A cook", 1)
    assert len(model.replies) == 48
