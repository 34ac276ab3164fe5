"""An admin keeps the library in shape in Chromium, by keyboard and at both widths."""

import json
import threading

import pytest
from mcp.server.mcpserver import MCPServer
from playwright.sync_api import expect

from tests.support.browser import FASTER_TIMERS, attach, unfold, working
from tests.support.libraries import last
from tests.support.mcp_clients import hosting
from tests.support.replies import ASKED, RIGHT
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, returning


@pytest.fixture
def library(growing):
    with working(growing):
        yield growing


def tick(someone, label):
    someone.page.get_by_label(label).press("Space")


@pytest.mark.long
def test_an_admin_needs_no_terminal(library, model, person):
    """The journeys are one test, because each would take seconds to start a server and sign someone in."""
    library.add(AREA, examples=["2, 3 -> 6"])
    library.add(returning("text", "echo", "text"))
    ada = person(library, "admin")
    ada.page.add_init_script(FASTER_TIMERS)
    ada.page.on("dialog", lambda dialog: dialog.accept())
    curate(library, model, ada)
    export_and_import(library, ada)
    connect(ada)
    erase_and_prune(library, ada)
    keep_a_half_typed_reply(library, model, ada)
    ada.follow("Server")
    ada.sees("The sandbox is enforced")
    ada.follow("Packages")
    ada.sees("Nothing has been installed")
    ada.look()


def curate(library, model, ada):
    ada.open("/functions/area")
    ada.press("Run the examples")
    ada.sees("1 passed, 0 failed")
    ada.follow("area@1")
    unfold(ada, "Help search find it")
    ada.follow("Teach search the requests that it serves")
    ada.fill("A request that", "Floor space of a room")
    ada.press("Teach")
    ada.press("Forget Floor space of a room")
    ada.sees("Search has forgotten it")

    has_been_seen = threading.Event()
    model.says(lambda prompt: has_been_seen.wait(60) and "Give back the text.")
    ada.follow("Library")
    ada.follow("Curate")
    ada.press("Write the missing descriptions")
    ada.sees("Waiting for 1 description")
    ada.fill("Who is it for?", "a cook")
    ada.look()
    has_been_seen.set()
    ada.sees("Give back the text.")

    model.says(json.dumps({"tasks": ["Double a recipe's amount"]}))
    model.says(*[fenced(returning("amount * 2", "double", "amount: int"))] * 2, "assert f(2) == 4")
    ada.fill("Number of tasks", "1")
    ada.press("Grow the library")
    ada.sees("Functions for a cook")
    ada.follow("Double a recipe's amount")
    ada.sees("Generated double@1")

    library.add(returning(1, "unused"))
    ada.open("/curate")
    ada.fill("Unused since", "0s")
    ada.press("Make proposals")
    ada.press("Retire unused")
    ada.sees("unused is retired")


def export_and_import(library, ada):
    ada.open("/export")
    with ada.page.expect_download() as download:
        ada.follow("Download functions.zip")
    library.add(returning(1, "newer"))
    ada.follow("Import")
    attach(ada, "The export", "functions.zip", download.value.path().read_bytes())
    tick(ada, "Retire the functions")
    ada.press("Show the plan")
    ada.sees("Retire newer")
    ada.press("Import")
    ada.sees("Retired 1 function")
    ada.look()


def connect(ada):
    server = MCPServer("docs", log_level="CRITICAL")
    server.add_tool(lambda: "found", "search")
    with hosting(server.streamable_http_app()) as url:
        ada.open("/connect")
        ada.fill("Namespace", "docs")
        ada.fill("Address", f"{url}/mcp")
        ada.press("Connect")
        ada.sees("The server offers: search")
        ada.fill("Tools to allow", "search")
        ada.press("Connect")
        ada.follow("docs.search@1")
        ada.sees("Decision")


def erase_and_prune(library, ada):
    library.call("echo", {"text": "ada@example.com"})
    ada.follow("Audit")
    ada.follow("Erase and prune")
    ada.fill("Text to erase", "ada@example.com")
    ada.press("Preview the erasure")
    ada.press("Erase")
    expect(ada.page.get_by_label("I understand")).to_be_focused()
    assert last(library, "echo").payloads == "kept"
    tick(ada, "I understand")
    ada.press("Erase")
    ada.sees("Erased 1 execution")

    ada.open("/erase")
    ada.fill("From before", "0s")
    ada.press("Preview the pruning")
    tick(ada, "I understand")
    ada.press("Prune")
    ada.sees("Pruned")
    assert list(library.executions()) == []


def keep_a_half_typed_reply(library, model, ada):
    model.replies[:] = [RIGHT] * 3
    request = library.request(*ASKED)
    ada.open(f"/requests/{request.id}")
    unfold(ada, "This is wrong")
    ada.fill("What should be different?", "Round it to")
    library.reject(request.function, note="Use 1.8")
    ada.sees("so that you keep what you have typed")
    expect(ada.page.get_by_label("What should be different?")).to_have_value("Round it to")
    ada.follow("Reload it")
    ada.sees("Use 1.8")
