"""Checks for the small inputs that several operations share.

Each raises InvalidInput for a bad value. The parameter `what` names the input in that error's message.
"""

import datetime as dt
import re

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief
from functionz.values.ids import now

When = dt.datetime | str
"""A time as a caller gives it: a datetime, ISO 8601 text, or a span such as `2h`."""

_SPAN = re.compile(r"(?P<amount>\d+(?:\.\d+)?) ?(?P<unit>[smhdw])")
_SPAN_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def moment(value: When | None, *, ahead: bool = False) -> dt.datetime | None:
    """Return a time in UTC. One that is given without a zone is in this machine's.

    A span such as `2h` is counted back from now, or forward with `ahead`.
    """
    if value is None:
        return None
    try:
        if isinstance(value, dt.datetime):
            return value.astimezone(dt.UTC)
        return _parse_moment(value.strip(), ahead)
    except (ValueError, OverflowError, OSError, AttributeError):
        raise InvalidInput(
            f"{brief(value)} is not a time. Write 2026-03-01, 2026-03-01T08:30Z, 90m, 12h or 30d."
        ) from None


def _parse_moment(text: str, ahead: bool) -> dt.datetime:
    match = _SPAN.fullmatch(text)
    if not match:
        return dt.datetime.fromisoformat(text).astimezone(dt.UTC)
    unit = _SPAN_UNITS[match["unit"]]
    span = dt.timedelta(**{unit: float(match["amount"])})
    return now() + span if ahead else now() - span


def words(value: object, what: str) -> str:
    """Return free text without the space around it. It may be neither empty nor over the limit."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"The {what} must be text, and not empty.")
    if len(value) > limits.TEXT_CHARS:
        raise TooLarge(f"The {what} is longer than {limits.TEXT_CHARS} characters.")
    return value.strip()


def note(value: str | None) -> str | None:
    """Return a note for the audit log, or None if none is given."""
    return words(value, "note") if value else None


def line(value: object, what: str) -> str | None:
    """Return one short line of printable text, or None if none is given.

    It is for text that is compared with a plain column, which holds no control characters.
    """
    if value is None:
        return None
    if isinstance(value, str) and value.isprintable() and 0 < len(value) <= limits.LINE_CHARS:
        return value
    raise InvalidInput(f"{what} is one line of 1 to {limits.LINE_CHARS} characters, not {brief(value, 60)}.")


def count(value: object, most: int | None = None, what: str = "A limit") -> int:
    """Return a whole number from 1 up to `most`, if there is such a bound."""
    if type(value) is int and value >= 1 and (not most or value <= most):
        return value
    bounds = f"from 1 to {most}" if most else "from 1"
    raise InvalidInput(f"{what} must be a whole number {bounds}, not {brief(value)}.")


def choice(value: object, choices: tuple[str, ...], what: str) -> None:
    """Raise InvalidInput unless the value is one of the choices."""
    if value not in choices:
        raise InvalidInput(f"{brief(value)} is not a {what}. Use one of: {', '.join(choices)}.")
