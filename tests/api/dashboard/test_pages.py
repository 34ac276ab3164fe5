"""What the dashboard's pages show, and what its forms do."""

import html
import json
import shlex

import pytest

from functionz.errors import ExecutionError
from functionz.library import caller_of
from tests.support.browsing import assert_shows, visitor
from tests.support.libraries import acting_as, last, sql, waiting_call
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, INITIALS, INITIALS_AFTER_HYPHENS, returning

SIX = [{"args": [2, 3], "result": 6}]


def test_one_screen_has_what_a_reviewer_needs(lib):
    lib.set_secret("key", "a value")
    lib.add(AREA)
    lib.add(returning("area(x, x)", "square", "x"))
    lib.add(returning("len(key)", "signed"), secrets=["key"])
    lib.add(returning("signed()", "relay"))
    author, client = acting_as(lib, "author"), visitor(lib, "reviewer")
    author.add(AREA.replace("width * height", "eval('width * height')"), examples=SIX)
    author.add(returning("relay()"))
    assert_shows(
        client.read("/review/area@2"),
        "- return width * height + return eval('width * height')",
        "Line 3: eval runs or loads code",
        "passed area(2, 3) 6 the author",
        "Affected dependents square",
        "None, in it or in anything that it calls",
    )
    assert_shows(client.read("/review/f@1"), "The secret key in signed@1", "Try it with its grants")
    assert_shows(client.read("/review/area@2/nearest"), "square")


def test_the_screen_hides_no_doubt(growing, model):
    tests = "assert count(2) == 4\nassert count(3) == 6\nassert count(5) == 11"
    model.says(
        *[fenced("def count(n):\n    return 2 * n")] * 2,
        tests,
        *[fenced("def count(n):\n    return n + n")] * 20,
    )
    request = growing.request("Double a number")
    limited = acting_as(growing, "reviewer", allow=["c*"])
    assert [test.passed for test in limited.review("count").members[0].tests] == [
        c.passed for c in request.checks
    ]
    assert False in [check.passed for check in request.checks]
    growing.add(returning("functionz.call(name)", "anything", "name", "import functionz"))
    page = visitor(growing, "reviewer").read("/review/anything@1")
    assert "can call any function" in page.text
    assert "nothing else" not in page.text


def test_the_editor_changes_nothing_by_itself(lib):
    lib.add(source := 'def f():\n    return r"\u202e\x0c"\n')
    assert source in html.unescape(visitor(lib, "author").get("/dashboard/review/f@1/edit").text)


def test_a_group_is_tried_edited_and_decided_as_one(lib):
    author, client = acting_as(lib, "author"), visitor(lib, "reviewer")
    author.add_all(AREA + returning("area(x, x)", "square", "x: float"))
    author.add_all(returning(1, "part") + returning("part()", "whole"))
    links = client.read("/review").values("a", "aria-label")
    assert links == ["Review square@1", "Review whole@1"]
    assert_shows(
        client.then_read("/review/square@1", {"argument.x": "3"}), "Preview, not approved 9", "Approve both"
    )

    broken = client.then_read("/review/square@1/edit", {"code": "def square(x:"}, status=422)
    assert_shows(broken, "Line 1", "def square(x:")
    edited = {"code": "def square(x: float):\r\n    return area(x, x) + 0\r\n", "examples": "4 -> 16"}
    assert_shows(client.then_read("/review/square@1/edit", edited), "Saved as square@2", "passed square(4)")
    assert_shows(client.then_read("/review/square@2/approve"), "Approved square@2, area@1")
    assert_shows(
        client.then_read("/review/whole@1/reject", {"note": "Not needed."}), "Nothing waits for review"
    )
    assert (lib.get("part", 1).note, lib.get("square", 1).status) == ("Not needed.", "rejected")
    assert lib.call("square", {"x": 2}) == 4


def test_a_regression_takes_a_second_yes_and_a_rollback_undoes_it(lib):
    lib.add(AREA, examples=SIX)
    acting_as(lib, "author").add(AREA.replace("*", "+"))
    client = visitor(lib, "reviewer")
    refused = client.then_read("/review/area@2/approve", {"note": "Mine"}, status=409)
    assert_shows(refused, "area(2, 3)", "Approve although it breaks what works now", "Mine")
    assert_shows(client.then_read("/review/area@2/approve", {"force": "on"}), "Roll back")
    assert_shows(client.read("/functions/area/diff?old=1&new=2"), "+ return width + height")
    assert_shows(client.then_read("/functions/area/activate", {"version": "1"}), "Version 1 is active")


