"""Whatever a table or an example holds, it gives a result or a clear error."""

import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functionz import read_table
from functionz.definitions.reader import define
from functionz.errors import InvalidInput
from functionz.values.examples import read_examples
from functionz.values.json_form import dumps
from functionz.values.rows import read_arguments_by_row, read_example_file
from tests.support.workbooks import rewritten, workbook

ANNOTATIONS = ["Any", "str", "int", "float", "bool", "Decimal", "date", "datetime | None", "list[int]"]
SCHEMAS = st.sampled_from([define(f"def f(a: {name}, b=1): ...").input_schema for name in ANNOTATIONS])
# What `read_table` says itself, as opposed to a ValueError from `int` or `zip`.
CLEAR = re.compile(r"the file is not|the workbook has|row \d+|line \d+")

PIECES = [
    *"ab0123456789,,;;\t|\"'\n\r .-+()[]{}:=*\\#/$€é\0\u2212\uff11\uff0e\xa0²",
    *["Total", "result", "sep=", "n/a", "#REF!", "1,234", "1.234", "e+99", "e999", "9" * 400, "EUR", "true"],
    *["Jan", "2026", "12:30", "pm", "UTC", "->", "=>", "None", "NaN", "...", "1j", "b''", "```", "\\ud800"],
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
CELL = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
TYPED_CELL = st.one_of(
    CELL.map(lambda text: text.replace("\0", "")),
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.datetimes(),
    st.times(),
    st.timedeltas(),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELL,
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["a", "args", "kwargs", "result"]), inner)
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing") / "file"


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def outcome(read, refusal):
    """Return what was read, or the message of the refusal. Any other error fails the test."""
    try:
        return read()
    except refusal as error:
        return str(error)


def check(path, content, schema):
    path.write_bytes(content)
    table = outcome(lambda: read_table(path), ValueError)
    if isinstance(table, str):
        assert CLEAR.match(table)
    else:
        assert all(row.keys() == table[0].keys() for row in table)
    rows = outcome(lambda: read_arguments_by_row(path, schema, []), InvalidInput)
    if isinstance(rows, str):
        assert rows.startswith(str(path))
    else:
        assert all(dumps(row.value).startswith("{") for row in rows.items)
    for known in (None, schema):
        assert outcome(lambda known=known: read_examples(read_example_file(path, known, {})), InvalidInput)


@given(st.binary(max_size=40) | st.builds(str.encode, TEXT, st.sampled_from(["utf-8", "utf-16"])), SCHEMAS)
def test_any_bytes(path, content, schema):
    check(path, content, schema)


@given(st.lists(st.lists(CELL, max_size=3), max_size=4), st.sampled_from(",;\t"), SCHEMAS)
def test_any_cells_under_a_header(path, rows, delimiter, schema):
    check(path, as_csv([["a", "result"], *rows], delimiter), schema)


@pytest.mark.long
@given(st.lists(st.lists(TYPED_CELL, max_size=3), max_size=4), SCHEMAS)
def test_any_cells_in_a_workbook(path, rows, schema):
    check(path, workbook(Data=[["a", "result"], *rows]), schema)


@given(
    st.sampled_from([b'(?<=<row r=")2', b'(?<=<c r=")A2', b'(?<=t=")n', b"(?<=<v>)7", b"</row>"]),
    CELL,
    SCHEMAS,
)
@pytest.mark.long
def test_a_damaged_workbook(path, pattern, text, schema):
    content = workbook(Data=[["a", "result"], [7, 8]])
    check(path, rewritten(content, pattern, text[:5].encode()), schema)


@given(st.lists(JSON, max_size=3), st.booleans(), TEXT, SCHEMAS)
def test_json_and_json_lines(path, values, as_lines, tail, schema):
    text = "\n".join(map(json.dumps, values)) if as_lines else json.dumps(values)
    check(path, text.encode(), schema)
    check(path, f"{text}\n{tail}".encode(), schema)


@given(CELL | TEXT, CELL | TEXT)
def test_a_typed_example(left, right):
    examples = outcome(lambda: read_examples([f"{left} -> {right}"]), InvalidInput)
    if isinstance(examples, str):
        assert "example" in examples
    else:
        assert read_examples([examples[0].as_text()]) == examples


@given(
    st.lists(st.tuples(st.integers(-(10**14), 10**14), CELL), min_size=1, max_size=5), st.sampled_from(",;\t")
)
def test_what_a_csv_writer_saves_is_read_back(path, rows, delimiter):
    rows = [{"n": number, "text": f"<{text}>".replace("\0", "")} for number, text in rows]
    path.write_bytes(as_csv([["n", "text"], *(row.values() for row in rows)], delimiter))
    assert read_table(path) == rows
