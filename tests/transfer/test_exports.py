"""A library as a package in git, and back."""

import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functionz import Library
from functionz.errors import Conflict, ExampleFailed, InvalidInput, InvalidSource
from functionz.transfer.export_format import literal
from functionz.transfer.source_folders import write_export
from tests.support.commands import cli, cli_json, serving
from tests.support.libraries import acting_as
from tests.support.paths import INVOICES, ROOT
from tests.support.sources import AREA, returning

FORMAT_1 = ROOT / "tests" / "data" / "export_1"
# Without site-packages and PYTHONPATH, it cannot import functionz.
BARE_PYTHON = [os.path.realpath(sys.executable), "-S", "-E"]
SHAPES = """from __future__ import annotations
import enum

class Unit(enum.Enum):
    KG = "kg"

def unit() -> Unit:
    return Unit.KG

def is_kg() -> Undefined:
    return unit() is Unit.KG
"""
USES_THE_HOST = """import functionz
from functionz import read_table as table
from functionz.errors import ExecutionError

def hosted(path):
    # import functionz
    return [len(functionz.secret("key") + key), functionz.call("area", {"width": 1, "height": 2}), len(table(path))]
"""


def fill(lib):
    lib.set_secret("key", "hunter2")
    lib.add(AREA, examples=["2, 3 -> 6", "width=1, height=0.5 -> 0.5"], labels=["é\"'\\"], idempotent=True)
    for value in (1, 2, 3):
        lib.add(returning(value, "rate"), force=True)
    lib.add(returning("rate()", "old_rate"), depends=["rate@2"], examples=["-> 2"])
    lib.add(
        returning("'found'", "lookup"),
        name="crm.search",
        description="Find\n\n'it'.",
        network=["b.example", "a.example"],
    )
    lib.add(
        returning("crm.search() + str(rate())", "Report"),
        cron="0 9 * * *",
        after=["area2"],
        depends=["rate@3"],
    )
    for name in ("report", "größe", "_functionz", "con"):
        lib.add(returning(repr(name), name))
    lib.add(returning("yaml_absent.x", "lacking", before="import yaml_absent"))
    lib.add_all(SHAPES)
    lib.add(USES_THE_HOST, secrets=["key"])
    author = acting_as(lib, "author")
    for source in (
        returning(8, "rate"),
        returning(7, "rate"),
        returning(1, "low") + returning("low()", "high"),
    ):
        author.add_all(source)
    lib.retire(lib.add(returning(0, "gone")).name)


def test_export_import_and_export_again_gives_identical_files(both, tmp_path):
    fill(both)
    both.import_babyagi(ROOT / "tests" / "data" / "babyagi")
    first = both.export(tmp_path / "first")
    assert first.skipped == []
    assert "hunter2" not in "".join(first.files.values())
    assert {change.changed for change in both.import_files(tmp_path / "first").items} == {False}
    with Library(tmp_path / "other", database_url="") as other:
        other.import_files(tmp_path / "first")
        assert other.export().files == first.files == both.export().files
        assert [other.call(name) for name in ("old_rate", "rate", "Report", "is_kg")] == [
            2,
            3,
            "found3",
            True,
        ]
        assert [draft.name for draft in other.drafts()] == ["high", "low", "rate", "rate"]
        assert other.approve("high").also_approved == ["low@1"]
        assert {change.changed for change in other.import_files(first.files).items} == {False}


@pytest.mark.slow
def test_it_is_a_plain_package(lib, tmp_path):
    fill(lib)
    lib.import_babyagi(ROOT / "tests" / "data" / "babyagi")
    lib.export(tmp_path / "tools")
    program = f"""
import importlib.util, json, tools
from tools.area import area
from tools import Report, crm, größe
assert importlib.util.find_spec("functionz") is None and tools.area is area and not hasattr(tools, "low")
used = [area(2, 3), Report(), crm.search(), größe(), tools.old_rate(), tools.is_kg(), tools.con()]
print(json.dumps([*used, tools.hosted({str(INVOICES)!r})[:2], tools.order_total([1.5, 2.25])]))
"""
    done = cli("-c", program, command=BARE_PYTHON, cwd=tmp_path, env={"key": "abc"})
    assert json.loads(done.stdout) == [
        6,
        "found3",
        "found",
        "größe",
        2,
        True,
        "con",
        [6, 2],
        {"net": 4, "gross": 5.0},
    ]


