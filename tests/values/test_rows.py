"""Files of arguments and examples, as people type and save them."""

import datetime as dt
import json

import pytest

from functionz.definitions.reader import define
from functionz.errors import InvalidInput
from functionz.values.examples import read_examples
from functionz.values.rows import read_arguments_by_row, read_example_file
from tests.support.sources import AREA
from tests.support.workbooks import workbook

ORDER = define(
    "def order(zip_code: str, unit_price: float, rush: bool = False, tags: list = [], note=None): ..."
)
ROWS = [
    {"zip_code": "00123", "unit_price": 1234.5, "rush": True, "tags": ["a", 1], "note": "Zoë,  hi"},
    {"zip_code": "1,5", "unit_price": 2},
]
CLEAN = 'zip_code,unit_price,rush,tags,note\n00123,1234.5,true,"[""a"", 1]","Zoë,  hi"\n"1,5",2,,,\n'
GERMAN = (
    'Orders\n\nZip Code;UNIT PRICE;Rush;tags;Note;\n00123;1.234,50;Yes;["a", 1];Zoë,  hi;\n;;;;;\n1,5;2\n'
)


@pytest.mark.parametrize(
    "how", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        json.dumps(ROWS, indent=1).replace("zip_code", "ZipCode"),
        "\n\n".join(map(json.dumps, ROWS)),
        repr(ROWS),
    ],
    ids=["csv", "semicolons", "json", "lines", "python"],
)
def test_rows_read_alike_however_they_are_saved(saved, text, how):
    rows = read_arguments_by_row(saved(text, *how), ORDER.input_schema, [])
    assert [(row.value, row.error) for row in rows.items] == [(row, None) for row in ROWS]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("zip_code;unit_price\nx;1.234", "could be 1.234 or 1234"),
        ('zip_code,unit_price\nx,"1,234"', "could be 1234 or 1.234"),
        ('zip_code,unit_price\nx,"1,5"\nx,1.234', "could be 1.234 or 1234"),
        ("zip_code,unit_price\nx,1,5", "3 cells, and the header has 2"),
        ('{"zip_code": "x"}\n{"zip_code": ', "not JSON"),
        ("[1]", "not arguments by name"),
    ],
)
def test_a_row_that_cannot_be_read_says_why(saved, text, why):
    assert why in read_arguments_by_row(saved(text), ORDER.input_schema, []).items[-1].error


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("zip,price\n1,2", "no column for zip_code, unit_price"),
        ("", "no rows"),
        ('[{"a": 1},', "neither JSON"),
        ("zip_code,Zip Code,unit_price", "two columns"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(saved, text, why):
    with pytest.raises(InvalidInput, match=why):
        read_arguments_by_row(saved(text), ORDER.input_schema, [])


@pytest.mark.parametrize(
    "text",
    [
        "width,height,result\n2,3,6\n1.5,2,3",
        "Width;Height;Area\r\n\r\n2;3;6\r\n1,5;2;3",
        "expected\twidth\theight\n6\t2\t3\n3\t1.5\t2",
        '[{"Args": [2, 3], "Result": 6}, "1.5, 2 => 3"]',
        '{"width": 2, "height": 3, "result": 6}\n{"args": [1.5, 2], "result": 3}',
        '```json\n// Two walls\n["2, 3 -> 6", "1.5, 2 -> 3"]\n```\n',
        "2, 3 -> 6\n\n1.5, 2 → 3",
    ],
)
@pytest.mark.parametrize("schema", [None, define(AREA).input_schema], ids=["for a request", "for a function"])
def test_example_files_read_alike(saved, text, schema):
    examples = read_examples(read_example_file(saved(text, "utf-16", ""), schema, {}))
    assert [(example.inputs, example.result) for example in examples] == [([2, 3], 6), ([1.5, 2], 3)]


def test_a_decimal_keeps_its_digits(saved):
    rows = read_arguments_by_row(
        saved("n;m\n1.234,50;1\n12345678901234567,89;2"), define("def f(n: Decimal): ...").input_schema, []
    )
    assert [row.value["n"] for row in rows.items] == ["1234.50", "12345678901234567.89"]


def test_an_untyped_column_is_of_one_kind(saved):
    assert [e["args"] for e in read_example_file(saved("zip,result\n00123,a\n90210,b"), None, {})] == [
        ["00123"],
        ["90210"],
    ]
    with pytest.raises(InvalidInput, match="row 2: c is 'n/a', in a column of numbers"):
        read_example_file(saved("c,result\nn/a,0\n1,2\n3,4"), None, {})


def cells_as(annotation, path):
    """Return the value or the error of each row, for a parameter `x` with this annotation."""
    schema = define(f"def f(x{annotation and ': '}{annotation}): ...").input_schema
    return [row.error or row.value["x"] for row in read_arguments_by_row(path, schema, []).items]


@pytest.mark.parametrize(
    ("annotation", "cells", "values"),
    [
        ("int", ["2,400", "1,000", "15", "007"], [2400, 1000, 15, 7]),
        ("int", ["12345678901234567890"], [12345678901234567890]),
        (
            "Decimal",
            ["$1,200.50", "(0.10)", "0.1234567890123456789"],
            ["1200.50", "-0.10", "0.1234567890123456789"],
        ),
        ("", ["4111111111111111"], ["4111111111111111"]),
        ("", ["1.10", "1.2.3"], ["1.10", "1.2.3"]),
        ("str", ["a  b\nc", "#N/A"], ["a  b\nc", "#N/A"]),
        (
            "date",
            ["03 Jan 2026", "February 14, 2026", "2026/01/02"],
            ["2026-01-03", "2026-02-14", "2026-01-02"],
        ),
        ("date", ["01/02/2026", "31/01/2026"], ["2026-02-01", "2026-01-31"]),
        ("date | None", ["01/02/2026", "1/31/2026", ""], ["2026-01-02", "2026-01-31", None]),
        (
            "datetime",
            ["3 Jan 2026 2:30 pm", "2026-01-03T08:00Z"],
            ["2026-01-03T14:30:00", "2026-01-03T08:00Z"],
        ),
    ],
)
def test_a_parameters_type_settles_its_cells(saved, annotation, cells, values):
    text = "key,x\n" + "".join(f'k,"{cell}"\n' for cell in cells)
    assert cells_as(annotation, saved(text)) == values


@pytest.mark.parametrize(
    ("annotation", "cell", "why"),
    [
        ("date", "01/02/2026", "01/02/2026 could be 2026-01-02 or 2026-02-01"),
        ("date", "Jan 2026", "not a whole date"),
        ("date", "3 January", "not a whole date"),
        ("date", "03 Jan 26", "not a whole date"),
        ("date", "46023", "not a whole date"),
        ("datetime", "3 Jan 2026 14:30 CST", "not a whole date"),
        ("int", "2.000", "could be 2.000 or 2000"),
        ("Decimal", "1,234", "could be 1234 or 1.234"),
        ("float", "#DIV/0!", "#DIV/0! is a spreadsheet's error"),
    ],
)
def test_no_part_of_a_cell_is_made_up(saved, annotation, cell, why):
    assert why in cells_as(annotation, saved(f'key,x\nk,"{cell}"\n'))[0]


@pytest.mark.parametrize(
    ("annotation", "cells", "values"),
    [
        ("", ["2.400", 1.234, False, "[1]"], ["2.400", 1.234, False, [1]]),
        ("str", [123, "007"], ["123", "007"]),
        ("float", [0, "2.5"], [0, 2.5]),
        ("Decimal", [19.99], ["19.99"]),
        ("bool", [True, 0, "yes"], [True, False, True]),
        ("date", [dt.date(2026, 2, 1)], ["2026-02-01"]),
    ],
)
def test_a_workbooks_cells_keep_their_types(tmp_path, annotation, cells, values):
    (tmp_path / "rows.xlsx").write_bytes(workbook(Rows=[["key", "x"], *([1, cell] for cell in cells)]))
    assert cells_as(annotation, tmp_path / "rows.xlsx") == values


def test_a_row_of_data_is_not_taken_for_the_header(saved):
    examples = read_example_file(saved("word,upper\nyes,YES\nanswer,ANSWER\nno,NO\n"), None, {})
    assert [example["result"] for example in examples] == ["YES", "ANSWER", "NO"]


def test_no_line_with_an_arrow_is_lost(saved):
    lines = ["#fff -> white", "#000 -> black"]
    assert read_example_file(saved("\n".join(["# Colours", *lines])), None, {}) == lines
    with pytest.raises(InvalidInput, match="Give each line an arrow"):
        read_example_file(saved("Repeats\n\n'a', 2 -> 'aa'\n'b', 1 -> 'b'"), None, {})
