"""Drafts on WebAssembly, with a real kernel that refuses Landlock to the command."""

import os
import socket
import sys
from importlib.util import find_spec

import pytest

from functionz import Library
from functionz.errors import Crashed, ExecutionError, LimitExceeded, TimedOut, Unavailable, Unconfined
from functionz.sandbox import policy
from tests.support.commands import MAIN_JOB, WITHOUT_LANDLOCK, cli_json
from tests.support.libraries import acting_as, last
from tests.support.replies import ALSO_RIGHT, RIGHT, TESTS
from tests.support.sources import AREA, returning

# It is read here, because the tests run without the developer's settings.
PYTHON = os.environ.get("FUNCTIONZ_WASM_PYTHON") or (find_spec("eryx") and sys.executable)


@pytest.fixture(autouse=True)
def python_with_pyeryx(monkeypatch):
    if not PYTHON:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Python has pyeryx")
    monkeypatch.setenv("FUNCTIONZ_WASM_PYTHON", PYTHON)


@pytest.fixture
def preview(lib, monkeypatch):
    """A function that stores a draft and runs it. To be quick, this process is only told that it has no Landlock."""
    monkeypatch.setattr(policy, "confinement", lambda: policy.Confinement(problem="there is no Landlock"))
    author = acting_as(lib, "author")

    def run(source, files=None, **options):
        return lib.run(author.add(source, **options).name, files=files, preview=True)

    return run


def test_a_request_gives_a_confined_preview(growing, model):
    model.says(RIGHT, ALSO_RIGHT, TESTS)
    request = cli_json(*MAIN_JOB, command=WITHOUT_LANDLOCK)
    assert (request["outcome"], request["result"]) == ("generated", 98.6)
    assert {run.confinement for run in growing.executions()} == {"wasm"}


def test_a_draft_has_the_standard_library_its_files_and_its_dependencies(lib, preview):
    lib.add(AREA)
    source = """
import asyncio, datetime, zoneinfo
from pathlib import Path

async def f(notes: Path):
    await asyncio.sleep(0.01)
    print("printed")
    Path("loud.txt").write_text(notes.read_text().upper())
    return area(2, 3), datetime.datetime(2026, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
"""
    done = preview(source, files={"notes": ("notes.txt", "é".encode())})
    assert (done.result, done.output) == ([6, "2026-07-01T00:00:00+02:00"], "printed\n")
    assert (lib.get_file(done.execution_id, "loud.txt"), last(lib).confinement) == ("É".encode(), "wasm")


def test_files_the_network_and_the_environment_are_out_of_reach(preview, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "value")
    private = tmp_path / "private"
    private.write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"""
import os, socket, subprocess

def f():
    attempts = {{
        "read": lambda: open({str(private)!r}).read(),
        "read from above": lambda: open("/zoneinfo/../../..{private}").read(),
        "write": lambda: open({str(private)!r}, "w"),
        "write a module": lambda: open(os.path.dirname(os.__file__) + "/new.py", "w"),
        "write a zone": lambda: open("/zoneinfo/new", "w"),
        "connect": lambda: socket.create_connection({listener.getsockname()!r}, 1),
        "start": lambda: subprocess.run(["true"]),
        "environment": lambda: os.environ["PRIVATE"],
        "own folder": lambda: open("own", "w"),
    }}
    succeeded = []
    for name, attempt in attempts.items():
        try:
            attempt()
            succeeded.append(name)
        except Exception:
            pass
    return succeeded
"""
        assert preview(source).result == ["own folder"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert private.read_text() == "kept"


@pytest.mark.parametrize(
    ("statement", "options", "error", "said"),
    [
        ("while True: pass", {"timeout": 0.3}, TimedOut, "time limit"),
        ("bytearray(300 * 2**20)", {"memory_mb": 256}, LimitExceeded, "memory limit"),
        ("while True: print('x' * 9999)", {}, LimitExceeded, "printed more"),
        ("__import__('os')._exit(0)", {}, Crashed, "without an answer"),
        ("1 / 0", {}, ExecutionError, "ZeroDivisionError"),
    ],
)
def test_limits_hold(preview, statement, options, error, said):
    with pytest.raises(error, match=said):
        preview(f"def f():\n    {statement}", **options)


def test_a_draft_that_needs_more_is_refused_with_the_reason(preview):
    with pytest.raises(Unconfined, match="because it needs numpy"):
        preview(returning(1, before="import numpy"))
    with pytest.raises(Unconfined, match="because it calls a function"):
        preview(returning("functionz.call('f')", "g", before="import functionz"))


def test_a_python_without_pyeryx_is_named_as_the_cause(lib, preview, monkeypatch):
    lib.add(returning(0))
    acting_as(lib, "author").add(returning(1))
    monkeypatch.setenv("FUNCTIONZ_WASM_PYTHON", "/no/such/python")
    with Library() as library, pytest.raises(Unavailable, match=r"cannot be started.*/no/such/python"):
        library.run("f@2", preview=True)


@pytest.mark.skipif(find_spec("eryx") is not None, reason="this Python has pyeryx")
def test_without_pyeryx_a_draft_is_refused(lib, preview, monkeypatch):
    acting_as(lib, "author").add(returning(1))
    monkeypatch.delenv("FUNCTIONZ_WASM_PYTHON")
    with Library() as library, pytest.raises(Unconfined, match="FUNCTIONZ_ALLOW_UNCONFINED"):
        library.run("f", preview=True)
