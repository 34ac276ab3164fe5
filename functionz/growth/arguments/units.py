"""Recognises units in the words of a request, and in a parameter's name and description.

A known unit goes by Pint's name for it. One that is not known goes by the words that spell it.
"""

import difflib
import re
from collections.abc import Iterator

from functionz.search.keywords import spaced
from functionz.values.json_form import Schema
from functionz.values.python_form import TYPE

# Each unit is Pint's name for it and then other spellings. Pint alone would read "a" and "at" as units too.
_UNITS_BY_KIND = {
    "length": "millimeter mm, centimeter cm, meter m, kilometer km KM, inch inches, foot feet ft, yard yd, mile mi",
    "mass": "milligram mg, gram g, kilogram kilo kg Kg KG, tonne, ounce oz, pound lb, stone",
    "volume": "milliliter ml mL, liter l L, gallon",
    "time": "millisecond ms, second sec s, minute min, hour hr h, day, week, month, year yr",
    "speed": "kph kmh kilometer/hour, mph mile/hour, mps meter/second",
    "temperature": "degC celsius centigrade C °c °C, degF fahrenheit F °f °F, kelvin K",
    "angle": "degree deg °, radian rad",
    "power": "watt W, kilowatt kw kW",
    "data": "byte, kilobyte kb kB KB, megabyte mb MB, gigabyte gb GB, terabyte tb TB",
    "share": "percent percentage pct %, dimensionless",
    "money": "dollar usd $, euro eur €, gbp £, cent",
}
# Any other word that follows a number may be a unit that the table lacks.
_PLAIN_WORDS = """a an the each it this that and or but if then so as when while which where at by for from in into of
    off on to with within without over under after before during until since about across between through using
    is are was were has have do does will would please now right outside today wide long tall high deep away old ago"""
# In "5 in long", but not in "5 in binary", the word "in" is a unit.
_WORDS_AFTER_INCHES = ("and", "by", "to", "in", "long", "wide")
# In a name or a description, these are as often no unit: `temp_min`, `birth_year`, "in second place".
_DOUBTFUL_UNITS = ("in", "min", "second", "day", "week", "month", "year", "degree", "stone")
_SYMBOL_CHARS = 2
_ABBREVIATION_CHARS = 3
_MISSPELLING_SIMILARITY = 0.75

_MENTIONS_FRACTION = re.compile(
    r"\bfraction\b|\b(as|in) (a )?decimal\b|\b0 (and|to) 1(?![.,]?\d)|\b0\.\d+ for [1-9]"
)
# What may introduce a unit in a description, and the rest of that clause.
_UNIT_CLAUSE = re.compile(r"(\bin |\bor |\()(?=(\w[^.,;()]{0,40}))")
# Where a space is understood: in "forty-two", "6-foot" and "5km", but not in "1e3" or "2h30".
_IMPLIED_SPACE = re.compile(r"(?<=\w)-(?=[a-z])|(?<=\d)(?=[a-z°%$€£][a-z/]*+(?![-+]?\d))", re.I)
# A mark is a token by itself unless it could belong to a number, as in 1,250 and .5 and 3:30 and 5! and 6'.
_TOKEN = re.compile(r"""(?:[^\s.,:;=!?()\[\]{}"']|\.(?=\w)|(?<=\d)[,:](?=\d)|(?<=\d)[!"'])++|\S""")


def _index_units() -> tuple[dict[str, str], dict[str | None, str]]:
    """Return the unit for each spelling, and the kind for each unit."""
    unit_of_spelling = {}
    kind_of_unit: dict[str | None, str] = {}
    for kind, entries in _UNITS_BY_KIND.items():
        for entry in entries.split(","):
            spellings = entry.split()
            unit = spellings[0]
            kind_of_unit[unit] = kind
            for spelling in spellings:
                unit_of_spelling[spelling] = unit
    return unit_of_spelling, kind_of_unit


_UNIT_OF_SPELLING, _KIND_OF_UNIT = _index_units()


def kind_of(unit: str | None) -> str | None:
    """Return what a known unit measures, such as "length", or None for any other."""
    return _KIND_OF_UNIT.get(unit)


def is_known(unit: str | None) -> bool:
    """Return whether this is Pint's name for one of the units in the table."""
    return unit in _KIND_OF_UNIT


def tokenise(text: str) -> list[str]:
    """Return the words, numbers and punctuation marks of a text."""
    text = text.replace("\N{MASCULINE ORDINAL INDICATOR}", "°")
    return _TOKEN.findall(_IMPLIED_SPACE.sub(" ", text))