def test_a_waiting_call_is_confirmed_from_the_queue(lib):
    lib.add(returning("amount", "refund", "amount"), risk="high")
    key, client = waiting_call(acting_as(lib, "caller"), "refund", {"amount": 59}), visitor(lib, "reviewer")
    assert_shows(client.read("/review"), '{"amount": 59}', "Confirm and run")
    assert_shows(client.then_read(f"/executions/{key}/confirm"), "Result 59", "reviewer-1 Sandbox")


def test_the_run_form_follows_the_schema(lib):
    signature = (
        "code: str, n: int, path: Path, unit: Literal['1', 2] = 2, on: bool = False, xs: list = [], **more"
    )
    imports = "from pathlib import Path\nfrom typing import Literal"
    lib.add(returning("[code, n, path.read_text(), unit, on, xs, more]", "f", signature, imports))
    client, file = visitor(lib, "caller"), {"file.path": ("a.txt", b"held")}
    assert client.read("/functions/f").values("option", "value") == ["", '"1"', "2", "", "true", "false"]
    typed = {"code": "90210", "n": " 7 ", "unit": '"1"', "on": "", "xs": "[1, 'a']"}
    form = {f"argument.{name}": text for name, text in typed.items()} | {"more": '{"z": null}'}
    client.then_read("/functions/f", form, files=file)
    assert last(lib).result == ["90210", 7, "held", "1", False, [1, "a"], {"z": None}]
    wrong = client.then_read("/functions/f", form | {"argument.n": "many"}, files=file)
    assert last(lib).status == "refused"
    assert "many" in wrong.values("input", "value")


@pytest.mark.parametrize("parameters", ["text", "*texts", "day: date, price: Decimal, data: bytes"])
def test_the_code_to_copy_makes_the_call(lib, capsys, parameters):
    text, imports = 'it\'s $(date) `x` "é"', "from datetime import date\nfrom decimal import Decimal"
    examples = [] if ":" in parameters else [{"args": [text], "result": text}]
    returned = {"text": "text", "*texts": "texts[0]"}.get(parameters, repr(text))
    lib.add(returning(returned, "f", parameters, imports), examples=examples)
    client = visitor(lib, "caller")
    curl, python = (block for block in client.read("/functions/f").blocks if "functionz" in block.lower())
    *_, body, url = shlex.split(curl.replace("\\\n", ""))
    answer = client.post(url, json=json.loads(body), headers={"Authorization": f"Bearer {client.token}"})
    exec(python)
    assert answer.json()["result"] + "\n" == capsys.readouterr().out == text + "\n"


def test_a_run_is_a_waterfall_with_the_stored_lines_that_failed(lib):
    lib.add("def inner():\n    print('before')\n    return 1 / 0")
    lib.add(returning("inner()"))
    lib.add(returning(1, "alarm"), after_failure=["f"])
    with pytest.raises(ExecutionError) as raised:
        lib.call("f")
    lib.add(returning(2, "inner"))
    client, path = visitor(lib, "admin"), f"/executions/{raised.value.execution_id}"
    page = client.read(path)
    assert_shows(page, "line 3, in inner return 1 / 0", "Printed before", "alarm@1 on failure")
    starts = [float(x.rstrip("%")) for x in page.values("rect", "x")]
    assert (len(starts), starts) == (3, sorted(starts))
    assert [held["id"] for _, held in page.elements if held.get("class") == "failing"] == [
        "f@1-2",
        "inner@1-3",
    ]
    assert_shows(client.then_read(path, {"on": "today"}), "The outcome differs", "inner was version 1")
    assert "alarm@1" in client.read("/executions").text
    assert "alarm" not in client.read("/executions?status=failed").text
    assert_shows(client.read("/executions?since=whenever", 422), "whenever")
    assert_shows(client.read(""), "Failures 1 50.0% of 2 calls", "Library size 3 active")


