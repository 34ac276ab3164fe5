"""When a version runs by itself. Only the active version's triggers count."""

import datetime as dt
import re
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from functionz.errors import InvalidInput
from functionz.values.display import brief

Kind = Literal["after", "after_failure", "on", "cron", "webhook"]
Event = Literal["added", "approved"]
Signature = Literal["github", "stripe", "standard"]
Overlap = Literal["allow", "skip"]

# As in `R`, `R/15` and `R(0-29)`.
_RANDOM_FIELD = re.compile(r"r(\(.*\))?(/.*)?", re.IGNORECASE)
# The fields of a cron expression as it is written, by how many it has.
_WRITTEN_FIELDS = {
    5: ("minute", "hour", "day", "month", "weekday"),
    6: ("second", "minute", "hour", "day", "month", "weekday"),
    7: ("second", "minute", "hour", "day", "month", "weekday", "year"),
}
# The fields in the order in which croniter expands them.
_EXPANDED_FIELDS = ("minute", "hour", "day", "month", "weekday", "second", "year")
_FIELD_COUNT_WITHOUT_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Trigger:
    """One occasion on which a function runs: after another, on a library event, on a schedule or by a webhook."""

    kind: Kind
    source: str
    """A function's name or a pattern for names, a library event, a cron expression, or a kind of signature."""
    timezone: str | None = None

    def __str__(self) -> str:
        return " ".join(part for part in (self.kind, self.source, self.timezone) if part)


@dataclass(frozen=True, slots=True)
class Webhook:
    """How the deliveries to a function's webhook are signed."""

    signature: Signature
    secret: str
    """The name of the secret that the sender signs with. The function itself is not given it."""


def schedule(expression: str, timezone: str | None) -> Trigger:
    """Return the trigger for a cron expression. Raises InvalidInput for a bad zone, or if it would never fire."""
    expression = " ".join(expression.split())
    timezone = timezone or "UTC"
    try:
        zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise InvalidInput(
            f"Option timezone: {brief(timezone)} is not a zone such as Europe/Berlin."
        ) from None
    trigger = Trigger("cron", expression, timezone)
    # Asking for a time also catches the 30th of February.
    if next_time(trigger, function="") is None:
        raise InvalidInput(
            f"Option cron: {brief(expression)} names no time. Write minute, hour, day, month and weekday, "
            "as in '0 9 * * mon-fri'."
        )
    return trigger


def next_time(trigger: Trigger, function: str) -> dt.datetime | None:
    """Return when the function's schedule fires next, or None if it is not valid or names no time to come."""
    return next(times_after(trigger, function, dt.datetime.now(dt.UTC)), None)


def times_after(trigger: Trigger, function: str, start: dt.datetime) -> Iterator[dt.datetime]:
    """Yield the times at which the function's schedule fires, in its own zone. One that is not valid has none."""
    from croniter import croniter

    local_start = start.astimezone(dt.UTC).astimezone(_zone_of(trigger))
    try:
        times = croniter(settled_expression(trigger, function), local_start, second_at_beginning=True)
        while True:
            moment = times.get_next(dt.datetime)
            if not is_repeated_time(trigger, moment):
                yield moment
    except (ValueError, KeyError):
        return


def settled_expression(trigger: Trigger, function: str) -> str:
    """Return the cron expression with fixed values in the place of its random fields.

    The values are drawn from the function's name, so that all processes agree on them.
    """
    from croniter import croniter

    fields = trigger.source.split()
    random_indexes = [index for index, field in enumerate(fields) if _RANDOM_FIELD.fullmatch(field)]
    if not random_indexes:
        return trigger.source

    # croniter draws an `R` field anew each time, but an `H` field from a hash of what it is given.
    day_index = 2 if len(fields) == _FIELD_COUNT_WITHOUT_SECONDS else 3
    for index in random_indexes:
        if index == day_index and fields[index].upper() == "R":
            # Every month has the days up to the 28th.
            fields[index] = "H(1-28)"
        else:
            fields[index] = "H" + fields[index][1:]
    expanded, _ = croniter.expand(" ".join(fields), function.encode(), second_at_beginning=True)

    for index in random_indexes:
        field_name = _WRITTEN_FIELDS[len(fields)][index]
        values = expanded[_EXPANDED_FIELDS.index(field_name)]
        fields[index] = ",".join(map(str, values))
    return " ".join(fields)


def is_repeated_time(trigger: Trigger, moment: dt.datetime) -> bool:
    """Return whether the clocks have gone back and show a time of day for which the schedule has already fired.

    As in cron, a schedule whose minute or hour begins with `*` follows elapsed time, and has no repeats.
    """
    fields = trigger.source.split()
    has_seconds = len(fields) > _FIELD_COUNT_WITHOUT_SECONDS
    minute_and_hour = fields[1:3] if has_seconds else fields[:2]
    if trigger.source.lower() == "@hourly" or any(field.startswith("*") for field in minute_and_hour):
        return False
    # By way of UTC, because `astimezone` leaves alone a time that is in the zone already.
    local_time = moment.astimezone(dt.UTC).astimezone(_zone_of(trigger))
    return local_time.fold == 1


def _zone_of(trigger: Trigger) -> zoneinfo.ZoneInfo:
    return zoneinfo.ZoneInfo(trigger.timezone or "UTC")
