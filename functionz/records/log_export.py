"""Writes executions or audit events as JSON Lines or as CSV, and any other rows as CSV."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from functionz.values.display import printable
from functionz.values.json_form import Json, Unparsed, dumps, record_to_json
from functionz.values.stored_json import record_text

FORMATS = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
"""The media type of each format."""

# In these fields the string "1" must be told from the number 1, so strings are written as JSON too.
_ALWAYS_JSON = ("arguments", "result")


def lines(records: Iterable[object], record_class: Any, format: str) -> Iterator[str]:
    """Yield a line for each record. CSV begins with the names of the dataclass's fields."""
    if format == "jsonl":
        for record in records:
            yield record_text(record) + "\n"
        return
    yield _csv_row(field.name for field in fields(record_class))
    for record in records:
        yield _csv_row(_csv_cell(name, value) for name, value in record_to_json(record).items())


def table_row(values: Iterable[Json]) -> str:
    """Return a line of CSV. Text stays text in a spreadsheet, and any other value is written as JSON."""
    return _csv_row(_csv_cell("", value) for value in values)


def _csv_row(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()


def _csv_cell(name: str, value: Json | Unparsed) -> str:
    if value is None:
        return ""
    if isinstance(value, Unparsed):
        return value.text
    if name in _ALWAYS_JSON or not isinstance(value, str):
        # JSON is a number, or begins with a bracket, a quote or a letter. So it is never a formula.
        return dumps(value)
    text = printable(value)
    return f"'{text}" if _could_be_formula(text) else text


def _could_be_formula(text: str) -> bool:
    """Whether a spreadsheet might run the text. It takes a full-width sign for the plain one."""
    if text.startswith(("\t", "\n")):
        return True
    return unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
