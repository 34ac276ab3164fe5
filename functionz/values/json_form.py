"""Converts Python values to JSON. Host and workers share this module, so it uses only the standard library."""

import base64
import dataclasses
import datetime as dt
import enum
import json
import math
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

from functionz import limits

if TYPE_CHECKING:
    Json: TypeAlias = bool | int | float | str | Sequence["Json"] | Mapping[str, "Json"] | None
else:
    # Pydantic, which describes the records for OpenAPI, cannot follow a recursive alias on Python 3.11.
    Json = Any
Schema = dict[str, Any]
"""A JSON Schema."""
Document = dict[str, Any]
"""A JSON object at an edge, whose fields a protocol fixes: a worker's message, or a REST or MCP answer."""

OMITTED_AT_DEFAULT = {"functionz": "omitted at its default"}
"""The metadata of a dataclass's field that its JSON form holds only where it differs from the default."""

_LARGEST_INTEGER = 10**limits.INTEGER_DIGITS - 1
_SMALLEST_INTEGER = -_LARGEST_INTEGER
_SCALAR_TYPES = {str, int, float, bool, type(None)}
_JSON_TYPES = {*_SCALAR_TYPES, list, dict}
# No result that is within the limit has more. The levels of a value that contains itself may grow without end.
_MAX_MEMBERS_READ = limits.RESULT_BYTES // 2
# From this length on, it pays to ask whether a list can be copied whole.
_LONG_LIST = 16
# A record puts its own layers around values that were within the limit.
_RECORD_NESTING = 4 * limits.NESTING
# Matched by name, so that a worker need not import these modules to find that a value is something else.
_WRITTEN_AS_TEXT = {"Decimal", "Fraction", "UUID", "ZoneInfo"}
_TEXT_IN_PANDAS = {"Period", "Interval"}
_MISSING_IN_PANDAS = {"NaTType", "NAType"}
# By NumPy's code for the kind of a dtype.
_MICROSECOND_DTYPES = {"M": "datetime64[us]", "m": "timedelta64[us]"}

# The names of the fields of each dataclass that has been converted, if its JSON form always holds them all.
_FIELD_NAMES: weakref.WeakKeyDictionary[type, list[str]] = weakref.WeakKeyDictionary()

# `JSONEncoder.encode` builds one of these for every value, which takes longer than encoding a small one.
_encode_in_chunks = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    markers=None,
    default=json.JSONEncoder().default,
    encoder=json.encoder.encode_basestring_ascii,
    indent=None,
    key_separator=":",
    item_separator=",",
    sort_keys=False,
    skipkeys=False,
    allow_nan=False,
)


class NoJsonForm(ValueError):
    """The value cannot be written as JSON."""


class TooDeep(NoJsonForm):
    """The value is nested past the limit, or contains itself."""


class Unparsed:
    """JSON text as it is stored, standing in for its value, so that a large one is not parsed or encoded again."""

    __slots__ = ("text",)

    def __init__(self, text: str):
        self.text = text

    def as_json(self) -> Json:
        """Return this very object, typed as the value that it stands in for."""
        untyped: Any = self
        value: Json = untyped
        return value


def dumps(value: object) -> str:
    """Return ASCII-only JSON text for a value that is already in its JSON form."""
    return "".join(_encode_in_chunks(value, 0))


def text_of(value: object) -> str:
    """Do as `dumps` does, but take an `Unparsed` for the text that it holds."""
    if type(value) is Unparsed:
        return value.text
    return dumps(value)


