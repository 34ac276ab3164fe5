"""Keeps of a model's arguments only what the request's words state, in the function's own units."""

import calendar
import math
import re

from functionz.growth import units
from functionz.growth.stated import numbers
from functionz.search.words import spaced
from functionz.spec.definition import Definition
from functionz.spec.examples import same
from functionz.spec.restore import json_types
from functionz.spec.values import Json, Schema

_STEM = 5
# A model that converts a unit by itself gets no more than the first digits right.
_ROUGHLY = 0.01


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] or word for word in re.findall(r"[^\W_]+", spaced(text).lower())}


def _states_date(value: str, text: str) -> bool:
    """Whether the value is a date, in any order, whose day, month and year are all in the words."""
    if not (parts := re.match(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})", value)):
        return False
    named = {number for number in range(1, 13) if calendar.month_abbr[number].lower() in text.lower()}
    return set(map(int, parts.groups())) <= named | {int(digits) for digits in re.findall(r"\d{1,4}", text)}


def _text(value: str, schema: Schema, text: str) -> str:
    if re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text) or _states_date(value, text):
        return value
    if any("enum" in branch for branch in schema.get("anyOf", [schema])):
        unit = units.leading_unit(value)
        spelt_out = unit and any(
            units.leading_unit(text[word.start() :]) == unit for word in re.finditer(r"\S+", text)
        )
        if spelt_out or _stems(value) & _stems(text):
            return value
        raise ValueError(value)
    # A model completes "Paris" to "Paris, France".
    for part in (value, value.partition(",")[0]):
        if found := re.search(rf"(?<![^\W\d]){re.escape(part)}(?![^\W\ds])", text, re.I):
            return found[0]
    # It also picks one of the spellings that the description offers.
    if _stems(value) and _stems(value) <= _stems(text):
        return value
    raise ValueError(value)


def _number(value: float, definition: Definition, name: str, text: str) -> float:
    stated = [(one.value, units.readings(one.value, one.after, definition, name)) for one in numbers(text)]
    for amount, readings in stated:
        if any(same(value, reading) for reading in readings):
            return value
        if readings and same(value, amount):
            return readings[0]
    for amount, readings in stated:
        if readings and readings[-1] != amount and math.isclose(value, readings[-1], rel_tol=_ROUGHLY):
            return readings[-1]
    percentages = (one.value for one in numbers(text) if one.after.lstrip().startswith("%"))
    if found := [amount for amount in percentages if same(value, amount / 100)]:
        return float(found[0])
    raise ValueError(value)


def grounded(value: Json, schema: Schema, definition: Definition, name: str, text: str) -> Json:
    """The value for the parameter `name`, or for a part of it. Raises ValueError if the words do not have it."""
    if isinstance(value, bool):
        if name in definition.required or _stems(name) & _stems(text):
            return value
    elif isinstance(value, int | float):
        if abs(value) < 1e300:
            return _number(value, definition, name, text)
    elif isinstance(value, str) and value:
        return _text(value, schema, text)
    elif isinstance(value, list) and (value or re.search(r"\[\s*]", text)):
        return [
            grounded(item, _part(schema, "array").get("items", {}), definition, name, text) for item in value
        ]
    elif isinstance(value, dict) and (value or re.search(r"\{\s*}", text)):
        fields = _part(schema, "object").get("properties", {})
        given = {key: item for key, item in value.items() if item is not None}
        return {
            key: grounded(item, fields.get(key, {}), definition, name, text) for key, item in given.items()
        }
    raise ValueError(value)


def _part(schema: Schema, kind: str) -> Schema:
    return next((branch for branch in schema.get("anyOf", [schema]) if kind in json_types(branch)), {})
