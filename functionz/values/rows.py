"""Reads arguments and examples from files: JSON, JSON Lines, or a table that `functionz.tables` reads."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from functionz import limits, tables
from functionz.errors import InvalidInput, TooLarge
from functionz.values.cells import Column
from functionz.values.display import brief
from functionz.values.example_text import ARROW
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import parse_literal

File = str | os.PathLike[str]
"""A file's path, or `-` for standard input."""

_RESULT_TITLES = ("result", "expected", "expected_result", "output", "expected_output", "answer")
# The name under which a table's result column is read. No parameter can have it.
_RESULT_COLUMN = ""
_ANY_ARGUMENTS: Schema = {"properties": {}, "required": [], "additionalProperties": {}}
# A file may take more room than its examples do once they have been read.
_MAX_EXAMPLE_FILE_BYTES = 4 * limits.EXAMPLES_BYTES
_COMMENT_OR_BLANK = re.compile(r"\s*(#|//|$)")
_LETTER = re.compile(r"[^\W\d]")


@dataclass(slots=True)
class Row:
    """One record of a file, with the reason if it cannot be used."""

    number: int
    """Its row in a table, its line in JSON Lines, or its place in a JSON list."""
    value: Any
    """Whatever the file holds there. From `read_arguments_by_row`, it is always arguments by name."""
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Rows:
    """The arguments of several calls, one in each row."""

    items: list[Row]
    ignored: list[str] = field(default_factory=list)
    """Columns that no parameter is named after."""
    ignored_cells: list[Sequence[object]] = field(default_factory=list)
    """For each of those columns, its cell in each row."""


class _ParameterColumn(NamedTuple):
    """Where a parameter's column stands in a table, and the parameter's schema."""

    position: int
    schema: Schema


def read_text(path: File, max_bytes: int = limits.FILE_BYTES) -> str:
    """Return the text of a file, or of standard input for `-`."""
    with _explaining_errors(path, flags=()):
        data = _read_bytes(path, max_bytes)
        return tables.without_fence(tables.decode(data))


def read_arguments_by_row(
    path: File, schema: Schema, given: Sequence[str], encoding: str | None = None, sheet: str | None = None
) -> Rows:
    """Read the arguments of one call from each row. `given` are the parameters that have a value already."""
    content = _read_file(path, limits.FILE_BYTES, list(schema["properties"]), encoding=encoding, sheet=sheet)
    if isinstance(content, list):
        return _arguments_from_json(content, schema)
    return _arguments_from_table(content, schema, given, path)


def read_uploaded_arguments(name: str, data: bytes, schema: Schema) -> Rows:
    """Do as `read_arguments_by_row` does, for a file that has been uploaded."""
    with _explaining_errors(name, flags=()):
        content = _parse(data, list(schema["properties"]), encoding=None, sheet=None, allow_arrows=False)
    if isinstance(content, list):
        return _arguments_from_json(content, schema)
    return _arguments_from_table(content, schema, (), name)


def read_example_file(
    path: File, schema: Schema | None, returns: Schema, encoding: str | None = None, sheet: str | None = None
) -> list[Json]:
    """Read a file of examples into the form that `read_examples` takes.

    `schema` describes the function's arguments and `returns` its result. Without a schema, a table's columns are
    the arguments in their order.
    """
    titles = [*(schema or _ANY_ARGUMENTS)["properties"], *_RESULT_TITLES]
    content = _read_file(
        path, _MAX_EXAMPLE_FILE_BYTES, titles, encoding=encoding, sheet=sheet, allow_arrows=True
    )
    if isinstance(content, list):
        rows = [Row(row.number, _example_from_json(row.value, schema), row.error) for row in content]
    else:
        rows = _examples_from_table(content, schema, returns, path)

    for row in rows:
        if row.error:
            raise InvalidInput(f"{path}, row {row.number}: {row.error}")
    if not rows:
        raise InvalidInput(f"{path} holds no example.")
    return [row.value for row in rows]


