"""Brings an amount into the unit that a parameter takes, and refuses wherever that would need a guess."""

import functools
import re
from collections.abc import Iterable
from typing import Any

from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.growth.arguments.amounts import SCALES, Amount
from functionz.growth.arguments.units import (
    is_known,
    kind_of,
    nearest_unit,
    parameter_unit,
    tokenise,
    unit_spelt,
    units_in,
)
from functionz.search.keywords import spaced
from functionz.values.python_form import json_types

_MENTIONS_CHANGE = re.compile(
    r"\b(ris[ei]|rose|raise|drop|fall|fell|chang|differ|delta|increas|decreas|offset|by\b)"
)
_MASS_WORDS = {"weight", "mass", "kg", "kilograms", "grams", "lb", "lbs"}
_MONEY_WORDS = {"cost", "costs", "price", "pay", "paid", "spend", "spent", "worth"}
_LENGTH_WORDS = {"length", "width", "height", "depth", "distance", "radius", "diameter", "side"}
# These change the number as often as they name its unit, as in 10K, the 1990s and 5 squared.
_SELDOM_UNITS = ("K", "s", "squared", "cubed", "century")
_CALENDAR_UNITS = {"month", "year"}
# Fewer than a float has, so that a conversion's rounding error is dropped.
_SIGNIFICANT_DIGITS = 12


class Converter:
    """Gives the value that one parameter takes for each amount in a request."""

    def __init__(self, definition: Definition, name: str, text: str):
        """`name` is the parameter's, and `text` is the request's words."""
        self._definition = definition
        self._name = name
        self._schemas = definition.input_schema["properties"]
        self._unit = parameter_unit(name, self._schemas[name])
        self._units_of_parameters = {parameter_unit(other, schema) for other, schema in self._schemas.items()}
        self._units_of_parameters.discard(None)
        # A function that is told the unit does its own converting.
        self._has_unit_parameter = any(
            re.search(r"\bunits?$", spaced(other).lower()) for other in self._schemas
        )

        description = self._schemas[name].get("description", "")
        self._about_parameter = f"{spaced(name).lower()} {description}".strip()
        about_function = f"{self._about_parameter} {spaced(definition.name)} {definition.description}"
        self._function_words = set(tokenise(about_function.lower()))
        self._function_units = units_in(about_function) - {"degree"}

        self._request_words = set(tokenise(text.lower()))
        self._request_units = units_in(text)
        self._may_be_difference = bool(_MENTIONS_CHANGE.search(f"{about_function} {text}".lower()))

    def value_of(self, amount: Amount) -> float | None:
        """Return the amount in the parameter's unit, or None if that is not certain."""
        parts_without_parameter = amount.parts - self._units_of_parameters
        if amount.value is None or parts_without_parameter:
            return None
        # For a parameter that is "in thousands", the words may give either form.
        if self._unit in SCALES:
            return None
        if amount.unit is None or self._is_as_good_as_unitless(amount):
            return None if self.has_rival_unit() else amount.value
        if amount.unit == self._unit:
            return amount.value

        if self._unit is None and amount.unit == "percent":
            return self._percentage_as_in_examples(amount.value)
        kind = kind_of(amount.unit)
        # "In degrees" names no temperature scale.
        if self._unit is None or (self._unit == "degree" and kind == "temperature"):
            if self._may_take_as_stated(amount.unit, spelling=amount.after[0]):
                return amount.value
            return None

        has_fixed_rate = kind == kind_of(self._unit) and kind not in (None, "money")
        if not has_fixed_rate or amount.parts or self._has_unit_parameter:
            return None
        return self._convert(amount.value, from_unit=amount.unit, to_unit=self._unit)

    def has_rival_unit(self) -> bool:
        """Return whether a number with no unit may be in another one than the parameter's: "from 5 to 10 km"."""
        other_units = self._request_units - self._function_units - {self._unit}
        return _shares_kind(self._unit, other_units)

    def _is_as_good_as_unitless(self, amount: Amount) -> bool:
        """Return whether the word after the number says no more than the parameter does."""
        if amount.unit == "degree":
            return kind_of(self._unit) in ("temperature", None)
        if is_known(amount.unit):
            return False
        word = amount.after[0]
        if word in spaced(self._name).lower().split():
            return True
        is_one_word = amount.unit in (word, word.removesuffix("s"))
        is_like_own_unit = is_known(self._unit) and nearest_unit(word) == self._unit
        # Megabits are very like megabytes, but Pint knows them for another unit.
        return is_one_word and is_like_own_unit and word.lower() not in _pint_registry()

    def _percentage_as_in_examples(self, percentage: float) -> float | None:
        """Return it as a fraction or as a percentage, whichever the parameter's examples look like."""
        sizes = []
        for example in self._definition.examples:
            if example.raises:
                continue
            value = by_name(self._definition, example.args, example.kwargs).get(self._name)
            if isinstance(value, int | float) and value != 0:
                sizes.append(abs(value))
        if not sizes:
            return None
        unit = "dimensionless" if max(sizes) < 1 else "percent"
        return self._convert(percentage, from_unit="percent", to_unit=unit)

    def _may_take_as_stated(self, unit: str, spelling: str) -> bool:
        """Return whether a parameter that names no unit may take an amount in this one."""
        # As "squared" is for a function that squares.
        is_functions_own_word = not is_known(unit) and spelling.removesuffix("d") in self._function_words
        if self._has_unit_parameter or unit in self._function_units or is_functions_own_word:
            return True
        may_be_millions = spelling == "m" and self._function_words.isdisjoint(_LENGTH_WORDS)
        if spelling in _SELDOM_UNITS or may_be_millions:
            return False
        if len(self._schemas) == 1:
            return not self._function_units

        other_units = set(self._function_units)
        # Where text is taken, the request's other units may be arguments: "100 dollars to euros".
        takes_text = any("string" in json_types(schema) for schema in self._schemas.values())
        if not takes_text:
            other_units |= self._request_units
        return not _shares_kind(unit, other_units - {unit})

    def _convert(self, value: float, *, from_unit: str, to_unit: str) -> float | None:
        units = {from_unit, to_unit}
        if "pound" in units and not self._pounds_are_weight():
            return None
        if kind_of(to_unit) == "temperature" and not self._is_temperature_level():
            return None
        # A year is twelve months, but neither is a fixed number of days.
        if len(units & _CALENDAR_UNITS) == 1:
            return None
        converted = _pint_registry().Quantity(value, from_unit).m_as(to_unit)
        rounded = float(f"{converted:.{_SIGNIFICANT_DIGITS}g}")
        return int(rounded) if rounded.is_integer() else rounded

    def _pounds_are_weight(self) -> bool:
        return bool(self._function_words & _MASS_WORDS) and self._request_words.isdisjoint(_MONEY_WORDS)

    def _is_temperature_level(self) -> bool:
        """Return whether it is surely no difference of temperatures, which converts in another way."""
        if self._may_be_difference:
            return False
        is_named_for_a_unit = unit_spelt(self._about_parameter) is not None
        return is_named_for_a_unit or bool(re.search(r"\btemp(erature)?\b", self._about_parameter.lower()))


def _shares_kind(unit: str | None, other_units: Iterable[str]) -> bool:
    return any(kind_of(other) == kind_of(unit) for other in other_units)


@functools.cache
def _pint_registry() -> Any:
    """Load Pint, which is slow, only when it is first needed."""
    import pint

    return pint.UnitRegistry()
