"""Reads a table's cells as the values of a parameter, whose type settles much that a cell alone does not."""

import datetime as dt
import re
from contextlib import suppress
from functools import cached_property, partial

from functionz import tables
from functionz.values import python_form
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import parse_literal

_BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "1", "wahr"), True),
    **dict.fromkeys(("false", "no", "n", "0", "falsch"), False),
}
# A postcode such as 00123, or a version such as 1.2.3.
_CODE = re.compile(r"0[0-9]+|[0-9]+(\.[0-9]+){2,}")
# Includes digits with leading zeros, which `tables.is_number` does not count as a number.
_DIGITS = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_STARTS_WITH_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-./ ]+([0-9]{1,2})[-./ ]")
_STARTS_WITH_YEAR = re.compile("[0-9]{4}")
_LAST_MONTH = 12


class Column:
    """Reads one column for one parameter. A cell that does not fit is left for the call to refuse."""

    def __init__(self, table: tables.Table, index: int, schema: Schema):
        json_types = python_form.json_types(schema)
        is_untyped = not json_types
        self.accepts_empty = is_untyped or "string" in json_types or "null" in json_types

        self._types = _type_names(schema)
        # These types travel as JSON strings, but their cells still have to be parsed.
        needs_parsing = "string" not in self._types and bool(self._types & {"Decimal", "date", "datetime"})
        self._takes_text = "string" in json_types and not needs_parsing

        self._is_workbook = table.delimiter is None
        self._texts = [cell for cell in table.columns[index] if isinstance(cell, str) and cell]
        numbers = [text for text in self._texts if tables.is_number(text)]
        self._decimal_mark = None if self._is_workbook else table.decimal_mark(numbers)

        # With no type to go by, digits stay text in a workbook's text cells and in a column of codes.
        has_codes = any(_CODE.fullmatch(text) and not tables.is_number(text) for text in self._texts)
        self._keeps_digits_as_text = is_untyped and (self._is_workbook or has_codes or not numbers)

    def value(self, cell: object) -> Json:
        """Return a cell's value. Raises ValueError if it can be read in two ways."""
        text = str(cell)
        if not text:
            return None if "null" in self._types else ""
        if tables.ERROR_VALUE.fullmatch(text) and (self._is_workbook or not self._takes_text):
            raise ValueError(f"{text} is a spreadsheet's error. Correct its formula, or empty the cell")
        if self._takes_only("boolean"):
            return _BOOLEAN_WORDS.get(text.lower(), text)
        if isinstance(cell, str):
            return self._read_text(text)
        return self._read_typed_cell(cell)

    def _takes_only(self, type_name: str) -> bool:
        """Return whether the parameter takes this type and, apart from null, no other."""
        return self._types - {"null"} == {type_name}

    def _read_typed_cell(self, cell: object) -> Json:
        """Return a workbook's number, boolean or duration as it is, unless the parameter needs text."""
        if "Decimal" in self._types:
            return str(cell)
        if self._takes_text and not self._types & {"integer", "number"}:
            return str(cell)
        return to_json(cell, finite=True)

    def _read_text(self, text: str) -> Json:
        if self._takes_text:
            return text
        if self._types & {"date", "datetime"}:
            return self._read_date(text)
        if tables.is_number(text) or _DIGITS.fullmatch(text):
            return text if self._keeps_digits_as_text else self._read_number(text)
        if text.lower() in ("true", "false"):
            return _BOOLEAN_WORDS[text.lower()]
        if self._types - {"Decimal"} or _looks_like_literal(text):
            with suppress(ValueError):
                return to_json(parse_literal(text), finite=True)
        return text

    def _read_number(self, text: str) -> Json:
        [plain_number] = tables.plain_numbers([text], self._decimal_mark_of(text))
        if "Decimal" in self._types:
            # A float would round it and drop its zeros.
            return plain_number
        return to_json(tables.to_number(plain_number), finite=True)

    def _decimal_mark_of(self, text: str) -> str:
        """Return the decimal mark of a number. For a parameter that takes whole numbers, 2,400 is 2400."""
        ambiguous = tables.AMBIGUOUS_NUMBER.match(text)
        if not ambiguous or not tables.is_number(text):
            # Only digits such as 007,5 fit neither mark.
            fallback = "," if "," in text else "."
            return max(tables.decimal_marks([text]), default=fallback)

        separator = ambiguous[1]
        takes_integers = self._takes_only("integer")
        if takes_integers and self._decimal_mark != separator:
            # The separator groups thousands, so the decimal mark is the other one.
            return tables.THOUSANDS[separator]
        if self._decimal_mark and not takes_integers:
            return self._decimal_mark
        raise ValueError(tables.ambiguity(text))

    def _read_date(self, text: str) -> str:
        """Return a date in ISO form. The column's other dates settle whether 01/02/2026 is in January."""
        with suppress(ValueError):
            dt.datetime.fromisoformat(text)
            return text.removesuffix(" 00:00:00")

        if _STARTS_WITH_YEAR.match(text):
            day_first_options = {False}
        else:
            day_first_options = self._day_first_options
        readings = sorted({_parse_date(text, day_first) for day_first in day_first_options})
        if len(readings) > 1:
            raise ValueError(f"{text} could be {' or '.join(readings)}. Write it as one of those")
        return readings[0]

    @cached_property
    def _day_first_options(self) -> set[bool]:
        """Return {True} if the column puts the day first, {False} if the month, and both if that is unclear."""
        evidence = set()
        for text in self._texts:
            match = _STARTS_WITH_DAY_AND_MONTH.match(text)
            if match:
                first, second = map(int, match.groups())
                if max(first, second) > _LAST_MONTH:
                    evidence.add(first > second)
        return evidence or {True, False}


def _type_names(schema: Schema) -> set[str]:
    """Return the names of a parameter's types: Python's where the schema has one, and otherwise JSON's."""
    names = set()
    for branch in schema.get("anyOf", [schema]):
        if python_form.TYPE in branch:
            names.add(branch[python_form.TYPE])
        else:
            names.update(python_form.json_types(branch))
    return names


def _looks_like_literal(text: str) -> bool:
    return text.startswith(("[", "{")) or text in ("None", "null")


def _parse_date(text: str, day_first: bool) -> str:
    """Return a written date in ISO form. Raises ValueError where a part would have to be made up."""
    from dateutil import parser

    parse = partial(parser.parse, text, dayfirst=day_first, tzinfos=_refuse_zone)
    with suppress(ValueError, ArithmeticError):
        # The parser takes what is missing from its default, so two defaults show a gap.
        moment = parse(default=dt.datetime.fromisoformat("2000-01-01"))
        is_complete = moment == parse(default=dt.datetime.fromisoformat("2004-03-20"))
        if is_complete and str(moment.year) in text:
            iso_text: str = moment.isoformat()
            return iso_text.removesuffix("T00:00:00")
    raise ValueError(f"{text} is not a whole date. Write it as 2026-03-01, or as 2026-03-01T08:30+01:00")


def _refuse_zone(name: str | None, offset: int | None) -> None:
    if name or offset is not None:
        raise ValueError("names such as CST stand for several zones")
