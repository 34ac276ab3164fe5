"""What each grant opens, and what it does not. Every target is a server or folder that the test made."""

import os
import site
import ssl

import pytest
import trustme

from functionz import Library
from functionz.definitions.grants import Destination
from functionz.errors import ExecutionError, GrantRefused, InvalidSource, NeedsGrants, TimedOut
from functionz.sandbox.network import OwnPorts, refusal
from tests.support.commands import serving
from tests.support.libraries import acting_as, last
from tests.support.sources import returning
from tests.support.waiting import eventually, is_running
from tests.support.web_server import web_server

CLIENTS = {
    "urllib": "import urllib.request\ndef f(url): return urllib.request.urlopen(url, timeout=9).read().decode()",
    "requests": "import requests\ndef f(url): return requests.get(url).text",
    "httpx": "import httpx\ndef f(url): return httpx.get(url, follow_redirects=True).text",
    "httpx, async": "import httpx\nasync def f(url):\n    async with httpx.AsyncClient(follow_redirects=True) as c:"
    "\n        return (await c.get(url)).text",
    "aiohttp": "import aiohttp\nasync def f(url):\n    async with aiohttp.ClientSession() as s, s.get(url) as r:"
    "\n        return await r.text()",
}
CONNECT = returning(
    "socket.create_connection((host, port)).close()", parameters="host, port", before="import socket"
)


def hello(request):
    return (
        (302, {"Location": request.path[4:]}, "") if request.path.startswith("/to/") else (200, {}, "hello")
    )


