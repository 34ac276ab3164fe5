"""How requests have fared over time."""

import datetime as dt
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from functionz.access.callers import Caller
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.records.statistics import Day, Period, Stats, Usage
from functionz.store import audit_events, requests, usage
from functionz.store.database import Database
from functionz.store.requests import RequestTally
from functionz.store.usage import CallTally
from functionz.values import inputs
from functionz.values.ids import now

_STARTS: dict[str, Callable[[dt.date], dt.date]] = {
    "day": lambda day: day,
    "week": lambda day: day - dt.timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
}


def _period(start: dt.date | None, tallies: Sequence[RequestTally]) -> Period:
    made, priced = sum(t.requests for t in tallies), sum(t.priced for t in tallies)
    reused, generated, failed = (
        sum(t.requests for t in tallies if t.outcome == outcome) for outcome in ("reused", "generated", None)
    )
    totals = (reused, sum(t.model_calls for t in tallies), sum(t.tokens for t in tallies))
    rate, calls, tokens = (total / made if made else None for total in totals)
    cost = sum(t.cost for t in tallies) / made if made and priced == made else None
    return Period(start, made, reused, generated, failed, rate, calls, tokens, cost)


def request_stats(database: Database, caller: Caller, since: inputs.When | None, by: str) -> Stats:
    """Of the requests that the caller may read: everyone's for an auditor or an admin, and else its own."""
    inputs.choice(by, tuple(_STARTS), "period")
    with database.connect() as connection:
        tallies = requests.tallies(
            connection, inputs.moment(since), None if caller.reads_all else caller.token_id
        )
    groups = itertools.groupby(tallies, lambda tally: _STARTS[by](tally.day))
    periods = [_period(start, list(group)) for start, group in groups]
    return Stats(periods, _period(periods[0].start if periods else None, tallies))


# Calls, failures and latency by day, and the size of the library.

_DAYS = 366


def _percentile(tallies: Sequence[CallTally], share: float) -> float | None:
    timed = sorted((tally.duration_ms, tally.calls) for tally in tallies if tally.duration_ms)
    left = share * sum(calls for _, calls in timed)
    for duration_ms, calls in timed:
        if (left := left - calls) <= 0:
            return float(f"{duration_ms:.2g}")
    return None


def _usage_of_day(day: dt.date, tallies: Sequence[CallTally], functions: int) -> Day:
    calls, failures = sum(t.calls for t in tallies), sum(t.calls for t in tallies if t.failed)
    return Day(day, calls, failures, _percentile(tallies, 0.5), _percentile(tallies, 0.95), functions)


def usage_of(database: Database, caller: Caller, name: str | None, days: int) -> Usage:
    """Of one function or, of all that the caller sees, the calls that no other function made."""
    first = now().date() - dt.timedelta(days=inputs.count(days, _DAYS, "The number of days") - 1)
    by_day: dict[dt.date, list[CallTally]] = defaultdict(list)
    changes: dict[dt.date, dict[str, bool]] = defaultdict(dict)
    with database.snapshot() as connection:
        name = None if name is None else look_up(connection, caller, Reference.parse(name)).name
        for tally in usage.tallies(connection, first, name):
            by_day[tally.day] += [tally] * caller.sees(tally.function)
        for at, function, active in audit_events.switches(connection):
            if caller.sees(function) and name in (None, function):
                changes[max(at.date(), first)][function] = active
    listed, state = [], dict[str, bool]()
    for day in (first + dt.timedelta(days=n) for n in range(days)):
        state |= changes[day]
        listed.append(_usage_of_day(day, by_day[day], sum(state.values())))
    return Usage(
        listed, _usage_of_day(first, [t for some in by_day.values() for t in some], listed[-1].functions)
    )
