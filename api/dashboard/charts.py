"""Figures by day, as shares of a chart's width and height. The template draws them."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from functionz.api.dashboard.pages import duration, money
from functionz.records.statistics import Stats, Usage

Values = Sequence[float | None]


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    heights: list[float | None]
    """In per cent."""
    texts: list[str]


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    headline: str
    detail: str
    bars: bool
    days: list[dt.date]
    series: list[Series]
    ticks: list[str]
    """At the top, the middle and the bottom."""
    empty: str | None
    """What to say in its place, if there is nothing to draw."""


def _ceiling(most: float) -> float:
    """A round number whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(most))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= most)


def _count(number: float) -> str:
    return f"{number:,.0f}"


def _chart(
    title: str,
    headline: str,
    detail: str,
    days: list[dt.date],
    series: Mapping[str, Values],
    text: Callable[[float], str],
    empty: str,
    bars: bool = True,
    least: float = 2,
) -> Chart:
    known = [value for values in series.values() for value in values if value is not None]
    top = _ceiling(max([least, *known]))
    drawn = [
        Series(
            name,
            [v if v is None else 100 * v / top for v in values],
            ["" if v is None else text(v) for v in values],
        )
        for name, values in series.items()
    ]
    return Chart(
        title, headline, detail, bars, days, drawn, [text(top), text(top / 2), "0"], None if known else empty
    )


def of_usage(usage: Usage) -> list[Chart]:
    days, total = [day.day for day in usage.days], usage.total
    nothing = "No function was called in these days. Run one from its page in the library."
    calls = {
        "Calls": [d.calls or None for d in usage.days],
        "Failures": [d.failures or None for d in usage.days],
    }
    times = {"Median": [d.median_ms for d in usage.days], "95th percentile": [d.p95_ms for d in usage.days]}
    failed = (
        f"{total.failures / total.calls:.1%} of {total.calls:,} call{'s' * (total.calls != 1)}"
        if total.calls
        else ""
    )
    slowest = f"median; 95% within {duration(total.p95_ms)}" if total.p95_ms else ""
    return [
        _chart("Failures", _count(total.failures), failed, days, calls, _count, nothing),
        _chart("Latency", duration(total.median_ms), slowest, days, times, duration, nothing, False, 0.01),
    ]


def of_growth(usage: Usage, stats: Stats) -> list[Chart]:
    days, total = [day.day for day in usage.days], stats.total
    by_day = {period.start: period for period in stats.periods}
    periods = [by_day.get(day) for day in days]
    nothing = "No request was made in these days. Ask for a capability."
    sizes = {
        "Active functions": [day.functions for day in usage.days]
        if any(d.functions for d in usage.days)
        else []
    }
    rates = {"Reused": [period.reuse_rate if period else None for period in periods]}
    reuse = ("", "")
    if total.requests:
        reuse = (
            f"{total.reuse_rate:.0%}",
            f"{total.reused:,} of {total.requests:,} request{'s' * (total.requests != 1)}",
        )
    tokens = _count((total.tokens_per_request or 0) * total.requests)
    # The embedded model is free, and some models have no known price. Tokens then show the use.
    priced = bool(total.cost_per_request)
    spent = [
        ((p.cost_per_request if priced else p.tokens_per_request) or 0) * p.requests if p else None
        for p in periods
    ]
    cost = total.cost_per_request and total.cost_per_request * total.requests
    costs: Mapping[str, Values] = {"US dollars" if priced else "Tokens": spent}
    empty_library = "The library is empty. Ask for a capability, or add code with functionz add."
    return [
        _chart(
            "Library size", _count(usage.total.functions), "active", days, sizes, _count, empty_library, False
        ),
        _chart("Reuse rate", *reuse, days, rates, "{:.0%}".format, nothing, least=1),
        _chart(
            "Model cost",
            tokens if cost is None else money(cost),
            "tokens, at an unknown price" if cost is None else f"{tokens} tokens",
            days,
            costs,
            money if priced else _count,
            nothing,
            least=0.001 if priced else 2,
        ),
    ]
