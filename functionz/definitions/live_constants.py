"""Writes source for the values that a live function uses."""

import datetime as dt
import decimal
import enum
import fractions
import logging
import math
import re
import typing
from collections.abc import Callable
from typing import Any

_LITERAL_TYPES = (bool, int, float, complex, str, bytes, range)
# The repr of one of these is a call that makes it again.
_VALUE_TYPES = (dt.date, dt.time, dt.timedelta, decimal.Decimal, fractions.Fraction)
_VALUE_MODULES = ("datetime", "decimal", "fractions")
# A string is matched too, so that dots inside it are not taken for a module's.
_STRING_OR_MODULE_PREFIX = re.compile(r"""(?P<string>'[^']*')|(?:[\w<>]+\.)+(?=[A-Za-z_])""")


class ConstantWriter:
    """Writes values as Python expressions.

    The import statements that the expressions need are added to `imports`. `take_class` is called with each class
    that they name.
    """

    def __init__(self, imports: set[str], take_class: Callable[[type], None]):
        self._imports = imports
        self._take_class = take_class

    def expression(self, value: Any) -> str:
        """Return an expression that makes the value again. Raises ValueError if there is none."""
        value_type = type(value)
        if value_type is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or value_type in _LITERAL_TYPES:
            return repr(value)
        if value_type is dict:
            pairs = [f"{self.expression(key)}: {self.expression(item)}" for key, item in value.items()]
            return "{" + ", ".join(pairs) + "}"
        if value_type in (list, tuple, set, frozenset):
            return self._collection(value)
        if isinstance(value, enum.Enum):
            self._take_class(value_type)
            return f"{value_type.__name__}({self.expression(value.value)})"
        if value_type.__module__ in ("typing", "types") and hasattr(value, "__args__"):
            return self._type_alias(value)
        return self._constructor_call(value)

    def _collection(self, collection: Any) -> str:
        items = [self.expression(item) for item in collection]
        if isinstance(collection, set | frozenset):
            # A set's order changes between runs, and would change the content hash.
            items.sort()
        as_list = f"[{', '.join(items)}]"
        if isinstance(collection, list):
            return as_list
        return f"{type(collection).__name__}({as_list})"

    def _type_alias(self, alias: Any) -> str:
        """Write an alias in quotes and without module names. Annotations are read but never evaluated."""
        self._take_classes_of(alias)
        unqualified = _STRING_OR_MODULE_PREFIX.sub(lambda match: match["string"] or "", repr(alias))
        return repr(unqualified)

    def _take_classes_of(self, alias: Any) -> None:
        for argument in typing.get_args(alias):
            if isinstance(argument, type) and argument.__module__ != "builtins":
                self._take_class(argument)
            self._take_classes_of(argument)

    def _constructor_call(self, value: Any) -> str:
        """Write a value of one of the standard library's types as the call that makes it."""
        module = type(value).__module__
        if isinstance(value, re.Pattern):
            module = "re"
            call = f"compile({value.pattern!r}, {value.flags})"
        elif isinstance(value, logging.Logger):
            module = "logging"
            call = f"getLogger({value.name!r})"
        elif is_plain_namedtuple(value):
            module = "collections"
            defaults = self.expression(list(value._field_defaults.values()))
            call = f"namedtuple({value.__name__!r}, {value._fields!r}, defaults={defaults})"
        elif isinstance(value, _VALUE_TYPES) and module in _VALUE_MODULES:
            # Any other kind of zone would need more than `datetime` to be written down.
            if not isinstance(getattr(value, "tzinfo", None), dt.timezone | None):
                raise ValueError(value)
            call = repr(value).removeprefix("datetime.").replace("datetime.", "_datetime.")
        else:
            raise ValueError(value)
        # Under an alias, because the function may use `datetime` for the class.
        self._imports.add(f"import {module} as _{module}")
        return f"_{module}.{call}"


def is_plain_namedtuple(value: Any) -> bool:
    """Return whether the value is a class that `collections.namedtuple` made, which therefore has no source."""
    is_namedtuple = isinstance(value, type) and value.__bases__ == (tuple,) and hasattr(value, "_fields")
    return is_namedtuple and not vars(value).get("__annotations__")
