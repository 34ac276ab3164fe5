"""Checks a model's value for a parameter against the words of the request."""

import datetime as dt
import re
import time
from collections import defaultdict
from contextlib import suppress

from functionz.definitions.definition import Definition
from functionz.growth.arguments.amounts import Amount, find_amounts
from functionz.growth.arguments.conversion import Converter
from functionz.growth.arguments.units import unit_spelt, units_in
from functionz.search.keywords import spaced
from functionz.values.json_form import Json, Schema
from functionz.values.python_form import json_types

# The zero of "01", the ending of "1st", and those of "reversing", "reversed" and "reverses".
_AFFIX = re.compile(r"^0(?=\d$)|(?<=\d)(st|nd|rd|th)$|(?<=\D{3})(ing|e[sd]?|s)$")
_QUOTED_NUMBER = re.compile(r"""(["'])([-\d.]++)\1""")
_DATE_FORMATS = ("%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y")
_MONTHS_IN_A_YEAR = 12
# A much larger integer could not be formatted as a float.
_NUMBER_BOUND = 1e300
# A word of a parameter's name is mentioned if a word of the request begins with this much of it.
_MENTION_CHARS = 5

_ValuesByOffer = dict[float | str | None, set[float | None]]


class Grounding:
    """Checks what a model offers for one parameter, and gives back only what the request's words state."""

    def __init__(self, definition: Definition, name: str, text: str):
        """`name` is the parameter's, and `text` is the request's words."""
        self._text = text
        stems = _stems(text)
        self._stems = set(stems)
        # Every stem has a space on both sides.
        self._stemmed_text = " ".join(["", *stems, ""])
        self._description = definition.input_schema["properties"][name].get("description", "")

        amounts = find_amounts(_QUOTED_NUMBER.sub(r"\2", text))
        self._units = units_in(text) | {amount.unit for amount in amounts if amount.unit}
        self._values_by_offer = _values_by_offer(definition, name, amounts, text)

        # Words do not spell a boolean out. An optional one is accepted only if they mention the parameter.
        self._accepts_boolean = name in definition.required or self._mentions(name)

    def check(self, value: Json, schema: Schema) -> Json:
        """Return the value as the words have it, in the parameter's unit. Raises ValueError if they lack it."""
        keywords = _merged_branches(schema)
        if isinstance(value, bool):
            if self._accepts_boolean:
                return value
        elif isinstance(value, int | float) and abs(value) < _NUMBER_BOUND:
            return self._check_number(value)
        elif isinstance(value, str) and value:
            is_choice = "enum" in keywords or value in self._description
            return self._check_string(value, is_choice)
        elif isinstance(value, list) and (value or "[]" in self._text):
            item_schema = keywords.get("items", {})
            return [self.check(item, item_schema) for item in value]
        elif isinstance(value, dict) and (value or "{}" in self._text):
            field_schemas = keywords.get("properties", {})
            return {
                key: self.check(item, field_schemas.get(key, {}))
                for key, item in value.items()
                if item is not None
            }
        raise ValueError(value)

    def _mentions(self, name: str) -> bool:
        prefixes = [stem[:_MENTION_CHARS] for stem in _stems(name) if len(stem) > 2]
        return any(f" {prefix}" in self._stemmed_text for prefix in prefixes)

    def _check_number(self, offered: float) -> float:
        values = self._values_by_offer.get(offered)
        if not values:
            values = self._values_by_offer.get(_first_digits(offered), set())
        certain_values = [value for value in values if value is not None]
        if len(certain_values) != 1:
            raise ValueError(offered)
        return certain_values[0]

    def _check_string(self, offered: str, is_choice: bool) -> str:
        """Return the text as the request spells it. One of the parameter's own choices keeps its spelling."""
        if is_choice and self._names_choice(offered):
            return offered
        spelling = self._find_whole(offered)
        if spelling:
            return spelling

        # A model completes "Paris" to "Paris, France".
        head, _, tail = offered.partition(", ")
        if head and self._stems.isdisjoint(_stems(tail)):
            spelling = self._find_whole(head)
            if spelling:
                return spelling

        if self._states_date(offered):
            return offered
        raise ValueError(offered)

    def _names_choice(self, choice: str) -> bool:
        """Return whether the request has all of the choice's words, or another spelling of the same unit."""
        stems = set(_stems(choice))
        if stems and stems <= self._stems:
            return True
        return unit_spelt(choice) in self._units

    def _find_whole(self, wanted: str) -> str | None:
        """Find the text in the request, in any case, but not as a part of a longer word, number or date."""
        pattern = rf"(?<!\w)(?<!\d[.,:/]){re.escape(wanted)}(?!\w|(?<=\d)[.,:/]\d)"
        found = re.search(pattern, self._text) or re.search(pattern, self._text, re.I)
        return found[0] if found else None

    def _states_date(self, offered: str) -> bool:
        """Return whether the words give this date in one piece, and leave no doubt which part is the month."""
        date = _parse_unambiguous_date(offered)
        if date is None:
            return False
        month_spellings = _stems(date.strftime("%B %b"))
        may_be_swapped = date.day <= _MONTHS_IN_A_YEAR and date.day != date.month
        if not may_be_swapped:
            month_spellings.append(str(date.month))
        month = "|".join(month_spellings)
        pattern = f" ({date.day} ({month})|({month}) {date.day}) {date.year} "
        return re.search(pattern, self._stemmed_text) is not None


def _values_by_offer(definition: Definition, name: str, amounts: list[Amount], text: str) -> _ValuesByOffer:
    """Return what the parameter gets for each number that a model may offer: as stated, or as it converted it.

    A model that converts by itself gets no more than the first digits right, so those are the key.
    """
    schemas = definition.input_schema["properties"]
    takes_one_number = len(schemas) == 1 and bool(json_types(schemas[name]) & {"integer", "number"})
    converter = Converter(definition, name, text)
    values: _ValuesByOffer = defaultdict(set)
    for amount in amounts:
        if takes_one_number and amount.has_neighbour:
            # Of a range or a sum, neither end is the one number that is meant.
            value = None
        else:
            value = converter.value_of(amount)
        values[amount.value].add(value)
        if amount.value and amount.unit == "percent":
            values[_first_digits(amount.value / 100)].add(value)
        if value is not None and value != amount.value:
            values[_first_digits(value)].add(value)
    return values


def _first_digits(number: float) -> str:
    return f"{number:.3g}"


def _stems(text: str) -> list[str]:
    """Return the words without their endings, so that "Reversed" matches "reverse" and "1st" matches "01"."""
    words = re.findall(r"[^\W_]+", spaced(text).lower())
    return [_AFFIX.sub("", word) for word in words if word != "of"]


def _merged_branches(schema: Schema) -> Schema:
    """Return the keywords of all of a union's branches as one schema."""
    keywords: Schema = {}
    for branch in schema.get("anyOf", [schema]):
        keywords.update(branch.items())
    return keywords


def _parse_unambiguous_date(text: str) -> dt.date | None:
    """Return the date, unless the text is none or can be read as two, as 03/04/2026 can."""
    readings = set()
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            parsed = time.strptime(text.replace("/", "-"), date_format)
            readings.add(dt.date(parsed.tm_year, parsed.tm_mon, parsed.tm_mday))
    return readings.pop() if len(readings) == 1 else None
