"""The MCP server, with the official client."""

import json
import os
import re
from contextlib import AsyncExitStack, ExitStack

import anyio
import pytest
from fastapi.testclient import TestClient
from mcp import MCPError
from mcp.types import INVALID_PARAMS, ToolListChangedNotification

from functionz import Library
from functionz.api import create_app
from functionz.api.mcp.backends import ForwardingBackend
from functionz.errors import ExecutionError
from tests.support.commands import serving
from tests.support.libraries import acting_as, history, last
from tests.support.mcp_clients import hosting, over_http, over_stdio
from tests.support.replies import PAIRS
from tests.support.scripted_model import calling, fenced
from tests.support.sources import AREA, IS_EVEN, TO_FAHRENHEIT, returning

FIXED = [
    *("search_functions", "call_function", "request_capability", "reply_to_request", "wait_for_request"),
    *("read_function", "test_function"),
]
ASKED = {"text": "Convert 37 degrees Celsius to Fahrenheit", "examples": ["100 -> 212", "0 -> 32"]}


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def result(client, name, arguments=None, **options):
    answer = await client.call_tool(name, arguments, **options)
    assert not answer.is_error, answer.content
    assert json.loads(answer.content[0].text) == answer.structured_content
    return answer.structured_content["result"]


async def failure(client, name, arguments=None):
    answer = await client.call_tool(name, arguments)
    assert answer.is_error
    return answer.content[0].text


def talking(lib, talk, token=None, **options):
    async def session(url):
        async with over_http(url, token or lib.create_token("client", "caller"), **options) as client:
            await talk(client)

    with hosting(create_app(lib)) as url:
        anyio.run(session, url)


@pytest.mark.parametrize(
    ("way", "mode"),
    [
        ("http", "auto"),
        ("http", "legacy"),
        # These start Python and import functionz anew.
        pytest.param("stdio", "auto", marks=pytest.mark.slow),
        pytest.param("forwarded", "legacy", marks=pytest.mark.slow),
    ],
)
def test_a_client_lists_calls_requests_and_sees_an_approval(growing, model, way, mode):
    growing.add(AREA)
    model.says(fenced(TO_FAHRENHEIT))
    token, steps = growing.create_token("client", "caller"), []

    async def talk(url):
        changed = anyio.Event()

        async def heard(message):
            if isinstance(message, ToolListChangedNotification):
                changed.set()

        async def progress(done, total, message):
            steps.append(message)

        options = {"mode": mode, "message_handler": heard}
        env = {"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": token} if way == "forwarded" else {}
        connection = over_http(url, token, **options) if way == "http" else over_stdio(env, **options)
        async with connection as client, AsyncExitStack() as stack:
            assert client.server_capabilities.tools.list_changed
            if mode == "auto":
                await stack.enter_async_context(client.listen(tools_list_changed=True))
            assert await names(client) == [*FIXED, "area"]
            assert await result(client, "area", {"width": 2, "height": 3}) == 6
            with pytest.raises(MCPError, match="Unknown tool"):
                await client.call_tool("absent")
            made = await result(client, "request_capability", ASKED, progress_callback=progress)
            assert (made["function"], made["result"], made["approved"]) == ("to_fahrenheit", 98.6, False)
            previewing = {"name": "to_fahrenheit@1", "arguments": {"celsius": 0}, "preview": True}
            assert await result(client, "call_function", previewing) == 32
            assert (await names(client), changed.is_set()) == ([*FIXED, "area"], False)
            growing.approve("to_fahrenheit@1")
            with anyio.fail_after(20):
                await changed.wait()
            assert await names(client) == [*FIXED, "area", "to_fahrenheit"]
            assert await result(client, "to_fahrenheit", {"celsius": 20}) == 68

    with hosting(create_app(growing)) as url:
        anyio.run(talk, url)
    assert "Writing a function." in steps
    assert (last(growing).caller == "client") == (way != "stdio")


