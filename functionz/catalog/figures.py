"""Computes figures over time: how requests have fared, and how functions have been used."""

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

_FIRST_DAY_OF_PERIOD: dict[str, Callable[[dt.date], dt.date]] = {
    "day": lambda day: day,
    "week": lambda day: day - dt.timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
}
_MOST_DAYS = 366


def request_stats(database: Database, caller: Caller, since: inputs.When | None, by: str) -> Stats:
    """Return the figures of the requests that the caller may read, for each day, week or month and in all."""
    inputs.choice(by, tuple(_FIRST_DAY_OF_PERIOD), "period")
    first_day_of = _FIRST_DAY_OF_PERIOD[by]
    token_id = None if caller.reads_all else caller.token_id
    with database.connect() as connection:
        tallies = requests.tallies(connection, inputs.moment(since), token_id)
    groups = itertools.groupby(tallies, lambda tally: first_day_of(tally.day))
    periods = [_period(start, list(group)) for start, group in groups]
    first_start = periods[0].start if periods else None
    return Stats(periods, total=_period(first_start, tallies))


def _period(start: dt.date | None, tallies: Sequence[RequestTally]) -> Period:
    count = sum(tally.requests for tally in tallies)

    def with_outcome(outcome: str | None) -> int:
        return sum(tally.requests for tally in tallies if tally.outcome == outcome)

    def per_request(total: float) -> float | None:
        return total / count if count else None

    cost_per_request = None
    if sum(tally.priced for tally in tallies) == count:
        cost_per_request = per_request(sum(tally.cost for tally in tallies))
    return Period(
        start=start,
        requests=count,
        reused=with_outcome("reused"),
        generated=with_outcome("generated"),
        failed=with_outcome(None),
        reuse_rate=per_request(with_outcome("reused")),
        model_calls_per_request=per_request(sum(tally.model_calls for tally in tallies)),
        tokens_per_request=per_request(sum(tally.tokens for tally in tallies)),
        cost_per_request=cost_per_request,
    )


def usage_of(database: Database, caller: Caller, name: str | None, days: int) -> Usage:
    """Return the calls of one function by day or, of all that the caller sees, those that no other function made."""
    days = inputs.count(days, _MOST_DAYS, "The number of days")
    first_day = now().date() - dt.timedelta(days=days - 1)
    calls_on: dict[dt.date, list[CallTally]] = defaultdict(list)
    switches_on: dict[dt.date, dict[str, bool]] = defaultdict(dict)
    with database.snapshot() as connection:
        if name is not None:
            name = look_up(connection, caller, Reference.parse(name)).name
        for tally in usage.tallies(connection, first_day, name):
            if caller.sees(tally.function):
                calls_on[tally.day].append(tally)
        for moment, function, is_active in audit_events.activations_and_retirements(connection):
            if caller.sees(function) and name in (None, function):
                # What happened before the first day is counted on it.
                switches_on[max(moment.date(), first_day)][function] = is_active

    listed = []
    active: dict[str, bool] = {}
    for offset in range(days):
        day = first_day + dt.timedelta(days=offset)
        active.update(switches_on[day])
        listed.append(_usage_of_day(day, calls_on[day], functions=sum(active.values())))
    all_calls = list(itertools.chain.from_iterable(calls_on.values()))
    return Usage(listed, total=_usage_of_day(first_day, all_calls, listed[-1].functions))


def _usage_of_day(day: dt.date, tallies: Sequence[CallTally], functions: int) -> Day:
    return Day(
        day=day,
        calls=sum(tally.calls for tally in tallies),
        failures=sum(tally.calls for tally in tallies if tally.failed),
        median_ms=_percentile(tallies, 0.5),
        p95_ms=_percentile(tallies, 0.95),
        functions=functions,
    )


def _percentile(tallies: Sequence[CallTally], share: float) -> float | None:
    """Return the duration that this share of the calls stayed within, to two digits."""
    timed = sorted((tally.duration_ms, tally.calls) for tally in tallies if tally.duration_ms)
    calls_left = share * sum(calls for _, calls in timed)
    for duration_ms, calls in timed:
        calls_left -= calls
        if calls_left <= 0:
            return float(f"{duration_ms:.2g}")
    return None
