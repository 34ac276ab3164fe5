"""Converts JSON back to the Python types that a schema declares. Workers share this module."""

import base64
import dataclasses
import datetime as dt
import json
from collections.abc import AsyncIterator, Callable, Mapping
from importlib import import_module
from typing import Any

from functionz.values.json_form import Json, Schema

TYPE = "x-python-type"
"""Our schema keyword for the Python type to rebuild, such as `date` or `set`."""
CLASS = "x-python-class"
"""Our schema keyword for a class that the function's source defines."""
KEYS = "x-python-keys"
"""Our schema keyword for the schema of a dictionary's keys."""
AGAIN = "x-python-again"
"""Our schema keyword that stands, within a class's schema, for that whole schema."""
ANNOTATION = "x-python-annotation"
"""Our schema keyword for the annotation of a parameter that pydantic is to validate, in the worker."""
UNCHECKED = "x-python-unchecked"
"""Our schema keyword for a parameter whose schema only describes it, because pydantic may take other values too."""

NOT_RESTORABLE = (ValueError, TypeError, ArithmeticError)
"""What a constructor raises for a value that it cannot take."""

_Constructor = Callable[[Any], object]
# A float holds every integer up to this one exactly.
_MAX_EXACT_FLOAT = 2**53


def _lazy_constructor(module: str, name: str) -> _Constructor:
    """Return a constructor that imports its module only when it is used."""

    def construct(value: Json) -> object:
        return getattr(import_module(module), name)(value)

    return construct


def _decimal(value: Json) -> object:
    from decimal import Decimal

    # Through text, so that 0.1 does not become 0.1000000000000000055.
    return Decimal(str(value))


async def _iterate_asynchronously(items: list[object]) -> AsyncIterator[object]:
    for item in items:
        yield item


