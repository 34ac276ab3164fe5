"""Keeps DBOS's schedules the same as the cron triggers of the active versions, and fires them when due."""

import datetime as dt
from collections.abc import Callable
from typing import Any

from dbos import DBOS

from functionz.definitions.triggers import next_time, settled_expression
from functionz.engine.trigger_dispatch import Triggers
from functionz.jobs.queue import Queue
from functionz.store import versions
from functionz.store.database import Database, retry_during_outage, revision


class Schedules:
    """Each scheduled function has one DBOS schedule, under the function's name."""

    def __init__(self, database: Database, queue: Queue, triggers: Triggers):
        self._database = database
        self._queue = queue
        self._triggers = triggers
        self._applied_revision: int | None = None

    def fire(self, name: str, due: dt.datetime) -> None:
        """Queue the execution of a function whose time has come."""

        def write() -> None:
            with self._database.change() as connection:
                self._triggers.fire_schedule(connection, name, due)

        retry_during_outage(write)
        self._queue.wake()

    def apply(self, workflow: Callable[..., None]) -> None:
        """Add, change and delete schedules, if the catalog has changed. DBOS starts `workflow` at each due time."""
        with self._database.snapshot() as connection:
            current_revision = revision(connection)
            if current_revision == self._applied_revision:
                return
            scheduled = versions.listeners(connection, "cron", None)

        wanted: dict[str, tuple[str, str | None]] = {}
        for version in scheduled:
            for trigger in version.definition.triggers:
                if trigger.kind == "cron" and next_time(trigger, version.name):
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
