"""Lists how functions are connected: by calls, by triggers and by schedules."""

from functionz.access.callers import Caller
from functionz.definitions.triggers import next_time
from functionz.records.functions import Edge, Schedule
from functionz.store import versions
from functionz.store.database import Database


def graph(database: Database, caller: Caller) -> list[Edge]:
    """Return the calls and triggers among the visible functions that are active or have a draft."""
    with database.snapshot() as connection:
        edges = [Edge(*row) for row in sorted(versions.edges(connection))]
    return [edge for edge in edges if caller.sees(edge.source) and caller.sees(edge.target)]


def schedules(database: Database, caller: Caller) -> list[Schedule]:
    """Return the schedules of the visible active functions."""
    with database.connect() as connection:
        scheduled = versions.listeners(connection, "cron", None)
    found = []
    for version in scheduled:
        for trigger in version.definition.triggers:
            if trigger.kind == "cron" and caller.sees(version.name):
                schedule = Schedule(
                    function=version.name,
                    version=version.number,
                    cron=trigger.source,
                    timezone=str(trigger.timezone),
                    runs_as=str(version.decided_by),
                    next_at=next_time(trigger, version.name),
                )
                found.append(schedule)
    return found
