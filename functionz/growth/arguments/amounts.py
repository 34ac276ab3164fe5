"""Finds the numbers in a text. Words that run together are one number, which is read whole or not at all."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import dropwhile, pairwise

from text_to_num import alpha2digit

from functionz.growth.arguments.units import is_known, kind_of, leading_unit, tokenise, unit_spelt

SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_FRACTIONS = {"half", "halves", "quarter", "quarters", "third", "thirds"}
# These may stand between a fraction and the rest of its number: "two and a half", "a quarter past three".
_FRACTION_LINKS = ("a", "an", "and", "of", "past", "to")
# These belong to a number that they touch, and are no number by themselves.
_FRAGMENTS = {"point", "oh", "few", "several", "couple"}
# These make the number before them another number.
_MODIFIERS = "k m b t mn mil bn trillion grand lakh crore score am pm a.m p.m bc bce past"
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_CURRENCY_SIGNS = "$€£"
_TOKENS_AFTER = 4
_NUMERAL = re.compile(
    r"[-+]?[$€£]?(?=\.?\d)([1-9]\d{0,2}(,\d{3}){1,9}|[1-9]\d{0,29}|0)?(\.\d{1,30})?(e[-+]?\d\d?)?", re.A
)
# Where commas separate numbers: in brackets, and in a row such as 3,9,4 that cannot be thousands.
_NUMBER_LIST = re.compile(
    r"\[[^\[\]]*+\]|\([-\d.,]++\)|(?<![\d.,])[\d.]++(?!(,\d{3})++(?!,?\d))(,[\d.]++){2,}"
)


@dataclass(slots=True)
class Amount:
    """Holds a number from a text, with its unit and the words around it."""

    value: float | None
    """None if it cannot be read for certain."""
    unit: str | None
    before: str
    """The word before it, in lower case."""
    after: list[str]
    """The next few tokens. At the end of the text it holds one empty token."""
    has_neighbour: bool = False
    """Whether another number stands so near that the two may be a range or a sum."""
    parts: set[str | None] = field(default_factory=set)
    """If it is part of a measure such as "5 feet 11", the units of that measure."""


def find_amounts(text: str) -> list[Amount]:
    """Return the numbers in the text, in order."""
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    text = _NUMBER_LIST.sub(lambda match: match[0].replace(",", ", "), text)
    # The empty first token gives every number a word before it.
    tokens = ["", *tokenise(text)]
    words = [token.lower() for token in tokens]

    amounts: list[Amount] = []
    previous_end = 0
    for span in _number_spans(words):
        gap = [token for token in tokens[previous_end : span.start] if not unit_spelt(token)]
        follows_number = bool(amounts) and len(gap) <= 1
        amount = _read_amount(
            phrase=words[span],
            before=words[span.start - 1],
            after=tokens[span.stop : span.stop + _TOKENS_AFTER],
            follows_number=follows_number,
        )
        if follows_number:
            _mark_neighbours(amounts[-1], gap, amount)
        amounts.append(amount)
        previous_end = span.stop
    return amounts


# Where the numbers are


def _number_spans(words: list[str]) -> list[slice]:
    """Return a slice for each number. It covers the words that run together into that number."""
    spans: list[slice] = []
    for index, (previous, word) in enumerate(pairwise(words), 1):
        if not _is_numeric(word, previous):
            continue
        start = index
        if spans:
            previous_end = spans[-1].stop
            if _run_together(words[previous_end - 1], words[previous_end:index], word):
                start = spans.pop().start
        spans.append(slice(start, index + 1))
    return [span for span in spans if not _FRAGMENTS.issuperset(words[span])]


def _is_numeric(word: str, previous: str) -> bool:
    """Return whether the word is a number or a part of one."""
    if not word.isalpha():
        return not word[0].isalpha() and any(character.isnumeric() for character in word)
    # "Second" is one in "twenty second", and else a unit.
    if word in ("first", "second"):
        return previous.endswith("ty") or previous == "and" or previous in SCALES
    if word == "ones" or (previous == "below" and word == "zero"):
        return False
    return word in SCALES or word in _FRACTIONS or word in _FRAGMENTS or _in_digits(word) != word


def _run_together(left: str, gap: list[str], right: str) -> bool:
    """Return whether two numeric words, with these words between them, belong to one number."""
    if _may_be_fraction(left) or _may_be_fraction(right):
        return all(word in _FRACTION_LINKS or unit_spelt(word) for word in gap)
    if gap:
        # "A hundred and five"
        return gap == ["and"] and left in SCALES and right.isalpha()
    # "4 5 6" is three numbers, but "1 000" may be one.
    if re.match(r"\d{3}", right):
        return True
    are_two_numerals = left[-1].isdigit() and _NUMERAL.fullmatch(right) is not None
    return not are_two_numerals


def _may_be_fraction(word: str) -> bool:
    return word in _FRACTIONS or word.endswith(("th", "ths"))


# What they say


def _read_amount(*, phrase: list[str], before: str, after: list[str], follows_number: bool) -> Amount:
    """Return the amount that a run of numeric words makes, with the sign and the unit that stand around it."""
    currency_signs = [sign for sign in _CURRENCY_SIGNS if sign in phrase[0]]
    unit = leading_unit(currency_signs or after)
    after = [word for word in after if word not in _ORDINAL_ENDINGS] or [""]

    if before == "a" and phrase[0] in SCALES:
        value = _parse_number(["one", *phrase])
    else:
        value = _parse_number(phrase)
    is_pronoun = phrase == ["one"] and not is_known(unit)
    if value is None or is_pronoun or _is_modified(unit, after):
        return Amount(None, unit, before, after)
    return Amount(_with_sign(value, before, after, follows_number), unit, before, after)


def _parse_number(phrase: list[str]) -> float | None:
    """Return the number that the words make, or None if they do not make exactly one."""
    scale = 1
    if len(phrase) == 2 and phrase[1] in SCALES:
        scale = SCALES[phrase[1]]
        phrase = phrase[:1]
    # text2num would read "hundreds" as 100.
    if phrase[0] in SCALES or any(word.endswith("s") or not word.isprintable() for word in phrase):
        return None
    # text2num turns "twenty twenty-four" into "20 24", which is no numeral.
    numeral = _in_digits(" ".join(phrase))
    if not _NUMERAL.fullmatch(numeral):
        return None
    value = Fraction(re.sub("[$€£,]", "", numeral)) * scale
    # "2.0" stays a float, but "1.5 million" is an integer.
    is_integer = value.denominator == 1 and (scale > 1 or "." not in numeral)
    return int(value) if is_integer else float(value)


def _in_digits(words: str) -> str:
    """Return the text with its English number words, however small, written in digits."""
    text: str = alpha2digit(words, "en", 0)
    return text


def _is_modified(unit: str | None, after: list[str]) -> bool:
    """Return whether the next word makes the number another one, as in "10k" and "3 pm"."""
    # The m of "5 m" is a unit, that of "$5m" is not, and the b of "a=3 b=4" is a name.
    if unit in ("meter", "kelvin") or "=" in after[:2]:
        return False
    return after[0].lower() in _MODIFIERS.split()


def _with_sign(value: float, before: str, after: list[str], follows_number: bool) -> float | None:
    """Return the value, made negative if the words say so, or None if they leave its sign in doubt."""
    after_unit = list(dropwhile(unit_spelt, after))
    if after_unit[:2] == ["below", "zero"]:
        return -abs(value)
    # After another number, "minus" and "-" are a subtraction or a range.
    if before in ("minus", "negative") and not follows_number:
        return -abs(value)
    if after_unit[:1] == ["below"] or (before == "-" and not follows_number):
        return None
    return value


def _mark_neighbours(left: Amount, gap: list[str], right: Amount) -> None:
    """Mark two amounts that stand side by side, unless they are of different kinds."""
    if is_known(left.unit) and is_known(right.unit) and kind_of(left.unit) != kind_of(right.unit):
        return
    left.has_neighbour = True
    right.has_neighbour = True
    # "5 feet 11", or "1 hour and 20 minutes"
    continues_left = not gap or (is_known(right.unit) and gap in (["and"], [","]))
    if continues_left and is_known(left.unit) and left.unit != right.unit:
        left.parts |= {left.unit, right.unit}
        right.parts |= left.parts
