"""Converts JSON back to the Python types that a schema declares. Workers share this module."""

import base64
import dataclasses
import datetime as dt
import json
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from importlib import import_module
from itertools import chain, repeat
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

Classes = Mapping[str, Any]
"""A namespace in which the classes that a schema names are looked up."""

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


def python_types(type_names: Iterable[str]) -> set[type]:
    """Return the Python types that values of these JSON types have. 2.0 is not counted as an integer."""
    names = set(type_names)
    return {python_type for python_type, own_names in _JSON_TYPES.items() if not names.isdisjoint(own_names)}


def restore(value: Json, schema: Schema, classes: Classes) -> Any:
    """Rebuild one value, as `Restorer.restore` does. For many values, keep a `Restorer`."""
    return Restorer(schema).restore(value, classes)


class Restorer:
    """Rebuilds the Python values that one schema declares. The schema is read once, and serves any number."""

    def __init__(self, schema: Schema, enclosing: Mapping[str, "Restorer"] | None = None):
        """`enclosing` holds the restorers of the classes around this schema, by the names of the classes."""
        enclosing = enclosing or {}
        type_names = json_types(schema)
        self._takes_text = "string" in type_names
        self._admitted_types = python_types(type_names) if type_names else set(_JSON_TYPES)
        self._choices = schema.get("enum")
        self._required_keys = frozenset(schema.get("required", ()))
        self._python_type = schema.get(TYPE)
        self._class_name = schema.get(CLASS)
        self._refers_to_class = AGAIN in schema
        self._enclosing_class = enclosing.get(schema.get(AGAIN, ""))
        self._number_types: set[str] = set()
        if TYPE not in schema and "enum" not in schema:
            self._number_types = type_names & {"integer", "number"}
        # The class that was last instantiated, and the function that does it.
        self._builder: tuple[object, _Constructor] | None = None

        self._branches = [Restorer(branch, enclosing) for branch in schema.get("anyOf", ())]
        if self._class_name:
            enclosing = {**enclosing, self._class_name: self}
        self._leading_items: list[Restorer] | None = None
        if "prefixItems" in schema:
            self._leading_items = [Restorer(item, enclosing) for item in schema["prefixItems"]]
        self._items = _restorer_or_none(schema.get("items"), enclosing)
        self._fields = {name: Restorer(one, enclosing) for name, one in schema.get("properties", {}).items()}
        self._other_fields = _restorer_or_none(schema.get("additionalProperties"), enclosing)
        self._takes_other_fields = schema.get("additionalProperties") is not False
        self._keys = _restorer_or_none(schema.get(KEYS), {})

        # For a value of one of these types, the answer is known without a look at the value.
        self._unchanged_types = frozenset(filter(self._never_changes, _JSON_TYPES))
        self._fitting_types = frozenset(filter(self._always_fits, _JSON_TYPES))

    def restore(self, value: Any, classes: Classes) -> Any:
        """Return the Python value for a JSON value. One that does not fit the schema is left as it is.

        `classes` holds the classes that the function's source defines. A list or a dictionary in which nothing
        changes may be returned itself, and not a copy. Raises one of `NOT_RESTORABLE`.
        """
        value_type = type(value)
        if value_type in self._unchanged_types:
            return value
        if self._enclosing_class:
            return self._enclosing_class.restore(value, classes)

        if self._number_types and (value_type is int or value_type is float):
            # JSON does not tell 2 from 2.0, so the schema decides, unless it takes both.
            if "number" not in self._number_types:
                if value == int(value):
                    value = int(value)
            elif abs(value) <= _MAX_EXACT_FLOAT:
                value = float(value)

        for branch in self._branches:
            if branch._fits_deeply(value):
                try:
                    return branch.restore(value, classes)
                except NOT_RESTORABLE:
                    continue
        if not self._fits(value):
            return value

        if value_type is list:
            value = self._restore_list(value, classes)
        elif value_type is dict:
            value = self._restore_dict(value, classes)

        if self._python_type:
            construct = SCALARS.get(self._python_type) or _CONTAINERS[self._python_type]
            return construct(value)
        if self._class_name:
            return self._instantiate(self._class_name, value, classes)
        return value

    def restore_key(self, key: str, classes: Classes) -> Any:
        """Rebuild a dictionary's key, which JSON turned into text. Raises ValueError if it does not fit."""
        value = key if self._takes_text else json.loads(key)
        if not self._fits(value):
            raise ValueError(f"{key!r} is not of the declared type")
        return self.restore(value, classes)

    def _restore_list(self, items: list[Json], classes: Classes) -> list[Any]:
        if self._leading_items:
            restorers = chain(self._leading_items, repeat(self._items or _ANYTHING))
            return [restorer.restore(item, classes) for item, restorer in zip(items, restorers, strict=False)]
        if self._items is None or self._items._unchanged_types.issuperset(map(type, items)):
            return items
        restore_item = self._items.restore
        return [restore_item(item, classes) for item in items]

    def _restore_dict(self, items: dict[str, Json], classes: Classes) -> dict[Any, Any]:
        other_fields = self._other_fields or _ANYTHING
        if not self._keys:
            for key, item in items.items():
                if type(item) not in self._fields.get(key, other_fields)._unchanged_types:
                    break
            else:
                return items

        restored = {}
        for key, item in items.items():
            restored_key = self._keys.restore_key(key, classes) if self._keys else key
            restored[restored_key] = self._fields.get(key, other_fields).restore(item, classes)
        return restored

    def _instantiate(self, class_name: str, value: object, classes: Classes) -> object:
        """Make an enum's member from its value, or an instance of any other class from its fields."""
        cls = classes.get(class_name)
        if not isinstance(value, dict):
            return cls(value) if cls else value
        if cls is None:
            # The result of a function in another process: its class is not here, so one with its fields stands in.
            stand_in = dataclasses.make_dataclass(class_name, list(value))
            return stand_in(**value)
        if self._builder is None or self._builder[0] is not cls:
            self._builder = (cls, _builder_of(cls))
        _, build = self._builder
        return build(value)

    def _fits(self, value: Json) -> bool:
        """Return whether the value has the schema's type, choices and required keys. Its items are not checked."""
        if type(value) not in self._admitted_types:
            return False
        if self._choices is not None:
            return value in self._choices
        if type(value) is dict and self._required_keys:
            return value.keys() >= self._required_keys
        return True

    def _fits_deeply(self, value: Json) -> bool:
        """Return whether this branch of a union is the one for the value. Items and fields tell alike ones apart."""
        if self._branches:
            return any(branch._fits_deeply(value) for branch in self._branches)
        if not self._fits(value):
            return False
        if type(value) is list:
            return self._items_fit(value)
        if type(value) is dict:
            return self._fields_fit(value)
        return True

    def _items_fit(self, items: list[Json]) -> bool:
        if self._leading_items is not None:
            if len(items) != len(self._leading_items):
                return False
            return all(map(Restorer._fits_deeply, self._leading_items, items))
        if self._items is None or self._items._fitting_types.issuperset(map(type, items)):
            return True
        return all(map(self._items._fits_deeply, items))

    def _fields_fit(self, items: dict[str, Json]) -> bool:
        if not self._takes_other_fields and not items.keys() <= self._fields.keys():
            return False
        other_fields = self._other_fields or _ANYTHING
        for key, item in items.items():
            restorer = self._fields.get(key, other_fields)
            if type(item) not in restorer._fitting_types and not restorer._fits_deeply(item):
                return False
        return True

    def _never_changes(self, value_type: type) -> bool:
        """Return True only if `restore` gives back every value of this type as it is."""
        if self._refers_to_class:
            return self._enclosing_class is None
        if value_type in (int, float) and self._number_types:
            if self._number_types == {"integer", "number"}:
                return True
            is_declared_type = (value_type is int) == ("integer" in self._number_types)
            if not is_declared_type:
                return False
        if any(value_type not in branch._unchanged_types for branch in self._branches):
            return False
        if value_type not in self._admitted_types:
            return True
        return not (self._python_type or self._class_name or self._describes_members_of(value_type))

    def _always_fits(self, value_type: type) -> bool:
        """Return True only if `_fits_deeply` holds for every value of this type."""
        if self._branches:
            return any(value_type in branch._fitting_types for branch in self._branches)
        is_scalar = value_type not in (list, dict)
        return is_scalar and value_type in self._admitted_types and self._choices is None

    def _describes_members_of(self, value_type: type) -> bool:
        if value_type is list:
            return bool(self._leading_items or self._items)
        if value_type is dict:
            return bool(self._fields or self._other_fields or self._keys)
        return False


def _restorer_or_none(schema: Schema | None, enclosing: Mapping[str, Restorer]) -> Restorer | None:
    """Return None for a schema that is absent, or that says nothing."""
    return Restorer(schema, enclosing) if schema else None


def _builder_of(cls: Any) -> _Constructor:
    """Return a function that makes an instance of the class from a dictionary of its fields."""
    if hasattr(cls, "model_validate"):
        return lambda fields: cls.model_validate(fields, by_name=True)
    dataclass_fields = getattr(cls, "__dataclass_fields__", {}).values()
    computed_names = {field.name for field in dataclass_fields if not field.init}
    if not computed_names:
        return lambda fields: cls(**fields)
    return lambda fields: cls(**{name: item for name, item in fields.items() if name not in computed_names})


_ANYTHING = Restorer({})