# Titles and parameter names


def by_parameter(given: dict[str, Json], schema: Schema) -> dict[str, Json]:
    """Rename keys after the parameters that they stand for, unless that would make two of them one.

    A function that takes any keyword gets the keys as they are.
    """
    renamed = {}
    for key, value in given.items():
        name = _matching_name(str(key), schema["properties"]) or key
        renamed[name] = value
    if len(renamed) == len(given) and schema["additionalProperties"] is False:
        return renamed
    return given


def _matching_name(title: str, names: Collection[str]) -> str | None:
    """Find the name that a title stands for: `Unit Price` is `unit_price`, unless two names differ only so."""
    if title in names:
        return title
    matches = [name for name in names if _normalized(name) == _normalized(title)]
    return matches[0] if len(matches) == 1 else None


def _normalized(name: str) -> str:
    return tables.key_of(name).replace("_", "")


def _is_result_title(title: str, schema: Schema | None) -> bool:
    """Return whether a title names the result. A parameter of the same name comes first."""
    parameters = (schema or _ANY_ARGUMENTS)["properties"]
    return bool(_matching_name(title, _RESULT_TITLES)) and not _matching_name(title, parameters)


# Files


def _read_file(
    path: File,
    max_bytes: int,
    expected_titles: Sequence[str],
    *,
    encoding: str | None,
    sheet: str | None,
    allow_arrows: bool = False,
) -> tables.Table | list[Row]:
    """Read a file as a table, or as rows of JSON. With `allow_arrows`, its lines may also be like `2 -> 4`.

    A table's header is the row that has some of the expected titles.
    """
    with _explaining_errors(path, flags=("encoding", "sheet")):
        data = _read_bytes(path, max_bytes)
        return _parse(data, expected_titles, encoding=encoding, sheet=sheet, allow_arrows=allow_arrows)


