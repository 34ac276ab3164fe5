"""A coding agent over MCP, with the official client: authoring, files, long requests and cancellation."""

import base64
import json
import os

import anyio
import pytest
from fastapi.testclient import TestClient
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from functionz.api import create_app
from tests.api.test_mcp import ASKED, failure, names, result, talking
from tests.support.commands import cli
from tests.support.libraries import last, states
from tests.support.scripted_model import HANG, fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually

VOLUME = '''DEPTH = 2
def volume(width: float, height: float) -> float:
    """A box."""
    return area(width, height) * DEPTH
'''
EXAMPLES = ["3, 5 -> 30", {"kwargs": {"width": 7, "height": 4}, "result": 56}]
DOUBLING = """
import pathlib
def doubled(path: str):
    pathlib.Path("out.bin").write_bytes(pathlib.Path(path).read_bytes() * 2)
    return pathlib.Path("out.bin")
"""


def test_an_author_searches_reads_tests_and_saves_and_a_person_approves(lib):
    lib.add(AREA, examples=["2, 3 -> 6"])

    async def talk(client):
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        read_only = {name for name, hints in tools.items() if hints.read_only_hint}
        assert read_only == {"search_functions", "read_function", "test_function", "area"}
        assert tools["save_function"].destructive_hint is False
        (found,) = await result(client, "search_functions", {"query": "size of a rectangle"})
        assert (await result(client, "read_function", {"name": found["name"]}))["examples"] == ["2, 3 -> 6"]

        wrong = {"code": VOLUME.replace("= 2", "= 3"), "examples": EXAMPLES}
        tested = await result(client, "test_function", wrong)
        assert (tested["failed"], "should give 30" in tested["failures"][0]["problem"]) == (2, True)
        assert "should give 30" in await failure(client, "save_function", wrong)
        assert "Line 1" in await failure(client, "save_function", {"code": "def (:"})
        assert list(lib.drafts()) == []

        granting = "import functionz\n" + VOLUME.replace("def", "@functionz.function(network=['*'])\ndef")
        saved = await result(client, "save_function", {"code": granting, "examples": EXAMPLES})
        assert (saved["function"], saved["approved"], saved["verified"]) == ("volume", False, False)
        assert (bool(lib.get("volume").grants), len(lib.get("volume").examples)) == (False, 2)
        found = await result(client, "search_functions", {"query": "volume of a box"})
        assert "volume@1" in [one["name"] for one in found]

        again = await result(client, "save_function", {"code": granting, "examples": EXAMPLES})
        twin = await result(
            client, "save_function", {"code": VOLUME.replace("volume", "cubic"), "examples": EXAMPLES}
        )
        assert [(one["outcome"], one["function"]) for one in (again, twin)] == [("reused", "volume")] * 2
        assert "Only a person" in await failure(client, "reply_to_request", {"id": saved["id"], "yes": True})
        await result(client, "save_function", {"code": VOLUME.replace("A box", "A crate")})
        assert states(lib, "volume") == [(1, "rejected", False), (2, "draft", False)]
        assert "is a draft" in await failure(client, "call_function", {"name": "volume"})
        lib.approve("volume")
        assert await result(client, "volume", {"width": 1, "height": 4}) == 8

    talking(lib, talk, lib.create_token("agent", "admin"))
    assert lib.get("volume").created_by == "agent"


def test_a_next_version_inherits_no_grant_and_overrules_no_person(lib):
    lib.add(returning("n * 2", "double", "n"), examples=["4 -> 8"])
    lib.add(returning("1", "ping"), network=["example.com"])
    described = 'def double(n):\n    """Twice a number."""\n    return n + n\n'

    async def talk(client):
        async def save(code, *examples):
            return await result(client, "save_function", {"code": code, "examples": examples})

        assert "only a person can edit" in await failure(
            client, "save_function", {"code": returning("2", "ping")}
        )
        overruling = {"code": returning("n * 3", "double", "n"), "examples": ["4 -> 12"]}
        assert "only a person can overrule" in await failure(client, "save_function", overruling)
        assert [(await save(described))["version"] for _ in range(2)] == [2, 2]
        await save(returning("n * 3", "triple", "n"), "4 -> 12", "5 -> 15")
        await save(returning("triple(triple(n))", "nine", "n"), "4 -> 36")
        await save(returning("3 * n", "triple", "n"))

    talking(lib, talk, lib.create_token("agent", "author"))
    assert lib.get("double", 2).description == "Twice a number."
    assert lib.run("nine", {"n": 2}, preview=True).result == 18


