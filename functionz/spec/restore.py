"""JSON back to the Python types that a schema declares. Like `values`, this also runs in workers."""

import base64
import dataclasses
import datetime as dt
import json
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from functionz.spec.values import Json, Schema

# Schema keywords of our own: the Python type to rebuild, a class of the function's source, and
# the schema of a dictionary's keys.
TYPE = "x-python-type"
CLASS = "x-python-class"
KEYS = "x-python-keys"


def _from(module: str, name: str) -> Callable[[Json], object]:
    return lambda value: getattr(import_module(module), name)(value)


def _decimal(value: Json) -> object:
    # Through text, so that 0.1 does not become 0.1000000000000000055.
    return _from("decimal", "Decimal")(str(value))


SCALARS: dict[str, Callable[[Json], object]] = {
    "datetime": dt.datetime.fromisoformat,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": lambda seconds: dt.timedelta(seconds=seconds),
    "bytes": lambda text: base64.b64decode(text, validate=True),
    "Decimal": _decimal,
    "Fraction": _from("fractions", "Fraction"),
    "UUID": _from("uuid", "UUID"),
    "Path": _from("pathlib", "Path"),
}
_CONTAINERS: dict[str, Callable[[Json], object]] = {
    "set": set,
    "frozenset": frozenset,
    "tuple": tuple,
    "complex": lambda parts: complex(*parts),
    "ndarray": _from("numpy", "array"),
    "DataFrame": _from("pandas", "DataFrame"),
    "Series": _from("pandas", "Series"),
}
_JSON_TYPES: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}
NOT_RESTORABLE = (ValueError, TypeError, ArithmeticError)


def json_types(schema: Schema) -> set[str]:
    """The JSON types that the schema admits. Empty means any."""
    if "anyOf" in schema:
        return {name for branch in schema["anyOf"] for name in json_types(branch)}
    declared = schema.get("type", [])
    return {declared} if isinstance(declared, str) else set(declared)


def _fits(value: Json, schema: Schema) -> bool:
    types = json_types(schema)
    if types and types.isdisjoint(_JSON_TYPES[type(value)]):
        return False
    if "enum" in schema:
        return value in schema["enum"]
    return not isinstance(value, dict) or all(key in value for key in schema.get("required", ()))


def restore(value: Json, schema: Schema, classes: Mapping[str, Any]) -> Any:
    """Rebuild what the schema declares. `classes` holds the classes that the function's source defines."""
    if type(value) is float and value.is_integer():
        types = json_types(schema)
        if "integer" in types and "number" not in types:
            value = int(value)
    for branch in schema.get("anyOf", ()):
        if _fits(value, branch):
            try:
                return restore(value, branch, classes)
            except NOT_RESTORABLE:
                continue
    if not schema or not _fits(value, schema):
        return value
    if isinstance(value, list):
        fixed, rest = schema.get("prefixItems", ()), schema.get("items", {})
        value = [restore(item, fixed[i] if i < len(fixed) else rest, classes) for i, item in enumerate(value)]
    elif isinstance(value, dict):
        named, rest = schema.get("properties", {}), schema.get("additionalProperties") or {}
        value = {
            restore_key(key, schema.get(KEYS, {}), classes): restore(item, named.get(key, rest), classes)
            for key, item in value.items()
        }
    if TYPE in schema:
        return (SCALARS.get(schema[TYPE]) or _CONTAINERS[schema[TYPE]])(value)
    if CLASS in schema:
        return _instance(schema[CLASS], value, classes)
    return value


def restore_key(key: str, schema: Schema, classes: Mapping[str, Any]) -> Any:
    """A dictionary's key, which JSON turned into text."""
    if not schema:
        return key
    value = key if "string" in json_types(schema) else json.loads(key)
    if not _fits(value, schema):
        raise ValueError(f"{key!r} is not of the declared type")
    return restore(value, schema, classes)


def _instance(name: str, value: Json, classes: Mapping[str, Any]) -> object:
    cls = classes.get(name)
    if not isinstance(value, dict):
        return cls(value) if cls else value
    # The result of a function in another process: its class is not here, so one with its fields stands in.
    return (cls or dataclasses.make_dataclass(name, list(value)))(**value)