@pytest.mark.parametrize("client", CLIENTS)
def test_clients_work_unchanged_with_a_companys_ca_and_redirects_are_checked(client, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    with (
        web_server(hello, context) as (secure, _),
        web_server(hello) as (plain, _),
        web_server(hello) as (other, reached),
        Library(ca_bundle=tmp_path / "company.pem") as lib,
    ):
        lib.add(CLIENTS[client], network=[f"localhost:{secure}", f"127.0.0.1:{plain}"])
        assert lib.call("f", {"url": f"https://localhost:{secure}/to/http://127.0.0.1:{plain}/"}) == "hello"
        with pytest.raises(ExecutionError):
            lib.call("f", {"url": f"http://127.0.0.1:{plain}/to/http://127.0.0.1:{other}/"})
        refused = (
            f"The connection to 127.0.0.1:{other} was refused: it is not in the function's network grant."
        )
        assert (reached, last(lib).notes) == ([], [refused])
        with Library() as untrusting, pytest.raises(ExecutionError, match="CERTIFICATE_VERIFY_FAILED"):
            untrusting.call("f", {"url": f"https://localhost:{secure}/"})


@pytest.mark.parametrize(
    ("grant", "host", "port", "resolved", "allowed"),
    [
        ("api.example.com", "api.example.com", 443, "8.8.8.8", True),
        ("api.example.com:443", "api.example.com", 80, "8.8.8.8", False),
        ("example.com", "example.com.evil.test", 443, None, False),
        ("*.example.com", "a.b.example.com", 443, "8.8.8.8", True),
        ("*.example.com", "badexample.com", 443, None, False),
        ("api.example.com", "api.example.com", 443, "10.0.0.5", False),
        ("api.example.com 10.0.0.0/24", "api.example.com", 443, "10.0.0.5", True),
        ("10.0.0.0/24", "api.example.com", 443, None, False),
        ("*", "anything.test", 443, "8.8.8.8", True),
        *(
            ("*", "a.test", 80, a, False)
            for a in ("127.0.0.1", "0.0.0.0", "169.254.0.1", "::1", "::ffff:10.0.0.1", "64:ff9b::a00:1")
        ),
        ("[::1]:80", "::1", 80, "::1", True),
        ("127.0.0.1", "127.0.0.1", 8000, "127.0.0.1", False),
        ("127.0.0.0/8:8000", "127.0.0.1", 8000, "127.0.0.1", False),
        ("localhost:8000", "localhost", 8000, "127.0.0.1", True),
        ("db.example.com", "db.example.com", 5432, "8.8.8.8", False),
    ],
)
def test_the_rules_for_destinations(grant, host, port, resolved, allowed):
    """Judged on paper: nothing is looked up or connected to."""
    rules = [Destination.parse(text) for text in grant.split()]
    assert (refusal(rules, host, port, resolved, OwnPorts({8000}, 5432)) is None) == allowed


def test_a_wildcard_does_not_reach_this_machine_and_the_shim_is_no_way_round(lib):
    with web_server(hello) as (port, _):
        lib.add(CONNECT, network=["*"])
        with pytest.raises(ExecutionError, match="private address"):
            lib.call("f", {"host": "127.0.0.1", "port": port})
        source = """
            import _socket, socket
            def f(port, step):
                s = socket.create_connection(("127.0.0.1", port))
                exec(step)
        """
        lib.add(source, network=[f"127.0.0.1:{port}"])
        target = "('127.0.0.1', port)"
        for step in (
            "_socket.socket()",
            f"_socket.socket.connect(s, {target})",
            f"s.sendto(b'x', socket.MSG_FASTOPEN, {target})",
        ):
            with pytest.raises(ExecutionError, match="PermissionError"):
                lib.call("f", {"port": port, "step": step})


@pytest.mark.slow
def test_its_own_server_is_reached_only_by_a_grant_that_names_it(lib):
    with serving() as url:
        port = int(url.rpartition(":")[2])
        lib.add(CONNECT, network=["127.0.0.1", "localhost"])
        with pytest.raises(ExecutionError, match="must name host and port"):
            lib.call("f", {"host": "127.0.0.1", "port": port})
        lib.add(CONNECT, network=[f"127.0.0.1:{port}"])
        assert lib.call("f", {"host": "127.0.0.1", "port": port}) is None


def test_a_database_driver_works_and_the_librarys_own_database_must_be_named(postgresql):
    port = int(postgresql.url.rpartition(":")[2])
    query = f"pg8000.native.Connection('test', '127.0.0.1', 'postgres', {port}).run('SELECT 6 * 7')"
    with Library(database_url=postgresql.new_database()) as lib:
        lib.add(returning(query, before="import pg8000.native"), network=["127.0.0.1"])
        with pytest.raises(ExecutionError):
            lib.call("f")
        assert "its database uses that port" in last(lib).notes[0]
        lib.add(lib.get("f").code, network=[f"127.0.0.1:{port}"])
        assert lib.call("f") == [[42]]


def test_folders_are_granted_for_reading_or_for_writing(lib, tmp_path):
    for name in ("in", "out", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a").write_text(name)
    lib.add(
        returning("eval(code)", parameters="code", before="import os, shutil"),
        files={tmp_path / "in": "read", tmp_path / "out": "write"},
    )
    lib.call("f", {"code": f"shutil.copy('{tmp_path}/in/a', '{tmp_path}/out/b')"})
    assert (tmp_path / "out" / "b").read_text() == "in"
    for code in (
        "open('{}/in/a', 'a')",
        "open('{}/out/../other/a')",
        "os.symlink('{}/other', '{}/out/link')",
    ):
        with pytest.raises(ExecutionError, match="PermissionError"):
            lib.call("f", {"code": code.replace("{}", str(tmp_path))})


def test_a_folder_that_would_expose_the_library_or_its_code_cannot_be_granted(
    lib, home, tmp_path, tmp_path_factory
):
    for folders, said in (
        ([tmp_path], "holds the library's own"),
        (["/"], "holds the library's own"),
        (["/proc"], "other processes"),
        ({site.getsitepackages()[0]: "write"}, "runs outside the sandbox"),
        ([tmp_path / "absent"], "does not exist"),
    ):
        with pytest.raises(GrantRefused, match=said):
            lib.add(returning(1), files=folders)
    granted = tmp_path_factory.mktemp("granted")
    lib.add(returning(1), files=[granted])
    granted.rmdir()
    granted.symlink_to(tmp_path)
    with pytest.raises(GrantRefused, match="holds the library's own"):
        lib.call("f")


def test_a_program_is_confined_like_its_parent_and_ends_with_it(lib, home):
    source = """
        import subprocess
        def f(script, seconds=20):
            done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=seconds)
            return (done.stdout + done.stderr).strip()
    """
    lib.add(source, subprocess=True)

    def shell(script, **more):
        return lib.call("f", {"script": script, **more})

    assert (
        shell("printf 'b\\na\\n' | sort | tr -d '\\n'; python -c 'import numpy; print(numpy.pi > 3)'")
        == "abTrue"
    )
    assert "Permission denied" in shell(f"head -c 1 {home}/functionz.db")
    assert "not permitted" in shell("python -c 'import socket; socket.socket()'")
    assert "not permitted" in shell(f"kill -0 {os.getpid()}")
    assert "not permitted" in shell("setsid true")
    left_behind = int(shell("sleep 60 >/dev/null 2>&1 & echo $!"))
    eventually(lambda: not is_running(left_behind))
    with pytest.raises(ExecutionError, match="TimeoutExpired"):
        shell("exec sleep 60", seconds=0.1)
    lib.add(
        returning(
            "print(subprocess.Popen(['sleep', '60']).pid), time.sleep(60)", before="import subprocess, time"
        ),
        subprocess=True,
        timeout=1,
    )
    with pytest.raises(TimedOut):
        lib.call("f")
    eventually(lambda: not is_running(int(last(lib).output)))


def test_the_model_is_asked_within_a_budget(model):
    source = returning(
        "[functionz.ask(f'question {n}') for n in range(count)]",
        parameters="count",
        before="import functionz",
    )
    model.says(*"abcde")
    with Library(request_model_calls=2) as lib:
        with pytest.raises(InvalidSource, match="model=True"):
            lib.add(source)
        lib.add(source, model=True)
        assert lib.call("f", {"count": 2}) == ["a", "b"]
        assert (model.prompt(1), last(lib).notes) == ("question 1", ["Model calls: 2, with 200 tokens."])
        with pytest.raises(ExecutionError, match="budget of 2 model calls"):
            lib.call("f", {"count": 3})
        lib.add(returning("getattr(functionz, 'ask')('hello')", before="import functionz"))
        with pytest.raises(ExecutionError, match="may not use the model"):
            lib.call("f")
    assert len(model.received) == 4


def test_a_draft_or_a_test_gets_no_grant_by_any_path(lib, tmp_path):
    (folder := tmp_path / "out").mkdir()
    write = f"open('{folder}/' + name, 'w').write('x')"
    added = lib.add(returning(write, "writer", "name: str"), files={folder: "write"}, examples=["'a' -> 1"])
    assert "examples were not run" in added.warnings[0]
    author = acting_as(lib, "author")
    author.add(returning(write, "own", "name"), files={folder: "write"})
    assert author.add(returning("writer(name)", "through", "name")).dependency_grants["writer@1"].files == {
        str(folder): "write"
    }
    author.add(returning("functionz.call('writer', {'name': name})", "dynamic", "name", "import functionz"))
    for name in ("own", "through", "dynamic"):
        with pytest.raises((NeedsGrants, ExecutionError), match="has grants"):
            lib.run(name, {"name": name}, preview=True)
    assert lib.request("Write a file", ["'bb' -> 1", "'ccc' -> 20"]).status == "failed"
    changed = lib.add(returning(write + " + 0", "writer", "name: str"), files={folder: "write"})
    assert "not replayed" in changed.warnings[-1]
    assert list(folder.iterdir()) == []
    lib.approve("through")
    assert lib.call("through", {"name": "a"}) == 1


def test_only_a_dependency_with_the_same_grants_shares_the_process(lib):
    for name, grants in (
        ("same", {"model": True}),
        ("fewer", {}),
        ("more", {"model": True, "subprocess": True}),
    ):
        lib.add(returning("os.getpid()", name, before="import os"), **grants)
    lib.add(
        returning("[pid == os.getpid() for pid in (same(), fewer(), more())]", before="import os"), model=True
    )
    assert lib.call("f") == [True, False, False]