def test_a_caller_cannot_save(lib):
    async def talk(client):
        assert "save_function" not in await names(client)
        assert "may not save" in await failure(client, "save_function", {"code": AREA})
        assert "may not run drafts" in await failure(client, "test_function", {"code": AREA})

    talking(lib, talk, lib.create_token("app", "caller", deny=["previews"]))
    assert list(lib.functions(all=True)) == []


def test_files_go_in_and_come_out(growing, model):
    growing.add(DOUBLING)
    model.says(*[fenced(returning("len(open(path).read())", "length", "path"))] * 2)

    async def talk(client):
        files = [{"name": "in.bin", "base64": "/wA="}]
        call = {"name": "doubled", "arguments": {"path": "in.bin"}, "files": files}
        resource = (await client.call_tool("call_function", call)).content[-1].resource
        assert (base64.b64decode(resource.blob), resource.uri.endswith("/out.bin")) == (b"\xff\0\xff\0", True)
        assert "No argument stands for" in await failure(client, "call_function", call | {"arguments": {}})
        assert "A file is" in await failure(
            client, "call_function", call | {"files": [{"path": "/etc/passwd"}]}
        )
        asked = {
            "text": "Its length",
            "files": [{"name": "a.txt", "text": "four"}],
            "docs": [{"name": "d", "text": "Hint"}],
        }
        assert (await result(client, "request_capability", asked))["result"] == 4

    talking(growing, talk)
    assert "Hint" in model.prompt(0)


def test_a_long_request_hands_back_its_id(growing, model):
    model.says(fenced(TO_FAHRENHEIT), HANG)

    async def talk(client):
        started = await result(client, "request_capability", ASKED | {"wait_seconds": 0})
        assert (started["status"], "wait_for_request" in started["next"]) == ("queued", True)
        assert (await result(client, "wait_for_request", {"id": started["id"]}))["result"] == 98.6
        hanging = await result(client, "request_capability", {"text": "Fly", "wait_seconds": 0})
        assert "cancelled" in await failure(client, "wait_for_request", {"id": hanging["id"], "cancel": True})

    talking(growing, talk)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_clients_cancellation_ends_the_work(growing, model, mode):
    growing.add(returning("time.sleep(30)", "nap", "", "import time"))
    model.says(HANG)

    async def cancel_when(has_begun, has_ended, client, *call):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, *call)
            await anyio.to_thread.run_sync(eventually, has_begun)
            tasks.cancel_scope.cancel()
        await anyio.to_thread.run_sync(eventually, has_ended)

    async def talk(client):
        await cancel_when(
            lambda: list(growing.executions()), lambda: last(growing).status == "cancelled", client, "nap"
        )
        await cancel_when(
            lambda: model.received,
            lambda: next(iter(growing.requests())).status == "cancelled",
            client,
            "request_capability",
            ASKED,
        )

    talking(growing, talk, mode=mode)


def test_a_client_that_looks_for_a_way_to_sign_in_finds_none(lib):
    assert TestClient(create_app(lib)).get("/.well-known/oauth-protected-resource/mcp").status_code == 404


@pytest.mark.slow
def test_the_printed_settings_start_this_very_library_for_an_author(lib, home):
    printed = cli(
        "mcp", "--author", "--print-config", env={"FUNCTIONZ_CHEAP_MODEL_API_KEY": "sk-real"}
    ).stdout
    assert "sk-real" not in printed
    server = StdioServerParameters(**json.loads(printed)["mcpServers"]["functionz"])

    async def talk():
        with open(os.devnull, "w") as quiet:
            async with Client(stdio_client(server, quiet)) as client:
                assert str(home) in client.instructions
                await result(client, "save_function", {"code": AREA})

    anyio.run(talk)
    assert states(lib, "area") == [(1, "draft", False)]