def to_json(value: object, room: int = limits.NESTING, finite: bool = False) -> Json:
    """Return the value's JSON form, as the table in docs/reference/functions.md gives it.

    `room` is how many more levels the value may nest. With `finite`, NaN and infinity are refused, where they
    would otherwise become null. Raises NoJsonForm.
    """
    # Every call passes through here, so JSON's own types come first, and are matched exactly.
    if value is None or type(value) is str or type(value) is bool:
        return value
    if type(value) is int:
        if _SMALLEST_INTEGER <= value <= _LARGEST_INTEGER:
            return value
        raise NoJsonForm(f"an integer has more than {limits.INTEGER_DIGITS} digits")
    if type(value) is float:
        if math.isfinite(value):
            return value
        if finite:
            raise NoJsonForm(f"JSON has no form for {value}")
        return None

    if room < 0:
        raise TooDeep(f"it is nested more than {limits.NESTING} levels deep, or contains itself")
    if type(value) is dict:
        return dict_to_json(value, room, finite)
    if type(value) is list or type(value) is tuple:
        return _list_to_json(value, room, finite)
    if type(value) is Unparsed:
        return value.as_json()
    field_names = _FIELD_NAMES.get(type(value))
    if field_names is not None:
        fields = {}
        for name in field_names:
            fields[name] = getattr(value, name)
        return dict_to_json(fields, room, finite)

    simpler = _simplify(value)
    if finite and type(value).__module__.startswith("pandas"):
        # In a table, NaN means a missing value, and null says just that.
        finite = False
    if type(simpler) not in (list, dict):
        # A step that gives no container uses up a level too, so that the steps cannot go on for ever.
        room -= 1
    return to_json(simpler, room, finite)


def dict_to_json(value: dict[Any, Any], room: int = limits.NESTING, finite: bool = False) -> dict[str, Json]:
    """Return a dictionary's JSON form, as `to_json` does. A key that is not text becomes text."""
    converted: dict[str, Json] = {}
    for key, item in value.items():
        text_key = key if type(key) is str else _key_as_text(key)
        # For speed, the most common items take no call.
        item_type = type(item)
        is_json = (
            item_type is str
            or (item_type is int and _SMALLEST_INTEGER <= item <= _LARGEST_INTEGER)
            or (item_type is float and math.isfinite(item))
        )
        converted[text_key] = item if is_json else to_json(item, room - 1, finite)
    if len(converted) != len(value):
        raise NoJsonForm("two keys of one dictionary become the same text, as 1 and '1' do")
    return converted


def _list_to_json(items: Sequence[Any], room: int, finite: bool) -> list[Json]:
    if len(items) >= _LONG_LIST:
        types = set(map(type, items))
        if types <= _SCALAR_TYPES and _are_finite(items, types):
            return list(items)
    return [to_json(item, room - 1, finite) for item in items]


def to_json_uncopied(value: Any) -> Json:
    """Return what `to_json` does, or else the value itself if it is its own JSON form. For large data, that is faster.

    Use it for a value that nobody changes afterwards. Raises NoJsonForm.
    """
    is_unchanged = type(value) in (list, dict) and _is_json_form(value)
    converted: Json = value if is_unchanged else to_json(value)
    return converted


def _is_json_form(value: object) -> bool:
    """Return True only if `to_json` would give an exact copy of the value.

    The value is read one level of nesting at a time, which takes no function call for each item.
    """
    level = [value]
    member_count = 0
    for _ in range(limits.NESTING + 1):
        types = set(map(type, level))
        if not types <= _JSON_TYPES or not _are_finite(level, types):
            return False
        if types <= _SCALAR_TYPES:
            return True
        lists = _of_types({list}, level, types)
        dicts = _of_types({dict}, level, types)
        member_count += sum(map(len, lists)) + sum(map(len, dicts))
        if member_count > _MAX_MEMBERS_READ:
            return False
        if not set(map(type, chain.from_iterable(dicts))) <= {str}:
            return False
        level = [*chain.from_iterable(lists), *chain.from_iterable(map(dict.values, dicts))]
    return False


def _are_finite(items: Sequence[Any], types: set[type]) -> bool:
    """Return True only if a finite float can hold each number among the items, whose types are `types`."""
    if types.isdisjoint((str, list, dict)):
        # This drops None, and zeros too, which do not matter.
        numbers: Iterable[Any] = filter(None, items)
    else:
        numbers = _of_types({int, float}, items, types)
    try:
        # Starting from a float makes each integer a float, and an infinity or NaN stays in the sum.
        return math.isfinite(sum(numbers, 0.0))
    except OverflowError:
        return False


