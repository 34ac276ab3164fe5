"""BabyAGI programs and packs, on the drop-in module."""

import datetime as dt
import json
import math
import sys

import httpx
import pytest

from functionz.errors import ExecutionError, InvalidInput, NeedsGrants, NotApproved, NotFound
from tests.support.babyagi import add
from tests.support.commands import cli, serving
from tests.support.libraries import acting_as, history, last
from tests.support.replies import ALSO_RIGHT, RIGHT, TESTS, TEXT
from tests.support.sources import AREA, returning
from tests.support.web_server import web_server

RATE = 2
PACK = """
from functionz.core.framework import func
import json

DESCRIBED = {"description": "Halves.", "tags": ["sums"], "owner": {"team": 7}}
print("loading")

@func.register_function(metadata=DESCRIBED, imports={"name": "math", "lib": "never-installed"})
def halve(n: int):
  return {"half": math.floor(n / 2), "text": json.dumps(n)}

@func.register_function(None, ["urllib.parse", {"name": "absent_and_unused"}], ["halve", "get_function_wrapper"])
def link(n):
  known = get_function_wrapper("halve")["version"]
  return urllib.parse.quote(f"{halve(n)['half']} of {math.ceil(n)} in {datetime(2020, 1, 1).year}, {known}")
"""


def test_a_function_takes_along_what_its_program_gives_it(babyagi, lib, capsys):
    def doubled(n):
        return n * RATE

    @babyagi.register_function()
    def world():
        print("in world")
        return "world"

    @babyagi.register_function(dependencies=["world"], metadata={"description": "Greets."})
    def hello(n):
        return f"Hello {world()} {babyagi.world()} {math.floor(doubled(n))}"

    assert hello(1.5) == babyagi.hello(n=1.5) == "Hello world world 3"
    assert capsys.readouterr().out == "in world\n" * 4
    assert history(lib)[:3] == [("hello", "succeeded"), ("world", "succeeded"), ("world", "succeeded")]
    assert babyagi.get_func_instance().get_function("hello")["code"].startswith("def hello(n):")
    assert not hasattr(babyagi, "absent")


@pytest.mark.parametrize("saved", [PACK.encode(), PACK.replace("\n", "\r\n").encode("utf-16")])
def test_a_pack_is_read_and_not_run(babyagi, lib, tmp_path, capsys, saved):
    (tmp_path / "pack.py").write_bytes(saved)
    for pack in (tmp_path / "pack.py", str(tmp_path / "pack"), "drafts/self_build"):
        babyagi.load_functions(pack)
    assert babyagi.link(5) == "2%20of%205%20in%202020%2C%201"
    printed, func = capsys.readouterr(), babyagi.get_func_instance()
    assert printed.out == ""
    assert "line 6, was not run" in printed.err
    halve = func.get_function("halve")
    assert dt.datetime.fromisoformat(halve.pop("created_date")).tzinfo is None
    assert halve == {
        "name": "halve",
        "version": 1,
        "code": 'def halve(n: int):\n  return {"half": math.floor(n / 2), "text": json.dumps(n)}',
        "metadata": {"description": "Halves.", "tags": ["sums"], "owner": {"team": 7}},
        "dependencies": [],
        "imports": ["math"],
        "input_parameters": [{"name": "n", "type": "int"}],
        "output_parameters": [{"name": "half", "type": "Any"}, {"name": "text", "type": "Any"}],
        "triggers": [],
    }
    assert func.get_function_imports("halve") == [
        {"name": "math", "lib": "never-installed", "source": "external"}
    ]
    assert lib.get("halve").labels == ["sums"]
    assert "Function: link\n  Version: 1" in func.display()
    with pytest.raises(NotFound, match="no pack at plugins/absent"):
        babyagi.load_functions("plugins/absent")


