"""Brings an amount into the unit that a parameter takes, and refuses wherever that would need a guess."""

import functools
import re
from typing import Any

from functionz.growth.arguments.amounts import SCALES, Amount
from functionz.growth.arguments.units import KINDS, known_unit, parameter_unit, split, units_in
from functionz.search.words import spaced
from functionz.spec.arguments import by_name
from functionz.spec.definition import Definition
from functionz.spec.restore import json_types

_CHANGE = re.compile(r"\b(ris[ei]|rose|raise|drop|fall|fell|chang|differ|delta|increas|decreas|offset|by\b)")
_MASS = {"weight", "mass", "kg", "kilograms", "grams", "lb", "lbs"}
_MONEY = {"cost", "costs", "price", "pay", "paid", "spend", "spent", "worth"}
_LENGTH = {"length", "width", "height", "depth", "distance", "radius", "diameter", "side"}


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _share_in_examples(definition: Definition, name: str) -> str | None:
    """Whether the parameter's examples look like percentages or like fractions, as a unit."""
    given = [by_name(definition, one.args, one.kwargs).get(name) for one in definition.examples]
    sizes = [abs(value) for value in given if isinstance(value, int | float) and value]
    if not sizes:
        return None
    return "dimensionless" if max(sizes) < 1 else "percent"


class Converter:
    """Gives the value that one parameter takes for each amount in a request."""

    def __init__(self, definition: Definition, name: str, text: str):
        self._schemas = definition.input_schema["properties"]
        self._name = spaced(name).lower()
        self._unit = parameter_unit(name, self._schemas[name])
        self._share = _share_in_examples(definition, name)
        self._all_units = {parameter_unit(other, schema) for other, schema in self._schemas.items()} - {None}
        # A function that is told the unit does its own converting.
        self._is_told_unit = any(re.search(r"\bunits?$", spaced(other).lower()) for other in self._schemas)
        parameter = f"{self._name} {self._schemas[name].get('description', '')}".strip()
        function = f"{parameter} {spaced(definition.name)} {definition.description}"
        self._words = set(split(function.lower()))
        self._function_units = units_in(function) - {"degree"}
        self._request_units = units_in(text)
        # A difference of temperatures converts otherwise than a level, and pounds may be money.
        names_temperature = known_unit(parameter) or re.search(r"\btemp(erature)?\b", parameter.lower())
        self._is_level = names_temperature and not _CHANGE.search(f"{function} {text}".lower())
        self._is_weight = self._words & _MASS and _MONEY.isdisjoint(split(text.lower()))

    def has_rival_unit(self) -> bool:
        """Whether a number without a unit may be in another than the parameter's: "from 5 to 10 km"."""
        others = self._request_units - self._function_units - {self._unit}
        return KINDS.get(self._unit) in map(KINDS.get, others)

    def value_of(self, amount: Amount) -> float | None:
        """The amount in the parameter's unit, or None if that is not certain."""
        kind = KINDS.get(amount.unit)
        if amount.value is None or amount.parts - self._all_units or self._unit in SCALES:
            return None
        is_own_word = kind is None and amount.after[0] in self._name.split()
        is_bare_degrees = amount.unit == "degree" and KINDS.get(self._unit) in ("temperature", None)
        if amount.unit is None or is_own_word or is_bare_degrees:
            return None if self.has_rival_unit() else amount.value
        if amount.unit == self._unit:
            return amount.value
        if self._unit is None and amount.unit == "percent":
            return self._convert(amount.value, "percent", self._share) if self._share else None
        if self._unit is None or (self._unit == "degree" and kind == "temperature"):
            return amount.value if self._may_take(amount.unit, amount.after[0]) else None
        if kind != KINDS.get(self._unit) or kind in (None, "money") or amount.parts or self._is_told_unit:
            return None
        return self._convert(amount.value, amount.unit, self._unit)

    def _may_take(self, unit: str, spelling: str) -> bool:
        """Whether a parameter that names no unit may take an amount in this one."""
        is_own_word = unit not in KINDS and spelling.removesuffix("d") in self._words
        if self._is_told_unit or unit in self._function_units or is_own_word:
            return True
        # 5m may be millions, 10K thousands, and the 1990s are no seconds.
        if spelling in ("K", "s", "squared", "cubed", "century") or (
            spelling == "m" and not self._words & _LENGTH
        ):
            return False
        if len(self._schemas) == 1:
            return not self._function_units
        others = self._function_units
        # Where text is taken, the request's other units may be arguments: "100 dollars to euros".
        if not any("string" in json_types(schema) for schema in self._schemas.values()):
            others = others | self._request_units
        return KINDS.get(unit) not in map(KINDS.get, others - {unit})

    def _convert(self, value: float, stated: str, wanted: str) -> float | None:
        if "pound" in (stated, wanted) and not self._is_weight:
            return None
        if KINDS[wanted] == "temperature" and not self._is_level:
            return None
        # A year is twelve months, but neither is a fixed number of days.
        if len({stated, wanted} & {"month", "year"}) == 1:
            return None
        converted = float(f"{_registry().Quantity(value, stated).m_as(wanted):.12g}")
        return int(converted) if converted.is_integer() else converted
