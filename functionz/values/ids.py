"""Identifiers that sort by the time at which their record began.

An identifier is 24 hexadecimal digits: 14 for the microseconds since 1970, and then 10 random ones.
"""

import datetime as dt
import os
import re

MICROSECOND = dt.timedelta(microseconds=1)

_ID = re.compile("[0-9a-f]{24}")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_TIME_DIGITS = 14
_LAST_MICROSECOND = 16**_TIME_DIGITS - 1
_RANDOM_BYTES = 5


def now() -> dt.datetime:
    """Return the current time in UTC."""
    return dt.datetime.now(dt.UTC)


def first_id(moment: dt.datetime) -> str:
    """Return the prefix that sorts before every identifier made from this moment on."""
    microsecond = (moment - _EPOCH) // MICROSECOND
    if not 0 <= microsecond <= _LAST_MICROSECOND:
        microsecond = min(max(0, microsecond), _LAST_MICROSECOND)
    return microsecond.to_bytes(_TIME_DIGITS // 2).hex()


def new_id(moment: dt.datetime) -> str:
    """Return a new identifier for a record that begins at this moment."""
    return first_id(moment) + os.urandom(_RANDOM_BYTES).hex()


def is_id(text: object) -> bool:
    """Return whether the value has the form of an identifier."""
    return isinstance(text, str) and bool(_ID.fullmatch(text))


def microsecond_of(record_id: str) -> int:
    """Return the microsecond at which a record began.

    It is small enough for JavaScript, and serves where an identifier must be a number.
    """
    return int(record_id[:_TIME_DIGITS], 16)


def moment_of(microsecond: int) -> dt.datetime:
    """Return the time that a count of microseconds since 1970 stands for."""
    return _EPOCH + microsecond * MICROSECOND
