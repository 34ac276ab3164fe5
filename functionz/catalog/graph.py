"""How functions are joined to each other, and to the clock."""

from functionz.access.callers import Caller
from functionz.definitions.triggers import next_time
from functionz.records.functions import Edge, Schedule
from functionz.store import versions
from functionz.store.database import Database


def graph(database: Database, caller: Caller) -> list[Edge]:
    """Among the functions that are active or have a draft."""
    with database.snapshot() as connection:
        edges = (Edge(*row) for row in sorted(versions.edges(connection)))
    return [edge for edge in edges if caller.sees(edge.source) and caller.sees(edge.target)]


def schedules(database: Database, caller: Caller) -> list[Schedule]:
    with database.connect() as connection:
        scheduled = versions.listeners(connection, "cron", None)
    return [
        Schedule(
            v.name,
            v.number,
            trigger.source,
            str(trigger.timezone),
            str(v.decided_by),
            next_time(trigger, v.name),
        )
        for v in scheduled
        for trigger in v.definition.triggers
        if trigger.kind == "cron" and caller.sees(v.name)
    ]