def test_the_last_steps_reach_a_slow_client_through_the_forwarder(growing, model):
    model.says(fenced(TO_FAHRENHEIT))
    steps = []

    async def progress(done, total, message):
        await anyio.sleep(0.5)
        steps.append(message)

    with hosting(create_app(growing)) as url:
        forwarder = ForwardingBackend(f"{url}/mcp", growing.create_token("client", "caller"))
        anyio.run(forwarder.call_tool, "request_capability", ASKED, progress)
    assert "Running to_fahrenheit@1 as a preview." in steps


def test_protocol_errors_and_tool_errors_are_kept_apart(lib):
    lib.add(returning("1 / n", "invert", "n: int"))
    acting_as(lib, "author").add(AREA)

    async def talk(client):
        for name in ("absent", "area", "approve", "not a name"):
            with pytest.raises(MCPError, match="Unknown tool") as raised:
                await client.call_tool(name)
            assert raised.value.code == INVALID_PARAMS
        with pytest.raises(MCPError, match="not a cursor") as raised:
            await client.list_tools(cursor="?")
        assert raised.value.code == INVALID_PARAMS
        assert "ZeroDivisionError" in await failure(client, "invert", {"n": 0})
        assert "n must be an integer" in await failure(client, "invert", {"n": "one"})
        assert "is a draft" in await failure(client, "call_function", {"name": "area"})
        assert "query is missing" in await failure(client, "search_functions")
        assert "Nothing was stored" in await failure(client, "request_capability", {"text": "Fly"})

    talking(lib, talk)


def test_a_question_is_put_to_the_client_and_answered(lib):
    lib.add(IS_EVEN)

    async def talk(client):
        asked = await result(client, "request_capability", {"text": PAIRS[0], "examples": PAIRS[1]})
        assert (asked["status"], asked["question"]["function"]) == ("failed", "is_even")
        assert "reply_to_request" in asked["next"]
        assert "needs words" in await failure(client, "reply_to_request", {"id": asked["id"]})
        answered = await result(
            client, "reply_to_request", {"id": asked["id"], "yes": True, "arguments": {"n": 8}}
        )
        assert (answered["outcome"], answered["result"], answered["question"]) == ("reused", True, None)

    talking(lib, talk)


def test_values_come_back_as_they_are(lib):
    lib.add("def same(value) -> int:\n    return value")
    lib.add(returning("[code, options]", "typed", "code: str, options: dict"))
    lib.add(returning("float('nan'), '\\ud800', 'a\\0b', 10 ** 40", "odd"))

    async def talk(client):
        assert [await result(client, "same", {"value": value}) for value in ([], None, "")] == [[], None, ""]
        assert await result(client, "typed", {"code": "null", "options": '{"n":2}'}) == ["null", {"n": 2}]
        assert await result(client, "odd") == [None, "\\ud800", "a\0b", 10**40]

    talking(lib, talk)


def test_a_large_library_is_paged_or_offered_through_the_fixed_tools(lib):
    lib.add_all("".join(returning(n, f"f{n:03}") for n in range(120)) + AREA)

    async def paged(client):
        first = await client.list_tools()
        rest = await client.list_tools(cursor=first.next_cursor)
        listed = [tool.name for tool in first.tools + rest.tools]
        assert (listed, rest.next_cursor) == ([*FIXED, "area", *(f"f{n:03}" for n in range(120))], None)

    async def fixed_only(client):
        assert await names(client) == [*FIXED[:2], *FIXED[-3:]]
        found, *_ = await result(client, "search_functions", {"query": "size of a rectangle"})
        assert (found["name"], found["parameters"]["required"]) == ("area", ["width", "height"])
        assert await result(client, "call_function", {"name": "f007"}) == 7

    talking(lib, paged)
    with Library(mcp_tools="fixed") as few:
        talking(few, fixed_only, few.create_token("limited", "caller", deny=["requests"]))


