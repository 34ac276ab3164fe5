"""Arguments and examples from files as people save them: JSON, JSON Lines or CSV."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from functionz import limits, tables
from functionz.errors import InvalidInput, TooLarge
from functionz.spec import restore
from functionz.spec.literals import parse_literal
from functionz.spec.values import Json, NoJsonForm, Schema, brief, to_json

_RESULT = ("result", "expected", "expected_result", "output", "expected_output", "answer")
_YES, _NO = {"true", "yes", "y", "1", "wahr"}, {"false", "no", "n", "0", "falsch"}
_FENCED = re.compile(r"\s*```\w*\r?\n(.*)```\s*", re.DOTALL)
_COMMENTS = re.compile(r"(?:\s*(?:#|//).*[\r\n])+")
_ANY: Schema = {"properties": {}, "required": [], "additionalProperties": {}}


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """Its line in a table or in JSON Lines, and its place in a JSON list."""
    value: Json
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Rows:
    items: list[Row]
    ignored: list[str] = field(default_factory=list)
    """Columns that no parameter is named after."""


def read_text(path: str | os.PathLike[str], most: int = limits.FILE_BYTES) -> str:
    """`-` is standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else open(os.path.expanduser(path), "rb") as file:
            data = file.read(most + 1)
        if len(data) > most:
            raise TooLarge(f"{path} is larger than {most // limits.MIB} MiB.")
        if data.startswith(b"PK\x03\x04"):
            raise ValueError("it is a workbook or an archive. Save it as CSV")
        text = tables.decode(data).lstrip("\ufeff")
        fenced = _FENCED.fullmatch(text)
        return f"\n{fenced[1]}" if fenced else text
    except (OSError, ValueError) as error:
        raise InvalidInput(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None


def _plain(name: object) -> str:
    return tables.key_of(str(name)).replace("_", "")


def parameter_for(title: str, names: Sequence[str]) -> str | None:
    """`Unit Price` is `unit_price`, unless two parameters differ only so."""
    alike = [name for name in names if _plain(name) == _plain(title)]
    return title if title in names else alike[0] if len(alike) == 1 else None


def by_parameter(given: dict[str, Json], schema: Schema) -> dict[str, Json]:
    """Unless that would make two of them one."""
    named = {parameter_for(key, list(schema["properties"])) or key: value for key, value in given.items()}
    return named if len(named) == len(given) and schema["additionalProperties"] is False else given


def _json_rows(text: str, label: object) -> list[Row] | None:
    """None if it is a table."""
    if comments := _COMMENTS.match(text):
        text = "\n" * comments[0].count("\n") + text[comments.end() :]
    lines = [(n, line.strip()) for n, line in enumerate(re.split(r"\r\n|\r|\n", text), 1) if line.strip()]
    if not lines or lines[0][1][0] not in "[{":
        return None
    try:
        whole = to_json(parse_literal(text), finite=True)
        return [Row(n, item) for n, item in enumerate(whole if isinstance(whole, list) else [whole], 1)]
    except ValueError:
        rows = [_json_line(number, line.removesuffix(",")) for number, line in lines]
    if lines[0][1][0] == "[" or sum(row.error is None for row in rows) * 2 < len(rows):
        raise InvalidInput(f"{label} is neither JSON nor JSON Lines: {_why_not_json(text)}.")
    return rows


def _json_line(number: int, line: str) -> Row:
    try:
        return Row(number, to_json(parse_literal(line), finite=True))
    except ValueError:
        return Row(number, None, f"It is not JSON: {_why_not_json(line).partition(': line')[0]}.")


def _why_not_json(text: str) -> str:
    try:
        to_json(json.loads(text), finite=True)
    except (ValueError, RecursionError) as error:
        return str(error)
    return "it cannot be read"


class _Column:
    """Cells as a parameter's values. Where it takes text, a cell stays as it was typed."""

    def __init__(self, schema: Schema, cells: list[str], delimiter: str):
        has_codes = any(re.fullmatch("0[0-9]+", cell.strip()) for cell in cells)
        self._types = restore.json_types(schema) or ({"string"} if has_codes else set())
        self._is_decimal = any(s.get(restore.TYPE) == "Decimal" for s in schema.get("anyOf", [schema]))
        self._usual = "," if delimiter == ";" else "."
        read = [self._readings(cell) for cell in cells]
        only = [next(iter(readings)) for readings in read if len(readings) == 1]
        unsure = sum(len(set(readings.values())) > 1 for readings in read)
        self._contested = bool(set(only) - {self._usual})
        # One stray cell must not decide for the rest.
        settled = len(set(only)) == 1 and (len(only) > unsure or not self._contested)
        self._point = only[0] if settled else None

    @staticmethod
    def _readings(cell: str) -> dict[str, Json]:
        """What number it is with a decimal point, and with a decimal comma."""
        found = {}
        for point in ".,":
            with suppress(ValueError):
                if (number := tables.number_of(" ".join(cell.split()), point)) is not None:
                    found[point] = number
        return found

    def value(self, cell: str) -> Json:
        """Raises ValueError for a number that can be read in two ways."""
        if "string" in self._types and not self._is_decimal:
            return cell.strip()
        word, readings = cell.strip(), self._readings(cell)
        truths = (_YES, _NO) if self._types - {"null"} == {"boolean"} else ({"true"}, {"false"})
        if word.lower() in truths[0] | truths[1]:
            return word.lower() in truths[0]
        if (
            len(set(readings.values())) > 1
            and not self._point
            and (self._contested or self._usual not in word)
        ):
            raise ValueError(
                f"{word} could be {readings['.']} or {readings[',']}. Write it without separators"
            )
        point = next(
            (p for p in (self._point, self._usual) if p in readings), next(iter(readings), self._usual)
        )
        if self._is_decimal and (written := re.fullmatch(rf"(-?)([\d.,' ]*?)(?:\{point}(\d+))?", word)):
            # As text, since a float would round it and drop its zeros.
            whole = re.sub(r"\D", "", written[2])
            if readings or whole == written[2]:
                return f"{written[1]}{whole or 0}" + f".{written[3]}" * bool(written[3])
        if readings:
            return readings[point]
        with suppress(ValueError, NoJsonForm):
            if not self._is_decimal and (self._types or word[:1] in "[{" or word in ("None", "null")):
                return to_json(parse_literal(word), finite=True)
        return int(word) if "integer" in self._types and re.fullmatch("[0-9]{1,99}", word) else word


class _Table:
    def __init__(self, text: str, label: object, names: Sequence[str]):
        try:
            self.delimiter, cells = tables.delimited(text)
        except ValueError as error:
            raise InvalidInput(f"{label} cannot be read: {error}.") from None
        first = 1 + bool(re.match(r'"?sep=', text))
        rows = [(n, row) for n, row in enumerate(cells, first) if any(cell.strip() for cell in row)]
        if not rows:
            raise InvalidInput(f"{label} has no rows.")
        # Above the header there may be a title.
        named = (n for n, row in rows if any(parameter_for(cell.strip(), names) for cell in row))
        widest = max(sum(bool(cell.strip()) for cell in row) for _, row in rows)
        start = next(named, None) or next(
            n for n, row in rows if sum(bool(c.strip()) for c in row) * 2 > widest
        )
        header = next(row for n, row in rows if n == start)
        self.titles = [cell.strip() for cell in header]
        self.body = [(n, row) for n, row in rows if n > start and row != header]

    def records(self, columns: dict[int, tuple[str, Schema]], required: Sequence[str]) -> Iterator[Row]:
        """An empty cell is left out, so that a default holds, unless it is text that is required."""
        readers = {
            place: _Column(schema, [row[place] for _, row in self.body if place < len(row)], self.delimiter)
            for place, (_, schema) in columns.items()
        }
        for number, row in self.body:
            values, error = {}, None
            if any(cell.strip() for cell in row[len(self.titles) :]):
                error = f"It has {len(row)} cells, and the header has {len(self.titles)}."
            for place, (name, schema) in columns.items():
                cell, types = row[place] if place < len(row) else "", restore.json_types(schema)
                try:
                    if cell.strip():
                        values[name] = readers[place].value(cell)
                    elif name in required and (not types or types & {"string", "null"}):
                        values[name] = None if "null" in types else cell
                except ValueError as fault:
                    error = f"{name}: {fault}."
            yield Row(number, values, error)


def _columns(titles: list[str], schema: Schema, label: object) -> dict[int, tuple[str, Schema]]:
    columns: dict[int, tuple[str, Schema]] = {}
    for place, title in enumerate(titles):
        name, rest = parameter_for(title, list(schema["properties"])), schema["additionalProperties"]
        if name or (title and rest is not False):
            if (name or title) in (taken for taken, _ in columns.values()):
                raise InvalidInput(f"{label} has two columns for {name or title}.")
            columns[place] = (name, schema["properties"][name]) if name else (title, rest)
    return columns


def read_arguments_by_row(path: str | os.PathLike[str], schema: Schema, given: Sequence[str]) -> Rows:
    """`given` are the parameters that have a value already."""
    text = read_text(path)
    if (rows := _json_rows(text, path)) is not None:
        wrong = 'It is not arguments by name, as in {"width": 2}.'
        return Rows(
            [
                Row(row.number, by_parameter(row.value, schema))
                if isinstance(row.value, dict)
                else Row(row.number, {}, row.error or wrong)
                for row in rows
            ]
        )
    table = _Table(text, path, list(schema["properties"]))
    columns = _columns(table.titles, schema, path)
    filled = {name for name, _ in columns.values()}
    if absent := [name for name in schema["required"] if name not in (*filled, *given)] or [
        *schema["properties"]
    ] * (not filled):
        raise InvalidInput(
            f"{path} has no column for {', '.join(absent)}. Its header is {brief(table.titles)}."
        )
    ignored = [title for place, title in enumerate(table.titles) if title and place not in columns]
    return Rows(list(table.records(columns, [n for n in schema["required"] if n not in given])), ignored)


def read_example_file(path: str | os.PathLike[str], schema: Schema | None, returns: Schema) -> list[Json]:
    """Without a schema, a table's columns are the arguments in their order."""
    text = read_text(path, 4 * limits.EXAMPLES_BYTES)
    lines = [line for line in re.split(r"\r\n|\r|\n", text) if line.strip()]
    if lines and all(re.search("->|=>|→", line) for line in lines) and not _is_json(lines[0]):
        return list(lines)
    rows = _json_rows(text, path)
    if rows is None:
        table = _Table(text, path, [*(schema or _ANY)["properties"], *_RESULT])
        titled = [place for place, title in enumerate(table.titles) if title]
        results = [place for place in titled if _is_result(table.titles[place], schema)] or titled
        if len(table.body) > limits.EXAMPLES:
            raise TooLarge(f"{path} has more than {limits.EXAMPLES} examples.")
        if not any(re.search(r"[^\W\d]", table.titles[place]) for place in titled):
            raise InvalidInput(f"{path} needs a header, such as `celsius,result`, above its rows.")
        others = ["" if place == results[-1] else title for place, title in enumerate(table.titles)]
        columns = _columns(others, schema or _ANY, path) | {results[-1]: ("", returns)}
        required = [*schema["required"], ""] if schema else [name for name, _ in columns.values()]
        found = list(table.records(columns, required))
        rows = [Row(r.number, _example(r.value, "", schema), r.error or _stray_text(r, found)) for r in found]
    else:
        rows = [Row(row.number, _from_json(row.value, schema), row.error) for row in rows]
    if bad := next((row for row in rows if row.error), None):
        raise InvalidInput(f"{path}, row {bad.number}: {bad.error}")
    if not rows:
        raise InvalidInput(f"{path} holds no example.")
    return [row.value for row in rows]


def _stray_text(row: Row, rows: list[Row]) -> str | None:
    """A units row or an `n/a` would otherwise become an example that no function can meet."""
    for name in (name for name, value in row.value.items() if name and isinstance(value, str)):
        if 2 * sum(type(other.value.get(name)) in (int, float) for other in rows) > len(rows):
            return (
                f"{name} is {brief(row.value[name], 40)}, in a column of numbers. If that is meant, use JSON."
            )
    return None


def _is_json(line: str) -> bool:
    return _json_line(0, line).error is None


def _is_result(title: str, schema: Schema | None) -> bool:
    return bool(parameter_for(title, _RESULT)) and not parameter_for(
        title, list((schema or _ANY)["properties"])
    )


def _example(record: dict[str, Json], result: str, schema: Schema | None) -> Json:
    given = {name: value for name, value in record.items() if name != result}
    arguments = {"kwargs": by_parameter(given, schema)} if schema else {"args": list(given.values())}
    return {**arguments, "result": record.get(result)}


def _from_json(item: Json, schema: Schema | None) -> Json:
    """An example as it is written everywhere, or a flat record as in a table."""
    result = next((key for key in item if _is_result(key, schema)), None) if isinstance(item, dict) else None
    if result is None:
        return item
    fields = {"result" if key == result else key.strip().lower(): value for key, value in item.items()}
    return fields if fields.keys() <= {"args", "kwargs", "result"} else _example(item, result, schema)
