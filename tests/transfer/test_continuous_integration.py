"""The library in git: testing a folder, planning an import, and pruning."""

from xml.etree import ElementTree

import pytest

from functionz import Library
from functionz.errors import Conflict, ExampleFailed, Forbidden, InvalidInput, Regression
from tests.support.automation import COUNTER
from tests.support.commands import cli
from tests.support.libraries import acting_as, history
from tests.support.sources import AREA, returning

BY_HAND = """import functionz

@functionz.function(examples=["3 -> {}"])
def square(side: int) -> float:
    return area(side, side)
"""


@pytest.fixture
def files(lib):
    lib.add(AREA, examples=["2, 3 -> 6"])
    lib.add(returning("area(side, 2)", "double", "side"), examples=["4 -> 8"])
    return lib.export().files


def verdicts(report):
    return [(run.subject, run.verdict) for run in report.items]


def plan_of(report):
    return [(step.action, step.name) for step in report.plan]


def without(files, *names):
    return {path: text for path, text in files.items() if path not in names}


def test_a_folder_is_tested_whole_in_a_library_of_its_own(lib, files, tmp_path):
    (granted := tmp_path / "granted").mkdir()
    lib.add(returning(1, "writes"), files=[granted], examples=[{"result": 1}])
    lib.add(
        COUNTER, examples=[{"result": 1}, {"kwargs": {"key": "n"}, "result": 1}], on=["added", "approved"]
    )
    lib.add(
        returning("functionz.call('double', {'side': 1})", "dynamic", before="import functionz"),
        examples=[{"result": 2}],
    )
    lib.add(returning("area(1, 1)", "pinned"), depends=["area@1"], examples=[{"result": 1}])
    lib.add(AREA.replace("width * height", "height * width"), examples=["2, 3 -> 6"])
    lib.edit("double", returning("2 * side", "double", "side"))
    files = lib.export().files
    granted.rmdir()
    before = history(lib)
    report = Library.test_files(files)
    assert verdicts(report) == [
        *(
            (name, "passed")
            for name in ("area", "area@1", "count", "count", "double", "double (draft)", "dynamic", "pinned")
        ),
        ("writes", "skipped"),
    ]
    assert (report.ok, history(lib)) == (True, before)


def test_every_fault_of_a_folder_is_a_failure(files):
    report = Library.test_files(
        {
            **without(files, "area.py"),
            "broken.py": "def broken(:",
            "unreadable.py": BY_HAND.replace("3 -> {}", "no arrow"),
            "edited.py": files["area.py"]
            .replace('"name": "area"', '"name": "edited"')
            .replace("* height", "+ height"),
            "doctested.py": 'def one():\n    """\n    >>> one()\n    2\n    """\n    return 1',
            "imports.py": "import not_installed\ndef needs():\n    return not_installed",
            "test_other.py": "def test_it():\n    assert False",
        }
    )
    failed = ("broken.py", "unreadable.py: square", "double", "edited", "needs", "one")
    assert sorted(verdicts(report)) == sorted((subject, "failed") for subject in failed)


@pytest.mark.slow
def test_the_command_exits_with_1_and_writes_junit_xml(tmp_path, home):
    (folder := tmp_path / "tools").mkdir()
    (folder / "marks.py").write_text(
        "import functionz\n"
        "@functionz.function(examples=[\"'<&' -> '<&'\", \"'' -> 1\"])\n"
        "def marks(text):\n"
        "    if not text: raise ValueError('\\0]]>\\ufffe')\n"
        "    return text\n"
    )
    xml = tmp_path / "reports" / "junit.xml"
    done = cli("test", folder, "--junit", xml, ok=False, env={"FUNCTIONZ_URL": "http://127.0.0.1:9"})
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 passed, 1 failed, 0 skipped.")
    (suite,) = ElementTree.parse(xml).getroot()
    assert (suite.get("tests"), suite.get("failures"), suite[0].get("name")) == ("2", "1", "marks('<&')")
    assert "ValueError" in suite[1].find("failure").get("message")
    assert not home.exists()


def test_stored_functions_are_tested_as_far_as_the_caller_sees_them(lib, files):
    lib.add(AREA.replace("*", "+"), force=True)
    assert verdicts(lib.test()) == [("area@2", "skipped"), ("double@1", "failed")]
    assert verdicts(acting_as(lib, "caller", allow=["area"]).test()) == [("area@2", "skipped")]
    assert lib.test("area@1").passed == 1