def test_a_high_risk_call_waits_for_a_person_even_with_an_admins_token(lib):
    lib.add(returning("'paid'", "pay"), risk="high")

    async def talk(client):
        assert "waits for a person" in await failure(client, "pay")
        lib.confirm(key := last(lib).id)
        assert await result(client, "call_function", {"name": "pay", "execution_id": key}) == "paid"

    talking(lib, talk, lib.create_token("client", "admin"))


def test_it_needs_a_token_and_no_foreign_page(lib):
    client, token = TestClient(create_app(lib)), lib.create_token("app", "caller")
    asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    assert client.post("/mcp", json=asked).status_code == 401
    assert (
        client.post("/mcp", json=asked, headers=headers | {"Origin": "https://evil.example"}).status_code
        == 403
    )
    assert (
        client.post("/mcp", json=asked, headers=headers | {"Origin": "http://localhost:6274"}).status_code
        == 200
    )
    assert client.post("/mcp", content="{", headers=headers).status_code == 400


@pytest.mark.slow
def test_a_server_stops_although_a_client_listens(lib):
    token = lib.create_token("client", "caller")

    async def talk():
        with ExitStack() as server:
            url = server.enter_context(serving(env={**os.environ, "FUNCTIONZ_SHUTDOWN_SECONDS": "1000"}))
            async with over_http(url, token) as client, client.listen(tools_list_changed=True) as events:
                await anyio.to_thread.run_sync(server.close)
                assert [event async for event in events] == []

    anyio.run(talk)


def test_of_two_searches_a_token_has_one_on_every_surface_until_it_is_revoked(growing, model):
    lib = growing
    for space in ("crm", "hr"):
        lib.add(f"def search():\n    'Search.'\n    return '{space} data'", name=f"{space}.search")
    lib.add(returning("functionz.call(name)", "relay", "name", "import functionz"), name="crm.relay")
    token = lib.create_token("sales", "caller", allow=["crm.*"])
    sales, rest = (
        lib.as_token(token),
        TestClient(create_app(lib), headers={"Authorization": f"Bearer {token}"}),
    )

    assert [tool["title"] for tool in rest.get("/api/v1/tools?format=mcp").json()["items"]] == [
        "crm.relay",
        "crm.search",
    ]
    assert [
        rest.post(f"/api/v1/{path}/call").status_code for path in ("functions/hr.search", "tools/hr__search")
    ] == [403] * 2
    with pytest.raises(ExecutionError, match="may only use"):
        sales.call("crm.relay", {"name": "hr.search"})
    by_hand = calling(
        ("hr__search", {}),
        ("call_function", {"name": "hr.search"}),
        ("search_functions", {"query": "Search"}),
    )
    model.says(by_hand, "No.", fenced("hr.search()"), fenced("functionz.call('hr.search')"), "No.")
    tools, code = (sales.agent("Search", mode=mode).transcript for mode in ("tools", "code"))
    assert [call.failed for call in tools[0].calls] == [True, True, False]
    assert [turn.failed for turn in code[:2]] == [True] * 2
    assert "hr" not in tools[0].calls[2].observation
    assert not re.search(r"hr(\.|__)search", json.dumps([model.received[0], model.received[2]]))

    async def talk(client):
        assert await names(client) == [*FIXED, "crm__relay", "crm__search"]
        assert {found["name"] for found in await result(client, "search_functions", {"query": "Search"})} == {
            "crm__relay",
            "crm__search",
        }
        for name in ("hr__search", "hr.search"):
            with pytest.raises(MCPError, match="Unknown tool"):
                await client.call_tool(name)
        assert "may only use" in await failure(client, "call_function", {"name": "hr__search"})
        assert await result(client, "crm__search") == "crm data"
        lib.revoke_token("sales")
        with pytest.raises(MCPError):
            await client.call_tool("crm__search")

    talking(lib, talk, token)
    assert history(lib, function="hr.search") == [("hr.search", "refused")] * 8
    assert history(lib, function="crm.search") == [("crm.search", "succeeded")]
