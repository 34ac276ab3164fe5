"""Writing, running and operating functions in Chromium, by keyboard, at desktop and phone widths."""

import csv
import datetime as dt
import json
import os
import re
import subprocess

import pytest

from functionz.errors import FunctionzError
from tests.support.automation import COUNTER, run_queue
from tests.support.libraries import acting_as, history, last
from tests.support.sources import AREA, SLEEP, returning

LINES = '''from pathlib import Path

def lines(notes: Path, prefix: str, numbers: list[int]):
    """Number the lines of a file."""
    return [{"number": n, "text": prefix + line} for n, line in zip(numbers, notes.read_text().split())]
'''


def test_writing_and_running(lib, person, tmp_path):
    admin = person(lib, "admin")
    page = admin.page
    admin.follow("write a function yourself")
    admin.fill("Code", AREA)
    admin.fill("Examples", "2, 3 -> 6\n2, 2 -> 5")
    admin.press("Test")
    admin.sees(re.compile(r"not saved yet.*passed area\(2, 3\).*failed", re.S))
    assert list(lib.functions()) == []
    admin.open("/functions")
    page.go_back()
    assert page.get_by_label("Code").input_value().strip() == AREA.strip()
    admin.fill("Examples", "2, 3 -> 6")
    admin.press("Save")
    admin.sees("Saved as area@1")

    # Neither editor puts one function in another's place.
    admin.follow("Edit")
    admin.fill("Code", AREA.replace("area(", "size("))
    admin.press("Test and save")
    admin.sees("This would replace area with size")
    admin.open("/new")
    admin.fill("Code", AREA.replace("*", "+"))
    admin.press("Save")
    admin.sees("The library has a function named area")

    # A page that was opened before a rollback does not run the version that was rolled back.
    lib.add(AREA.replace("width * height", "height * width"))
    admin.open("/functions/area")
    lib.activate("area@1")
    admin.fill("width", "4")
    admin.fill("height", "5")
    admin.press("Run")
    admin.sees("Nothing was run. Version 2 was active")
    admin.press("Run")
    admin.sees(re.compile(r"Result\s*20"))

    admin.follow("Inspect this execution")
    admin.press("On these versions")
    admin.sees("The same outcome")
    for go in (page.reload, page.go_back, page.go_back, page.reload):
        go()
    admin.sees(re.compile(r"Result\s*20"))
    assert [(run.kind, run.version) for run in lib.executions() if run.arguments["width"] == 4] == [
        ("replay", 1),
        ("call", 1),
    ]

    (tmp_path / "sizes.csv").write_text("Width;Height\n2,5;4\nwide;1\n3;3\n")
    page.get_by_text("Run it on a table").press("Enter")
    page.get_by_label("a column for each").set_input_files(tmp_path / "sizes.csv")
    with page.expect_download() as download:
        admin.press("Run each row and download the results")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["result"], "wide" in row["error"]) for row in rows] == [
        ("10.0", False),
        ("", True),
        ("9.0", False),
    ]

    # The code to copy follows the form, and gives what the form gives.
    lib.add(LINES)
    (tmp_path / "my notes.txt").write_text("a b " + "c" * 200_000)
    admin.open("/functions/lines")
    page.get_by_label("hand in a file").set_input_files(tmp_path / "my notes.txt")
    admin.fill("prefix", "it's $(date) ")
    admin.fill("numbers", "1,000, 2,000")
    admin.press("Run")
    admin.sees("1,000 is ambiguous")
    admin.sees("Keep my notes.txt")
    admin.fill("numbers", "1000, 2000")
    admin.sees('"numbers":[1000,2000]')
    curl = page.locator(".copyable pre").first.text_content()
    admin.press("Run")
    admin.sees("2 rows")
    shown = last(lib).result
    environment = os.environ | {"FUNCTIONZ_TOKEN": lib.create_token("app", "caller"), "no_proxy": "*"}
    done = subprocess.run(["sh", "-c", curl], cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert json.loads(done.stdout)["result"] == shown
    assert page.locator(".copyable pre").first.text_content() == curl

    admin.open("/functions")
    admin.fill("Search", "xqzvy wkjhp")
    admin.press("Search")
    admin.sees("No function matches")
    admin.fill("Search", "how large is a box's floor")
    admin.press("Search")
    admin.sees("area")


@pytest.mark.long
def test_operating_and_auditing(lib, person):
    lib.set_secret("hook_key", "a shared secret")
    lib.add(COUNTER, cron="0 9 1 1 *", retries=1, webhook={"signature": "github", "secret": "hook_key"})
    lib.call("count")
    lib.add(returning(0.0, "source"))
    lib.add(returning("1 / seconds", "follower", "seconds"), after=["source"])
    lib.call("source")
    lib.add(SLEEP, timeout=0.05)
    try:
        lib.call("sleep", {"seconds": 5})
    except FunctionzError:
        assert last(lib).status == "timed_out"

    # One of these two zones is always on another day than UTC.
    hours = 14 if dt.datetime.now(dt.UTC).hour >= 11 else -12
    admin = person(lib, "admin", timezone=f"Etc/GMT{-hours:+}")
    admin.page.on("dialog", lambda dialog: dialog.accept())
    admin.sees("follower is failing")
    admin.follow("The last run of follower")
    lib.add(returning("seconds", "follower", "seconds"), after=["source"])
    admin.press("Run again")
    admin.sees("queued")
    run_queue(lib)
    admin.sees("succeeded")

    admin.follow("Automations")
    admin.sees(f"POST {admin.url}/hooks/count")
    admin.press("Pause count")
    admin.sees("count is paused")
    admin.follow("count")
    admin.press("Resume count")
    admin.sees("count is resumed")
    admin.press("Adopt count")
    admin.sees("now run as admin-0")
    admin.follow("See its state")
    admin.press("Empty the state")
    admin.sees("The state is empty.")
    assert (lib.get("count").paused, lib.state("count").values) == (None, {})

    day = (last(lib, "sleep").started_at + dt.timedelta(hours=hours)).date().isoformat()
    admin.follow("Executions")
    admin.page.get_by_text("More filters").press("Enter")
    admin.page.get_by_label("Status").select_option("failed")
    admin.fill("Since", day)
    admin.fill("Until", day)
    admin.press("Filter")
    admin.page.wait_for_url(re.compile("status=failed"))
    assert admin.page.locator("tbody .badge").all_text_contents() == ["timed out", "failed"]

    lib.add(returning(1, "risky"), risk="high")
    acting_as(lib, "caller").submit("risky")
    reviewer = person(lib, "reviewer")
    reviewer.follow("1 high-risk call to confirm")
    reviewer.press("Decline")
    reviewer.sees("cancelled it before it ran")
    assert history(lib, function="risky") == [("risky", "cancelled")]