def test_the_administrators_pages(lib):
    client = visitor(lib, "admin")
    made = client.then_read(
        "/tokens", {"name": "app", "role": "caller", "allow": "crm.*", "deny.requests": "on"}
    )
    (token,) = made.blocks
    assert caller_of(lib.as_token(token)).allow == ("crm.*",)
    assert token not in client.read("/tokens").html
    for name, status in (("key", 200), ("not a name", 422)):
        assert (
            "hunter22" not in client.then_read("/secrets", {"name": name, "value": "hunter22"}, status).html
        )
    lib.add(returning(1), cron="0 9 * * *", timezone="Europe/Berlin")
    assert_shows(client.read("/schedules"), "0 9 * * * Europe/Berlin")
    assert_shows(client.then_read("/audit"), "The log verifies")
    sql("DELETE FROM fz_audit WHERE id = 2")
    assert_shows(client.then_read("/audit"), "Event 2 has been removed")


def test_force_is_not_offered_for_an_obstacle_that_it_cannot_override(lib):
    lib.add(returning("'-'", "line_break"))
    acting_as(lib, "author").add(returning("line_break()", "crm_note"))
    page = visitor(lib, "reviewer", allow=["crm_*"]).read("/review/crm_note@1").text
    assert "may only use functions named" in page
    assert "Approve although" not in page


def test_a_question_is_answered_and_an_answer_corrected(growing, model):
    model.says(*[fenced(code) for code in (INITIALS, INITIALS_AFTER_HYPHENS, INITIALS)])
    request = growing.request("Initials of a name", ["<b>ada king -> <K"])
    client, path = visitor(growing, "admin"), f"/requests/{request.id}"
    page = client.read(path)
    assert_shows(
        page, "Are these results right?", "initials('<b>ada-<b>ada king')", "Not verified. Other code"
    )
    assert "Send the reply" not in visitor(growing, "auditor").read(path).text

    shown = {held["name"]: held["value"] for _, held in page.elements if "result-" in held.get("name", "")}
    refused = client.then_read(f"{path}/answer", shown | {"result-0": "[<<"}, status=422)
    assert "[<<" in refused.values("input", "value")
    assert_shows(
        client.then_read(f"{path}/answer", shown | {"result-0": "<<K"}), "in reply to an earlier request"
    )
    assert next(iter(growing.requests())).answers[0].result == "<<K"
    assert_shows(client.then_read(f"{path}/reply", status=422), "A reply needs words")
    assert_shows(client.then_read(f"{path}/reply", {"text": "With dots"}), "With dots")


def test_a_failing_automation_links_to_its_run_only_for_those_who_may_read_it(lib):
    lib.add(AREA)
    reviewer = visitor(lib, "reviewer")
    acting_as(lib, "author").add(returning("1 / 0", "broken", "result"), after=["area"])
    lib.as_token(reviewer.token).approve("broken")
    lib.call("area", {"width": 1, "height": 1})
    own_run = f"/dashboard/executions/{last(lib, 'broken').id}"
    assert own_run in reviewer.read("").values("a", "href")

    # The triggers still run as the reviewer, but the last try is now someone else's.
    others_run = f"/dashboard/executions/{lib.rerun(last(lib, 'broken').id).id}"
    assert reviewer.get(others_run).status_code == 404
    for path in ("", "/schedules"):
        page = reviewer.read(path)
        assert ("failed" in page.text, others_run in page.html) == (True, False)
        assert others_run in visitor(lib, "auditor").read(path).html


@pytest.mark.parametrize("role", ["caller", "reviewer", "auditor", "admin"])
def test_no_page_links_to_one_that_is_refused(lib, role):
    lib.add(AREA, examples=SIX)
    lib.add(returning("1 / 0", "alarm", "result"), after=["area"])
    lib.call("area", {"width": 1, "height": 1})
    client = visitor(lib, role, allow=["a*"] if role == "admin" else [])
    paths = [""]
    for path in paths:
        links = [
            url.partition("#")[0] for url in client.read(path).values("a", "href") if "export" not in url
        ]
        paths += sorted({url.removeprefix("/dashboard") for url in links} - {*paths})
    assert "/functions/alarm" in paths