def test_exceptions_keep_their_class_through_any_kind_of_call(babyagi, lib):
    babyagi.add_key_wrapper("token", "hunter2")
    add(babyagi, "def hosted(key):\n    return {token: 1}[key]")
    catching = (
        "def careful():\n    try:\n        %s('x')\n    except KeyError as error:\n        return str(error)"
    )
    for call in ("hosted", "func.hosted"):
        add(babyagi, catching % call)
        assert babyagi.careful() == "'x'"
    add(babyagi, returning("hosted('y')", "careless"))
    with pytest.raises(KeyError, match=r"^'y'$") as raised:
        babyagi.careless()
    assert isinstance(raised.value, ExecutionError)
    assert (
        lib.get_execution(raised.value.execution_id).error
        == "careless@1 failed: hosted@1 failed: KeyError: 'y'"
    )
    with pytest.raises(TypeError, match="key is missing"):
        babyagi.hosted()
    with pytest.raises(ValueError, match="no function named absent"):
        babyagi.get_func_instance().execute_function("absent")


def test_a_secret_may_be_set_before_or_after(babyagi, lib):
    add(babyagi, returning("[len(globals().get('late', '')), 'never' in globals()]", "optional"))
    add(babyagi, returning("len(late)", "bare"))
    add(babyagi, returning("'late is a word'", "mentions"))
    assert babyagi.optional() == [0, False]
    babyagi.add_key_wrapper("late", "hunter2")
    assert (babyagi.optional(), babyagi.bare(), lib.get("mentions").version) == ([7, False], 7, 1)


def test_functions_may_depend_on_each_other(babyagi, lib):
    for _ in range(2):
        add(babyagi, returning("n == 0 or odd(n - 1)", "even", "n"), dependencies=["odd"])
        add(babyagi, returning("n != 0 and even(n - 1)", "odd", "n"), dependencies=["even"])
    assert (babyagi.even(6), babyagi.even(5), lib.get("odd").version) == (True, False, 1)


def test_logs_have_its_shape_and_its_links(babyagi, lib):
    add(babyagi, returning("func.db.add_log('x', 'halfway') and parent_log_id", "inner", "n=3"))
    add(babyagi, returning("func.inner()", "outer"))
    add(babyagi, returning("1 / 0", "listener", "output"))
    func = babyagi.get_func_instance()
    func.add_trigger("listener", "outer")
    own = babyagi.outer()
    outer, inner, listener = func.get_logs()
    assert (inner["id"], inner["params"], inner["parent_log_id"]) == (own, {"n": 3}, outer["id"])
    assert (listener["triggered_by_log_id"], listener["parent_log_id"]) == (outer["id"], outer["id"])
    assert listener["log_type"] == "error"
    assert listener["message"] == "Execution failed. Error: division by zero"
    began = dt.datetime.fromisoformat(inner["timestamp"])
    assert func.get_logs(None, began, began) == babyagi.get_logs_wrapper("inner") == [inner]
    assert func.get_log_bundle(own) == [outer, inner, listener]
    assert last(lib, "inner").notes == ["The function logged: halfway"]


def test_a_body_adds_only_drafts_and_cannot_set_itself_off_again(babyagi, lib):
    adding = "func.add_function(f'{name}x', code=f'def {name}x():\\n    return 1')"
    add(babyagi, returning(adding, "breed", "name"), triggers=["function_added_or_updated"])
    add(babyagi, returning(1, "seed"))
    assert (lib.get("seedx").status, last(lib, "breed").arguments) == ("draft", {"name": "seed"})
    endless = returning("func.add_function('g', code=f'def g(): return {parent_log_id}')", "endless", "name")
    add(babyagi, endless, on=["added"])
    lib.add(AREA)
    assert history(lib, function="endless")[-2:] == [("endless", "succeeded"), ("endless", "skipped")]


@pytest.mark.parametrize(
    "body",
    ["func.activate_function_version('f', 1)", "add_key_wrapper('key', 'value')", "func.register_function()"],
)
def test_a_body_cannot_decide_or_administer(babyagi, lib, body):
    add(babyagi, returning(body))
    with pytest.raises(ExecutionError, match="may not use"):
        babyagi.f()
    assert list(lib.secrets()) == []


def test_a_body_has_no_more_rights_than_its_caller_or_its_status(babyagi, lib):
    add(babyagi, returning(1, "hidden"))
    add(babyagi, returning("[one['name'] for one in func.get_all_functions()]", "listing"))
    add(babyagi, returning("func.add_function('g', code='def g(): return 1')", "lister_adds"))
    limited = acting_as(lib, "caller", allow=["list*"])
    assert limited.call("listing") == ["listing", "lister_adds"]
    with pytest.raises(ExecutionError, match="may not add"):
        limited.call("lister_adds")
    source = returning("func.get_logs()", "peek", before="from functionz.compat import func")
    acting_as(lib, "author").add(source, babyagi={})
    with pytest.raises(ExecutionError, match="only when approved"):
        lib.run("peek", preview=True)
    lib.add(source)
    with pytest.raises(ExecutionError, match="option babyagi"):
        lib.call("peek")


