"""JSON back to the Python types that a schema declares. Like `values`, this also runs in workers."""

import base64
import dataclasses
import datetime as dt
import json
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from functionz.values.json_form import Json, Schema

# Schema keywords of our own: the Python type to rebuild, a class of the function's source, and
# the schema of a dictionary's keys.
TYPE = "x-python-type"
CLASS = "x-python-class"
KEYS = "x-python-keys"
# Stands, within a class's schema, for that whole schema.
AGAIN = "x-python-again"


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


def _chooses(value: Json, branch: Schema) -> bool:
    """Whether a branch of a union is the one for this value."""
    items = value if isinstance(value, list) and "items" in branch else ()
    return _fits(value, branch) and all(_chooses(item, branch["items"]) for item in items)


def restore(value: Json, schema: Schema, classes: Mapping[str, Any], within: tuple[Schema, ...] = ()) -> Any:
    """Rebuild what the schema declares. `classes` holds the classes that the function's source defines."""
    if AGAIN in schema:
        schema = next((outer for outer in within if outer[CLASS] == schema[AGAIN]), {})
    if type(value) in (int, float) and TYPE not in schema and "enum" not in schema:
        # JSON does not tell 2 from 2.0.
        numeric = json_types(schema) & {"integer", "number"}
        if numeric == {"integer"} and value == int(value):
            value = int(value)
        elif numeric == {"number"} and abs(value) <= 2**53:
            value = float(value)
        elif len(numeric) == 2:
            return value
    for branch in schema.get("anyOf", ()):
        if _chooses(value, branch):
            try:
                return restore(value, branch, classes, within)
            except NOT_RESTORABLE:
                continue
    if not schema or not _fits(value, schema):
        return value
    within = (schema, *within) if CLASS in schema else within
    if isinstance(value, list):
        fixed, rest = schema.get("prefixItems", ()), schema.get("items", {})
        value = [
            restore(item, fixed[i] if i < len(fixed) else rest, classes, within)
            for i, item in enumerate(value)
        ]
    elif isinstance(value, dict):
        named, rest, keys = (
            schema.get("properties", {}),
            schema.get("additionalProperties") or {},
            schema.get(KEYS, {}),
        )
        value = {
            restore_key(k, keys, classes): restore(v, named.get(k, rest), classes, within)
            for k, v in value.items()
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
    if cls is None:
        # The result of a function in another process: its class is not here, so one with its fields stands in.
        return dataclasses.make_dataclass(name, list(value))(**value)
    if hasattr(cls, "model_validate"):
        return cls.model_validate(value, by_name=True)
    derived = {field.name for field in getattr(cls, "__dataclass_fields__", {}).values() if not field.init}
    return cls(**{key: item for key, item in value.items() if key not in derived})
