"""What a function can and cannot reach. Every target is a file, listener or process that the test made."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pyseccomp
import pytest

import functionz
from functionz import Library
from functionz.errors import Crashed, ExecutionError, Unavailable
from tests.support.commands import COMMAND, cli, cli_json
from tests.support.libraries import acting_as, last
from tests.support.sources import AREA, returning
from tests.support.waiting import eventually, is_running

IMPORTS = "import ctypes, fcntl, os, resource, shutil, socket, subprocess, sys"


def attempt(lib, statement, **arguments):
    lib.add(f"{IMPORTS}\ndef f({', '.join(arguments)}):\n    {statement}")
    return lib.call("f", arguments)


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


def test_scratch_files_do_not_outlive_a_call(lib):
    lib.add("""
        import os
        def f():
            before = os.listdir()
            os.mkdir("locked", 0)
            top = os.getcwd()
            for _ in range(1500):
                os.mkdir("d"); os.chdir("d")
            return before, top
    """)
    (_, folder), (found, _) = lib.call("f"), lib.call("f")
    assert found == []
    assert not os.path.exists(folder)


def test_approved_versions_stay_warm_with_a_new_namespace_and_drafts_never_do(lib):
    source = "import os\nSEEN = []\ndef {}():\n    SEEN.append(1)\n    return os.getpid(), len(SEEN)"
    lib.add(source.format("warm"))
    lib.add(source.format("other"))
    lib.add(source.format("fresh"), fresh=True)
    acting_as(lib, "author").add(source.format("draft"))
    runs = {
        name: [lib.run(name, preview=True).result for _ in range(2)]
        for name in ("warm", "other", "fresh", "draft")
    }
    assert runs["warm"][0] == runs["warm"][1] == [runs["warm"][0][0], 1]
    assert len({pid for pair in runs.values() for pid, _ in pair}) == 6
    assert not is_running(runs["draft"][1][0])


def test_a_thread_left_running_ends_with_its_call(lib):
    lib.add(
        returning(
            "threading.Thread(target=time.sleep, args=[60]).start() or os.getpid()",
            before="import os, threading, time",
        )
    )
    assert not is_running(lib.call("f"))


@pytest.mark.parametrize(
    "body",
    [
        b"not json",
        b"[]",
        b'{"reusable":true}',
        b'{"reusable":true,"result":NaN}',
        b'{"hosted":0,"args":[],"kwargs":{}}',
        b"[" * 5000,
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_worker_that_breaks_the_protocol_only_fails_its_own_call(lib, body):
    with pytest.raises(Crashed, match="not an answer"):
        attempt(lib, f"os.write(3, {len(body).to_bytes(4) + body!r}); __import__('time').sleep(30)")
    assert attempt(lib, "return 1") == 1


def test_a_worker_cannot_forge_a_record_for_a_function_that_it_was_not_given(lib):
    call = {
        "number": 0,
        "unit": 0,
        "parent": None,
        "start": 0.0,
        "function": "payroll",
        "caller": "admin",
        "result": 1,
    }
    body = json.dumps(
        {"reusable": False, "result": 1, "linked": {"calls": [call], "counts": [[0, 5]]}}
    ).encode()
    assert attempt(lib, f"os.write(3, {len(body).to_bytes(4) + body!r}); __import__('time').sleep(30)") == 1
    assert [(run.function, run.unlisted_calls) for run in lib.executions()] == [("f", None)]


def test_calls_go_on_after_a_worker_or_its_parent_is_killed(lib):
    for victim in (0, 1):
        pids = attempt(lib, "return os.getpid(), os.getppid()")
        os.kill(pids[victim], signal.SIGKILL)
        eventually(lambda pid=pids[0]: not is_running(pid))
        assert lib.call("f")[0] != pids[0]


def test_no_worker_or_scratch_folder_outlives_a_killed_host():
    script = f"""if True:
        import sys, functionz
        lib = functionz.Library()
        lib.add({returning("os.getpid(), os.getppid(), os.getcwd()", before="import os")!r})
        print(*lib.call("f"), flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as host:
        worker, parent, folder = host.stdout.readline().split()
        assert is_running(worker)
        host.kill()
    eventually(lambda: not (is_running(worker) or is_running(parent) or os.path.exists(folder)))


def test_a_library_is_not_kept_where_functions_can_read():
    inside = Path(pyseccomp.__file__).with_name("library")
    with pytest.raises(Unavailable, match="which functions can read"):
        Library(inside)
    with pytest.raises(Unavailable, match="which functions can read"):
        Library(database_url=f"sqlite:///{inside}/library.db")
    assert not inside.exists()


def test_doctor_reports_what_a_worker_was_denied():
    found = cli_json("doctor")
    assert found["confined"]
    assert list(found["denied"].values()) == [True] * 7


# A real kernel that has no Landlock, as far as this process and its children can tell.
WITHOUT_LANDLOCK = [
    sys.executable,
    "-c",
    "import errno, os, sys, pyseccomp as s; f = s.SyscallFilter(s.ALLOW); f.add_rule(s.ERRNO(errno.ENOSYS), 444);"
    "f.load(); os.execv(sys.argv[1], sys.argv[1:])",
    *COMMAND,
]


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
