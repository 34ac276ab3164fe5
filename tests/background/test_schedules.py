"""Cron schedules, and whose rights they run with."""

import csv
import datetime as dt
import json
import re
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter
from dbos import DBOS

from functionz.automation.timetable import Timetable
from functionz.background import dbos_runner
from functionz.definitions.triggers import next_time, schedule
from functionz.errors import ExecutionError
from functionz.library import runtime_of
from tests.support.commands import cli, worker
from tests.support.libraries import history, last
from tests.support.paths import ROOT
from tests.support.sources import returning
from tests.support.waiting import eventually
from tests.support.web_server import web_server


@pytest.mark.slow
def test_a_daily_schedule_fires_once_a_day_across_a_change_of_clocks(lib, monkeypatch):
    monkeypatch.setattr(dbos_runner, "_SECONDS_BETWEEN_TIDYINGS", 0)
    lib.add(returning(1, "daily"), cron="0 9 * * *", timezone="Europe/Berlin")
    with lib.working():
        eventually(DBOS.list_schedules)
        for _ in range(2):
            days = (dt.datetime(2027, 3, day, tzinfo=dt.UTC) for day in (27, 29))
            DBOS.backfill_schedule("daily", *days)
            eventually(lambda: len(history(lib, status="succeeded")) >= 2)
            eventually(lambda: not DBOS.list_workflows(name="due"))
        lib.retire("daily")
        eventually(lambda: not DBOS.list_schedules())
    fired = sorted(run.trigger for run in lib.executions() if "2027-03-2" in run.trigger)
    assert fired == ["cron 2027-03-27T08:00:00Z", "cron 2027-03-28T07:00:00Z"]


@pytest.mark.parametrize(
    ("cron", "night", "expected"),
    [
        ("30 2 * * *", (10, 27), ["00:30"]),
        ("0 30 2 * * *", (10, 27), ["00:30"]),
        ("0,30 2,3 * * *", (10, 27), ["00:00", "00:30", "02:00", "02:30"]),
        ("30 * * * *", (10, 27), ["00:30", "01:30", "02:30"]),
        ("@hourly", (10, 27), ["00:00", "01:00", "02:00"]),
        ("30 2 * * *", (3, 31), ["01:00"]),
    ],
)
def test_a_time_of_day_fires_once_on_the_night_that_the_clocks_change(lib, cron, night, expected):
    """Berlin's clocks change at 01:00 UTC. The times are those that DBOS would deliver, in UTC."""
    lib.add(returning(1, "nightly"), cron=cron, timezone="Europe/Berlin")
    midnight = dt.datetime(2030, *night, tzinfo=dt.UTC)
    start = (midnight - dt.timedelta(seconds=1)).astimezone(ZoneInfo("Europe/Berlin"))
    timetable = Timetable(runtime_of(lib).database, runtime_of(lib).triggers)
    times = croniter(cron, start, second_at_beginning=True)
    while (due := times.get_next(dt.datetime)) < midnight + dt.timedelta(hours=3):
        timetable.fire("nightly", due)
    assert sorted(run.trigger[16:21] for run in lib.executions()) == expected


@pytest.mark.slow
def test_a_random_cron_field_is_drawn_once_for_each_function(lib):
    for number in range(4):
        lib.add(returning(1, f"nightly_{number}"), cron="R(10-50) R(10-50) 3 * * *")
    drawn = {one.function: one.next_at for one in lib.schedules()}
    assert drawn == {one.function: one.next_at for one in lib.schedules()}
    assert len(set(drawn.values())) == 4
    with lib.working():
        eventually(lambda: len(DBOS.list_schedules()) == 4)
        given = {one["schedule_name"]: one["schedule"] for one in DBOS.list_schedules()}
    assert given == {name: f"{at.second} {at.minute} 3 * * *" for name, at in drawn.items()}


def test_a_random_day_is_one_that_every_month_has():
    trigger = schedule("0 0 R 2 *", None)
    assert all(next_time(trigger, f"f{number}") for number in range(60))


@pytest.mark.slow
def test_a_token_that_ends_names_the_triggers_that_stop_with_it(lib):
    author = lib.as_token(lib.create_token("writer", "author"))
    lead = lib.as_token(lib.create_token("lead", "reviewer", expires="30d"))
    author.add(returning(1, "heartbeat"), cron="0 3 * * *")
    author.add(returning(1, "listener"), after=["heartbeat"])
    author.add(returning(1, "plain"))
    assert "run as lead, whose token is valid until" in lead.approve("heartbeat").warnings[0]
    lead.approve("listener")
    assert lead.approve("plain").warnings == []

    said = cli("token", "revoke", "lead").stdout
    assert "stops heartbeat@1 (cron 0 3 * * * UTC), listener@1 (after heartbeat)." in " ".join(said.split())
    assert "has been revoked" in lib.add(returning(1, "heartbeat"), cron="0 3 * * *").warnings[0]
    assert lib.revoke_token("writer").stopped == []


@pytest.mark.slow
def test_the_job_in_the_docs(both, tmp_path):
    def orders(request):
        allowed = request.headers["Authorization"] == "Bearer the-shops-key"
        body = {"orders": [{"id": 7, "customer": {"name": "=cmd"}, "cents": 1250}]}
        return (200, {}, json.dumps(body)) if allowed else (401, {}, "")

    (reports := tmp_path / "reports").mkdir()
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/how-to/schedule.md").read_text("utf-8"), re.S)[1]
    with web_server(orders) as (port, seen):
        for written, here in {
            "https://shop.example.com": f"http://127.0.0.1:{port}",
            "shop.example.com:443": f"127.0.0.1:{port}",
            "/srv/reports": str(reports),
            "0 6 * * *": "* * * * * *",
        }.items():
            assert written in source
            source = source.replace(written, here)
        cli("secret", "set", "shop_key", input="the-shops-key\n")
        cli("add", "-", input=source)
        with worker():
            eventually(lambda: history(both, function="save_orders", status="succeeded"))
        with (reports / "orders.csv").open(newline="") as file:
            assert list(csv.reader(file)) == [["id", "customer", "total"], ["7", "'=cmd", "12.5"]]
        assert last(both, "order_rows").parent_id

        calls = len(seen)
        both.add(returning("eval(code)", "sibling", "code", "import functionz, urllib.request"))
        for code, said in (
            (f"urllib.request.urlopen('http://127.0.0.1:{port}')", "Operation not permitted"),
            ("shop_key", "'shop_key' is not defined"),
            ("functionz.secret('shop_key')", "not in its option secrets"),
            (f"open('{reports}/orders.csv')", "PermissionError"),
        ):
            with pytest.raises(ExecutionError, match=said):
                both.call("sibling", {"code": code})
        assert len(seen) == calls
