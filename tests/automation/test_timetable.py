"""Schedules that can be relied on: overlap, missed times, their status, pauses and adoption."""

import datetime as dt
import itertools
from zoneinfo import ZoneInfo

import pytest

from functionz import limits
from functionz.automation.timetable import Timetable
from functionz.definitions.triggers import schedule, times_after
from functionz.errors import Conflict, InvalidInput
from functionz.library import runtime_of
from functionz.store import automation
from functionz.values.ids import now
from tests.support.automation import COUNTER, run_queue
from tests.support.commands import cli, cli_json
from tests.support.libraries import acting_as, history, last, sql
from tests.support.sources import returning
from tests.support.waiting import eventually

DAILY = {"cron": "0 3 * * *"}


def timetable_of(library):
    return Timetable(runtime_of(library).database, runtime_of(library).triggers)


def fire(library, name, day):
    timetable_of(library).fire(name, dt.datetime(2040, 1, day, 3, tzinfo=dt.UTC))


def no_server_for(library, name, **span):
    with runtime_of(library).database.change() as connection:
        automation.set_scheduled_until(connection, name, now() - dt.timedelta(**span))


def test_with_overlap_a_time_is_skipped_until_the_last_run_and_its_retries_have_ended(both):
    both.add(returning("1 / 0"), overlap="skip", retries=1, **DAILY)
    fire(both, "f", 1)
    fire(both, "f", 2)
    runtime_of(both).engine.run_queued(next(iter(both.executions(status="queued"))).id)
    fire(both, "f", 3)
    run_queue(both)
    (listed,) = both.schedules()
    assert (listed.last_status, listed.failing, listed.skipped) == ("failed", True, 1)
    fire(both, "f", 4)
    assert [status for _, status in history(both)] == ["failed", "skipped", "failed", "skipped", "queued"]


def test_times_that_passed_with_no_server_are_on_record_once_and_can_be_run(both):
    hour = (now().hour + 12) % 24
    both.add(returning(1), cron=f"0 {hour} * * *")
    no_server_for(both, "f", days=3)
    for _ in range(2):
        timetable_of(both).catch_up()
    missed = list(both.executions())
    assert [(run.status, run.error_code) for run in missed] == [("skipped", "missed")] * 3
    assert len({run.trigger for run in missed}) == 3
    assert (both.schedules()[0].skipped, both.schedules()[0].last_status) == (3, None)
    assert both.rerun(missed[0].id).result == 1


def test_a_long_outage_makes_a_limited_number_of_records_and_only_recent_times_run(lib):
    lib.add(returning(1), cron="*/10 * * * * *")
    no_server_for(lib, "f", days=400)
    timetable_of(lib).catch_up()
    assert len(history(lib, status="skipped")) == limits.MISSED_TIMES
    assert "Every later time until" in next(iter(lib.executions(status="skipped"))).error
    assert len(history(lib, status="queued")) == 3


def test_a_new_schedule_a_pause_and_an_upgrade_miss_nothing(lib):
    for name in ("changed", "paused", "upgraded"):
        lib.add(returning(1, name), **DAILY)
        no_server_for(lib, name, days=3)
    lib.add(returning(1, "changed"), cron="0 4 * * *")
    lib.pause("paused")
    sql("UPDATE fz_functions SET scheduled_until = NULL WHERE name = 'upgraded'")
    timetable_of(lib).catch_up()
    lib.resume("paused")
    timetable_of(lib).catch_up()
    assert history(lib) == []


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]
)
@pytest.mark.parametrize("time_of_day", ["30 2", "30 1", "0 2", "0 0", "30 23", "0 30 2"])
def test_a_time_of_day_comes_once_on_every_day_of_a_year(zone, time_of_day):
    """Each time is asked for anew from the one before, as after a restart."""
    trigger = schedule(f"{time_of_day} * * *", zone)
    moment = dt.datetime(2029, 12, 31, 23, 59, tzinfo=ZoneInfo(zone))
    days = []
    for _ in range(365):
        moment = next(times_after(trigger, "f", moment))
        days.append(moment.date())
    assert days[0] == dt.date(2030, 1, 1)
    assert {second - first for first, second in itertools.pairwise(days)} == {dt.timedelta(days=1)}


