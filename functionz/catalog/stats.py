"""How requests have fared over time."""

import datetime as dt
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from functionz.catalog import inputs
from functionz.catalog.access import Caller
from functionz.store import requests
from functionz.store.database import Database
from functionz.store.requests import Tally

_STARTS: dict[str, Callable[[dt.date], dt.date]] = {
    "day": lambda day: day,
    "week": lambda day: day - dt.timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
}


@dataclass(frozen=True, slots=True)
class Period:
    start: dt.date | None
    requests: int
    reused: int
    generated: int
    failed: int
    reuse_rate: float | None
    model_calls_per_request: float | None
    tokens_per_request: float | None
    cost_per_request: float | None
    """In US dollars. None if the price of any request is unknown."""


@dataclass(frozen=True, slots=True)
class Stats:
    periods: list[Period]
    total: Period


def _period(start: dt.date | None, tallies: Sequence[Tally]) -> Period:
    made, priced = sum(t.requests for t in tallies), sum(t.priced for t in tallies)
    reused, generated, failed = (
        sum(t.requests for t in tallies if t.outcome == outcome) for outcome in ("reused", "generated", None)
    )
    totals = (reused, sum(t.model_calls for t in tallies), sum(t.tokens for t in tallies))
    rate, calls, tokens = (total / made if made else None for total in totals)
    cost = sum(t.cost for t in tallies) / made if made and priced == made else None
    return Period(start, made, reused, generated, failed, rate, calls, tokens, cost)


def stats(database: Database, caller: Caller, since: inputs.When | None, by: str) -> Stats:
    """Of the requests that the caller may read: everyone's for an auditor or an admin, and else its own."""
    inputs.choice(by, tuple(_STARTS), "period")
    with database.connect() as connection:
        tallies = requests.tallies(
            connection, inputs.moment(since), None if caller.reads_all else caller.token_id
        )
    groups = itertools.groupby(tallies, lambda tally: _STARTS[by](tally.day))
    periods = [_period(start, list(group)) for start, group in groups]
    return Stats(periods, _period(periods[0].start if periods else None, tallies))
