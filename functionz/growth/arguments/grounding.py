"""Checks a model's value for a parameter against the words of the request."""

import datetime as dt
import re
import time
from collections import defaultdict
from contextlib import suppress

from functionz.definitions.definition import Definition
from functionz.growth.arguments.amounts import Amount, find_amounts
from functionz.growth.arguments.conversion import Converter
from functionz.growth.arguments.units import known_unit, units_in
from functionz.search.keywords import spaced
from functionz.values.json_form import Json, Schema
from functionz.values.python_form import json_types

_ENDING = re.compile(r"^0(?=\d$)|(?<=\d)(st|nd|rd|th)$|(?<=\D{3})(ing|e[sd]?|s)$")
_QUOTED_NUMBER = re.compile(r"""(["'])([-\d.]++)\1""")
_Numbers = dict[float | str | None, set[float | None]]


def _stems(text: str) -> list[str]:
    """The words without their endings, so that "Reversed" matches "reverse" and "1st" matches "01"."""
    return [_ENDING.sub("", word) for word in re.findall(r"[^\W_]+", spaced(text).lower()) if word != "of"]


def _numbers_by_offer(definition: Definition, name: str, amounts: list[Amount], text: str) -> _Numbers:
    """What the parameter gets for each number that a model may offer: as stated, or as it converted it.

    A model that converts by itself gets no more than the first digits right, so those are the key.
    """
    schemas = definition.input_schema["properties"]
    takes_one_number = len(schemas) == 1 and json_types(schemas[name]) & {"integer", "number"}
    converter = Converter(definition, name, text)
    numbers: _Numbers = defaultdict(set)
    for amount in amounts:
        # Of a range or a sum, neither end is the one number that is meant.
        value = None if takes_one_number and amount.has_neighbour else converter.value_of(amount)
        numbers[amount.value].add(value)
        if amount.value and amount.unit == "percent":
            numbers[_first_digits(amount.value / 100)].add(value)
        if value is not None and value != amount.value:
            numbers[_first_digits(value)].add(value)
    return numbers


def _first_digits(number: float) -> str:
    return f"{number:.3g}"


class Grounding:
    """What the words of a request can give to one parameter."""

    def __init__(self, definition: Definition, name: str, text: str):
        self._text = text
        self._stems = set(_stems(text))
        self._in_order = " ".join(["", *_stems(text), ""])
        self._description = definition.input_schema["properties"][name].get("description", "")

        amounts = find_amounts(_QUOTED_NUMBER.sub(r"\2", text))
        self._units = units_in(text) | {amount.unit for amount in amounts if amount.unit}
        self._numbers = _numbers_by_offer(definition, name, amounts, text)

        is_mentioned = any(f" {stem[:5]}" in self._in_order for stem in _stems(name) if len(stem) > 2)
        self._takes_boolean = name in definition.required or is_mentioned

    def check(self, value: Json, schema: Schema) -> Json:
        """The value as the words have it, in the parameter's unit. Raises ValueError if they lack it."""
        keywords = {key: part for branch in schema.get("anyOf", [schema]) for key, part in branch.items()}
        if isinstance(value, bool) and self._takes_boolean:
            return value
        if type(value) in (int, float) and abs(value) < 1e300:
            return self._number(value)
        if isinstance(value, str) and value:
            return self._string(value, is_choice="enum" in keywords or value in self._description)
        if isinstance(value, list) and (value or "[]" in self._text):
            return [self.check(item, keywords.get("items", {})) for item in value]
        if isinstance(value, dict) and (value or "{}" in self._text):
            fields = keywords.get("properties", {})
            given = [key for key in value if value[key] is not None]
            return {key: self.check(value[key], fields.get(key, {})) for key in given}
        raise ValueError(value)

    def _number(self, offered: float) -> float:
        values = self._numbers.get(offered) or self._numbers[_first_digits(offered)]
        certain = [value for value in values if value is not None]
        if len(certain) != 1:
            raise ValueError(offered)
        return certain[0]

    def _string(self, offered: str, is_choice: bool) -> str:
        stems = set(_stems(offered))
        if is_choice and ((stems and stems <= self._stems) or known_unit(offered) in self._units):
            return offered
        parts = [offered]
        # A model completes "Paris" to "Paris, France".
        head, _, tail = offered.partition(", ")
        if head and self._stems.isdisjoint(_stems(tail)):
            parts.append(head)
        for part in parts:
            whole = rf"(?<!\w)(?<!\d[.,:/]){re.escape(part)}(?!\w|(?<=\d)[.,:/]\d)"
            found = re.search(whole, self._text) or re.search(whole, self._text, re.I)
            if found:
                return found[0]
        return self._date(offered)

    def _date(self, offered: str) -> str:
        """A date, if the words give it in one piece and leave no doubt which part is the month."""
        dates = set()
        for form in ("%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y"):
            with suppress(ValueError):
                dates.add(dt.date(*time.strptime(offered.replace("/", "-"), form)[:3]))
        if len(dates) == 1:
            date = dates.pop()
            may_be_swapped = date.day <= 12 and date.day != date.month
            months = "|".join(_stems(date.strftime("%B %b" if may_be_swapped else "%B %b %m")))
            if re.search(f" ({date.day} ({months})|({months}) {date.day}) {date.year} ", self._in_order):
                return offered
        raise ValueError(offered)
