"""When a version runs by itself. Only the active version's triggers count."""

import datetime as dt
import zoneinfo
from dataclasses import dataclass
from typing import Literal

from functionz.errors import InvalidInput
from functionz.spec.values import brief

Kind = Literal["after", "after_failure", "on", "cron"]
Event = Literal["added", "approved"]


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
    # Asking for a time also catches the 30th of February.
    if next_time(trigger := Trigger("cron", expression, timezone)) is None:
        raise InvalidInput(
            f"Option cron: {brief(expression)} names no time. Write minute, hour, day, month and weekday, "
            "as in '0 9 * * mon-fri'."
        )
    return trigger


def next_time(trigger: Trigger) -> dt.datetime | None:
    from croniter import croniter

    start = dt.datetime.now(zoneinfo.ZoneInfo(trigger.timezone or "UTC"))
    try:
        return croniter(trigger.source, start, second_at_beginning=True).get_next(dt.datetime)
    except (ValueError, KeyError):
        return None
