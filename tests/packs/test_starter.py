"""The starter pack."""

import pytest

from functionz.errors import ExecutionError, InvalidInput
from tests.support.commands import cli
from tests.support.libraries import waiting_call
from tests.support.web_server import web_server


def run(lib, name, *args):
    arguments = dict(zip(lib.get(name).input_schema["properties"], args, strict=False))
    if lib.get(name).risk == "low":
        return lib.call(name, arguments)
    return lib.confirm(waiting_call(lib, name, arguments)).result


@pytest.mark.slow
def test_each_example_is_true(growing, model):
    cli("add", "--pack", "starter")
    model.says("yes\n")
    for name in ("write_file", "read_file", "list_files", "shell", "ask_model"):
        (example,) = growing.get(name).examples
        assert run(growing, name, *example.args) == example.result
    assert growing.get("fetch_url").evidence == "examples"
    assert [change.changed for change in growing.add_pack("starter")] == [False] * 7


def test_nothing_outside_the_workspace_is_reached(lib, home, tmp_path):
    lib.add_pack("starter", workspace=(workspace := tmp_path / "it's mine"))
    (workspace / "saved.txt").write_text("Zoë", "utf-16")
    (workspace / "link").symlink_to(home)
    assert run(lib, "read_file", "saved.txt") == "Zoë"
    for path in ("../home/functionz.db", "link/functionz.db", "/etc/passwd"):
        with pytest.raises(ExecutionError, match="outside the workspace"):
            run(lib, "read_file", path)
    assert run(lib, "shell", "cat link/functionz.db; touch ../x")["output"].count("Permission denied") == 2
    with web_server(lambda request: (200, {}, "private")) as (port, seen):
        with pytest.raises(ExecutionError, match="private address"):
            run(lib, "fetch_url", f"http://127.0.0.1:{port}/")
        assert seen == []
    with pytest.raises(InvalidInput, match="library's own"):
        lib.add_pack("starter", workspace=home)


def test_everyday_commands_and_patterns_work(lib, home):
    lib.add_pack("starter")
    made = "mkdir -p a/deep; touch top.txt a/b.txt a/deep/c.txt; sed -i s/a/b/ top.txt; tar cf x.tar a; ls -l >x.log"
    assert run(lib, "shell", made) == {"exit_code": 0, "output": ""}
    within = ["a/b.txt", "a/deep/c.txt"]
    for pattern, found in {
        "**/*.txt": [*within, "top.txt"],
        "a/": within,
        "a/**": within,
        "c.txt": within[1:],
    }.items():
        assert run(lib, "list_files", pattern) == found
    mode = (home / "functionz.db").stat().st_mode
    run(lib, "shell", f"chmod 777 {home}/functionz.db")
    assert (home / "functionz.db").stat().st_mode == mode