def _parse(
    data: bytes,
    expected_titles: Sequence[str],
    *,
    encoding: str | None,
    sheet: str | None,
    allow_arrows: bool,
) -> tables.Table | list[Row]:
    if data.startswith(tables.WORKBOOK_START):
        rows = tables.workbook_rows(data, sheet)
        delimiter = None
    else:
        text = tables.without_fence(tables.decode(data, encoding))
        lines = _lines_without_top_comments(text)
        filled_lines = [Row(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
        if filled_lines and allow_arrows and _are_arrow_examples(filled_lines):
            return filled_lines
        if filled_lines and filled_lines[0].value.startswith(("[", "{")):
            return _json_rows("\n".join(lines), filled_lines)
        rows, delimiter = tables.csv_rows(text)
    if not rows:
        raise ValueError("it has no rows")
    return tables.Table(rows, delimiter, lambda title: _matching_name(title, expected_titles))


@contextmanager
def _explaining_errors(path: File, flags: Collection[str]) -> Iterator[None]:
    """Turn a reader's errors into InvalidInput. `flags` are the options that the command has for this file."""
    try:
        yield
    except tables.OptionNeeded as error:
        remedy = f", or pass --{error.option}" if error.option in flags else ""
        raise InvalidInput(f"{path} cannot be read: {error.problem}{remedy}.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InvalidInput(f"{path} cannot be read: {reason}.") from None


def _read_bytes(path: File, max_bytes: int) -> bytes:
    with _open(path) as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise TooLarge(f"{path} is larger than {max_bytes // limits.MIB} MiB.")
    return data


def _open(path: File) -> BinaryIO:
    if str(path) == "-":
        return sys.stdin.buffer
    return open(os.path.expanduser(path), "rb")


def _lines_without_top_comments(text: str) -> list[str]:
    """Split text into lines. The comments at its top become blank lines, so that the rest keep their numbers."""
    lines = re.split(r"\r\n|\r|\n", text)
    for index, line in enumerate(lines):
        # `#fff -> white` is an example, though it starts like a comment.
        if not _COMMENT_OR_BLANK.match(line) or ARROW.search(line):
            break
        lines[index] = ""
    return lines


def _are_arrow_examples(lines: list[Row]) -> bool:
    """Return whether every line is an example such as `2 -> 4`, and not JSON that has an arrow in a string."""
    if not all(ARROW.search(line.value) for line in lines):
        return False
    first_as_json = _json_row(1, lines[0].value)
    return bool(first_as_json.error)


# JSON and JSON Lines


def _json_rows(text: str, lines: list[Row]) -> list[Row]:
    """Read the text as one JSON value, or else each of its lines as one."""
    try:
        document = _parse_json(text)
    except ValueError as error:
        return _json_lines(lines, document_error=str(error))
    if isinstance(document, list):
        return [Row(number, item) for number, item in enumerate(document, 1)]
    return [Row(1, document)]


def _json_lines(lines: list[Row], document_error: str) -> list[Row]:
    """Read each line as JSON. If the file rather looks like one broken document, raise that document's error."""
    rows = [_json_row(line.number, line.value.removesuffix(",")) for line in lines]
    valid_count = sum(1 for row in rows if not row.error)
    is_mostly_invalid = 2 * valid_count < len(rows)
    if lines[0].value.startswith("[") or is_mostly_invalid:
        raise ValueError(f"it is neither JSON nor JSON Lines: {document_error}")
    return rows


def _json_row(number: int, text: str) -> Row:
    try:
        return Row(number, _parse_json(text))
    except ValueError as error:
        return Row(number, None, f"It is not JSON: {error}.")


def _parse_json(text: str) -> Json:
    """Parse JSON or a Python literal. Raises ValueError."""
    with suppress(ValueError):
        return to_json(parse_literal(text), finite=True)
    try:
        # JSON's own parser says best what is wrong.
        return to_json(json.loads(text), finite=True)
    except (ValueError, RecursionError) as error:
        raise ValueError(str(error).replace(": line 1 column", ", at column")) from None


def _arguments_from_json(rows: list[Row], schema: Schema) -> Rows:
    for row in rows:
        if not isinstance(row.value, dict):
            row.error = row.error or 'It is not arguments by name, as in {"width": 2}.'
            row.value = {}
        row.value = by_parameter(row.value, schema)
    return Rows(rows)


def _example_from_json(item: Json, schema: Schema | None) -> Json:
    """Read an example with `args` and `kwargs`, or a flat record as in a table. Anything else is left as it is."""
    if not isinstance(item, dict):
        return item
    result_keys = [key for key in item if _is_result_title(key, schema)]
    if not result_keys:
        return item
    result_key = result_keys[0]
    other_fields = {key.strip().lower(): value for key, value in item.items() if key != result_key}
    if other_fields.keys() <= {"args", "kwargs", "raises", "given_by"}:
        return {**other_fields, "result": item[result_key]}
    return _example_from_record(item, result_key, schema)


def _example_from_record(record: dict[str, Json], result_key: str, schema: Schema | None) -> Json:
    arguments = {name: value for name, value in record.items() if name != result_key}
    result = record.get(result_key)
    if schema:
        return {"kwargs": by_parameter(arguments, schema), "result": result}
    return {"args": list(arguments.values()), "result": result}


# Tables


def _arguments_from_table(table: tables.Table, schema: Schema, given: Sequence[str], path: File) -> Rows:
    columns = _parameter_columns(table.titles, schema, path)
    required = [name for name in schema["required"] if name not in given]
    missing = [name for name in required if name not in columns]
    if missing or (schema["properties"] and not columns):
        names = ", ".join(missing or schema["properties"])
        raise InvalidInput(f"{path} has no column for {names}. Its header is {brief(table.titles)}.")

    used = {column.position for column in columns.values()}
    unused = [position for position, title in enumerate(table.titles) if title and position not in used]
    return Rows(
        _read_cells(table, columns, required),
        ignored=[table.titles[position] for position in unused],
        ignored_cells=[table.columns[position] for position in unused],
    )


def _examples_from_table(
    table: tables.Table, schema: Schema | None, returns: Schema, path: File
) -> list[Row]:
    if len(table.rows) > limits.EXAMPLES:
        raise TooLarge(f"{path} has more than {limits.EXAMPLES} examples.")
    if not any(_LETTER.search(title) for title in table.titles):
        raise InvalidInput(f"{path} needs a header, such as `celsius,result`, above its rows.")

    result_position = _result_position(table.titles, schema, path)
    argument_titles = list(table.titles)
    # A column without a title is no parameter's.
    argument_titles[result_position] = ""
    argument_columns = _parameter_columns(argument_titles, schema or _ANY_ARGUMENTS, path)
    required = schema["required"] if schema else list(argument_columns)

    columns = {**argument_columns, _RESULT_COLUMN: _ParameterColumn(result_position, returns)}
    rows = _read_cells(table, columns, [*required, _RESULT_COLUMN])
    for name in argument_columns:
        _flag_text_among_numbers(rows, name)
    return [
        Row(row.number, _example_from_record(row.value, _RESULT_COLUMN, schema), row.error) for row in rows
    ]


def _result_position(titles: list[str], schema: Schema | None, path: File) -> int:
    """Return the last column that is named like a result, or else the last that has a title."""
    titled = [position for position, title in enumerate(titles) if title]
    named_as_result = [position for position in titled if _is_result_title(titles[position], schema)]
    if named_as_result:
        return max(named_as_result)
    if any(ARROW.search(title) for title in titles):
        raise InvalidInput(
            f"{path} has examples such as `2 -> 4` among other lines. Give each line an arrow."
        )
    return max(titled)


def _flag_text_among_numbers(rows: list[Row], name: str) -> None:
    """Give an error to each row that has text in a column of mostly numbers.

    An `n/a` there would become an example that no function can meet.
    """
    number_count = sum(1 for row in rows if type(row.value.get(name)) in (int, float))
    if 2 * number_count <= len(rows):
        return
    for row in rows:
        value = row.value.get(name)
        if isinstance(value, str):
            row.error = f"{name} is {brief(value, 40)}, in a column of numbers. If that is meant, use JSON."


def _parameter_columns(titles: list[str], schema: Schema, path: File) -> dict[str, _ParameterColumn]:
    """Return the column of each parameter that has one."""
    columns: dict[str, _ParameterColumn] = {}
    for position, title in enumerate(titles):
        name = _matching_name(title, schema["properties"]) or title
        if name in columns:
            raise InvalidInput(f"{path} has two columns for {name}.")
        parameter_schema = schema["properties"].get(name, schema["additionalProperties"])
        if title and parameter_schema is not False:
            columns[name] = _ParameterColumn(position, parameter_schema)
    return columns


def _read_cells(
    table: tables.Table, columns: Mapping[str, _ParameterColumn], required: Collection[str]
) -> list[Row]:
    """Read a table's cells as arguments. An empty cell is left out, so that the default holds."""
    rows = [Row(number, {}) for number in table.rows]
    for name, (position, schema) in columns.items():
        column = Column(table, position, schema)
        keeps_empty_cells = name in required and column.accepts_empty
        for row, cell in zip(rows, table.columns[position], strict=True):
            if cell == "" and not keeps_empty_cells:
                continue
            try:
                row.value[name] = column.value(cell)
            except ValueError as error:
                row.error = f"{table.titles[position]}: {error}."

    header_width = len(table.titles)
    for row, cells in zip(rows, table.rows.values(), strict=True):
        if any(cells[header_width:]):
            row.error = f"It has {len(cells)} cells, and the header has {header_width}."
    return rows
