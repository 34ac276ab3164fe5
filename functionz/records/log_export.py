"""Records as lines of JSON or of CSV."""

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
# In these a string is told from a number, and so is written as JSON too.
_ALWAYS_JSON = ("arguments", "result")


def _cell(name: str, value: Json) -> str:
    if value is None:
        return ""
    if isinstance(value, Unparsed):
        return value.text
    if name in _ALWAYS_JSON or not isinstance(value, str):
        # It begins with a bracket, a quote or a letter, or else is a number.
        return dumps(value)
    text = printable(value)
    formula = unicodedata.normalize("NFKC", text).lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in (
        "\t",
        "\n",
    )
    return f"'{text}" if formula else text


def _row(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()


def lines(records: Iterable[object], kind: Any, format: str) -> Iterator[str]:
    if format == "jsonl":
        yield from (record_text(record) + "\n" for record in records)
        return
    yield _row(field.name for field in fields(kind))
    for record in records:
        yield _row(_cell(name, value) for name, value in record_to_json(record).items())
