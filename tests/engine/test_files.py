"""Files handed in and handed back."""

import pytest

from functionz.errors import InvalidArguments, LimitExceeded, NotFound, TooLarge
from tests.support.commands import cli, serving
from tests.support.libraries import acting_as, last
from tests.support.sources import returning

UPPER = """
from pathlib import Path
def upper(source: Path) -> Path:
    target = Path("out", "GRÖSSE " + source.name).resolve()
    target.parent.mkdir()
    target.write_bytes(source.read_bytes().upper())
    return target
"""


def test_a_file_goes_in_and_one_comes_back_with_no_grant(both):
    acting_as(both, "author").add(UPPER)
    run = both.run("upper", files={"source": ("a.txt", b"a\x00\xffb")}, preview=True)
    assert [(file.name, file.size) for file in run.files] == [(run.result, 4)] == [("out/GRÖSSE a.txt", 4)]
    assert both.get_file(run.execution_id, run.result) == b"A\x00\xffB"
    assert last(both).arguments == {"source": "a.txt"}
    with pytest.raises(NotFound):
        acting_as(both, "caller").get_file(run.execution_id, run.result)


def test_a_spreadsheet_is_read_and_written_and_a_callees_file_reaches_its_caller(lib):
    lib.add(
        returning(
            "pd.DataFrame({'n': [1, 2]}).to_excel('made.xlsx', index=False) or 'made.xlsx'",
            "make",
            before="import pandas as pd",
        ),
        fresh=True,
    )
    lib.add(
        returning(
            "pd.read_excel(book or make()).n.sum()", parameters="book: str = ''", before="import pandas as pd"
        )
    )
    run = lib.run("f")
    assert (
        run.result
        == lib.run("f", files={"book": ("b.xlsx", lib.get_file(run.execution_id, "made.xlsx"))}).result
        == 3
    )


def test_limits_and_bad_files(lib):
    lib.add(returning("[open(str(n), 'w').close() for n in range(count)]", parameters="count=0, a='', b=''"))
    lib.run("f", files={"a": ("same", b"1"), "b": ("same", b"2")})
    assert len(set(last(lib).arguments.values())) == 2
    with pytest.raises(LimitExceeded, match="more than 100 files"):
        lib.call("f", {"count": 101})
    with pytest.raises(TooLarge, match="32 MiB"):
        lib.run("f", files={"a": ("big", bytes(33 * 2**20))})
    for arguments, files, said in (
        ({}, {"a": ("../up", b"")}, "cannot be a file's name"),
        ({"a": "x"}, {"a": ("a", b"")}, "both as a value and as a file"),
        ({}, {"c": ("a", b"")}, "no parameter 'c'"),
    ):
        with pytest.raises(InvalidArguments, match=said):
            lib.run("f", arguments, files=files)


@pytest.mark.slow
def test_the_command_saves_files_locally_and_through_a_server_without_overwriting(lib, tmp_path):
    lib.add(UPPER)
    (tmp_path / "my file.txt").write_text("abc")
    command = ["call", "upper", "--file", f"source={tmp_path}/my file.txt"]
    assert "--out DIR" in cli(*command).stderr
    cli(*command, "--out", tmp_path / "saved")
    with serving() as url:
        remote = {"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": lib.create_token("app", "caller")}
        cli(*command, "--out", tmp_path / "saved", env=remote)
    saved = {path.name: path.read_text() for path in (tmp_path / "saved" / "out").iterdir()}
    assert saved == {"GRÖSSE my file.txt": "ABC", "GRÖSSE my file-2.txt": "ABC"}
