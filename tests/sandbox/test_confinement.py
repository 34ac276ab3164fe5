"""What a function can and cannot reach. Every target is a file, listener or process that the test made."""

import os
import signal
import socket
import tempfile
import textwrap
from pathlib import Path

import pyseccomp
import pytest

from functionz import Library
from functionz.errors import ExecutionError, Unavailable
from tests.support.commands import cli_json
from tests.support.sandbox import attempt


def assert_denied(lib, statement, **arguments):
    with pytest.raises(ExecutionError, match=r"PermissionError.*the sandbox allows no"):
        attempt(lib, statement, **arguments)


@pytest.mark.parametrize(
    "statement",
    [
        "open(path).read()",
        "open(path, 'w')",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(path, 0)",
        "os.remove(path)",
        "os.rename(path, path + '2')",
        "os.listdir(os.path.dirname(path))",
        "open(path + '-new', 'w')",
        "os.mkdir(path + '-folder')",
        "os.symlink(path, 'link')",
        "__import__('posix').chmod(path, 0o777)",
        "__import__('posix').utime(path, (0, 0))",
        "os.chown(path, 1, 1)",
    ],
)
def test_files_outside_the_scratch_folder_are_out_of_reach(lib, home, tmp_path, statement):
    # The first change makes the key file.
    lib.add("def first(): pass")
    for file in (home / "private", tmp_path / "other"):
        file.write_text("private")
        before = (file.stat()[:6], file.stat().st_mtime_ns, sorted(os.listdir(file.parent)))
        assert_denied(lib, statement, path=str(file))
        assert (file.stat()[:6], file.stat().st_mtime_ns, sorted(os.listdir(file.parent))) == before
        assert file.read_text() == "private"


def test_the_database_and_the_checkout_cannot_be_read(lib, home):
    assert_denied(lib, "open(path, 'rb')", path=str(home / "functionz.db"))
    assert_denied(lib, "open(path)", path=__file__)


def test_installed_packages_cannot_be_changed(lib):
    assert_denied(lib, "open(path, 'a')", path=pyseccomp.__file__)


def test_the_hosts_environment_is_not_there(monkeypatch):
    monkeypatch.setenv("CANARY", "a secret of the host")
    with Library() as lib:
        environment = attempt(lib, "return dict(os.environ)")
        assert "CANARY" not in environment
        assert not any(name.startswith("FUNCTIONZ") for name in environment)
        assert_denied(lib, "open(f'/proc/{pid}/environ')", pid=os.getpid())
        assert_denied(lib, "open('/proc/self/environ')")


def test_a_worker_holds_no_descriptor_but_its_own(lib):
    assert attempt(lib, "return [n for n in range(256) if ctypes.CDLL(None).fcntl(n, 1) >= 0]") == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("family", ["AF_INET", "AF_UNIX"])
@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_no_connection_can_be_opened(lib, family, kind):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(getattr(socket, family), getattr(socket, kind)) as own,
    ):
        own.bind(("127.0.0.1", 0) if family == "AF_INET" else f"{folder}/socket")
        own.setblocking(False)
        if kind == "SOCK_STREAM":
            own.listen()
        address = repr(own.getsockname())
        assert_denied(
            lib, f"s = socket.socket(socket.{family}, socket.{kind}); s.connect({address}); s.send(b'x')"
        )
        if family == "AF_UNIX":
            assert_denied(lib, f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {address})")
        with pytest.raises(BlockingIOError):
            own.accept() if kind == "SOCK_STREAM" else own.recv(1)


@pytest.mark.parametrize(
    "statement",
    [
        "subprocess.run(['/bin/true'])",
        "os.fork()",
        "os.execv('/bin/true', ['true'])",
        "os.posix_spawn('/bin/true', ['true'], {})",
    ],
)
def test_no_program_can_be_started(lib, statement):
    assert_denied(lib, statement)


@pytest.mark.parametrize(
    "statement",
    [
        "os.kill(pid, 10)",
        "os.kill(os.getppid(), 0)",
        "os.pidfd_open(pid)",
        "fcntl.fcntl(1, fcntl.F_SETOWN, pid)",
        "resource.prlimit(pid, resource.RLIMIT_CORE)",
    ],
)
def test_the_host_cannot_be_signalled(lib, statement):
    received = []
    previous = signal.signal(signal.SIGUSR1, lambda *_: received.append(True))
    try:
        assert_denied(lib, statement, pid=os.getpid())
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert not received


def test_a_worker_has_no_capabilities_and_cannot_lift_its_limits(lib):
    status = Path(f"/proc/{attempt(lib, 'return os.getpid()')}/status").read_text()
    for line in ("CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    with pytest.raises(ExecutionError, match="not allowed to raise"):
        attempt(lib, "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))")


@pytest.mark.parametrize(
    ("body", "result"),
    [
        (
            "from concurrent.futures import ThreadPoolExecutor as P\nwith P(8) as p: return sum(p.map(abs, range(9)))",
            36,
        ),
        (
            "import asyncio\nasync def g(): return await asyncio.to_thread(abs, -2)\nreturn asyncio.run(g())",
            2,
        ),
        (
            "import tempfile\nwith tempfile.TemporaryDirectory() as d: return open(d + '/a', 'w').write('abc')",
            3,
        ),
        ("import shutil\nopen('a', 'w').write('x')\nshutil.copy2('a', 'b')\nreturn open('b').read()", "x"),
        (
            "import datetime as d, zoneinfo as z\n"
            "return d.datetime(2027, 7, 1, tzinfo=z.ZoneInfo('Europe/Berlin')).tzname()",
            "CEST",
        ),
        (
            "import sqlite3\nc = sqlite3.connect('a.db')\n"
            "c.execute('create table t(x)')\nreturn c.execute('select 7').fetchone()",
            [7],
        ),
        ("import ssl\nreturn ssl.create_default_context().check_hostname", True),
        (
            "import uuid, secrets, mimetypes\nuuid.uuid4(), secrets.token_hex()\n"
            "return mimetypes.guess_type('a.csv')[0]",
            "text/csv",
        ),
        (
            "import lzma, bz2, zlib\nreturn [m.decompress(m.compress(b'a')).decode() for m in (lzma, bz2, zlib)]",
            ["a"] * 3,
        ),
        ("import numpy as np\nreturn np.linalg.solve(np.eye(2) * 2, [2, 4])", [1, 2]),
        (
            "import pandas as pd\nreturn pd.DataFrame({'k': list('aab'), 'v': [1, 2, 3]}).groupby('k').v.sum()",
            {"a": 3, "b": 3},
        ),
    ],
    ids=lambda value: value.split("\n")[0] if isinstance(value, str) else "",
)
def test_ordinary_python_works_inside(lib, body, result):
    lib.add("def f():\n" + textwrap.indent(body, "    "))
    assert lib.call("f") == result


def test_a_library_is_not_kept_where_functions_can_read():
    inside = Path(pyseccomp.__file__).with_name("library")
    with pytest.raises(Unavailable, match="which functions can read"):
        Library(inside)
    with pytest.raises(Unavailable, match="which functions can read"):
        Library(database_url=f"sqlite:///{inside}/library.db")
    assert not inside.exists()


@pytest.mark.slow
def test_doctor_reports_what_a_worker_was_denied():
    found = cli_json("doctor")
    assert found["confined"]
    assert list(found["denied"].values()) == [True] * 7


def test_touch_creates_a_file_although_times_cannot_be_changed(lib):
    lib.add("import pathlib\ndef f():\n    pathlib.Path('made').touch()\n    pathlib.Path('made').touch()")
    assert [file.name for file in lib.run("f").files] == ["made"]