def test_a_dry_run_gives_the_plan_of_the_import_and_does_nothing(lib, files):
    lib.add(returning(1, "listener"), on=["added"])
    edited = {
        **without(files, "double.py"),
        "area.py": files["area.py"].replace("width * height", "height * width"),
        "square.py": BY_HAND.format(9),
    }
    before = (history(lib), list(lib.audit()))
    dry = lib.import_files(edited, dry_run=True, prune=True)
    assert plan_of(dry) == [
        ("update", "area"),
        ("add", "square"),
        ("retire", "double"),
        ("retire", "listener"),
    ]
    assert "+    return height * width" in dry.plan[0].diff
    assert (history(lib), list(lib.audit())) == before

    assert lib.import_files(edited, prune=True).plan == dry.plan
    assert [function.name for function in lib.functions()] == ["area", "square"]
    assert plan_of(lib.import_files(edited, prune=True)) == [("unchanged", "area"), ("unchanged", "square")]


def test_pruning_is_part_of_the_change_and_breaks_nothing(lib, files):
    acting_as(lib, "author").add(returning(1, "waiting"))
    for dry_run in (True, False):
        with pytest.raises(Conflict, match="lacks area, but double depends"):
            lib.import_files(without(files, "area.py"), prune=True, dry_run=dry_run)
    with pytest.raises(Forbidden):
        acting_as(lib, "author").import_files(files, prune=True)

    renamed = {**without(files, "double.py"), "area.py": files["area.py"].replace("height", "depth")}
    with pytest.raises(Regression):
        lib.import_files(renamed, dry_run=True)
    with pytest.raises(ExampleFailed):
        lib.import_files({**renamed, "square.py": BY_HAND.format(10)}, prune=True)
    assert not lib.get("double").retired
    lib.import_files(renamed, prune=True)
    assert [function.name for function in lib.functions()] == ["area", "waiting"]


@pytest.mark.parametrize(
    "source", [BY_HAND.format(10), BY_HAND.replace("3 -> {}", "no arrow"), BY_HAND.format(9) + "def (:"]
)
def test_a_file_that_is_meant_for_the_library_is_never_passed_over(lib, files, source):
    with pytest.raises(InvalidInput, match="Nothing was"):
        lib.import_files({**files, "square.py": source, "notes.py": returning(1)})


def test_an_exported_file_that_has_lost_its_first_line_is_not_pruned(lib, files):
    headless = {**files, "double.py": files["double.py"].partition("\n")[2], "notes.py": returning(1)}
    report = lib.import_files(headless, prune=True)
    assert plan_of(report) == [("unchanged", "area"), ("unchanged", "double")]
    assert [remark.subject for remark in report.skipped] == ["notes.py"]


def test_a_listener_is_not_told_of_the_import_that_brings_it(lib, files, tmp_path):
    lib.add(returning("event['function']", "listener", "event"), on=["added", "approved"])
    files = lib.export().files
    with Library(tmp_path / "new") as new:
        new.import_files(files)
        assert history(new, function="listener") == []
        new.import_files({**files, "square.py": BY_HAND.format(9)})
        assert [run.result for run in new.executions("listener")] == ["square", "square"]


def test_a_marked_file_is_known_under_any_alias_and_is_not_taken_for_a_test(lib, files):
    aliased = BY_HAND.format(9).replace("import functionz", "from functionz import function as tool")
    aliased = aliased.replace("@functionz.function", "@tool")
    with pytest.raises(InvalidInput, match="Rename it"):
        lib.import_files({**files, "tests/square.py": aliased})
    assert not Library.test_files({**files, "tests/square.py": aliased}).ok
    assert ("add", "square") in plan_of(lib.import_files({**files, "square.py": aliased}))


def test_the_plan_says_when_the_folders_version_was_rolled_back(lib, files):
    edited = {**files, "area.py": files["area.py"].replace("width * height", "height * width")}
    lib.import_files(edited)
    lib.activate("area", 1)
    warnings = [step.warning for step in lib.import_files(edited).plan if step.warning]
    assert ["functionz activate area@2" in warning for warning in warnings] == [True]


def test_a_renamed_function_is_not_pruned_while_its_successor_waits_for_approval(lib, files):
    renamed = {**without(files, "double.py"), "square.py": BY_HAND.format(9)}
    with pytest.raises(Conflict, match="square would be only a draft"):
        acting_as(lib, "reviewer").import_files(renamed, prune=True)
    assert not lib.get("double").retired
