"""How functions are joined to each other, and to the clock."""

import datetime as dt
from dataclasses import dataclass

from functionz.catalog.access import Caller
from functionz.spec.triggers import next_time
from functionz.store import versions
from functionz.store.database import Database


@dataclass(frozen=True, slots=True)
class Edge:
    source: str
    target: str
    kind: str
    """`calls`; or `after` or `after_failure`, where the source triggers the target."""


@dataclass(frozen=True, slots=True)
class Schedule:
    function: str
    version: int
    cron: str
    timezone: str
    runs_as: str
    next_at: dt.datetime | None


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
