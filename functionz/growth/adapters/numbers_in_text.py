"""Finds that the texts of a column hold numbers, with the same text around each: `$12/hour`, `$15/hour`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from functionz.values.json_form import Json

# A float holds 15 digits exactly. More than that are a code, and not an amount.
_PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,20})?"
_GROUPED_NUMBER = r"-?[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}(?:\.[0-9]{1,20})?"
_FRAMED_NUMBER = re.compile(rf"([^0-9]{{0,40}}?)({_GROUPED_NUMBER}|{_PLAIN_NUMBER})([^0-9]{{0,40}})")
_LIST_SEPARATORS = (",", ";", " ")


@dataclass(frozen=True, slots=True)
class FramedNumbers:
    """A column of texts, each of which is one number between a fixed prefix and a fixed suffix."""

    prefix: str
    suffix: str
    written: list[str]
    """Each number as it is written."""

    @property
    def values(self) -> list[Json]:
        """Return the numbers."""
        return [_number(text) for text in self.written]

    @property
    def has_thousands_separator(self) -> bool:
        """Return whether any number is written as `1,200`."""
        return any("," in text for text in self.written)

    def reading_code(self, variable: str, number_type: str) -> str:
        """Return an expression for the number in such a text. Another text around it is an error, as it should be."""
        code = variable
        if self.prefix:
            code += f".removeprefix({self.prefix!r})"
        if self.suffix:
            code += f".removesuffix({self.suffix!r})"
        if self.has_thousands_separator:
            code += ".replace(',', '')"
        return f"{number_type}({code})"


@dataclass(frozen=True, slots=True)
class SeparatedNumbers:
    """A column of texts, each of which is a list of numbers, as in `2, 3, 5`."""

    separator: str
    values: list[Json]

    def reading_code(self, variable: str, number_type: str) -> str:
        """Return an expression for the list of numbers in such a text."""
        separator = "" if self.separator == " " else repr(self.separator)
        return f"[{number_type}(part) for part in {variable}.split({separator})]"


@dataclass(frozen=True, slots=True)
class Digits:
    """The opposite case: a column of whole numbers that are really texts, as telephone numbers are."""

    values: list[Json]

    def reading_code(self, variable: str, number_type: str) -> str:
        """Return an expression for the text of such a number."""
        return f"str({variable})"


def find_framed_numbers(column: Sequence[Json]) -> FramedNumbers | None:
    """Return the numbers of a column whose values are all texts with one number and the same text around it."""
    frames = set()
    written = []
    for value in column:
        match = _FRAMED_NUMBER.fullmatch(value) if isinstance(value, str) else None
        if match is None:
            return None
        prefix, number, suffix = match.groups()
        frames.add((prefix, suffix))
        written.append(number)
    if len(frames) != 1:
        return None
    prefix, suffix = frames.pop()
    return FramedNumbers(prefix, suffix, written)


def find_separated_numbers(column: Sequence[Json]) -> SeparatedNumbers | None:
    """Return the lists of a column whose values are all texts of numbers with one separator between them."""
    texts = [value for value in column if isinstance(value, str)]
    if len(texts) < len(column):
        return None
    for separator in _LIST_SEPARATORS:
        lists = [[part.strip() for part in text.split(separator)] for text in texts]
        parts = [part for parts_of_one in lists for part in parts_of_one]
        if len(parts) > len(texts) and all(re.fullmatch(_PLAIN_NUMBER, part) for part in parts):
            return SeparatedNumbers(separator, [list(map(_number, parts_of_one)) for parts_of_one in lists])
    return None


def _number(text: str) -> int | float:
    digits = text.replace(",", "")
    return float(digits) if "." in digits else int(digits)
