"""Recognises units in the words of a request, and in a parameter's name and description."""

import difflib
import re
from collections.abc import Iterator

from functionz.search.keywords import spaced
from functionz.values.json_form import Schema
from functionz.values.python_form import TYPE

# Each unit is Pint's name for it and then other spellings. Pint alone would read "a" and "at" as units too.
_TABLE = {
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
_ROWS = [(kind, unit.split()) for kind, units in _TABLE.items() for unit in units.split(",")]
_UNITS = {spelling: spellings[0] for _, spellings in _ROWS for spelling in spellings}
KINDS: dict[str | None, str] = {spellings[0]: kind for kind, spellings in _ROWS}
# Any other word that follows a number may be a unit that the table lacks.
_PLAIN_WORDS = """a an the each it this that and or but if then so as when while which where at by for from in into of
    off on to with within without over under after before during until since about across between through using
    is are was were has have do does will would please now right outside today wide long tall high deep away old ago"""
# In a name or a description, these are as often no unit: `temp_min`, `birth_year`, "in second place".
_DOUBTFUL = ("in", "min", "second", "day", "week", "month", "year", "degree", "stone")
_FRACTION = re.compile(r"\bfraction\b|\b(as|in) (a )?decimal\b|\b0 (and|to) 1(?![.,]?\d)|\b0\.\d+ for [1-9]")
_UNIT_CLAUSE = re.compile(r"(\bin |\bor |\()(?=(\w[^.,;()]{0,40}))")
# Where a space is understood: in "forty-two", "6-foot" and "5km", but not in "1e3" or "2h30".
_BREAK = re.compile(r"(?<=\w)-(?=[a-z])|(?<=\d)(?=[a-z°%$€£][a-z/]*+(?![-+]?\d))", re.I)
# A mark is a token by itself unless it could belong to a number, as in 1,250 and .5 and 3:30 and 5! and 6'.
_TOKEN = re.compile(r"""(?:[^\s.,:;=!?()\[\]{}"']|\.(?=\w)|(?<=\d)[,:](?=\d)|(?<=\d)[!"'])++|\S""")


def split(text: str) -> list[str]:
    """The words, numbers and punctuation marks of a text."""
    text = text.replace("\N{MASCULINE ORDINAL INDICATOR}", "°")
    return _TOKEN.findall(_BREAK.sub(" ", text))


def known_unit(word: str) -> str | None:
    """Pint's name for the unit that a word spells. Case counts in a symbol, since Mb is not MB."""
    if len(word) > 2:
        word = word.lower().replace("tre", "ter")
        return _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))
    return _UNITS.get(word)


def nearest_unit(word: str) -> str | None:
    """The unit that a misspelt or a foreign word is very like, as "farenheit" and "horas" are."""
    spellings = [spelling for spelling in _UNITS if len(spelling) > 3]
    close = difflib.get_close_matches(word.lower().removesuffix("s"), spellings, n=1, cutoff=0.75)
    return _UNITS[close[0]] if close else None


def units_in(text: str) -> set[str | None]:
    """The units that the text may mention. A single letter is more often something else."""
    return {known_unit(word) for word in split(text) if len(word) > 1 or not word.isalpha()} - {None}


def leading_unit(tokens: list[str]) -> str | None:
    """The unit that the tokens begin with: Pint's name if it is known, or else the words themselves."""
    first, second, third, *_ = [*" ".join(tokens).replace("/", " per ").split(), "", "", ""]
    unit = known_unit(first)
    if first == "in" and (not second.isalnum() or second in ("and", "by", "to", "in", "long", "wide")):
        return "inch"
    if first == "from" and known_unit(second):
        return known_unit(second)
    if (first, second) == ("per", "cent"):
        return "percent"
    if unit == "degree" and (second.istitle() or KINDS.get(known_unit(second.upper())) == "temperature"):
        return known_unit(second.upper()) or second
    if first in ("square", "cubic") or "squared" in tokens[1:]:
        return f"{unit or first} {known_unit(second) or second}"
    # "5% per year" is still a percentage, and "8 hours a day" is still hours.
    is_rate = second == "per" or (second in ("a", "an") and known_unit(third))
    if is_rate and KINDS.get(unit) not in ("share", "money", "time"):
        rate = f"{unit or first}/{known_unit(third) or third}"
        return known_unit(rate) or rate
    if unit or not first[:1].isalpha() or first.lower() in _PLAIN_WORDS.split():
        return unit
    return first.lower().removesuffix("s") if len(first) > 3 else first


def parameter_unit(name: str, schema: Schema) -> str | None:
    """A parameter's unit, from its name and its description. None unless they name exactly one."""
    if schema.get(TYPE) == "timedelta":
        return "second"
    description = schema.get("description", "")
    words = ["", *spaced(name).lower().split()]
    about = " ".join([*words, description.lower()])
    if "temp" in about and words[-1] in ("c", "f", "k"):
        return known_unit(words[-1].upper())

    found = {_unit_in_name(name, words), *_units_in_description(description)}
    if _FRACTION.search(about):
        found.add("dimensionless")
    shows_a_fraction = " 0." in about.replace("(", " ")
    if " percent" in about and not shows_a_fraction:
        found.add("percent")
    found.discard(None)
    return found.pop() if len(found) == 1 else None


def _unit_in_name(name: str, words: list[str]) -> str | None:
    """The known unit that a name ends in, as `distance_km` and `speed_km_per_hour` do."""
    if "per" in words:
        unit = leading_unit(words[-3:])
    elif len(name) > 1 and words[-1] not in _DOUBTFUL:
        unit = leading_unit(words[-1:])
    else:
        return None
    return unit if unit in KINDS else None


def _units_in_description(description: str) -> Iterator[str | None]:
    """The units of "in metres", "or feet" and "(kg)". An unknown word counts only if it stands alone after "in"."""
    for opening, clause in _UNIT_CLAUSE.findall(description):
        tokens = split(clause)
        unit = leading_unit(tokens)
        is_whole_clause = len(tokens) == 1 or not str(unit).isalpha()
        if tokens[0] not in _DOUBTFUL and (unit in KINDS or (opening == "in " and is_whole_clause)):
            yield unit
