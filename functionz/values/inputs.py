"""Checks for the small inputs that several operations share."""

import datetime as dt
import re

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief
from functionz.values.ids import now

When = dt.datetime | str
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def moment(value: When | None, *, ahead: bool = False) -> dt.datetime | None:
    """A time, or a span such as `2h` counted from now. A time without a zone is in this machine's."""
    if value is None:
        return None
    try:
        if isinstance(value, dt.datetime):
            return value.astimezone(dt.UTC)
        if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", value.strip()):
            return now() + dt.timedelta(**{_UNITS[span[2]]: float(span[1])}) * (1 if ahead else -1)
        return dt.datetime.fromisoformat(value.strip()).astimezone(dt.UTC)
    except (ValueError, OverflowError, OSError, AttributeError):
        raise InvalidInput(
            f"{brief(value)} is not a time. Write 2026-03-01, 2026-03-01T08:30Z, 90m, 12h or 30d."
        ) from None


def words(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"The {what} must be text, and not empty.")
    if len(value) > limits.TEXT_CHARS:
        raise TooLarge(f"The {what} is longer than {limits.TEXT_CHARS} characters.")
    return value.strip()


def line(value: object, what: str) -> str | None:
    """Text that is compared with a plain column, which holds no control characters."""
    if value is None or (
        isinstance(value, str) and value.isprintable() and 0 < len(value) <= limits.LINE_CHARS
    ):
        return value
    raise InvalidInput(f"{what} is one line of 1 to {limits.LINE_CHARS} characters, not {brief(value, 60)}.")


def count(value: object, most: int | None = None, what: str = "A limit") -> int:
    if type(value) is not int or value < 1 or value > (most or value):
        raise InvalidInput(
            f"{what} must be a whole number from 1{f' to {most}' if most else ''}, not {brief(value)}."
        )
    return value


def choice(value: object, choices: tuple[str, ...], what: str) -> None:
    if value not in choices:
        raise InvalidInput(f"{brief(value)} is not a {what}. Use one of: {', '.join(choices)}.")