SCALARS: dict[str, _Constructor] = {
    "datetime": dt.datetime.fromisoformat,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": lambda seconds: dt.timedelta(seconds=seconds),
    "bytes": lambda text: base64.b64decode(text, validate=True),
    "Decimal": _decimal,
    "Fraction": _lazy_constructor("fractions", "Fraction"),
    "UUID": _lazy_constructor("uuid", "UUID"),
    "Path": _lazy_constructor("pathlib", "Path"),
}
"""The constructors of the Python types whose JSON form is a string or a number."""
_CONTAINERS: dict[str, _Constructor] = {
    "set": set,
    "frozenset": frozenset,
    "tuple": tuple,
    "iterator": iter,
    "async iterator": _iterate_asynchronously,
    "complex": lambda parts: complex(*parts),
    "ndarray": _lazy_constructor("numpy", "array"),
    "DataFrame": _lazy_constructor("pandas", "DataFrame"),
    "Series": _lazy_constructor("pandas", "Series"),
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


def json_types(schema: Schema) -> set[str]:
    """Return the JSON types that the schema admits. An empty set means that it admits any."""
    if "anyOf" in schema:
        names: set[str] = set()
        for branch in schema["anyOf"]:
            names |= json_types(branch)
        return names
    declared = schema.get("type", [])
    return {declared} if isinstance(declared, str) else set(declared)


def restore(
    value: Json, schema: Schema, classes: Mapping[str, Any], enclosing: tuple[Schema, ...] = ()
) -> Any:
    """Rebuild the Python value that the schema declares. A value that does not fit it is left as it is.

    `classes` holds the classes that the function's source defines. `enclosing` holds the schemas of the classes
    around this value, the innermost first.
    """
    if AGAIN in schema:
        schema = _enclosing_schema(schema[AGAIN], enclosing)

    if (type(value) is int or type(value) is float) and TYPE not in schema and "enum" not in schema:
        # JSON does not tell 2 from 2.0, so the schema decides, unless it takes both.
        numeric_types = json_types(schema) & {"integer", "number"}
        if numeric_types == {"integer"} and value == int(value):
            value = int(value)
        elif numeric_types == {"number"} and abs(value) <= _MAX_EXACT_FLOAT:
            value = float(value)
        elif numeric_types == {"integer", "number"}:
            return value

    for branch in schema.get("anyOf", ()):
        if _fits_branch(value, branch):
            try:
                return restore(value, branch, classes, enclosing)
            except NOT_RESTORABLE:
                continue
    if not schema or not _fits(value, schema):
        return value

    if CLASS in schema:
        enclosing = (schema, *enclosing)
    restored: object = value
    if isinstance(value, list):
        restored = _restore_list(value, schema, classes, enclosing)
    elif isinstance(value, dict):
        restored = _restore_dict(value, schema, classes, enclosing)

    if TYPE in schema:
        construct = SCALARS.get(schema[TYPE]) or _CONTAINERS[schema[TYPE]]
        return construct(restored)
    if CLASS in schema:
        return _instantiate(schema[CLASS], restored, classes)
    return restored


def restore_key(key: str, schema: Schema, classes: Mapping[str, Any]) -> Any:
    """Rebuild a dictionary's key, which JSON turned into text. Raises ValueError if it does not fit."""
    if not schema:
        return key
    value = key if "string" in json_types(schema) else json.loads(key)
    if not _fits(value, schema):
        raise ValueError(f"{key!r} is not of the declared type")
    return restore(value, schema, classes)


def _enclosing_schema(class_name: str, enclosing: tuple[Schema, ...]) -> Schema:
    for schema in enclosing:
        if schema[CLASS] == class_name:
            return schema
    return {}


def _fits(value: Json, schema: Schema) -> bool:
    """Return whether the value has the schema's type, choices and required keys. Its items are not checked."""
    types = json_types(schema)
    if types and types.isdisjoint(_JSON_TYPES[type(value)]):
        return False
    if "enum" in schema:
        return value in schema["enum"]
    if isinstance(value, dict):
        return all(key in value for key in schema.get("required", ()))
    return True


def _fits_branch(value: Json, branch: Schema) -> bool:
    """Return whether a branch of a union is the one for this value. Items and fields tell alike ones apart."""
    if "anyOf" in branch:
        return any(_fits_branch(value, option) for option in branch["anyOf"])
    if not _fits(value, branch):
        return False
    if isinstance(value, list) and "prefixItems" in branch:
        item_schemas = branch["prefixItems"]
        return len(value) == len(item_schemas) and all(map(_fits_branch, value, item_schemas))
    if isinstance(value, list) and "items" in branch:
        return all(_fits_branch(item, branch["items"]) for item in value)
    if isinstance(value, dict):
        fields = branch.get("properties", {})
        other_fields = branch.get("additionalProperties", {})
        if other_fields is False:
            return all(key in fields and _fits_branch(item, fields[key]) for key, item in value.items())
        return all(_fits_branch(item, fields.get(key, other_fields)) for key, item in value.items())
    return True


def _restore_list(
    items: list[Json], schema: Schema, classes: Mapping[str, Any], enclosing: tuple[Schema, ...]
) -> list[object]:
    leading_schemas = schema.get("prefixItems", ())
    default_schema = schema.get("items", {})
    restored = []
    for index, item in enumerate(items):
        item_schema = leading_schemas[index] if index < len(leading_schemas) else default_schema
        restored.append(restore(item, item_schema, classes, enclosing))
    return restored


def _restore_dict(
    items: dict[str, Json], schema: Schema, classes: Mapping[str, Any], enclosing: tuple[Schema, ...]
) -> dict[object, object]:
    property_schemas = schema.get("properties", {})
    default_schema = schema.get("additionalProperties") or {}
    key_schema = schema.get(KEYS, {})
    restored = {}
    for key, item in items.items():
        restored_key = restore_key(key, key_schema, classes)
        item_schema = property_schemas.get(key, default_schema)
        restored[restored_key] = restore(item, item_schema, classes, enclosing)
    return restored


def _instantiate(class_name: str, value: object, classes: Mapping[str, Any]) -> object:
    """Make an enum's member from its value, or an instance of any other class from its fields."""
    cls = classes.get(class_name)
    if not isinstance(value, dict):
        return cls(value) if cls else value
    if cls is None:
        # The result of a function in another process: its class is not here, so one with its fields stands in.
        stand_in = dataclasses.make_dataclass(class_name, list(value))
        return stand_in(**value)
    if hasattr(cls, "model_validate"):
        return cls.model_validate(value, by_name=True)
    dataclass_fields = getattr(cls, "__dataclass_fields__", {}).values()
    computed_names = {field.name for field in dataclass_fields if not field.init}
    arguments = {name: item for name, item in value.items() if name not in computed_names}
    return cls(**arguments)
