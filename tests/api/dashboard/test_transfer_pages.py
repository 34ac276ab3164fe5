"""Exporting, importing and connecting in the dashboard."""

import io
import zipfile

import pytest
from mcp.server.mcpserver import MCPServer

from functionz import Library, limits
from functionz.api.dashboard import archives
from functionz.errors import InvalidInput
from tests.support.browsing import assert_shows, visitor
from tests.support.libraries import states
from tests.support.mcp_clients import hosting
from tests.support.sources import AREA, returning


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return buffer.getvalue()


def unzipped(response):
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {path: archive.read(path).decode() for path in archive.namelist()}


def test_a_downloaded_export_is_imported_after_its_plan(lib, tmp_path):
    lib.add(AREA, examples=["2, 3 -> 6"])
    archive = visitor(lib, "auditor").get("/dashboard/export/functions.zip").content
    with Library(tmp_path / "other") as other:
        other.add(returning(1, "old"))
        admin = visitor(other, "admin")
        plan = admin.then_read("/import", {"prune": "on"}, files={"export": ("functions.zip", archive)})
        assert_shows(plan, "2 changes", "Add area", "return width * height", "Retire old")
        assert [function.name for function in other.functions()] == ["old"]

        other.add(returning(1, "newer"))
        replanned = admin.then_read("/import", plan.hidden_fields(), 409)
        assert_shows(replanned, "the library has changed", "Retire newer")
        assert [function.name for function in other.functions()] == ["newer", "old"]

        report = admin.then_read("/import", replanned.hidden_fields())
        assert_shows(report, "Added 1 version. Retired 2 functions.", "active area@1")
        assert [function.name for function in other.functions()] == ["area"]
        again = admin.then_read("/import", files={"export": ("functions.zip", archive)})
        assert_shows(again, "There is nothing to import")


def test_downloads_hold_only_what_the_token_sees(lib):
    lib.add(AREA)
    lib.add(returning(1, "hidden"))
    client = visitor(lib, "caller", allow=["area"])
    package = unzipped(client.get("/dashboard/export/functions.zip"))
    skills = unzipped(client.get("/dashboard/export/skills.zip"))
    openapi = client.get("/dashboard/export/openapi.json")
    assert ("functions/area.py" in package, "skills/area/SKILL.md" in skills) == (True, True)
    assert "area" in str(openapi.json()["paths"])
    assert [
        text
        for text in (str(package), str(skills), openapi.text)
        if "def hidden" in text or "/hidden" in text
    ] == []


def test_a_refused_import_keeps_its_files_and_options(lib):
    lib.add(AREA, examples=["2, 3 -> 6"])
    edited = lib.export().files["area.py"].replace("width * height", "width + height")
    admin = visitor(lib, "admin")
    plan = admin.then_read("/import", {"prune": "on"}, files={"export": ("area.py", edited)})
    refused = admin.then_read("/import", plan.hidden_fields(), 422)
    assert_shows(refused, "Keep area.py")
    ticked = [held["name"] for _, held in refused.elements if "checked" in held]
    assert (ticked, states(lib, "area")) == (["kept.export.0", "prune"], [(1, "approved", True)])


def test_ordinary_python_is_added_by_its_own_form(lib):
    files = {"tools/shapes.py": AREA, "tools/broken.py": "def (", "__MACOSX/tools/._shapes.py": "?"}
    archive = ("tools.zip", zipped(files))
    author = visitor(lib, "author")
    refused = author.then_read("/import", status=422, files={"export": archive})
    assert_shows(refused, "None of the files is from an export. Use the form Add ordinary Python for them.")
    report = author.then_read("/import/python", files={"python": archive})
    assert_shows(report, "Added 1 version.", "left out broken.py", "draft area@1")
    assert "/dashboard/review/area@1" in report.values("a", "href")


@pytest.mark.parametrize(
    ("uploads", "complaint"),
    [
        ([], "Choose Python files"),
        ([("notes.txt", b"")], "Choose Python files"),
        ([("a.zip", b"text")], "cannot be read"),
        (
            [("a.zip", zipped({"a.py": "x = 1"}, zipfile.ZIP_STORED).replace(b"x = 1", b"x = 2"))],
            "cannot be read",
        ),
        ([("a.zip", zipped({"a.txt": ""}))], "no Python file"),
        ([("a.zip", zipped({"a.py": ""}, zipfile.ZIP_BZIP2))], "Deflate"),
        ([("a.zip", zipped({"a.py": "#" * 2000}))], "more than"),
    ],
)
def test_an_upload_that_cannot_be_used_is_refused(uploads, complaint, monkeypatch):
    monkeypatch.setattr(limits, "FOLDER_BYTES", 1000)
    with pytest.raises(InvalidInput, match=complaint):
        archives.python_files(uploads)


def test_a_package_in_an_archive_keeps_its_name():
    files = {"shop/__init__.py": b"", "shop/prices.py": b""}
    assert archives.python_files([("shop.zip", zipped(files))]) == files


def test_an_mcp_server_says_what_it_offers_and_is_connected(lib):
    server = MCPServer("docs", log_level="CRITICAL")
    server.add_tool(lambda: "found", "search")
    server.add_tool(lambda: "gone", "delete_all")
    admin = visitor(lib, "admin")
    with hosting(server.streamable_http_app()) as url:
        form = {"namespace": "docs", "url": f"{url}/mcp", "high_risk": "on", "timeout": "7"}
        refused = admin.then_read("/connect", form, 422)
        report = admin.then_read("/connect", form | {"allow": "search, other"})
    assert_shows(refused, "Name the tools to allow, or patterns", "offers: search, delete_all")
    assert {"docs", form["url"], "7"} <= set(refused.values("input", "value"))
    assert_shows(report, "No tool matches 'other'", "draft docs.search@1", "not allowed delete_all")
    assert (lib.get("docs.search").risk, lib.get("docs.search").timeout) == ("high", 7)
    assert_shows(
        admin.read("/export"), "docs.search@1: It is a tool of an MCP server. Connecting that server"
    )