def test_a_refused_run_is_the_schedules_status_until_an_admin_adopts_the_function(both):
    acting_as(both, "author").add(returning(1), **DAILY)
    both.as_token(both.create_token("lead", "reviewer")).approve("f")
    both.add(returning("failure['status']", "notice", "failure"), after_failure=["*"])
    both.revoke_token("lead")
    fire(both, "f", 1)
    run_queue(both)
    both.call("f")
    (listed,) = both.schedules()
    assert (listed.last_status, listed.failing, listed.runs_as) == ("refused", True, "lead")
    assert last(both, "notice").result == "refused"

    admin = both.as_token(both.create_token("operator", "admin"))
    assert [(function.name, function.runs_as) for function in admin.adopt(runs_as="lead")] == [
        ("f", "operator")
    ]
    fire(both, "f", 2)
    run_queue(both)
    assert (last(both).caller, both.schedules()[0].last_status) == ("operator", "succeeded")
    assert (both.get("f").decided_by, both.verify().ok) == ("lead", True)
    assert both.revoke_token("operator").stopped == ["f@1 (cron 0 3 * * * UTC)"]


def test_what_cannot_be_adopted(lib):
    lib.add(returning(1))
    with pytest.raises(Conflict, match="nothing to adopt"):
        lib.adopt("f")
    with pytest.raises(InvalidInput, match="Name either"):
        lib.adopt()


def test_a_pause_stops_triggers_and_not_calls_and_outlasts_a_new_version(lib):
    lib.add(returning(1, "source"))
    lib.add(returning(1), after=["source"], concurrency=1, **DAILY)
    fire(lib, "f", 1)
    assert lib.pause("f", note="It is broken").paused == lib.pause("f").paused
    assert "is paused" in lib.add(returning(2), after=["source"], concurrency=1, **DAILY).warnings[0]
    fire(lib, "f", 2)
    lib.call("source")
    lib.submit("f")
    run_queue(lib)
    assert lib.call("f") == 2
    assert [status for _, status in history(lib, function="f")] == [
        "queued",
        "skipped",
        "succeeded",
        "succeeded",
    ]
    assert (lib.schedules()[0].paused, lib.schedules()[0].next_at) == (True, None)
    assert lib.resume("f").paused is None
    assert [event.action for event in lib.audit(subject="f") if event.subject == "f"] == ["resumed", "paused"]


@pytest.mark.slow
def test_the_commands(anywhere):
    anywhere.add(COUNTER, **DAILY)
    cli("call", "count", "fail=true", ok=False)
    failed = last(anywhere).id
    assert "as asked" in cli("rerun", failed, ok=False).stderr
    anywhere.add(COUNTER.replace("if fail", "if False"), **DAILY)
    assert cli_json("rerun", failed)["result"] == 1
    assert cli("state", "count").stdout.split() == ["{", '"n":', "1", "}"]
    assert cli_json("state", "count", "--reset", "--key", "n")["values"] == {}
    assert "count is paused" in cli("pause", "count").stdout
    assert "paused" in cli("schedules").stdout
    assert "count is resumed" in cli("resume", "count").stdout
    assert "run as" in cli("adopt", "count").stdout
    assert "0 passed, 0 failed, 1 skipped" in cli("test", "count").stdout


@pytest.mark.slow
def test_a_server_follows_a_pause_and_a_resumption(lib):
    lib.add(returning(1), cron="* * * * * *")
    fire(lib, "f", 1)
    held = last(lib).id
    lib.pause("f")
    with lib.working():
        eventually(lambda: sql("SELECT 1 FROM fz_executions WHERE NOT dispatched"))
        assert history(lib) == [("f", "queued")]
        lib.resume("f")
        assert lib.wait(held, 15).status == "succeeded"
        eventually(lambda: len(history(lib, status="succeeded")) > 1)
