"""A table's cells as the values of a parameter, whose type settles much that a cell alone does not."""

import datetime as dt
import re
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from functionz import tables
from functionz.values import python_form
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import parse_literal

_TRUTHS = {"true": True, "yes": True, "y": True, "1": True, "wahr": True}
_TRUTHS |= {"false": False, "no": False, "n": False, "0": False, "falsch": False}
# A postcode such as 00123, or a version such as 1.2.3.
_CODE = re.compile(r"0[0-9]+|[0-9]+(\.[0-9]+){2,}")


class Column:
    """Reads one column for one parameter. A cell that does not fit is left for the call to refuse."""

    def __init__(self, table: tables.Table, place: int, schema: Schema):
        json_types = python_form.json_types(schema)
        self.takes_empty = not json_types or bool(json_types & {"string", "null"})
        self._types = _type_names(schema)
        is_converted = "string" not in self._types and self._types & {"Decimal", "date", "datetime"}
        self._is_text = "string" in json_types and not is_converted
        self._in_workbook = table.delimiter is None
        self._texts = [cell for cell in table.columns[place] if isinstance(cell, str) and cell]
        self._mark = None
        if not self._in_workbook:
            self._mark = table.decimal_mark(list(filter(tables.is_number, self._texts)))
        # With no type to go by, digits stay text in a workbook's text cells and in a column of codes.
        has_codes = any(_CODE.fullmatch(cell) and not tables.is_number(cell) for cell in self._texts)
        has_numbers = any(map(tables.is_number, self._texts))
        self._keeps_digits = not json_types and (self._in_workbook or has_codes or not has_numbers)

    def value(self, cell: Any) -> Json:
        """Return a cell's value. Raises ValueError if it can be read in two ways."""
        text = str(cell)
        if not text:
            return None if "null" in self._types else ""
        if tables.ERROR_VALUE.fullmatch(text) and (self._in_workbook or not self._is_text):
            raise ValueError(f"{text} is a spreadsheet's error. Correct its formula, or empty the cell")
        if self._types - {"null"} == {"boolean"}:
            return _TRUTHS.get(text.lower(), text)
        if not isinstance(cell, str):
            return self._typed(cell)
        if self._is_text:
            return text
        if self._types & {"date", "datetime"}:
            return self._date(text)
        if tables.is_number(text) or re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", text):
            return text if self._keeps_digits else self._number(text)
        if text.lower() in ("true", "false"):
            return _TRUTHS[text.lower()]
        if self._types - {"Decimal"} or text.startswith(("[", "{")) or text in ("None", "null"):
            with suppress(ValueError):
                return to_json(parse_literal(text), finite=True)
        return text

    def _typed(self, cell: Any) -> Json:
        """Return a workbook's number, boolean or duration as it is, unless the parameter needs text."""
        if "Decimal" in self._types or (self._is_text and not self._types & {"integer", "number"}):
            return str(cell)
        return to_json(cell, finite=True)

    def _number(self, cell: str) -> Json:
        """Read a number. For a parameter that takes whole numbers, 2,400 is 2400."""
        # Only digits such as 007,5 fit neither mark.
        mark = max(tables.decimal_marks([cell]), default="," if "," in cell else ".")
        ambiguous = tables.AMBIGUOUS_NUMBER.match(cell)
        if ambiguous and tables.is_number(cell):
            is_whole = self._types - {"null"} == {"integer"}
            if is_whole and self._mark != ambiguous[1]:
                mark = tables.THOUSANDS[ambiguous[1]]
            elif self._mark and not is_whole:
                mark = self._mark
            else:
                raise ValueError(tables.ambiguity(cell))
        (text,) = tables.plain_numbers([cell], mark)
        if "Decimal" in self._types:
            return text  # A float would round it and drop its zeros.
        return to_json(tables.to_number(text), finite=True)

    @cached_property
    def _orders_shown(self) -> set[bool]:
        """Holds True if some cell must have its day first, and False if some must have its month first."""
        starts = (re.match(r"([0-9]{1,2})[-./ ]+([0-9]{1,2})[-./ ]", cell) for cell in self._texts)
        pairs = [(int(start[1]), int(start[2])) for start in starts if start]
        return {first > second for first, second in pairs if max(first, second) > 12}

    def _date(self, cell: str) -> str:
        """Return a date in ISO form. The column's other dates settle whether 01/02/2026 is in January."""
        with suppress(ValueError):
            dt.datetime.fromisoformat(cell)
            return cell.removesuffix(" 00:00:00")
        orders = self._orders_shown if len(self._orders_shown) == 1 else {True, False}
        if re.match("[0-9]{4}", cell):
            orders = {False}
        readings = sorted({_parse_date(cell, day_first) for day_first in orders})
        if len(readings) > 1:
            raise ValueError(f"{cell} could be {' or '.join(readings)}. Write it as one of those")
        return readings[0]


def _type_names(schema: Schema) -> set[str]:
    """Return the names of a parameter's types: Python's where the schema has one, and otherwise JSON's."""
    names = set()
    for branch in schema.get("anyOf", [schema]):
        if python_form.TYPE in branch:
            names.add(branch[python_form.TYPE])
        else:
            names.update(python_form.json_types(branch))
    return names


def _parse_date(cell: str, day_first: bool) -> str:
    """Return a written date in ISO form. Raises ValueError where a part would have to be made up."""
    from dateutil import parser

    def refuse_zone(name: str | None, offset: int | None) -> None:
        if name or offset is not None:
            raise ValueError("names such as CST stand for several zones")

    with suppress(ValueError, ArithmeticError):
        # The parser takes what is missing from its default, so two defaults show a gap.
        parse = partial(parser.parse, cell, dayfirst=day_first, tzinfos=refuse_zone)
        moment = parse(default=dt.datetime.fromisoformat("2000-01-01"))
        is_whole = moment == parse(default=dt.datetime.fromisoformat("2004-03-20"))
        if is_whole and str(moment.year) in cell:
            return str(moment.isoformat().removesuffix("T00:00:00"))
    raise ValueError(f"{cell} is not a whole date. Write it as 2026-03-01, or as 2026-03-01T08:30+01:00")
