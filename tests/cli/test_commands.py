"""The installed command, in real processes."""

import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.commands import MAIN_JOB, cli, cli_json, serving
from tests.support.libraries import acting_as
from tests.support.paths import INVOICES
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually


def test_the_main_job_and_every_command(anywhere, model, tmp_path):
    model.says(fenced(TO_FAHRENHEIT))
    asked = cli(*MAIN_JOB)
    assert "Writing a function" in asked.stderr
    for shown in (
        TO_FAHRENHEIT,
        "pass  to_fahrenheit(100) gives 212.0",
        "Result (preview, not approved): 98.6",
    ):
        assert shown in asked.stdout
    assert TO_FAHRENHEIT in cli("review").stdout
    assert cli("call", "to_fahrenheit", "celsius=0", "--preview").stdout == "32.0\n"
    approval = re.search("approve it with: (.*functionz approve to_fahrenheit@1)$", asked.stdout, re.M)[1]
    assert "approved and active" in cli(command=shlex.split(approval)).stdout
    run = cli_json("call", "to_fahrenheit", "--args", '{"celsius": 10}')
    assert (run["version"], run["result"]) == (1, 50)
    assert re.search(
        rf"{run['execution_id']} .* call +succeeded .* -> 50.0",
        cli("logs", "to_fahrenheit", "--since", "1h").stdout,
    )
    assert re.search("Result: +50.0", cli("execution", run["execution_id"]).stdout)
    request_id = cli_json("show", "to_fahrenheit")["request_id"]
    assert "Stored to_fahrenheit@1" in cli("trace", request_id).stdout
    assert "Given (100) it returns 212" in cli("trace", request_id, "--prompts").stdout

    (tmp_path / "area.py").write_text(AREA, "utf-8-sig", newline="\r\n")
    assert cli_json("add", tmp_path / "area.py", "-e", "2, 3 -> 6")["status"] == "approved"
    assert "area@2 is approved" in cli("add", "-", "--force", input=AREA.replace("*", "+")).stdout
    cli("activate", "area@1")
    acting_as(anywhere, "author").add(AREA.replace("*", "-"))
    assert "area@3 is rejected" in cli("reject", "area", "--note", "No.").stdout
    assert re.findall("active|approved|rejected", cli("versions", "area").stdout) == [
        "active",
        "approved",
        "rejected",
    ]
    cli("retire", "area")
    assert re.search("area +3 +retired", cli("list", "--all").stdout)
    assert re.search("rejected +area@3 .*No", cli("audit", "list").stdout)
    assert cli("search", "temperature").stdout.split("\n")[1].startswith("to_fahrenheit")

    token = cli("token", "create", "app", "--role", "caller", "--allow", "to_*", "--expires", "1d").stdout
    assert anywhere.as_token(token.removesuffix("\n")).call("to_fahrenheit", {"celsius": 0}) == 32
    cli("token", "revoke", "app")
    assert re.search(r"app +caller .*revoked .*to_\*", cli("token", "list").stdout)
    assert "The sandbox is enforced" in cli("doctor").stdout
    assert "no function named absent" in cli("call", "absent", "x=1", ok=False).stderr


@pytest.mark.slow
def test_values_on_the_command_line_follow_the_schema(lib):
    lib.add(returning("a, b, c, d, e, more", parameters="a: str, b: int, c: list, d, e: bool, **more: str"))
    result = cli_json("call", "f", "a=90210", "b=-3", "c=[1, 'x']", "d=2.5", "e=true", "z=null=[1]")["result"]
    assert result == ["90210", -3, [1, "x"], 2.5, True, {"z": "null=[1]"}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["call", "area", "width=wide", "height=1"], "width must be a number, not 'wide'"),
        (["call", "area", "2"], "key=value"),
        (["call", "area", "--args", "{width"], "--args is not JSON"),
        (["call", "area", "--file", "width=absent.csv"], "absent.csv cannot be read"),
        (["request", "x", "--file", "a.csv"], "a.csv cannot be read"),
        (["request", "x", "--response", "https://shop.test/"], "URL=FILE"),
        (["request", "Something new", "-e", "1 -> 20"], "FUNCTIONZ_MODEL is none"),
        (["add", "absent.py"], "absent.py cannot be read"),
        (["logs", "--since", "lately"], "is not a time"),
    ],
)
def test_a_failure_is_one_message_on_standard_error(lib, arguments, said):
    lib.add(AREA)
    done = cli(*arguments, ok=False)
    assert done.stdout == ""
    assert done.stderr.count("Error: ") == 1
    assert said in done.stderr.splitlines()[-1]


