"""Arguments and examples from files: JSON, JSON Lines, or a table that `functionz.tables` reads."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from functionz import limits, tables
from functionz.errors import InvalidInput, TooLarge
from functionz.values.cells import Column
from functionz.values.display import brief
from functionz.values.examples import ARROW
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import parse_literal

File = str | os.PathLike[str]
_RESULT_NAMES = ("result", "expected", "expected_result", "output", "expected_output", "answer")
_ANY: Schema = {"properties": {}, "required": [], "additionalProperties": {}}


@dataclass(slots=True)
class Row:
    number: int
    """Its row in a table, its line in JSON Lines, or its place in a JSON list."""
    value: Json
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Rows:
    items: list[Row]
    ignored: list[str] = field(default_factory=list)
    """Columns that no parameter is named after."""


@contextmanager
def _reading(path: File, flags: Collection[str] = ("encoding", "sheet")) -> Iterator[None]:
    """Turn a reader's errors into InvalidInput. `flags` are the options that the command has for this file."""
    try:
        yield
    except tables.OptionNeeded as error:
        remedy = f", or pass --{error.option}" if error.option in flags else ""
        raise InvalidInput(f"{path} cannot be read: {error.problem}{remedy}.") from None
    except (OSError, ValueError) as error:
        raise InvalidInput(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None


def _read_bytes(path: File, most: int) -> bytes:
    with sys.stdin.buffer if str(path) == "-" else open(os.path.expanduser(path), "rb") as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise TooLarge(f"{path} is larger than {most // limits.MIB} MiB.")
    return data


def read_text(path: File, most: int = limits.FILE_BYTES) -> str:
    """Return the text of a file, or of standard input for `-`."""
    with _reading(path, flags=()):
        return tables.without_fence(tables.decode(_read_bytes(path, most)))


def _plain(name: str) -> str:
    return tables.key_of(name).replace("_", "")


def parameter_for(title: str, names: Collection[str]) -> str | None:
    """Find the name that a title stands for: `Unit Price` is `unit_price`, unless two names differ only so."""
    if title in names:
        return title
    alike = [name for name in names if _plain(name) == _plain(title)]
    return alike[0] if len(alike) == 1 else None


def by_parameter(given: dict[str, Json], schema: Schema) -> dict[str, Json]:
    """Rename keys after the parameters that they stand for, unless that would make two of them one."""
    named = {parameter_for(str(key), schema["properties"]) or key: value for key, value in given.items()}
    return named if len(named) == len(given) and schema["additionalProperties"] is False else given


def _read(
    path: File, most: int, names: Sequence[str], encoding: str | None, sheet: str | None, arrows: bool = False
) -> tables.Table | list[Row]:
    """Read a table whose header has some of `names`, or JSON. With `arrows`, lines may be `2 -> 4`."""
    with _reading(path):
        data = _read_bytes(path, most)
        if data.startswith(tables.WORKBOOK_START):
            rows = tables.workbook_rows(data, sheet)
            delimiter = None
        else:
            text = tables.without_fence(tables.decode(data, encoding))
            lines = _lines(text)
            filled = [Row(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
            if filled and arrows and _are_arrows(filled):
                return filled
            if filled and filled[0].value.startswith(("[", "{")):
                return _json_rows("\n".join(lines), filled)
            rows, delimiter = tables.csv_rows(text)
        if not rows:
            raise ValueError("it has no rows")
        return tables.Table(rows, delimiter, lambda title: parameter_for(title, names))


def _lines(text: str) -> list[str]:
    """Split text into lines, with blank ones in the place of the comments at its top."""
    lines = re.split(r"\r\n|\r|\n", text)
    for place, line in enumerate(lines):
        if not re.match(r"\s*(#|//|$)", line) or ARROW.search(line):
            break
        lines[place] = ""
    return lines


def _are_arrows(lines: list[Row]) -> bool:
    """Tell whether every line is an example such as `2 -> 4`, and not JSON that has an arrow in a string."""
    return all(ARROW.search(line.value) for line in lines) and bool(_json_row(1, lines[0].value).error)


def _json_rows(text: str, lines: list[Row]) -> list[Row]:
    """Read the text as one JSON value, or else each of its lines as one."""
    whole = _json_row(1, text)
    if isinstance(whole.value, list):
        return [Row(number, item) for number, item in enumerate(whole.value, 1)]
    if not whole.error:
        return [whole]
    rows = [_json_row(line.number, line.value.removesuffix(",")) for line in lines]
    if lines[0].value.startswith("[") or 2 * sum(not row.error for row in rows) < len(rows):
        raise ValueError(f"it is neither JSON nor JSON Lines: {whole.error.partition(': ')[2][:-1]}")
    return rows


def _json_row(number: int, text: str) -> Row:
    with suppress(ValueError):
        return Row(number, to_json(parse_literal(text), finite=True))
    try:
        # JSON's own parser says best what is wrong.
        return Row(number, to_json(json.loads(text), finite=True))
    except (ValueError, RecursionError) as error:
        return Row(number, None, f"It is not JSON: {str(error).replace(': line 1 column', ', at column')}.")


def _columns(titles: list[str], schema: Schema, path: File) -> dict[str, tuple[int, Schema]]:
    """For each parameter that has a column, return the column's place and the parameter's schema."""
    columns: dict[str, tuple[int, Schema]] = {}
    for place, title in enumerate(titles):
        name = parameter_for(title, schema["properties"]) or title
        if name in columns:
            raise InvalidInput(f"{path} has two columns for {name}.")
        parameter = schema["properties"].get(name, schema["additionalProperties"])
        if title and parameter is not False:
            columns[name] = (place, parameter)
    return columns


def _records(
    table: tables.Table, columns: dict[str, tuple[int, Schema]], required: Collection[str]
) -> list[Row]:
    """Read a table's cells as arguments. An empty cell is left out, so that the default holds."""
    rows = [Row(number, {}) for number in table.rows]
    for name, (place, schema) in columns.items():
        column = Column(table, place, schema)
        for row, cell in zip(rows, table.columns[place], strict=True):
            try:
                if cell != "" or (name in required and column.takes_empty):
                    row.value[name] = column.value(cell)
            except ValueError as error:
                row.error = f"{table.titles[place]}: {error}."
    for row, cells in zip(rows, table.rows.values(), strict=True):
        if any(cells[len(table.titles) :]):
            row.error = f"It has {len(cells)} cells, and the header has {len(table.titles)}."
    return rows


def read_arguments_by_row(
    path: File, schema: Schema, given: Sequence[str], encoding: str | None = None, sheet: str | None = None
) -> Rows:
    """Read the arguments of one call from each row. `given` are the parameters that have a value already."""
    content = _read(path, limits.FILE_BYTES, list(schema["properties"]), encoding, sheet)
    if isinstance(content, list):
        for row in content:
            if not isinstance(row.value, dict):
                row.error = row.error or 'It is not arguments by name, as in {"width": 2}.'
                row.value = {}
            row.value = by_parameter(row.value, schema)
        return Rows(content)
    columns = _columns(content.titles, schema, path)
    required = [name for name in schema["required"] if name not in given]
    absent = [name for name in required if name not in columns]
    if absent or (schema["properties"] and not columns):
        names = ", ".join(absent or schema["properties"])
        raise InvalidInput(f"{path} has no column for {names}. Its header is {brief(content.titles)}.")
    used = {place for place, _ in columns.values()}
    ignored = [title for place, title in enumerate(content.titles) if title and place not in used]
    return Rows(_records(content, columns, required), ignored)


def read_example_file(
    path: File, schema: Schema | None, returns: Schema, encoding: str | None = None, sheet: str | None = None
) -> list[Json]:
    """Read what `read_examples` takes. Without a schema, a table's columns are the arguments in their order."""
    names = [*(schema or _ANY)["properties"], *_RESULT_NAMES]
    content = _read(path, 4 * limits.EXAMPLES_BYTES, names, encoding, sheet, arrows=True)
    if isinstance(content, list):
        rows = [Row(row.number, _from_json(row.value, schema), row.error) for row in content]
    else:
        rows = _from_table(content, schema, returns, path)
    for row in rows:
        if row.error:
            raise InvalidInput(f"{path}, row {row.number}: {row.error}")
    if not rows:
        raise InvalidInput(f"{path} holds no example.")
    return [row.value for row in rows]


def _from_table(table: tables.Table, schema: Schema | None, returns: Schema, path: File) -> list[Row]:
    """Read a table's rows as examples. The result is in a column that is named so, or else in the last."""
    if len(table.rows) > limits.EXAMPLES:
        raise TooLarge(f"{path} has more than {limits.EXAMPLES} examples.")
    if not any(re.search(r"[^\W\d]", title) for title in table.titles):
        raise InvalidInput(f"{path} needs a header, such as `celsius,result`, above its rows.")
    titled = [place for place, title in enumerate(table.titles) if title]
    results = [place for place in titled if _is_result(table.titles[place], schema)]
    if not results and any(map(ARROW.search, table.titles)):
        raise InvalidInput(
            f"{path} has examples such as `2 -> 4` among other lines. Give each line an arrow."
        )
    result = max(results or titled)
    titles = list(table.titles)
    titles[result] = ""
    columns = _columns(titles, schema or _ANY, path)
    required = schema["required"] if schema else list(columns)
    rows = _records(table, {**columns, "": (result, returns)}, [*required, ""])
    for name in columns:
        # An `n/a` among numbers would become an example that no function can meet.
        if 2 * sum(type(row.value.get(name)) in (int, float) for row in rows) > len(rows):
            for row in rows:
                if isinstance(row.value.get(name), str):
                    shown = brief(row.value[name], 40)
                    row.error = f"{name} is {shown}, in a column of numbers. If that is meant, use JSON."
    return [Row(row.number, _example(row.value, "", schema), row.error) for row in rows]


def _from_json(item: Json, schema: Schema | None) -> Json:
    """Read an example as it is written everywhere, or a flat record as in a table."""
    results = [key for key in item if _is_result(key, schema)] if isinstance(item, dict) else []
    if not results:
        return item
    fields = {key.strip().lower(): value for key, value in item.items() if key != results[0]}
    if fields.keys() <= {"args", "kwargs"}:
        return {**fields, "result": item[results[0]]}
    return _example(item, results[0], schema)


def _is_result(title: str, schema: Schema | None) -> bool:
    parameters = (schema or _ANY)["properties"]
    return bool(parameter_for(title, _RESULT_NAMES)) and not parameter_for(title, parameters)


def _example(record: dict[str, Json], result: str, schema: Schema | None) -> Json:
    given = {name: value for name, value in record.items() if name != result}
    if schema:
        return {"kwargs": by_parameter(given, schema), "result": record.get(result)}
    return {"args": list(given.values()), "result": record.get(result)}