def unit_spelt(word: str) -> str | None:
    """Return the known unit that a word spells, if any. Case counts in a symbol, since Mb is not MB."""
    if len(word) <= _SYMBOL_CHARS:
        return _UNIT_OF_SPELLING.get(word)
    american = word.lower().replace("tre", "ter")
    singular = american.removesuffix("s")
    return _UNIT_OF_SPELLING.get(american) or _UNIT_OF_SPELLING.get(singular)


def nearest_unit(word: str) -> str | None:
    """Return the unit that a misspelt or a foreign word is very like, as "farenheit" and "horas" are."""
    singular = word.lower().removesuffix("s")
    full_spellings = [spelling for spelling in _UNIT_OF_SPELLING if len(spelling) > _ABBREVIATION_CHARS]
    closest = difflib.get_close_matches(singular, full_spellings, n=1, cutoff=_MISSPELLING_SIMILARITY)
    if not closest:
        return None
    return _UNIT_OF_SPELLING[closest[0]]


def units_in(text: str) -> set[str]:
    """Return the known units that the text may mention. A single letter is more often something else."""
    units = set()
    for word in tokenise(text):
        is_single_letter = len(word) == 1 and word.isalpha()
        unit = unit_spelt(word)
        if unit and not is_single_letter:
            units.add(unit)
    return units


def leading_unit(tokens: list[str]) -> str | None:
    """Return the unit, known or not, that the tokens begin with. They are usually those that follow a number."""
    words = " ".join(tokens).replace("/", " per ").split()
    first, second, third, *_ = [*words, "", "", ""]
    unit = unit_spelt(first)

    if first == "in" and (not second.isalnum() or second in _WORDS_AFTER_INCHES):
        return "inch"
    # "Convert 5 from miles to km"
    if first == "from" and unit_spelt(second):
        return unit_spelt(second)
    if first == "per" and second == "cent":
        return "percent"
    if unit == "degree":
        # "degrees c", or a scale that the table lacks, as in "degrees Rankine"
        scale = unit_spelt(second.upper())
        if second.istitle() or kind_of(scale) == "temperature":
            return scale or second
    if first in ("square", "cubic") or "squared" in tokens[1:]:
        return f"{unit or first} {unit_spelt(second) or second}"

    is_rate = second == "per" or (second in ("a", "an") and unit_spelt(third) is not None)
    # "5% per year" is still a percentage, and "8 hours a day" is still hours.
    if is_rate and kind_of(unit) not in ("share", "money", "time"):
        rate = f"{unit or first}/{unit_spelt(third) or third}"
        return unit_spelt(rate) or rate
    return unit or _unknown_unit(first)


def _unknown_unit(word: str) -> str | None:
    """Return the word as the name of a unit that the table lacks, unless it cannot be one."""
    if not word[:1].isalpha() or word.lower() in _PLAIN_WORDS.split():
        return None
    if len(word) <= _ABBREVIATION_CHARS:
        return word
    return word.lower().removesuffix("s")


def parameter_unit(name: str, schema: Schema) -> str | None:
    """Return a parameter's unit, from its name and its description. It is None unless they name exactly one."""
    if schema.get(TYPE) == "timedelta":
        return "second"
    description = schema.get("description", "")
    # The empty first word gives every name a last word, and every word of `about` a space before it.
    name_words = ["", *spaced(name).lower().split()]
    about = " ".join([*name_words, description.lower()])
    last_word = name_words[-1]
    if "temp" in about and last_word in ("c", "f", "k"):
        return unit_spelt(last_word.upper())

    units = {_unit_in_name(name, name_words), *_units_in_description(description)}
    if _MENTIONS_FRACTION.search(about):
        units.add("dimensionless")
    shows_a_fraction = " 0." in about.replace("(", " ")
    if " percent" in about and not shows_a_fraction:
        units.add("percent")
    units.discard(None)
    return units.pop() if len(units) == 1 else None


def _unit_in_name(name: str, words: list[str]) -> str | None:
    """Return the known unit that a name ends in, as `distance_km` and `speed_km_per_hour` do."""
    if "per" in words:
        unit = leading_unit(words[-3:])
    elif len(name) > 1 and words[-1] not in _DOUBTFUL_UNITS:
        unit = leading_unit(words[-1:])
    else:
        return None
    return unit if is_known(unit) else None


def _units_in_description(description: str) -> Iterator[str | None]:
    """Yield the units of "in metres", "or feet" and "(kg)". An unknown word counts only if it is alone after "in"."""
    for opening, clause in _UNIT_CLAUSE.findall(description):
        tokens = tokenise(clause)
        if tokens[0] in _DOUBTFUL_UNITS:
            continue
        unit = leading_unit(tokens)
        is_compound = unit is not None and not unit.isalpha()
        is_whole_clause = len(tokens) == 1 or is_compound
        if is_known(unit) or (opening == "in " and is_whole_clause):
            yield unit