def _of_types(wanted: set[type], items: Sequence[Any], types: set[type]) -> Sequence[Any]:
    """Return the items that have exactly one of the wanted types. `types` are those of all the items."""
    if types.isdisjoint(wanted):
        return ()
    if types <= wanted:
        return items
    return [item for item in items if type(item) in wanted]


def record_to_json(record: object) -> Any:
    """Return the JSON form of one of our own records, which may nest deeper than a user's value."""
    return to_json(record, room=_RECORD_NESTING)


def changes_as_json(value: object, room: int = limits.NESTING) -> bool:
    """Return whether the value loses more in its JSON form than that a list was a tuple."""
    if not isinstance(value, dict | list | tuple):
        return not isinstance(value, str | int | float | None)
    if room <= 0:
        return False
    if isinstance(value, dict):
        return any(not isinstance(key, str) or changes_as_json(item, room - 1) for key, item in value.items())
    return any(changes_as_json(item, room - 1) for item in value)


def _key_as_text(key: object) -> str:
    converted = to_json(key)
    return converted if isinstance(converted, str) else dumps(converted)


def _simplify(value: Any) -> object:
    """Take a value of any other type one step towards the types that JSON has."""
    value_type = type(value)
    package = value_type.__module__.partition(".")[0]
    if package == "numpy" and hasattr(value, "dtype"):
        return _simplify_numpy(value)
    if package == "pandas":
        if value_type.__name__ in _MISSING_IN_PANDAS:
            return None
        if value_type.__name__ in ("DataFrame", "Series"):
            return _simplify_pandas(value)
        if value_type.__name__ in _TEXT_IN_PANDAS:
            return str(value)
    if package in ("pydantic", "pydantic_core") and not hasattr(value_type, "model_dump"):
        # Such as a URL. A SecretStr is written as stars.
        return str(value)

    # Single values. An enum comes first, because it may also be a string or an integer.
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        # A subclass may show itself as something other than its text.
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
    if value_type.__name__ in _WRITTEN_AS_TEXT or package == "ipaddress" or isinstance(value, os.PathLike):
        return str(value)

    # Objects with named fields.
    if dataclasses.is_dataclass(value_type):
        return _simplify_dataclass(value)
    if hasattr(value_type, "model_dump"):
        return value.model_dump()
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())

    # Collections.
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if isinstance(value, Iterable):
        return list(value)
    raise NoJsonForm(f"a value of type {value_type.__name__} has no JSON form")


def _simplify_dataclass(record: Any) -> dict[str, object]:
    fields = dataclasses.fields(record)
    if all(field.metadata != OMITTED_AT_DEFAULT for field in fields):
        _FIELD_NAMES[type(record)] = [field.name for field in fields]
    values = {}
    for field in fields:
        value = getattr(record, field.name)
        if field.metadata and field.metadata == OMITTED_AT_DEFAULT and value == field.default:
            continue
        values[field.name] = value
    return values


def _simplify_numpy(array: Any) -> object:
    microsecond_dtype = _MICROSECOND_DTYPES.get(array.dtype.kind)
    if microsecond_dtype and "ns" in str(array.dtype):
        # Nanosecond times would otherwise come out as bare integers.
        array = array.astype(microsecond_dtype)
    return array.tolist()


def _simplify_pandas(table: Any) -> object:
    # An index that only counts the rows says nothing; any other, such as a group's key, is data.
    index_is_data = table.index.name is not None or table.index.dtype.kind != "i"
    is_series = table.ndim == 1
    if is_series and not index_is_data:
        return table.tolist()
    if is_series:
        _check_no_repeats(list(table.index), "index")
        return table.to_dict()
    if index_is_data:
        table = table.reset_index(allow_duplicates=True)
    _check_no_repeats(list(table.columns), "columns")
    return table.to_dict("records")


def _check_no_repeats(labels: list[object], where: str) -> None:
    """The labels become an object's keys, so all but one of the values under a repeated one would be lost."""
    seen = set()
    for label in labels:
        if label in seen:
            raise NoJsonForm(f"the label {label!r} is repeated in a table's {where}. Make the labels unique")
        seen.add(label)
