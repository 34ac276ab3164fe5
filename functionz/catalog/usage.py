"""Calls, failures and latency by day, and the size of the library."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from functionz.catalog import inputs
from functionz.catalog.access import Caller
from functionz.catalog.functions import look_up
from functionz.spec.names import Reference
from functionz.store import audit, usage
from functionz.store.database import Database
from functionz.store.ids import now
from functionz.store.usage import Tally

_DAYS = 366


@dataclass(frozen=True, slots=True)
class Day:
    day: dt.date
    """In UTC. Of the total, the first day."""
    calls: int
    failures: int
    median_ms: float | None
    p95_ms: float | None
    functions: int
    """How many were active at its end."""


@dataclass(frozen=True, slots=True)
class Usage:
    days: list[Day]
    total: Day


def _percentile(tallies: Sequence[Tally], share: float) -> float | None:
    timed = sorted((tally.duration_ms, tally.calls) for tally in tallies if tally.duration_ms)
    left = share * sum(calls for _, calls in timed)
    for duration_ms, calls in timed:
        if (left := left - calls) <= 0:
            return float(f"{duration_ms:.2g}")
    return None


def _day(day: dt.date, tallies: Sequence[Tally], functions: int) -> Day:
    calls, failures = sum(t.calls for t in tallies), sum(t.calls for t in tallies if t.failed)
    return Day(day, calls, failures, _percentile(tallies, 0.5), _percentile(tallies, 0.95), functions)


def usage_of(database: Database, caller: Caller, name: str | None, days: int) -> Usage:
    """Of one function or, of all that the caller sees, the calls that no other function made."""
    first = now().date() - dt.timedelta(days=inputs.count(days, _DAYS, "The number of days") - 1)
    by_day: dict[dt.date, list[Tally]] = defaultdict(list)
    changes: dict[dt.date, dict[str, bool]] = defaultdict(dict)
    with database.snapshot() as connection:
        name = None if name is None else look_up(connection, caller, Reference.parse(name)).name
        for tally in usage.tallies(connection, first, name):
            by_day[tally.day] += [tally] * caller.sees(tally.function)
        for at, function, active in audit.switches(connection):
            if caller.sees(function) and name in (None, function):
                changes[max(at.date(), first)][function] = active
    listed, state = [], dict[str, bool]()
    for day in (first + dt.timedelta(days=n) for n in range(days)):
        state |= changes[day]
        listed.append(_day(day, by_day[day], sum(state.values())))
    return Usage(listed, _day(first, [t for some in by_day.values() for t in some], listed[-1].functions))
