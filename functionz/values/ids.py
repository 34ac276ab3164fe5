"""Identifiers that sort by the time at which their record began."""

import datetime as dt
import os
import re

_ID = re.compile("[0-9a-f]{24}")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
MICROSECOND = dt.timedelta(microseconds=1)


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


def first_id(moment: dt.datetime) -> str:
    """What sorts before every identifier made from this moment on."""
    return f"{min(max(0, (moment - _EPOCH) // MICROSECOND), 16**14 - 1):014x}"


def new_id(moment: dt.datetime) -> str:
    return first_id(moment) + os.urandom(5).hex()


def is_id(text: object) -> bool:
    return isinstance(text, str) and bool(_ID.fullmatch(text))


def microsecond_of(key: str) -> int:
    """When the record began. It is small enough for JavaScript, and serves where an identifier must be a number."""
    return int(key[:14], 16)


def moment_of(microsecond: int) -> dt.datetime:
    return _EPOCH + microsecond * MICROSECOND
