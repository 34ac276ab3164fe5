"""Keeps DBOS's schedules the same as the cron triggers of the active versions, and fires them when due."""

import datetime as dt
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from dbos import DBOS

from functionz.automation.timetable import Timetable, running_schedules
from functionz.definitions.triggers import next_time, settled_expression
from functionz.jobs.queue import Queue
from functionz.store.database import Database, retry_during_outage, revision

_SECONDS_BETWEEN_CATCH_UPS = 30


class Schedules:
    """Each scheduled function has one DBOS schedule, under the function's name, unless it is paused."""

    def __init__(self, database: Database, queue: Queue, timetable: Timetable):
        self._database = database
        self._queue = queue
        self._timetable = timetable
        self._applied_revision: int | None = None
        self._caught_up_at = -math.inf

    def fire(self, name: str, due: dt.datetime) -> None:
        """Queue the execution of a function whose time has come."""
        retry_during_outage(partial(self._timetable.fire, name, due))
        self._queue.wake()

    def catch_up(self) -> None:
        """Now and then, deal with the times that DBOS has not delivered."""
        if time.monotonic() - self._caught_up_at >= _SECONDS_BETWEEN_CATCH_UPS:
            self._timetable.catch_up()
            self._caught_up_at = time.monotonic()

    def apply(self, workflow: Callable[..., None]) -> None:
        """Add, change and delete schedules, if the catalog has changed. DBOS starts `workflow` at each due time."""
        if self._database.revision() == self._applied_revision:
            return
        with self._database.snapshot() as connection:
            current_revision = revision(connection)
            scheduled = running_schedules(connection)

        wanted: dict[str, tuple[str, str | None]] = {}
        for version in scheduled:
            trigger = version.definition.schedule
            if trigger and next_time(trigger, version.name):
                wanted[version.name] = (settled_expression(trigger, version.name), trigger.timezone)
        present = {
            schedule["schedule_name"]: (schedule["schedule"], schedule["cron_timezone"])
            for schedule in DBOS.list_schedules()
        }

        for name in present.keys() - wanted.keys():
            DBOS.delete_schedule(name)
        changed: list[Any] = []
        for name, (cron, zone) in wanted.items():
            if present.get(name) != (cron, zone):
                changed.append(
                    {
                        "schedule_name": name,
                        "workflow_fn": workflow,
                        "schedule": cron,
                        "cron_timezone": zone,
                        "context": name,
                    }
                )
        if changed:
            DBOS.apply_schedules(changed)
        self._applied_revision = current_revision
