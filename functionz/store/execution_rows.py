"""Turns an execution's record into a table row, and back."""

import datetime as dt
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from functionz.records.executions import Execution, File
from functionz.store.blocks import Block
from functionz.store.compiled_statements import Row
from functionz.store.tables import executions
from functionz.values.json_form import to_json
from functionz.values.stored_json import read_lazily, read_whole

PAYLOADS = (
    "arguments",
    "result",
    "error",
    "traceback",
    "output",
    "notes",
    "files",
    "files_in",
    "sources",
    "headers",
)
"""The fields that hold users' data. They are blank in a record whose payloads are withheld or erased."""

LARGE_PAYLOADS = ("arguments", "result", "output")
BLANK_PAYLOADS: dict[str, Any] = dict.fromkeys(PAYLOADS) | {"output": ""}
FIELDS = [field.name for field in fields(Execution)]
_field_values = attrgetter(*FIELDS)
COLUMNS = [*FIELDS, "row_count"]
_PLAIN_OUTLINE_FIELDS = (
    *("id", "function", "version", "kind", "status", "caller", "token_id"),
    *("on_behalf_of", "request_id", "parent_id"),
)
SELECT = sa.select(*(executions.c[name] for name in COLUMNS))
"""Selects the columns that `from_row` takes."""


def to_row(execution: Execution, field_names: list[str]) -> dict[str, Any]:
    """Return the columns for some of a record's fields."""
    row = {name: getattr(execution, name) for name in field_names}
    return row | _stored_forms(execution)


def new_row(execution: Execution, control: Mapping[str, Any]) -> dict[str, Any]:
    """Return the row to insert, without the columns that are NULL."""
    row = dict(zip(FIELDS, _field_values(execution), strict=True))
    row.update(_stored_forms(execution))
    row.update(control)
    return {name: value for name, value in row.items() if value is not None}


def _stored_forms(execution: Execution) -> dict[str, Any]:
    """Return the columns that do not hold their field as it is. The usual values are stored as NULL."""
    background = execution.background or None
    if execution.payloads != "kept":
        return {**BLANK_PAYLOADS, "background": background}
    return {
        "background": background,
        "notes": execution.notes or None,
        "files": to_json(execution.files) if execution.files else None,
        "payloads": None,
    }


def from_row(row: Sequence[Any]) -> Execution:
    """Return the record for a row whose columns are in the order of the record's fields."""
    row_count = row[-1]
    execution = Block(*row) if row_count else Execution(*row[:-1])
    execution.payloads = execution.payloads or "kept"
    execution.notes = execution.notes or []
    execution.background = bool(execution.background)
    stored_files: Any = execution.files
    execution.files = [File(**file) for file in stored_files or ()]
    return execution


def outline(stored: Row, parsed_chars: int) -> Execution:
    """Return as much of a record as searches and usage need, from its undecoded columns that are not NULL.

    A payload of over `parsed_chars` is left `Unparsed`, except in a block. Raises ValueError or TypeError if a
    column is damaged.
    """
    plain = {name: stored[name] for name in _PLAIN_OUTLINE_FIELDS if name in stored}
    plain["started_at"] = dt.datetime.fromisoformat(stored["started_at"]).replace(tzinfo=dt.UTC)
    if "duration_ms" in stored:
        plain["duration_ms"] = float(stored["duration_ms"])
    record: Execution
    if stored.get("row_count"):
        record = Block(**plain, row_count=int(stored["row_count"]))
        record.arguments = read_whole(stored.get("arguments"))
        record.result = read_whole(stored.get("result"))
    else:
        record = Execution(**plain)
        record.arguments = read_lazily(stored.get("arguments"), parsed_chars)
        record.result = read_lazily(stored.get("result"), parsed_chars)
    for name in ("error", "output", "files_in"):
        if name in stored:
            setattr(record, name, json.loads(stored[name]))
    if "files" in stored:
        record.files = [File(**file) for file in json.loads(stored["files"])]
    return record
