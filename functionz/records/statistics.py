"""Figures about requests and calls over time."""

import datetime as dt
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Period:
    """How the requests of one day, week or month fared."""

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
    """How requests fared, by period and in all."""

    periods: list[Period]
    total: Period


@dataclass(frozen=True, slots=True)
class Day:
    """The calls of one day."""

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
    """Calls by day and in all."""

    days: list[Day]
    total: Day
