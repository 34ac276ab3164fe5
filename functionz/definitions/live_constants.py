"""Source for the values that a live function uses."""

import datetime as dt
import decimal
import enum
import fractions
import logging
import re
import typing
from collections.abc import Callable
from typing import Any

_VALUE_TYPES = (dt.date, dt.time, dt.timedelta, decimal.Decimal, fractions.Fraction)


class Constants:
    """`imports` gathers what the expressions need. `take_class` is given each class that they name."""

    def __init__(self, imports: set[str], take_class: Callable[[type], None]):
        self._imports = imports
        self._take_class = take_class

    def expression(self, value: Any) -> str:
        """Raises ValueError for a value that cannot be written down."""
        kind = type(value)
        if kind is float and repr(value) in ("inf", "-inf", "nan"):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, complex, str, bytes, range):
            return repr(value)
        if kind is dict:
            pairs = (f"{self.expression(key)}: {self.expression(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if kind in (list, tuple, set, frozenset):
            items = [self.expression(item) for item in value]
            # Sorted, because a set's order changes between runs and would change the content hash.
            listed = f"[{', '.join(items if kind in (list, tuple) else sorted(items))}]"
            return listed if kind is list else f"{kind.__name__}({listed})"
        if isinstance(value, enum.Enum):
            self._take_class(kind)
            return f"{kind.__name__}({self.expression(value.value)})"
        if kind.__module__ in ("typing", "types") and hasattr(value, "__args__"):
            self._take_classes_of(value)
            # A type alias, in quotes and without module names: annotations are read but never evaluated.
            return repr(
                re.sub(r"""('[^']*')|(?:[\w<>]+\.)+(?=[A-Za-z_])""", lambda m: m[1] or "", repr(value))
            )
        return self._constructed(value)

    def _take_classes_of(self, alias: Any) -> None:
        for part in typing.get_args(alias):
            if isinstance(part, type) and part.__module__ != "builtins":
                self._take_class(part)
            self._take_classes_of(part)

    def _constructed(self, value: Any) -> str:
        module = type(value).__module__
        if isinstance(value, re.Pattern):
            module, call = "re", f"compile({value.pattern!r}, {value.flags})"
        elif isinstance(value, logging.Logger):
            module, call = "logging", f"getLogger({value.name!r})"
        elif is_plain_namedtuple(value):
            defaults = self.expression(list(value._field_defaults.values()))
            module, call = (
                "collections",
                f"namedtuple({value.__name__!r}, {value._fields!r}, defaults={defaults})",
            )
        elif isinstance(value, _VALUE_TYPES) and module in ("datetime", "decimal", "fractions"):
            if not isinstance(getattr(value, "tzinfo", None), dt.timezone | None):
                raise ValueError(value)
            call = repr(value).removeprefix("datetime.").replace("datetime.", "_datetime.")
        else:
            raise ValueError(value)
        # Under an alias, because the function may use `datetime` for the class.
        self._imports.add(f"import {module} as _{module}")
        return f"_{module}.{call}"


def is_plain_namedtuple(value: Any) -> bool:
    made_by_call = isinstance(value, type) and value.__bases__ == (tuple,) and hasattr(value, "_fields")
    return made_by_call and not vars(value).get("__annotations__")
