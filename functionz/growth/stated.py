"""The values that a request's words really state."""

import re
from dataclasses import dataclass
from decimal import Decimal

from functionz.spec.literals import parse_literal
from functionz.spec.values import Json, to_json

GENERIC = (
    "number|integer|value|string|text|word|sentence|phrase|list|name|line|date|address|point|vector|item"
)
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_UNITS.split())} | {
    w: 10 * n for n, w in enumerate(_TENS.split(), 2)
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_WORD = "|".join([*_WORDS, *_SCALES])
_MINUS = r"(?P<minus>[-\u2212\u2013]|\b(?:minus|negative) )?"
_BELOW = r"(?P<below>(?: ?°\w?| degrees?)?(?: \w+)? below zero)?"
# A number that stands alone: not the 256 of SHA-256, the 2 of "base-2", or the 2 of "to 2 decimals".
_NUMBER = re.compile(
    rf"(?<![\w.,/:^+\u2013-])(?<!base ){_MINUS}\+?[$€£]?"
    r"(?P<digits>(?>(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d{1,30})?(?:e[-+]?\d{1,2})?))"
    rf"(?![.,/:\u2013-]?\d|-[a-z]|s\b| ?(?:decimal|place|significant|dp\b))"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?{_BELOW}",
    re.I | re.A,
)
_SPELT = re.compile(
    rf"{_MINUS}\b(?P<words>(?:{_WORD})(?:(?:[ -]| and )(?:{_WORD}))*)\b(?!( \w+)? ({GENERIC}|place|decimal)){_BELOW}",
    re.I,
)
# Marks that change a number in ways that are not worked out here: 2½, 10², 10k, 3 * 4.
_MODIFIED = re.compile(
    r"\d ?[¼-¾²³¹\u2070-\u2079\u2150-\u215e^*\u00d7!]|\d(?-i:k|M|bn)\b|\d and a |√|\bhalf\b", re.I
)
_QUOTED = re.compile(r""""([^"]*)"|“([^”]*)”|`([^`]*)`|(?<!\w)['\u2018](.*?)['\u2019](?!\w)""")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.S)


@dataclass(frozen=True, slots=True)
class Literal:
    value: Json
    before: str
    after: str


def _spelt(words: str) -> int:
    total = group = 0
    for word in re.findall(_WORD.replace("|", r"\b|") + r"\b", words.lower()):
        if word in _WORDS:
            group += _WORDS[word]
        elif _SCALES[word] < 1000:
            group = (group or 1) * _SCALES[word]
        else:
            total, group = total + (group or 1) * _SCALES[word], 0
    return total + group


def _numbers(text: str) -> list[Literal]:
    found = []
    for pattern in (_NUMBER, _SPELT):
        for match in pattern.finditer(text):
            if digits := match.groupdict().get("digits"):
                amount = Decimal(digits.replace(",", "")) * _SCALES.get((match["scale"] or "").lower(), 1)
            else:
                amount = Decimal(_spelt(match["words"][:200]))
            amount *= -1 if match["minus"] or match["below"] else 1
            whole = amount == int(amount) and (match.groupdict().get("scale") or "." not in (digits or ""))
            found.append(
                Literal(int(amount) if whole else float(amount), text[: match.start()], text[match.end() :])
            )
        text = pattern.sub(lambda match: " " * len(match[0]), text)
    return found


def literals(text: str) -> list[Literal] | None:
    """The lists, quoted texts and numbers in the words, or None if one of them cannot be read for certain."""
    found = []
    if match := _BRACKETED.search(text):
        try:
            found.append(
                Literal(to_json(parse_literal(match[0])), text[: match.start()], text[match.end() :])
            )
        except ValueError:
            return None
        text = _BRACKETED.sub(" ", text)
    found += [
        Literal(m[m.lastindex or 0], text[: m.start()], text[m.end() :]) for m in _QUOTED.finditer(text)
    ]
    text = _QUOTED.sub(" ", text)
    return None if _MODIFIED.search(text) else found + _numbers(text)


def numbers(text: str) -> list[Literal]:
    """Every way to read them: in "3,9,4" the commas separate, and in "1,250" they group."""
    # Each mark is blanked together with the number that it changes.
    text = re.sub(rf"[\d.,]*(?:{_MODIFIED.pattern}) ?[\d.]*", " ? ", text, flags=re.I)
    # Alone, the 2 of "base 2" is no argument. Where a model has picked it, it may be a triangle's base.
    text = re.sub(r"(?i)\b(base) ", r"\1: ", text)
    return [literal for reading in (text, text.replace(",", " , ")) for literal in _numbers(reading)]
