"""Packages for each function: declaring, installing, choosing an environment, and never installing at run time."""

import asyncio
import io
import subprocess
import tarfile

import pytest
from fastapi.testclient import TestClient

from functionz import Library
from functionz.errors import ExecutionError, InvalidInput, MissingImport
from tests.support.apps import app_of
from tests.support.automation import run_queue
from tests.support.commands import cli, cli_json
from tests.support.libraries import acting_as, bearer, last
from tests.support.mcp_clients import hosting, over_http
from tests.support.replies import ASKED, RIGHT
from tests.support.scripted_model import fenced
from tests.support.sources import returning
from tests.support.wheels import use_as_index, write_wheel


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder with two versions of `gadget`, of which the second needs `cog`."""
    folder = tmp_path / "index"
    folder.mkdir()
    write_wheel(folder, "gadget", "1.0")
    write_wheel(folder, "gadget", "2.0", requires=["cog"], source="import cog\nVERSION = '2.0'\n")
    write_wheel(folder, "cog", "1.0")
    use_as_index(folder, monkeypatch)
    return folder


def version_of_gadget(name):
    return returning("gadget.VERSION", name, before="import gadget")


def install(*arguments):
    return cli_json("packages", "install", *arguments)["items"]


def test_two_functions_run_with_different_versions_of_one_package(both, index):
    both.add(version_of_gadget("old"), requirements=["Gadget == 1.0"])
    both.add('# /// script\n# dependencies = [\n#   "gadget>=2",\n# ]\n# ///\n' + version_of_gadget("new"))
    both.add(returning("[old(), new()]", "pair"))
    with pytest.raises(MissingImport, match=r"needs gadget>=2.*functionz packages install new@1$"):
        both.call("new")

    installed = install("pair")
    assert both.call("pair") == ["1.0", "2.0"]
    locks = {item["lock"]["requirements"][0]: item["lock"]["digest"] for item in installed}
    environment = last(both, "new").environment
    assert (environment["lock"], environment["gadget"], environment["cog"]) == (
        locks["gadget>=2"],
        "2.0",
        "1.0",
    )
    audited = {event.subject for event in both.audit() if event.action == "packages_installed"}
    assert audited == set(locks.values())
    listed = cli_json("packages", "list")["items"]
    assert sorted(item["used_by"] for item in listed) == [["new@1"], ["old@1"]]


def test_a_lock_gives_the_same_environment_later_and_elsewhere_until_it_is_upgraded(
    lib, index, tmp_path, saved
):
    lib.add(version_of_gadget("latest"), requirements=["gadget"])
    (first,) = install()
    write_wheel(index, "gadget", "3.0")

    other_machine = {"FUNCTIONZ_ENVIRONMENTS": str(tmp_path / "elsewhere")}
    (shared,) = cli_json("packages", "install", env=other_machine)["items"]
    assert (shared["changed"], shared["lock"]["digest"]) == (True, first["lock"]["digest"])

    text = cli("packages", "lock", first["lock"]["digest"]).stdout
    other_library = {"FUNCTIONZ_HOME": str(tmp_path / "other")}
    file = saved(text, "utf-8-sig", "\r\n")
    (copied,) = cli_json("packages", "install", "--lock", file, env=other_library)["items"]
    assert copied["lock"]["digest"] == first["lock"]["digest"]

    assert lib.call("latest") == "2.0"
    install("latest", "--upgrade")
    assert lib.call("latest") == "3.0"
    install("--lock", file)
    assert lib.call("latest") == "2.0"


def test_an_environment_is_apart_from_the_servers_and_cannot_be_changed(lib, index):
    lib.add(returning("numpy.e > 2", "plain", before="import numpy"), requirements=["numpy>=1"])
    assert (lib.call("plain"), "lock" in last(lib).environment) == (True, False)

    lib.add(version_of_gadget("undeclared"))
    lib.add(returning(1, "mixed", before="import gadget, numpy"), requirements=["gadget==1.0"])
    lib.add(returning("open(gadget.__file__, 'w')", "vandal", before="import gadget"))
    install("gadget==1.0")
    assert lib.call("undeclared") == "1.0"
    with pytest.raises(MissingImport, match="imports numpy, which none of its requirements provides"):
        lib.call("mixed")
    with pytest.raises(ExecutionError, match="PermissionError"):
        lib.call("vandal")


def test_nothing_but_the_locked_wheels_is_installed(lib, index, tmp_path, saved, home):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    with tarfile.open(index / "unbuilt-1.0.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("unbuilt-1.0/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
    assert "from wheels alone" in cli("packages", "install", "unbuilt", ok=False).stderr
    assert not (tmp_path / "ran").exists()

    (first,) = install("cog")
    text = cli("packages", "lock", first["lock"]["digest"]).stdout
    refusal = cli("packages", "install", "--lock", saved(f"{text}--index-url http://127.0.0.1:9\n"), ok=False)
    assert "only pinned packages" in refusal.stderr

    write_wheel(index, "cog", "1.0", source="VERSION = 'replaced'\n")
    elsewhere = {"FUNCTIONZ_ENVIRONMENTS": str(tmp_path / "elsewhere")}
    assert "Hash mismatch" in cli("packages", "install", "cog", env=elsewhere, ok=False).stderr
    assert not list((tmp_path / "elsewhere").rglob("*.*"))


@pytest.mark.parametrize(
    "requirement", ["gadget @ http://127.0.0.1:9/g.whl", "--index-url x", "./gadget", "g.whl", "a\nb", ""]
)
def test_a_requirement_names_a_package_and_nothing_else(lib, requirement):
    with pytest.raises(InvalidInput, match="requirement"):
        lib.add(returning(1), requirements=[requirement])


def test_requirements_are_approved_with_the_version_and_survive_an_export(lib, tmp_path):
    lib.add(returning(1), requirements=["numpy"])
    acting_as(lib, "author").add(returning(1), requirements=["numpy", "gadget<2"])
    assert "gadget<2" in cli("show", "f@2").stdout
    assert "gadget<2" in lib.review("f@2").members[0].diff
    with Library(tmp_path / "new") as new:
        new.import_files(lib.export().files)
        assert new.get("f").requirements == ["numpy"]


def test_no_surface_starts_an_installer(growing, model, index, home, monkeypatch):
    started = []
    start = subprocess.Popen.__init__

    def recording(self, command, *args, **kwargs):
        started.append(command)
        start(self, command, *args, **kwargs)

    monkeypatch.setattr(subprocess.Popen, "__init__", recording)
    command = "functionz packages install needy@1"
    acting_as(growing, "author").add(version_of_gadget("needy"), requirements=["gadget"])
    with pytest.raises(MissingImport, match=command):
        growing.run("needy", preview=True)
    growing.approve("needy@1")

    with pytest.raises(MissingImport, match=command):
        growing.call("needy")
    growing.add(returning(1, "cause"))
    growing.add(returning("needy()", "listener", "result"), after=["cause"])
    growing.call("cause")
    run_queue(growing)
    assert command in last(growing, "listener").error
    assert command in cli("call", "needy", ok=False).stderr

    headers = bearer(growing, "admin")
    response = TestClient(app_of(growing)).post("/api/v1/functions/needy/call", json={}, headers=headers)
    assert command in response.text

    async def call_by_mcp(url):
        async with over_http(url, growing.create_token("agent", "admin")) as client:
            return await client.call_tool("needy", {})

    with hosting(app_of(growing)) as url:
        assert command in asyncio.run(call_by_mcp(url)).content[0].text

    assert started, "The workers' starts are recorded, and so would an installer's be."
    assert not [command for command in started if "pip" in command]
    assert not (home / "environments").exists()


def test_a_writer_is_told_what_is_installed_and_stops_at_the_first_missing_import(growing, model, index):
    install("gadget")
    model.says(fenced(returning("sprocket.f(c)", "in_f", "c", before="import sprocket")), RIGHT)
    request = growing.request(*ASKED)
    assert (request.status, request.error_code, len(model.received)) == ("failed", "missing_import", 1)
    assert "functionz packages install" in request.error
    prompt = model.prompt(0)
    assert ("gadget" in prompt, "cog" in prompt) == (True, False)
