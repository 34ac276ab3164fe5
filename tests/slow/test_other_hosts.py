"""The sandbox on another kernel, with another build of Python, and as another user."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pyseccomp
import pytest

import functionz
from tests.support.commands import WITHOUT_LANDLOCK, cli, cli_json
from tests.support.libraries import acting_as, last
from tests.support.sources import AREA, returning


@pytest.mark.long
def test_without_landlock_it_says_so_and_refuses_drafts(growing, model):
    growing.add(AREA)
    acting_as(growing, "author").add(returning("1", "draft"))
    found = cli_json("doctor", command=WITHOUT_LANDLOCK, ok=False)
    assert (found["confined"], found["drafts_allowed"], found["denied"]["reading other files"]) == (
        False,
    ) * 3
    assert "Landlock" in found["problem"]

    assert cli("call", "area", "width=2", "height=3", command=WITHOUT_LANDLOCK).stdout == "6.0\n"
    assert last(growing).confinement == "none"
    for command in (["call", "draft", "--preview"], ["request", "Reverse a string"]):
        refusal = cli(*command, command=WITHOUT_LANDLOCK, ok=False, stdin=subprocess.DEVNULL)
        assert "FUNCTIONZ_ALLOW_UNCONFINED" in refusal.stderr
    assert not model.received
    opted_in = {"FUNCTIONZ_ALLOW_UNCONFINED": "1"}
    assert cli("call", "draft", "--preview", command=WITHOUT_LANDLOCK, env=opted_in).stdout == "1\n"


def _python_for_nobody():
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        try:
            subprocess.run([python, "-c", "import ctypes"], user="nobody", check=True, cwd="/")
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    return pytest.skip("no interpreter can be run by an ordinary user")


def test_a_python_that_is_built_as_condas_is_runs_functions_confined(tmp_path):
    """That build has no `os.memfd_create`, and keeps time zones in a folder of its own."""
    (tmp_path / "zones").mkdir()
    (tmp_path / "zones" / "Here").write_text("a zone")
    program = f"""
        import os, sysconfig
        del os.memfd_create
        sysconfig.get_config_vars()["TZPATH"] = {str(tmp_path / "zones")!r}
        from functionz import Library
        with Library() as lib:
            lib.add("def read(path): return open(path).read()")
            print(lib.call("read", {{"path": {str(tmp_path / "zones" / "Here")!r}}}), lib.doctor().confined)
    """
    assert cli("-c", textwrap.dedent(program), command=[sys.executable]).stdout == "a zone True\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_gets_the_same_sandbox():
    python = _python_for_nobody()
    script = """if True:
        import json, os
        from functionz.sandbox.probe import probe
        from functionz.sandbox.pool import Sandbox
        print(json.dumps([os.geteuid(), *probe(Sandbox(1, 1))]))
    """
    with tempfile.TemporaryDirectory() as folder:
        # The checkout may lie in a folder that only root can enter.
        shutil.copytree(Path(functionz.__file__).parent, f"{folder}/functionz", symlinks=True)
        shutil.copy(pyseccomp.__file__, folder)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        done = cli(
            "-c", script, command=[python], user="nobody", group="nogroup", cwd=folder, env={"TMPDIR": "/tmp"}
        )
    user, denied, problem = json.loads(done.stdout)
    assert user != 0
    assert (list(denied.values()), problem) == ([True] * 7, None)
