"""Finds the numbers in a text. Words that run together are one number, which is read whole or not at all."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import dropwhile, pairwise

from text_to_num import alpha2digit

from functionz.growth.arguments.units import KINDS, known_unit, leading_unit, split

SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_FRACTIONS = {"half", "halves", "quarter", "quarters", "third", "thirds"}
# These belong to a number that they touch, and are no number by themselves.
_FRAGMENTS = {"point", "oh", "few", "several", "couple"}
# These make the number before them another number.
_MODIFIERS = "k m b t mn mil bn trillion grand lakh crore score am pm a.m p.m bc bce past"
_NUMERAL = re.compile(
    r"[-+]?[$€£]?(?=\.?\d)([1-9]\d{0,2}(,\d{3}){1,9}|[1-9]\d{0,29}|0)?(\.\d{1,30})?(e[-+]?\d\d?)?", re.A
)
# Where commas separate numbers: in brackets, and in a row such as 3,9,4 that cannot be thousands.
_LIST = re.compile(r"\[[^\[\]]*+\]|\([-\d.,]++\)|(?<![\d.,])[\d.]++(?!(,\d{3})++(?!,?\d))(,[\d.]++){2,}")


@dataclass(slots=True)
class Amount:
    """A number with its unit and the words around it. The value is None if it cannot be read for certain."""

    value: float | None
    unit: str | None
    before: str
    after: list[str]
    has_neighbour: bool = False  # Another number stands so near that the two may be a range or a sum.
    parts: set[str | None] = field(default_factory=set)  # The units of a measure such as "5 feet 11".


def _is_numeric(word: str, previous: str) -> bool:
    """Whether the word is a number or a part of one. "Second" is one in "twenty second", and else a unit."""
    if not word.isalpha():
        return not word[0].isalpha() and any(character.isnumeric() for character in word)
    if word in ("first", "second"):
        return previous.endswith("ty") or previous in ("and", *SCALES)
    is_number_word = word in (*SCALES, *_FRACTIONS, *_FRAGMENTS) or alpha2digit(word, "en", 0) != word
    return is_number_word and word != "ones" and (previous, word) != ("below", "zero")


def _run_together(left: str, gap: list[str], right: str) -> bool:
    """Whether two numeric words, with these words between them, belong to one number."""
    if any(word in _FRACTIONS or word.endswith(("th", "ths")) for word in (left, right)):
        return all(word in ("a", "an", "and", "of", "past", "to") or known_unit(word) for word in gap)
    if gap:
        return gap == ["and"] and left in SCALES and right.isalpha()
    # "4 5 6" is three numbers, but "1 000" may be one.
    return bool(re.match(r"\d{3}", right)) or not (left[-1].isdigit() and _NUMERAL.fullmatch(right))


def _value(phrase: list[str]) -> float | None:
    """The number that the words make. text2num turns "twenty twenty-four" into "20 24", which is no numeral."""
    scale = 1
    if len(phrase) == 2 and phrase[1] in SCALES:
        scale = SCALES[phrase[1]]
        phrase = phrase[:1]
    # text2num would read "hundreds" as 100.
    if phrase[0] in SCALES or any(word.endswith("s") or not word.isprintable() for word in phrase):
        return None
    numeral = alpha2digit(" ".join(phrase), "en", 0)
    if not _NUMERAL.fullmatch(numeral):
        return None
    value = Fraction(re.sub("[$€£,]", "", numeral)) * scale
    is_whole = value.denominator == 1 and (scale > 1 or "." not in numeral)
    return int(value) if is_whole else float(value)


def _read(phrase: list[str], before: str, after: list[str], follows_number: bool) -> Amount:
    """The amount that a run of numeric words makes, with the sign and the unit that stand around it."""
    unit = leading_unit([sign for sign in "$€£" if sign in phrase[0]] or after)
    after = [word for word in after if word not in ("st", "nd", "rd", "th")] or [""]
    rest = list(dropwhile(known_unit, after))
    value = _value(["one", *phrase] if before == "a" and phrase[0] in SCALES else phrase)
    # The m of "5 m" is a unit, that of "$5m" is not, and the b of "a=3 b=4" is a name.
    is_symbol = unit in ("meter", "kelvin") or "=" in after[:2]
    is_modified = after[0].lower() in _MODIFIERS.split() and not is_symbol
    is_pronoun = phrase == ["one"] and unit not in KINDS
    if value is None or is_modified or is_pronoun:
        value = None
    elif rest[:2] == ["below", "zero"] or (before in ("minus", "negative") and not follows_number):
        value = -abs(value)
    elif rest[:1] == ["below"] or (before == "-" and not follows_number):
        value = None
    return Amount(value, unit, before, after)


def find_amounts(text: str) -> list[Amount]:
    """The numbers in the text, in order."""
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    text = _LIST.sub(lambda match: match[0].replace(",", ", "), text)
    tokens = ["", *split(text)]
    words = [token.lower() for token in tokens]
    amounts: list[Amount] = []
    for earlier, span in pairwise([slice(0, 0), *_numeric_runs(words)]):
        gap = [token for token in tokens[earlier.stop : span.start] if not known_unit(token)]
        is_near = bool(amounts) and len(gap) <= 1
        amounts.append(_read(words[span], words[span.start - 1], tokens[span.stop : span.stop + 4], is_near))
        if is_near:
            _relate(amounts[-2], gap, amounts[-1])
    return amounts


def _numeric_runs(words: list[str]) -> list[slice]:
    """Where the numbers are. Each slice covers the words that run together into one."""
    runs: list[slice] = []
    for index, (previous, word) in enumerate(pairwise(words), 1):
        if not _is_numeric(word, previous):
            continue
        start = index
        if runs:
            end = runs[-1].stop
            if _run_together(words[end - 1], words[end:index], word):
                start = runs.pop().start
        runs.append(slice(start, index + 1))
    return [run for run in runs if not _FRAGMENTS.issuperset(words[run])]


def _relate(left: Amount, gap: list[str], right: Amount) -> None:
    """Mark two amounts that stand side by side, unless they are of different kinds."""
    if left.unit in KINDS and right.unit in KINDS and KINDS[left.unit] != KINDS[right.unit]:
        return
    left.has_neighbour = right.has_neighbour = True
    continues = not gap or (right.unit in KINDS and gap in (["and"], [","]))
    if continues and left.unit in KINDS and left.unit != right.unit:
        left.parts |= {left.unit, right.unit}
        right.parts |= left.parts
