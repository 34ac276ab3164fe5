"""Commands that read arguments and examples from files."""

import csv
import io

import pytest

from tests.support.commands import cli, cli_json
from tests.support.libraries import history
from tests.support.sources import AREA, returning
from tests.support.workbooks import workbook


@pytest.mark.slow
def test_the_commands_take_files(lib, saved, tmp_path):
    (source := tmp_path / "area.py").write_text(AREA)
    examples = saved("Height;Width;Result\n3;2;6\n2;1,5;3\n")
    assert cli_json("add", source, "--examples", examples)["examples"][1]["kwargs"] == {
        "height": 2,
        "width": 1.5,
    }
    assert cli_json("request", "Size of a wall", "--examples", examples)["function"] == "area"
    arguments = saved('{"Width": 2, "height": 4}', "utf-16")
    assert cli("call", "area", "--args", f"@{arguments}").stdout == "8.0\n"
    assert "needs a header" in cli("add", source, "--examples", saved("2,3,6\n1,1,1"), ok=False).stderr


@pytest.mark.slow
def test_each_row_is_called_and_a_bad_one_stops_nothing(lib, saved):
    lib.add(returning("f'={n / d}'", "share", "n: float, d: int"))
    rows = saved("N,Comment\n1,a\n\nx,b\n3,c\n")
    done = cli("call", "share", "d=2", "--each", rows, ok=False)
    assert [line[:20] for line in done.stdout.splitlines()] == [
        'row 2: "=0.5"',
        "row 4: Error: Wrong ",
        'row 5: "=1.5"',
    ]
    assert "left out: Comment" in done.stderr
    assert "1 of 3 rows gave no result: 4." in done.stderr
    again = ["call", "share", "--each", saved("n,d\n1,0\n1,4\n"), "--idempotency-key", "batch"]
    items = cli_json(*again, ok=False)["items"]
    assert [(item["row"], item["result"], bool(item["error"])) for item in items] == [
        (2, None, True),
        (3, "=0.25", False),
    ]
    saved("n,d\n1,0\n\n1,4\n")
    table = list(csv.DictReader(io.StringIO(cli(*again, "--format", "csv", ok=False).stdout)))
    assert table[1]["result"] == '"=0.25"'
    assert table[1]["execution_id"] == items[1]["execution_id"]
    assert len(history(lib)) == 5
    assert "no function named absent" in cli("call", "absent", "--each", rows, ok=False).stderr


@pytest.mark.slow
def test_the_commands_take_a_sheet_and_an_encoding(lib, saved, tmp_path):
    (source := tmp_path / "area.py").write_text(AREA)
    book = tmp_path / "book.xlsx"
    book.write_bytes(workbook(Notes=[["About"]], Walls=[["width", "height", "result"], [2, 3, 6]]))
    assert "or pass --sheet." in cli("add", source, "--examples", book, ok=False).stderr
    assert cli_json("add", source, "--examples", book, "--sheet", "Walls")["examples"][0]["result"] == 6
    assert cli("call", "area", "--each", book, "--sheet", "Walls").stdout == "row 2: 6.0\n"
    rows = saved("width,height,город\n2,4,Новосибирск\n", "cp1251")
    assert "or pass --encoding." in cli("call", "area", "--each", rows, ok=False).stderr
    assert cli("call", "area", "--each", rows, "--encoding", "cp1251").stdout == "row 2: 8.0\n"
    assert cli("call", "area", "--args", f"@{rows}", ok=False).stderr.endswith("Save it as UTF-8.\n")
