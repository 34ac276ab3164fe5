"""Brings an amount from the unit that a request states into the unit that a parameter takes."""

import functools
import re
from typing import Any

from functionz.spec.arguments import by_name
from functionz.spec.definition import Definition

# Pint's name for each, and how people write it. Pint by itself would read "a", "at" and "in" as units too.
_SPELLINGS = {
    "millimeter": "mm|millimet(?:er|re)s?",
    "centimeter": "cm|centimet(?:er|re)s?",
    "meter": "m|met(?:er|re)s?",
    "kilometer": "kms?|kilomet(?:er|re)s?",
    "inch": "inch(?:es)?",
    "foot": "ft|foot|feet",
    "yard": "yds?|yards?",
    "mile": "mi|miles?",
    "milligram": "mg|milligrams?",
    "gram": "g|grams?",
    "kilogram": "kgs?|kilos?|kilograms?",
    "metric_ton": "tonnes?",
    "ounce": "oz|ounces?",
    "pound": "lbs?|pounds?",
    "milliliter": "ml|millilit(?:er|re)s?",
    "liter": "l|lit(?:er|re)s?",
    "gallon": "gallons?",
    "millisecond": "ms|milliseconds?",
    "second": "secs?|seconds?",
    "minute": "mins?|minutes?",
    "hour": "h|hrs?|hours?",
    "day": "days?",
    "week": "weeks?",
    "month": "months?",
    "year": "yrs?|years?",
    "kph": "km/h|kph|kmh|kilomet(?:er|re)s? (?:per|an) hour",
    "mph": "mph|miles? (?:per|an) hour",
    "mps": "m/s|met(?:er|re)s? (?:per|a) second",
    "degC": "(?:° ?|degrees? )c|(?:degrees? )?(?:celsius|centigrade)",
    "degF": "(?:° ?|degrees? )f|(?:degrees? )?fahrenheit",
    "kelvin": "kelvins?",
    "degree": "°|deg|degrees?",
    "radian": "rad|radians?",
    "watt": "watts?",
    "kilowatt": "kw|kilowatts?",
    "byte": "bytes?",
    "kilobyte": "kb|kilobytes?",
    "megabyte": "mb|megabytes?",
    "gigabyte": "gb|gigabytes?",
    "terabyte": "tb|terabytes?",
    "stone": "stones?",
}
# These are units only where the other side is known to be one of the same kind.
_LETTERS = {"c": "degC", "f": "degF", "k": "kelvin", "s": "second", "in": "inch"}
_LETTER = re.compile(r" ?([CFKs])\b(?![/'])| (in)(?= *(?:[.,;?!]|$|and |by |to ))")
# Short or long, US or imperial: these cannot be converted without a guess.
_UNCERTAIN = re.compile(r" ?(tons?|pints?|cups?|quarts?|fl\.? ?oz)\b", re.I)
_DIFFERENCE = re.compile(r"rise|drop|change|differ|delta|increase|decrease", re.I)
# A unit that is part of a compound one, such as m² or grams per litre, is not that unit.
_PATTERNS = {
    unit: re.compile(
        rf"(?<![a-z/])(?<!per )(?<!square )(?<!cubic )(?:{spelling})(?![\w/^]| per | squared)", re.I
    )
    for unit, spelling in _SPELLINGS.items()
}
_PERCENT = re.compile(r" ?(%|per ?cent\b)", re.I)
_AS_FRACTION = re.compile(
    r"fraction|(?:as|in) (?:a )?decimal|decimal form|between 0 and 1\b|0 to 1\b|\b0\.\d", re.I
)


def leading_unit(text: str) -> str | None:
    text = text.lstrip(" -")
    lengths = {unit: found.end() for unit, pattern in _PATTERNS.items() if (found := pattern.match(text))}
    return max(lengths, key=lengths.__getitem__, default=None)


def unit_of(definition: Definition, name: str) -> str | None:
    """From the end of its name, as in `distance_km`, or from "in kilograms" in its description."""
    properties = definition.input_schema["properties"]
    # A function that is told the unit does its own converting.
    if any("unit" in other.lower() for other in properties):
        return None
    described = properties[name].get("description", "")
    units = {
        leading_unit(described[found.end() :]) for found in re.finditer(r"\b(?:in|or) |\(", described)
    } - {None}
    last = name.rpartition("_")[2]
    # `m` alone may be a mass, `min` a least value, and `year` and `second` are seldom spans of time.
    if (
        not units
        and "_per_" not in name
        and len(name) > 1
        and not re.fullmatch("min|second|day|week|month|year|degree", last)
    ):
        return leading_unit(last) or (_LETTERS.get(last) if last != "in" else None)
    return units.pop() if len(units) == 1 else None


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _about(definition: Definition, name: str) -> str:
    return f"{name} {definition.input_schema['properties'][name].get('description', '')}"


def _takes_fraction(definition: Definition, name: str) -> bool | None:
    about = _about(definition, name)
    if _AS_FRACTION.search(about):
        return True
    if re.search(r"percent|pct|%", about, re.I):
        return False
    seen = [by_name(definition, example.args, example.kwargs).get(name) for example in definition.examples]
    numbers = [abs(value) for value in seen if isinstance(value, int | float) and value]
    return max(numbers) < 1 if numbers else None


def readings(amount: float, after: str, definition: Definition, name: str) -> list[float]:
    """What the parameter may get for an amount, given the words that follow it. There may be none, or two."""
    if _PERCENT.match(after):
        fraction = float(f"{amount / 100:.12g}")
        return {True: [fraction], False: [amount], None: [amount, fraction]}[
            _takes_fraction(definition, name)
        ]
    letter, wanted = _LETTER.match(after), unit_of(definition, name)
    if wanted and _UNCERTAIN.match(after):
        return []
    stated = leading_unit(after) or (_LETTERS[(letter[1] or letter[2]).lower()] if letter else None)
    if (
        not stated
        or not wanted
        or stated == wanted
        or not _registry().Unit(stated).is_compatible_with(wanted)
    ):
        return [amount]
    converted = _registry().Quantity(amount, stated).m_as(wanted)
    if _DIFFERENCE.search(_about(definition, name)):
        # Temperature scales begin at different points, which a difference leaves out.
        converted -= _registry().Quantity(0, stated).m_as(wanted)
    converted = float(f"{converted:.12g}")
    return [int(converted) if converted.is_integer() else converted]