@pytest.mark.slow
def test_an_exported_function_reads_tables_with_options(lib, tmp_path):
    lib.add(returning("functionz.read_table(path, encoding='cp1251')", "rows", "path", "import functionz"))
    lib.export(tmp_path / "tools")
    (tmp_path / "cities.csv").write_text("city;n\n" + "Казань" + ";1,5\n", "cp1251")
    program = "import json, tools; print(json.dumps(tools.rows('cities.csv')))"
    done = cli("-c", program, command=BARE_PYTHON, cwd=tmp_path)
    assert json.loads(done.stdout) == [{"city": "Казань", "n": 1.5}]


def test_an_edit_in_git_is_a_version_and_changes_no_other_file(lib, tmp_path):
    fill(lib)
    before, file = lib.export(tmp_path / "out").files, tmp_path / "out" / "area.py"
    edited = (
        before["area.py"]
        .replace("width * height", "height * width")
        .replace('"idempotent": True', '"timeout": 5.0')
    )
    file.write_bytes(edited.replace("\n", "\r\n").encode("utf-16"))
    assert [(c.name, c.version, c.timeout) for c in lib.import_files(file.parent).items if c.changed] == [
        ("area", 2, 5)
    ]
    assert [name for name, text in lib.export().files.items() if text != before[name]] == ["area.py"]
    file.write_text(edited.replace("height * width", "height + width"))
    with pytest.raises(ExampleFailed):
        lib.import_files(file.parent)
    assert acting_as(lib, "author").import_files(file, force=True).items[0].status == "draft"
    line = edited.split("\n").index("    return height * width") + 1
    for text, why in (
        (edited.replace("height * width", "*"), f"area.py: Line {line} is not valid"),
        (edited.replace("format 1", "format 2"), "newer functionz"),
        (edited.replace("__functionz__ =", "import math\n__functionz__ ="), "'import math' would be lost"),
        (edited.replace("5.0", "five"), "dictionary of literals"),
        (edited.replace("# --- The source", "#"), "Put it back"),
    ):
        with pytest.raises(InvalidSource, match=why):
            lib.import_files({"area.py": text})


def test_a_pin_never_comes_to_mean_other_code(lib, tmp_path):
    fill(lib)
    with Library(tmp_path / "other") as other:
        for value in (10, 20):
            other.add(returning(value, "rate"))
        with pytest.raises(Conflict, match="pinned to rate@2"):
            other.import_files(lib.export().files)
        assert len(list(other.functions())) == 1


def test_it_touches_only_its_own_files_and_keeps_secrets_out(lib, tmp_path):
    folder = tmp_path / "out"
    lib.add_all(AREA + returning("'hunter2'", "leak") + returning(1, "old"))
    lib.export(folder)
    (folder / "mine.py").write_text("# mine")
    lib.retire("old")
    lib.set_secret("key", "hunter2")
    done = lib.export(folder)
    assert (done.removed, done.skipped[0].subject) == (["leak.py", "old.py"], "leak@1")
    assert list(acting_as(lib, "caller", allow=["x*"]).export().files) == ["__init__.py", "_functionz.py"]
    lib.add(returning(1, "mine"))
    with pytest.raises(Conflict, match=r"mine\.py was not written by an export"):
        lib.export(folder)
    with pytest.raises(InvalidInput, match="cannot be the name"):
        write_export(folder, {"../escaped.py": ""})
    assert (folder / "mine.py").read_text() == "# mine"
    assert lib.import_files(folder).skipped[0].subject == "out/mine.py"


@pytest.mark.slow
def test_the_first_format_is_read_by_the_commands_here_and_on_a_server(lib, tmp_path):
    with serving() as url:
        remote = {"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": lib.create_token("git", "admin")}
        assert "rate@3 is approved and active" in cli("import", FORMAT_1, env=remote).stdout
        assert cli_json("export", tmp_path / "out", env=remote)["files"] == lib.export().files
    assert {item["changed"] for item in cli_json("add", tmp_path / "out")["items"]} == {False}
    assert (lib.call("old_rate"), len(lib.get("area").examples)) == (2, 2)


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(st.characters()),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_any_setting_is_written_as_a_literal_that_reads_back(value):
    assert eval(literal(value).encode()) == value