def test_what_seems_to_need_the_outside_waits_for_approval_once(babyagi, lib, home, capsys):
    with web_server(lambda request: (200, {}, "fetched")) as (port, seen):
        fetch = returning(f"urllib.request.urlopen('http://127.0.0.1:{port}/x').read().decode()", "fetch")
        add(babyagi, fetch, imports=["urllib"])
        assert f"seems to need: connections to 127.0.0.1:{port}" in capsys.readouterr().err
        with pytest.raises(NotApproved, match="functionz approve fetch@1"):
            babyagi.fetch()
        with pytest.raises(NeedsGrants):
            lib.run("fetch", preview=True)
        lib.approve("fetch")
        add(babyagi, fetch, imports=["urllib"])
        add(babyagi, fetch.replace("/x", "/y"), imports=["urllib"])
        assert (babyagi.fetch(), lib.get("fetch").version, seen) == ("fetched", 2, ["/y"])
    add(babyagi, returning("open('note.txt', 'w').write('kept')", "save"))
    add(babyagi, returning("open('note.txt').read()", "load"), files=[str(home / "workspace")])
    lib.approve("save")
    assert (babyagi.save(), babyagi.load()) == (4, "kept")


def test_self_building(model, babyagi, lib):
    model.says(RIGHT, ALSO_RIGHT, TESTS)
    babyagi.load_functions("drafts/code_writing_functions")
    assert babyagi.process_user_input(TEXT) == 98.6
    assert (lib.get("to_fahrenheit").status, last(lib).kind) == ("draft", "preview")
    add(babyagi, returning("process_user_input(text)", "within", "text"), dependencies=["process_user_input"])
    assert (babyagi.within(TEXT), lib.get("within").grants.model) == (98.6, True)
    model.says(json.dumps({"tasks": [TEXT, "Do the impossible"]}))
    done, failed = babyagi.self_build("A cook", 2)
    assert done == {"query": TEXT, "output": 98.6}
    assert failed["output"] is None
    assert "gave no reply" in failed["error"]


@pytest.mark.slow  # It starts Python and imports functionz anew.
def test_a_program_serves_its_routes_and_ours(tmp_path, lib):
    (program := tmp_path / "main.py").write_text(
        "from functionz.compat import babyagi\n"
        "app = babyagi.create_app('/admin')\n"
        "@babyagi.register_function()\n"
        "def twice(n):\n    return 2 * n\n"
        "@app.route('/twice/<int:n>')\n"
        "def page(n):\n    return f'<b>{babyagi.twice(n)}</b>'\n"
        "app.run(host='127.0.0.1', port=0, debug=True)\n"
    )
    token = {"Authorization": f"Bearer {cli('token', 'create', 'old', '--role', 'caller').stdout.strip()}"}
    with serving([sys.executable, program]) as url, httpx.Client(base_url=url) as client:
        assert client.get("/twice/4").text == "<b>8</b>"
        assert client.get("/admin").headers["location"] == "/dashboard"
        assert client.post("/api/execute/twice", json={"n": 5}, headers=token).json() == 10


def test_a_key_in_a_programs_constant_stays_out_of_the_source(babyagi, lib, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", key := "-".join(["private", "value"]))

    def length():
        return len(key)

    with pytest.raises(InvalidInput, match="the variable SERVICE_KEY"):
        babyagi.register_function()(length)
    babyagi.add_key_wrapper("service", key)
    assert babyagi.register_function()(length)() == 13
    assert key not in lib.get("length").code
    with pytest.warns(UserWarning, match="SERVICE_KEY"):
        lib.function(length)


def test_an_argument_that_changes_its_type_is_pointed_out(babyagi, capsys):
    add(babyagi, returning("[len(plain), len(typed)]", parameters="plain, typed: bytes"))
    assert babyagi.f(b"abc", b"abc") == [4, 3]
    assert capsys.readouterr().err.split(" in its")[:-1] == ["functionz: f gets plain"]