@pytest.mark.slow
def test_users_text_is_never_markup_or_terminal_control(lib):
    text = "[bold red]:smile:[/] \x1b]0;title\x07 \u202e"
    lib.add(f"def f():\n    {text!r}\n    print({text!r})  # {text}\n    return {text!r}")
    for command in (["call", "f"], ["list"], ["show", "f"], ["logs"]):
        done = cli(*command)
        assert "[bold red]:smile:[/]" in done.stdout
        assert not re.search("[\x1b\x07\u202e]", done.stdout + done.stderr)


@pytest.mark.slow
def test_the_server_answers_while_a_function_hangs(lib):
    lib.add(returning("7 ** (10 ** 9)", "hang"), timeout=3)
    lib.add(returning(1))
    headers = {"Authorization": f"Bearer {lib.create_token('app', 'caller')}"}
    with serving() as url, httpx.Client(headers=headers, timeout=30) as client, ThreadPoolExecutor() as pool:
        hanging = pool.submit(client.post, f"{url}/api/v1/functions/hang/call")
        eventually(lambda: list(lib.executions(status="started")))
        assert client.post(f"{url}/api/v1/functions/f/call").json()["result"] == 1
        assert not hanging.done()
        assert hanging.result().json()["code"] == "timed_out"
        assert "Cannot listen" in cli("serve", "--port", url.rpartition(":")[2], ok=False).stderr
    assert (
        "gave no answer" in cli("list", ok=False, env={"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": "x"}).stderr
    )


def imported_by(*arguments):
    done = cli(*arguments, command=[sys.executable, "-X", "importtime", "-m", "functionz"], input=AREA)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_help_add_and_call_import_no_model_library(lib):
    heavy = {"torch", "litellm", "sentence_transformers", "transformers", "numpy", "fastapi", "alembic"}
    assert imported_by("--help") & {*heavy, "sqlalchemy", "typer"} == {"typer"}
    for command in (["add", "-"], ["call", "area", "width=2", "height=3"]):
        assert imported_by(*command) & {*heavy, "sqlalchemy"} == {"sqlalchemy"}


@pytest.mark.slow
def test_the_demo_touches_no_real_library_and_downloads_nothing(home, tmp_path):
    environment = {"FUNCTIONZ_DATABASE_URL": f"sqlite:///{home}/real.db", "FUNCTIONZ_MODEL": "local"}
    shown = cli("demo", env={**environment, "XDG_CACHE_HOME": str(tmp_path / "cache")}).stdout
    for expected in ("area@1 is approved", "is a draft", "\n2.0\n", "PermissionError", "refused"):
        assert expected in shown
    assert list(tmp_path.iterdir()) == []


@pytest.mark.long
@pytest.mark.slow
def test_the_commands_that_grow_and_curate(anywhere, model, tmp_path):
    rows = fenced(returning("[row['vendor'] for row in functionz.read_table(path)]", "vendors", "path: str"))
    model.says(rows, rows)
    unverified = cli("request", "List vendors", "--file", INVOICES)
    assert 'not approved): ["Acme Paper", "Café Zoë"' in unverified.stdout
    assert "def vendors" in cli(*unverified.stderr.split()[-3:]).stdout

    (tmp_path / "body.txt").write_text("open", "utf-16")
    fetch = returning(
        "urlopen('https://shop.test/?a=1').read().decode()", "state", "", "from urllib.request import urlopen"
    )
    model.says(fenced(fetch), fenced(fetch))
    waiting = cli(
        "request", "Is it open?", "-e", "-> open", "--response", f"https://shop.test/?a=1={tmp_path}/body.txt"
    )
    assert all(
        said in waiting.stdout
        for said in ("pass  state()", "runs once it is approved", "grants connections to shop.test")
    )

    anywhere.add(returning("n * 20", "dozens", "n: int"), examples=["0 -> 0"])
    anywhere.add(returning("20 * n", "scores", "n: int"), description="Twenty each.")
    assert "Merge scores into dozens" in cli("tidy").stdout
    model.says("Count the items in dozens.", fenced(returning("n * 12", "dozens", "n: int")))
    assert "dozens@2  Count the items in dozens." in cli("describe").stdout
    cli("call", "dozens", "n=12")
    assert "pass  dozens(n=12) gives 144" in cli("repair", "dozens", "--expect", "144").stdout
    assert cli_json("teach", "dozens", "Eggs in boxes")["items"] == ["Eggs in boxes"]

    model.says('{"tasks": ["Celsius to Fahrenheit"]}', *[fenced(TO_FAHRENHEIT)] * 2, "assert f(100) == 212")
    assert "generated  to_fahrenheit@1  yes" in cli("grow", "a cook", "-n", 1).stdout
    totals = cli("stats", "--by", "week").stdout.split()[-8:]
    assert " ".join(totals) == "3 0 3 0 0% 2.3 233 unknown"
