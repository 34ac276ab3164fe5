"""When a version runs by itself. Only the active version's triggers count."""

import datetime as dt
import re
import zoneinfo
from dataclasses import dataclass
from typing import Literal

from functionz.errors import InvalidInput
from functionz.values.display import brief

Kind = Literal["after", "after_failure", "on", "cron"]
Event = Literal["added", "approved"]

# As in `R`, `R/15` and `R(0-29)`.
_RANDOM_FIELD = re.compile(r"r(\(.*\))?(/.*)?", re.IGNORECASE)
# croniter expands an expression to minute, hour, day, month, weekday, second and year.
_EXPANDED_PLACES = {5: [0, 1, 2, 3, 4], 6: [5, 0, 1, 2, 3, 4], 7: [5, 0, 1, 2, 3, 4, 6]}


@dataclass(frozen=True, slots=True)
class Trigger:
    kind: Kind
    source: str
    """A function's name, a library event, or a cron expression."""
    timezone: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.source, self.timezone)))


def schedule(expression: str, timezone: str | None) -> Trigger:
    expression, timezone = " ".join(expression.split()), timezone or "UTC"
    try:
        zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise InvalidInput(
            f"Option timezone: {brief(timezone)} is not a zone such as Europe/Berlin."
        ) from None
    trigger = Trigger("cron", expression, timezone)
    # Asking for a time also catches the 30th of February.
    if next_time(trigger, "") is None:
        raise InvalidInput(
            f"Option cron: {brief(expression)} names no time. Write minute, hour, day, month and weekday, "
            "as in '0 9 * * mon-fri'."
        )
    return trigger


def settled_expression(trigger: Trigger, function: str) -> str:
    """The cron expression, with each random field drawn from the function's name, so that all processes agree."""
    from croniter import croniter

    fields = trigger.source.split()
    random = [place for place, field in enumerate(fields) if _RANDOM_FIELD.fullmatch(field)]
    if not random:
        return trigger.source
    for place in random:
        is_any_day = fields[place].upper() == "R" and place == (2 if len(fields) == 5 else 3)
        # Every month has the days up to the 28th.
        fields[place] = "H(1-28)" if is_any_day else "H" + fields[place][1:]
    expanded, _ = croniter.expand(" ".join(fields), function.encode(), second_at_beginning=True)
    for place in random:
        values = expanded[_EXPANDED_PLACES[len(fields)][place]]
        fields[place] = ",".join(map(str, values))
    return " ".join(fields)


def is_repeated_time(trigger: Trigger, moment: dt.datetime) -> bool:
    """Whether the clocks have gone back and show a time of day for which the schedule has already fired.

    As in cron, a schedule whose minute or hour begins with `*` follows elapsed time, and has no repeats.
    """
    fields = trigger.source.split()
    minute_and_hour = fields[:2] if len(fields) <= 5 else fields[1:3]
    if trigger.source.lower() == "@hourly" or any(field.startswith("*") for field in minute_and_hour):
        return False
    # By way of UTC, because `astimezone` leaves alone a time that is in the zone already.
    local = moment.astimezone(dt.UTC).astimezone(zoneinfo.ZoneInfo(trigger.timezone or "UTC"))
    return local.fold == 1


def next_time(trigger: Trigger, function: str) -> dt.datetime | None:
    """When the function's schedule fires next. None if the expression is not valid, or names no time to come."""
    from croniter import croniter

    start = dt.datetime.now(zoneinfo.ZoneInfo(trigger.timezone or "UTC"))
    try:
        times = croniter(settled_expression(trigger, function), start, second_at_beginning=True)
        moment = times.get_next(dt.datetime)
        while is_repeated_time(trigger, moment):
            moment = times.get_next(dt.datetime)
    except (ValueError, KeyError):
        return None
    return moment
