"""Accounts for every time of every schedule: it is run, or it is on record as skipped or missed.

DBOS delivers the times while a server is up, and says nothing of those that pass while none is. So each
function has a mark, up to which its times have been dealt with.
"""

import datetime as dt
from dataclasses import replace
from itertools import islice, takewhile

from functionz import limits
from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.definitions.triggers import Trigger, is_repeated_time, next_time, times_after
from functionz.engine.trigger_dispatch import Triggers
from functionz.errors import Missed
from functionz.records.functions import Schedule
from functionz.records.statuses import FAILURES
from functionz.store import automation, executions, versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion
from functionz.values.ids import now

# DBOS looks back this far when a server starts.
_LOOKBACK = dt.timedelta(seconds=30)
# While a server is up, a time that an outage or a failover has delayed is still run for this long.
_LONGEST_DELAY = dt.timedelta(minutes=5)


class Timetable:
    """Fires schedules for one server, which starts when this is made."""

    def __init__(self, database: Database, triggers: Triggers):
        self._database = database
        self._triggers = triggers
        self._started_at = now()

    def fire(self, name: str, due: dt.datetime) -> None:
        """Queue a function for the time `due`, after dealing with any earlier time that was not delivered."""
        with self._database.change() as connection:
            version = _running_schedule(connection, name)
            if version is None:
                return
            # Times in the repeated hour compare wrongly within one zone.
            due = due.astimezone(dt.UTC)
            self._catch_up(connection, version, until=min(due, now()), delivered=due)
            if not is_repeated_time(_schedule_of(version), due):
                self._triggers.fire_schedule(connection, version, due)

    def catch_up(self) -> None:
        """Deal with the times that DBOS will no longer deliver."""
        until = max(self._started_at, now() - _LONGEST_DELAY)
        with self._database.snapshot() as connection:
            behind = [one.name for one in running_schedules(connection) if _is_behind(connection, one, until)]
        for name in behind:
            with self._database.change() as connection:
                version = _running_schedule(connection, name)
                if version:
                    self._catch_up(connection, version, until)

    def _catch_up(
        self,
        connection: Connection,
        version: StoredVersion,
        until: dt.datetime,
        delivered: dt.datetime | None = None,
    ) -> None:
        """Run the recent times after the mark, put the older ones on record as missed, and move the mark to `until`."""
        mark = automation.scheduled_until(connection, version.name)
        if mark is not None and mark >= until:
            return
        automation.set_scheduled_until(connection, version.name, until)
        if mark is None:
            # An earlier release kept no mark, so nothing is known of the times before this one.
            return

        too_late = min(until, max(self._started_at - _LOOKBACK, now() - _LONGEST_DELAY))
        missed = _times_between(version, mark, too_late, limits.MISSED_TIMES + 1)
        for number, due in enumerate(missed[: limits.MISSED_TIMES], 1):
            reason = "No server was running at that time."
            if number == limits.MISSED_TIMES and len(missed) > number:
                reason += f" Every later time until {too_late:%Y-%m-%d %H:%M:%S} UTC was missed too."
            if due != delivered:
                self._triggers.fire_schedule(connection, version, due, Missed(reason))
        for due in _times_between(version, max(mark, too_late), until):
            self._triggers.fire_schedule(connection, version, due)


def running_schedules(connection: Connection) -> list[StoredVersion]:
    """Return the active versions that have a schedule, and are not paused."""
    scheduled = versions.listeners(connection, "cron", None)
    return [version for version in scheduled if not automation.pause_of(connection, version.name)]


def _running_schedule(connection: Connection, name: str) -> StoredVersion | None:
    version = versions.find(connection, Reference(name))
    if version is None or version.definition.schedule is None or automation.pause_of(connection, name):
        return None
    return version


def _schedule_of(version: StoredVersion) -> Trigger:
    schedule = version.definition.schedule
    assert schedule is not None
    return schedule


def _is_behind(connection: Connection, version: StoredVersion, until: dt.datetime) -> bool:
    mark = automation.scheduled_until(connection, version.name)
    return mark is None or bool(_times_between(version, mark, until, most=1))


def _times_between(
    version: StoredVersion, after: dt.datetime, until: dt.datetime, most: int | None = None
) -> list[dt.datetime]:
    """Return the schedule's first times in UTC, from just after `after` up to and including `until`."""
    times = (moment.astimezone(dt.UTC) for moment in times_after(_schedule_of(version), version.name, after))
    return list(islice(takewhile(lambda moment: moment <= until, times), most))


def list_schedules(database: Database, caller: Caller) -> list[Schedule]:
    """Return the schedules of the active functions that the caller sees, each with its own last run."""
    with database.snapshot() as connection:
        scheduled = versions.listeners(connection, "cron", None)
        return [_describe(connection, version) for version in scheduled if caller.sees(version.name)]


def _describe(connection: Connection, version: StoredVersion) -> Schedule:
    trigger = _schedule_of(version)
    is_paused = automation.pause_of(connection, version.name) is not None
    last_run = executions.last_scheduled(connection, version.name)
    schedule = Schedule(
        function=version.name,
        version=version.number,
        cron=trigger.source,
        timezone=str(trigger.timezone),
        runs_as=automation.sponsor_of(connection, version).name,
        next_at=None if is_paused else next_time(trigger, version.name),
        overlap=version.definition.overlap,
        paused=is_paused,
        skipped=executions.count_scheduled_after(connection, version.name, last_run.id if last_run else ""),
    )
    if last_run is None:
        return schedule
    return replace(
        schedule,
        last_status=last_run.status,
        last_at=last_run.started_at,
        last_execution_id=last_run.id,
        failing=last_run.status in FAILURES,
    )
