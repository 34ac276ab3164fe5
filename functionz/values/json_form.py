"""Python values to JSON. Host and workers share this module, so it needs the standard library only."""

import base64
import dataclasses
import datetime as dt
import enum
import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from functionz import limits

Json = Any
Schema = dict[str, Any]
"""A JSON Schema."""
Document = dict[str, Any]
"""A JSON object at an edge, whose fields a protocol fixes: a worker's message, or a REST or MCP answer."""

_INTEGER_BOUND = 10**limits.INTEGER_DIGITS
# Matched by name, so that a worker need not import these modules to find that a value is something else.
_WRITTEN_AS_TEXT = {"Decimal", "Fraction", "UUID"}
_MISSING_IN_PANDAS = {"NaTType", "NAType"}

dumps = json.JSONEncoder(allow_nan=False, separators=(",", ":"), check_circular=False).encode
"""ASCII-only JSON text for a value that is already in its JSON form."""


class NoJsonForm(ValueError):
    """The value cannot be written as JSON."""


class TooDeep(NoJsonForm):
    """The value is nested past the limit, or contains itself."""


class Unparsed:
    """Stored JSON text, standing in for its value. `stored_json` makes and writes these."""

    __slots__ = ("text",)

    def __init__(self, text: str):
        self.text = text


def to_json(value: object, room: int = limits.NESTING, finite: bool = False) -> Json:
    """The value's JSON form, as the table in docs/reference/functions.md gives it.

    `room` is the nesting left. With `finite`, a float that would become null is refused instead.
    """
    if value is None or type(value) is str or type(value) is bool:
        return value
    if type(value) is int:
        if abs(value) >= _INTEGER_BOUND:
            raise NoJsonForm(f"an integer has more than {limits.INTEGER_DIGITS} digits")
        return value
    if type(value) is float:
        if finite and not math.isfinite(value):
            raise NoJsonForm(f"JSON has no form for {value}")
        return value if math.isfinite(value) else None
    if room < 0:
        raise TooDeep(f"it is nested more than {limits.NESTING} levels deep, or contains itself")
    if type(value) is list:
        return [to_json(item, room - 1, finite) for item in value]
    if type(value) is dict:
        converted = {_key(key): to_json(item, room - 1, finite) for key, item in value.items()}
        if len(converted) != len(value):
            raise NoJsonForm("two keys of one dictionary become the same text, as 1 and '1' do")
        return converted
    if type(value) is Unparsed:
        return value
    simpler = _simplify(value)
    # In a table, NaN means a missing value, and null says just that.
    finite = finite and not type(value).__module__.startswith("pandas")
    return to_json(simpler, room if type(simpler) in (list, dict) else room - 1, finite)


def changes_as_json(value: object, room: int = limits.NESTING) -> bool:
    """Whether more is lost than that a list was a tuple."""
    if isinstance(value, dict):
        return room > 0 and any(
            not isinstance(k, str) or changes_as_json(v, room - 1) for k, v in value.items()
        )
    if isinstance(value, list | tuple):
        return room > 0 and any(changes_as_json(item, room - 1) for item in value)
    return not isinstance(value, str | int | float | None)


def record_to_json(record: object) -> Any:
    """The JSON form of one of our own records, which puts layers around values that were within the limit."""
    return to_json(record, room=4 * limits.NESTING)


def _key(key: object) -> str:
    converted = key if type(key) is str else to_json(key)
    return converted if isinstance(converted, str) else dumps(converted)


def _simplify(value: Any) -> object:
    """One step from any other type towards the types that JSON has."""
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if package == "numpy" and hasattr(value, "dtype"):
        # Nanosecond times would otherwise come out as bare integers.
        unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(value.dtype.kind)
        return (value.astype(unit) if unit and "ns" in str(value.dtype) else value).tolist()
    if package == "pandas":
        if kind.__name__ in _MISSING_IN_PANDAS:
            return None
        if kind.__name__ in ("DataFrame", "Series"):
            return _table(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if kind.__name__ in _WRITTEN_AS_TEXT or isinstance(value, os.PathLike):
        return str(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if isinstance(value, Iterable):
        return list(value)
    raise NoJsonForm(f"a value of type {kind.__name__} has no JSON form")


def _table(table: Any) -> object:
    # An index that only counts the rows says nothing; any other, such as a group's key, is data.
    counts_rows = table.index.name is None and table.index.dtype.kind == "i"
    if table.ndim == 1:
        return table.tolist() if counts_rows else table.to_dict()
    return (table if counts_rows else table.reset_index()).to_dict("records")
