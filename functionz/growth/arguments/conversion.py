"""Brings an amount into the unit that a parameter takes, and refuses wherever that would need a guess."""

import functools
import re
from typing import Any

from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.growth.arguments.amounts import SCALES, Amount
from functionz.growth.arguments.units import KINDS, known_unit, nearest_unit, parameter_unit, split, units_in
from functionz.search.keywords import spaced
from functionz.values.python_form import json_types

_CHANGE = re.compile(r"\b(ris[ei]|rose|raise|drop|fall|fell|chang|differ|delta|increas|decreas|offset|by\b)")
_MASS = {"weight", "mass", "kg", "kilograms", "grams", "lb", "lbs"}
_MONEY = {"cost", "costs", "price", "pay", "paid", "spend", "spent", "worth"}
_LENGTH = {"length", "width", "height", "depth", "distance", "radius", "diameter", "side"}
# These change the number as often as they name its unit, as in 10K, the 1990s and 5 squared.
_SELDOM_UNITS = ("K", "s", "squared", "cubed", "century")


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


class Converter:
    """Gives the value that one parameter takes for each amount in a request."""

    def __init__(self, definition: Definition, name: str, text: str):
        self._definition = definition
        self._name = name
        self._schemas = definition.input_schema["properties"]
        self._unit = parameter_unit(name, self._schemas[name])
        self._units_of_parameters = {parameter_unit(*parameter) for parameter in self._schemas.items()} - {
            None
        }
        # A function that is told the unit does its own converting.
        self._is_told_unit = any(re.search(r"\bunits?$", spaced(other).lower()) for other in self._schemas)

        self._about_parameter = f"{spaced(name).lower()} {self._schemas[name].get('description', '')}".strip()
        self._about_function = f"{self._about_parameter} {spaced(definition.name)} {definition.description}"
        self._function_words = set(split(self._about_function.lower()))
        self._function_units = units_in(self._about_function) - {"degree"}

        self._request_words = set(split(text.lower()))
        self._request_units = units_in(text)
        self._may_be_difference = _CHANGE.search(f"{self._about_function} {text}".lower())

    def has_rival_unit(self) -> bool:
        """Whether a number without a unit may be in another unit than the parameter's: "from 5 to 10 km"."""
        others = self._request_units - self._function_units - {self._unit}
        return KINDS.get(self._unit) in map(KINDS.get, others)

    def value_of(self, amount: Amount) -> float | None:
        """The amount in the parameter's unit, or None if that is not certain."""
        has_parts_without_parameter = amount.parts - self._units_of_parameters
        if amount.value is None or has_parts_without_parameter or self._unit in SCALES:
            return None
        if amount.unit is None or self._is_bare(amount):
            return None if self.has_rival_unit() else amount.value
        if amount.unit == self._unit:
            return amount.value

        kind = KINDS.get(amount.unit)
        if self._unit is None and amount.unit == "percent":
            share = self._share_in_examples()
            return self._convert(amount.value, "percent", share) if share else None
        if self._unit is None or (self._unit == "degree" and kind == "temperature"):
            return amount.value if self._may_take(amount.unit, amount.after[0]) else None

        has_fixed_rate = kind == KINDS.get(self._unit) and kind not in (None, "money")
        if not has_fixed_rate or amount.parts or self._is_told_unit:
            return None
        return self._convert(amount.value, amount.unit, self._unit)

    def _is_bare(self, amount: Amount) -> bool:
        """Whether the word after the number says no more than the parameter does."""
        if amount.unit == "degree":
            return KINDS.get(self._unit) in ("temperature", None)
        if amount.unit in KINDS:
            return False
        word = amount.after[0]
        if word in spaced(self._name).lower().split():
            return True
        is_one_word = amount.unit in (word, word.removesuffix("s"))
        is_like_own_unit = self._unit in KINDS and nearest_unit(word) == self._unit
        # Megabits are very like megabytes, but Pint knows them for another unit.
        return is_one_word and is_like_own_unit and word.lower() not in _registry()

    def _share_in_examples(self) -> str | None:
        """Pint's unit for fractions or for percentages, whichever the parameter's examples look like."""
        examples = [by_name(self._definition, one.args, one.kwargs) for one in self._definition.examples]
        given = [arguments.get(self._name) for arguments in examples]
        sizes = [abs(value) for value in given if isinstance(value, int | float) and value]
        if not sizes:
            return None
        return "dimensionless" if max(sizes) < 1 else "percent"

    def _may_take(self, unit: str, spelling: str) -> bool:
        """Whether a parameter that names no unit may take an amount in this one."""
        is_own_word = unit not in KINDS and spelling.removesuffix("d") in self._function_words
        if self._is_told_unit or unit in self._function_units or is_own_word:
            return True
        may_be_millions = spelling == "m" and self._function_words.isdisjoint(_LENGTH)
        if spelling in _SELDOM_UNITS or may_be_millions:
            return False
        if len(self._schemas) == 1:
            return not self._function_units
        others = self._function_units
        # Where text is taken, the request's other units may be arguments: "100 dollars to euros".
        if not any("string" in json_types(schema) for schema in self._schemas.values()):
            others = others | self._request_units
        return KINDS.get(unit) not in map(KINDS.get, others - {unit})

    def _convert(self, value: float, stated: str, wanted: str) -> float | None:
        if "pound" in (stated, wanted) and not self._pounds_are_weight():
            return None
        if KINDS[wanted] == "temperature" and not self._is_temperature_level():
            return None
        # A year is twelve months, but neither is a fixed number of days.
        if len({stated, wanted} & {"month", "year"}) == 1:
            return None
        converted = float(f"{_registry().Quantity(value, stated).m_as(wanted):.12g}")
        return int(converted) if converted.is_integer() else converted

    def _pounds_are_weight(self) -> bool:
        return bool(self._function_words & _MASS) and self._request_words.isdisjoint(_MONEY)

    def _is_temperature_level(self) -> bool:
        """Whether it is surely no difference of temperatures, which converts in another way."""
        about = self._about_parameter
        names_temperature = known_unit(about) or re.search(r"\btemp(erature)?\b", about.lower())
        return bool(names_temperature) and not self._may_be_difference
