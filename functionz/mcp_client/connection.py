"""Talks to an MCP server over streamable HTTP, through the official SDK. Its errors go no further than this module."""

from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import wait
from contextlib import asynccontextmanager
from typing import TypeVar

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent

from functionz import limits
from functionz.errors import (
    ExecutionError,
    FunctionzError,
    InvalidResult,
    LimitExceeded,
    TooLarge,
    Unavailable,
)
from functionz.values.display import shorten, well_formed
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json

T = TypeVar("T")
_CONNECT_SECONDS = 10
_WAKE_SECONDS = 0.2
# A result usually comes twice, once as escaped text.
_ANSWER_BYTES = 4 * limits.RESULT_BYTES


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream):
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > _ANSWER_BYTES:
                raise httpx2.ReadError(f"it sent more than {_ANSWER_BYTES // limits.MIB} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _check(response: httpx2.Response) -> None:
    if response.status_code == 401:
        raise Unavailable(f"The MCP server at {response.url.host} refused the token, or wants one.")
    if response.headers.get("content-encoding", "identity") != "identity":
        raise httpx2.DecodingError("it compressed its answer unasked")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


@asynccontextmanager
async def connected(url: str, bearer: str | None) -> AsyncIterator[Client]:
    """The server is offered no sampling, roots or elicitation."""
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {bearer}"} if bearer else {})
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    try:
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [_check]}) as http,
            Client(
                streamable_http_client(url, http_client=http, max_sse_event_size=_ANSWER_BYTES),
                validate_tool_results=False,
                cache=None,
            ) as client,
        ):
            yield client
    except Exception as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, FunctionzError):
            raise error from None
        cause = shorten(" ".join(str(error).split()) or type(error).__name__, 300)
        raise Unavailable(f"The MCP server at {url} gave no usable answer: {cause.rstrip('.')}.") from None


def _blocking(
    url: str, bearer: str | None, seconds_left: Callable[[], float], use: Callable[[Client], Awaitable[T]]
) -> T:
    """On a thread of its own, since the caller's may be running a loop. `seconds_left` raises to stop it."""

    async def session() -> T:
        async with connected(url, bearer) as client:
            return await use(client)

    with start_blocking_portal() as portal:
        future = portal.start_task_soon(session)
        while not future.done():
            wait([future], min(seconds_left(), _WAKE_SECONDS))
        return future.result()


async def _tools(client: Client) -> list[Json]:
    tools, cursor = list[Json](), None
    for _ in range(limits.REMOTE_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
        if len(tools) > limits.REMOTE_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return tools
    raise TooLarge(f"The MCP server lists more than {limits.REMOTE_TOOLS} tools.")


def list_tools(url: str, bearer: str | None, seconds_left: Callable[[], float]) -> list[Json]:
    return _blocking(url, bearer, seconds_left, _tools)


def call_tool(
    url: str,
    bearer: str | None,
    seconds_left: Callable[[], float],
    name: str,
    arguments: dict[str, Json],
    check: Callable[[list[Json]], None],
) -> Json:
    """`check` is first given every tool that the server now lists under the name, and raises to stop the call."""

    async def call(client: Client) -> Json:
        check([tool for tool in await _tools(client) if tool["name"] == name])
        try:
            return _result(await client.call_tool(name, well_formed(arguments)))
        except MCPError as error:
            raise ExecutionError(f"its server refused: {shorten(error.message, 2000)}") from None

    return _blocking(url, bearer, seconds_left, call)


def _result(answer: CallToolResult) -> Json:
    texts = [block.text for block in answer.content if isinstance(block, TextContent)]
    if answer.is_error:
        raise ExecutionError(shorten("\n".join(texts), 2000) or "its server reported an error")
    result: Json = answer.structured_content
    if isinstance(result, dict) and result.keys() == {"result"}:
        result = result["result"]
    elif result is None and len(texts) == len(answer.content):
        result = "\n".join(texts) if texts else None
    elif result is None:
        result = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in answer.content]
    try:
        result = to_json(result)
    except NoJsonForm as error:
        raise InvalidResult(f"its result cannot be returned: {error}") from None
    if len(dumps(result)) > limits.RESULT_BYTES:
        raise LimitExceeded(f"its result is larger than {limits.RESULT_BYTES // limits.MIB} MiB as JSON")
    return result
