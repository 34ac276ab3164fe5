"""Reads the filters of the executions and the audit log as their reader means them."""

import datetime as dt
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from functionz.api.dashboard.visit import Visit
from functionz.operation_inputs import Fields

_DATE_CHARS = len("2026-03-01")


@dataclass(frozen=True, slots=True)
class Filters:
    """The filters of one page."""

    typed: dict[str, str]
    """As they go into links to the same list."""
    meant: dict[str, Any]
    """As the library takes them."""


def read(visit: Visit, known_filters: type[Fields]) -> Filters:
    """Read the query. A time without a zone is in the reader's, and the day that ends the span is part of it."""
    typed = visit.query_filters(known_filters)
    meant = dict(typed)
    zone = zone_named(visit.request.query_params.get("zone", ""))
    for name in typed.keys() & {"since", "until"}:
        meant[name] = in_zone(meant[name], zone, is_end=name == "until")
        typed["zone"] = str(zone)
    return Filters(typed, meant)


def zone_named(name: str) -> dt.tzinfo:
    """Return the zone that the page's script has sent. Without a script, pages give their times in UTC."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return dt.UTC


def in_zone(text: str, zone: dt.tzinfo, is_end: bool = False) -> dt.datetime | str:
    """Return a date or a time as a moment. Anything else, such as `2h`, is left for the library to read."""
    try:
        moment = dt.datetime.fromisoformat(text)
        if is_end and len(text) <= _DATE_CHARS:
            moment += dt.timedelta(days=1)
    except (ValueError, OverflowError):
        return text
    return moment.replace(tzinfo=moment.tzinfo or zone)
