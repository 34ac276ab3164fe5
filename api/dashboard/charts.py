"""Turns daily figures into charts, as shares of a chart's height. The template `figures.html` draws them."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from functionz.api.dashboard.template_filters import counted, duration, money
from functionz.records.statistics import Period, Stats, Usage

DailyValues = Sequence[float | None]
"""A value for each day, or None for a day on which nothing is drawn."""

_NO_CALLS = "No function was called in these days. Run one from its page in the library."
_NO_REQUESTS = "No request was made in these days. Ask for a capability."
_NO_FUNCTIONS = "The library is empty. Ask for a capability, or write or import one on the page Library."
# An axis for counts reaches at least this, so that its middle tick is a whole number.
_MIN_COUNT_AXIS = 2
_MIN_MILLISECONDS_AXIS = 0.01
_MIN_DOLLARS_AXIS = 0.001


@dataclass(frozen=True, slots=True)
class Series:
    """One line or one set of bars, with a height and a text for each day."""

    name: str
    heights: list[float | None]
    """In per cent of the axis."""
    texts: list[str]


@dataclass(frozen=True, slots=True)
class Chart:
    """A chart by day, under a headline figure for the whole period."""

    title: str
    headline: str
    detail: str
    has_bars: bool
    """Whether it is drawn with bars, and not with lines."""
    days: list[dt.date]
    series: list[Series]
    ticks: list[str]
    """The axis's labels at the top, the middle and the bottom."""
    empty_message: str | None
    """What to say in the chart's place, if there is nothing to draw."""


def usage_charts(usage: Usage) -> list[Chart]:
    """Return the charts of failures and latency."""
    return [_failures_chart(usage), _latency_chart(usage)]


def growth_charts(usage: Usage, stats: Stats) -> list[Chart]:
    """Return the charts of the library's size, the reuse rate and the cost of the model."""
    days = _days(usage)
    periods_by_day = {period.start: period for period in stats.periods}
    periods = [periods_by_day.get(day) for day in days]
    return [
        _size_chart(usage),
        _reuse_chart(days, periods, stats.total),
        _cost_chart(days, periods, stats.total),
    ]


def _failures_chart(usage: Usage) -> Chart:
    total = usage.total
    detail = ""
    if total.calls:
        detail = f"{total.failures / total.calls:.1%} of {counted(total.calls, 'call')}"
    return _chart(
        title="Failures",
        headline=_whole_number(total.failures),
        detail=detail,
        days=_days(usage),
        values_by_name={
            "Calls": [day.calls or None for day in usage.days],
            "Failures": [day.failures or None for day in usage.days],
        },
        format_value=_whole_number,
        empty_message=_NO_CALLS,
    )


def _latency_chart(usage: Usage) -> Chart:
    total = usage.total
    return _chart(
        title="Latency",
        headline=duration(total.median_ms),
        detail=f"median; 95% within {duration(total.p95_ms)}" if total.p95_ms else "",
        days=_days(usage),
        values_by_name={
            "Median": [day.median_ms for day in usage.days],
            "95th percentile": [day.p95_ms for day in usage.days],
        },
        format_value=duration,
        empty_message=_NO_CALLS,
        has_bars=False,
        min_axis=_MIN_MILLISECONDS_AXIS,
    )


def _size_chart(usage: Usage) -> Chart:
    sizes = [day.functions for day in usage.days]
    return _chart(
        title="Library size",
        headline=_whole_number(usage.total.functions),
        detail="active",
        days=_days(usage),
        values_by_name={"Active functions": sizes if any(sizes) else []},
        format_value=_whole_number,
        empty_message=_NO_FUNCTIONS,
        has_bars=False,
    )


def _reuse_chart(days: list[dt.date], periods: list[Period | None], total: Period) -> Chart:
    headline = ""
    detail = ""
    if total.requests:
        headline = f"{total.reuse_rate:.0%}"
        detail = f"{total.reused:,} of {counted(total.requests, 'request')}"
    return _chart(
        title="Reuse rate",
        headline=headline,
        detail=detail,
        days=days,
        values_by_name={"Reused": [period.reuse_rate if period else None for period in periods]},
        format_value=lambda rate: f"{rate:.0%}",
        empty_message=_NO_REQUESTS,
        min_axis=1,
    )


def _cost_chart(days: list[dt.date], periods: list[Period | None], total: Period) -> Chart:
    tokens = _whole_number((total.tokens_per_request or 0) * total.requests)
    if total.cost_per_request is None:
        headline = tokens
        detail = "tokens, at an unknown price"
    else:
        headline = money(total.cost_per_request * total.requests)
        detail = f"{tokens} tokens"

    # The embedded model is free, and some models have no known price. Tokens then show the use.
    is_priced = bool(total.cost_per_request)
    series_name = "US dollars" if is_priced else "Tokens"
    return _chart(
        title="Model cost",
        headline=headline,
        detail=detail,
        days=days,
        values_by_name={series_name: [_spending(period, in_dollars=is_priced) for period in periods]},
        format_value=money if is_priced else _whole_number,
        empty_message=_NO_REQUESTS,
        min_axis=_MIN_DOLLARS_AXIS if is_priced else _MIN_COUNT_AXIS,
    )


def _spending(period: Period | None, in_dollars: bool) -> float | None:
    """Return the dollars or the tokens that a day's requests took."""
    if period is None:
        return None
    per_request = period.cost_per_request if in_dollars else period.tokens_per_request
    return (per_request or 0) * period.requests


def _chart(
    *,
    title: str,
    headline: str,
    detail: str,
    days: list[dt.date],
    values_by_name: Mapping[str, DailyValues],
    format_value: Callable[[float], str],
    empty_message: str,
    has_bars: bool = True,
    min_axis: float = _MIN_COUNT_AXIS,
) -> Chart:
    """Scale the series to one axis, which reaches at least `min_axis`."""
    drawn_values = []
    for values in values_by_name.values():
        drawn_values += [value for value in values if value is not None]
    axis_top = _round_up(max([min_axis, *drawn_values]))

    series = []
    for name, values in values_by_name.items():
        heights = [None if value is None else 100 * value / axis_top for value in values]
        texts = ["" if value is None else format_value(value) for value in values]
        series.append(Series(name, heights, texts))
    return Chart(
        title=title,
        headline=headline,
        detail=detail,
        has_bars=has_bars,
        days=days,
        series=series,
        ticks=[format_value(axis_top), format_value(axis_top / 2), "0"],
        empty_message=None if drawn_values else empty_message,
    )


def _round_up(value: float) -> float:
    """Return the next round number whose half is round too."""
    magnitude = 10.0 ** math.floor(math.log10(value))
    for factor in (1, 2, 4, 6, 8):
        if factor * magnitude >= value:
            return factor * magnitude
    return 10 * magnitude


def _days(usage: Usage) -> list[dt.date]:
    return [day.day for day in usage.days]


def _whole_number(number: float) -> str:
    return f"{number:,.0f}"
