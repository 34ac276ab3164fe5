"""Talks to an MCP server over streamable HTTP, through the official SDK. Its errors go no further than this module."""

from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import wait
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import TypeVar

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel

from functionz import limits
from functionz.errors import (
    ExecutionError,
    FunctionzError,
    InvalidResult,
    LimitExceeded,
    TooLarge,
    Unavailable,
)
from functionz.proxies import proxy_for
from functionz.values.display import shorten, well_formed
from functionz.values.json_form import Document, Json, NoJsonForm, dumps, to_json

T = TypeVar("T")

_DEFAULT_PORTS = {"http": 80, "https": 443}
_CONNECT_SECONDS = 10
# The deadline is asked this often, so this is how soon a cancellation is noticed.
_POLL_SECONDS = 0.2
# A result usually comes twice, once as escaped text.
_MAX_RESPONSE_BYTES = 4 * limits.RESULT_BYTES
_CONNECTION_ERROR_CHARS = 300
_TOOL_ERROR_CHARS = 2000


def list_tools(url: str, bearer: str | None, seconds_left: Callable[[], float]) -> list[Document]:
    """Return the server's description of each of its tools. `seconds_left` raises to stop the wait."""
    return list(_run_session(url, bearer, seconds_left, _all_tools))


def call_tool(
    url: str,
    bearer: str | None,
    seconds_left: Callable[[], float],
    name: str,
    arguments: dict[str, Json],
    check: Callable[[list[Document]], None],
) -> Json:
    """Call a tool and return its result. Raises ExecutionError if it fails, and Unavailable if the server does.

    `check` is first given every tool that the server now lists under the name, and raises to stop the call.
    """

    async def check_and_call(client: Client) -> Json:
        tools = await _all_tools(client)
        check([tool for tool in tools if tool["name"] == name])
        encodable_arguments = well_formed(arguments)
        assert isinstance(encodable_arguments, dict)
        try:
            answer = await client.call_tool(name, encodable_arguments)
        except MCPError as error:
            raise ExecutionError(f"its server refused: {shorten(error.message, _TOOL_ERROR_CHARS)}") from None
        return _checked_result(answer)

    return _run_session(url, bearer, seconds_left, check_and_call)


@asynccontextmanager
async def connected(url: str, bearer: str | None) -> AsyncIterator[Client]:
    """Yield a client of the server, which is offered no sampling, roots or elicitation.

    Whatever fails, in connecting or within the block, is raised as Unavailable unless it is an error of ours.
    """
    # A compressed response could unpack to far more than its size limit.
    headers = {"Accept-Encoding": "identity"}
    if bearer:
        headers["Authorization"] = f"Bearer {bearer}"
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    try:
        async with httpx2.AsyncClient(
            headers=headers,
            timeout=timeout,
            transport=_transport_to(url),
            event_hooks={"response": [_guard_response]},
        ) as http_client:
            transport = streamable_http_client(
                url, http_client=http_client, max_sse_event_size=_MAX_RESPONSE_BYTES
            )
            async with Client(transport, validate_tool_results=False, cache=None) as client:
                yield client
    except Exception as error:
        raise _as_own_error(error, url) from None


def _transport_to(url: str) -> httpx2.AsyncHTTPTransport:
    """Return a transport with the server's proxy, if it has one. Left to itself, httpx would proxy loopback too."""
    server = httpx2.URL(url)
    port = server.port or _DEFAULT_PORTS.get(server.scheme, 0)
    proxy = proxy_for([server.scheme, "all"], server.host, port)
    if proxy is None:
        return httpx2.AsyncHTTPTransport()
    try:
        return httpx2.AsyncHTTPTransport(proxy=proxy.url)
    except (ValueError, httpx2.InvalidURL):
        # The error would quote a part of the URL, which may be its password.
        raise Unavailable(
            f"The proxy in {proxy.variable} is not like http://user:password@host:port, "
            "with a percent-encoded password."
        ) from None


def _as_own_error(error: BaseException, url: str) -> FunctionzError:
    # The SDK's task groups wrap an error in several layers.
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, FunctionzError):
        return error
    message = " ".join(str(error).split()) or type(error).__name__
    if isinstance(error, httpx2.ProxyError):
        # The rest is in the proxy's own words, which could repeat its credentials.
        status = message.split()[0]
        message = f"the proxy refused it with status {status}" if status.isdecimal() else "the proxy failed"
    cause = shorten(message, _CONNECTION_ERROR_CHARS).rstrip(".")
    return Unavailable(f"The MCP server at {url} gave no usable answer: {cause}.")


async def _guard_response(response: httpx2.Response) -> None:
    """Raise for a refused token or a compressed body, and put a limit on the size of any other body."""
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        raise Unavailable(f"The MCP server at {response.url.host} refused the token, or wants one.")
    if response.headers.get("content-encoding", "identity") != "identity":
        raise httpx2.DecodingError("it compressed its answer unasked")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _BoundedStream(response.stream)


class _BoundedStream(httpx2.AsyncByteStream):
    """A response's body that fails once it has grown too large."""

    def __init__(self, stream: httpx2.AsyncByteStream):
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received_bytes = 0
        async for chunk in self._stream:
            received_bytes += len(chunk)
            if received_bytes > _MAX_RESPONSE_BYTES:
                raise httpx2.ReadError(f"it sent more than {_MAX_RESPONSE_BYTES // limits.MIB} MiB")
            yield chunk

    async def aclose(self) -> None:
        """Close the underlying stream."""
        await self._stream.aclose()


def _run_session(
    url: str, bearer: str | None, seconds_left: Callable[[], float], use: Callable[[Client], Awaitable[T]]
) -> T:
    """Connect, and wait for what `use` returns. It runs on its own thread, as the caller's may be running a loop."""

    async def session() -> T:
        async with connected(url, bearer) as client:
            return await use(client)

    with start_blocking_portal() as portal:
        future = portal.start_task_soon(session)
        while not future.done():
            wait([future], timeout=min(seconds_left(), _POLL_SECONDS))
        return future.result()


async def _all_tools(client: Client) -> list[Document]:
    tools: list[Document] = []
    cursor = None
    # The pages are counted too, or a server could send empty ones for ever.
    for _ in range(limits.REMOTE_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools.extend(map(_as_document, page.tools))
        if len(tools) > limits.REMOTE_TOOLS:
            break
        cursor = page.next_cursor
        if not cursor:
            return tools
    raise TooLarge(f"The MCP server lists more than {limits.REMOTE_TOOLS} tools.")


def _as_document(model: BaseModel) -> Document:
    """Return an object of the SDK as the protocol spells it."""
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _checked_result(answer: CallToolResult) -> Json:
    """Return a tool's result if a function could have returned it. Raises ExecutionError if the tool failed."""
    if answer.is_error:
        message = shorten("\n".join(_texts_of(answer)), _TOOL_ERROR_CHARS)
        raise ExecutionError(message or "its server reported an error")
    try:
        result = to_json(_value_of(answer))
    except NoJsonForm as error:
        raise InvalidResult(f"its result cannot be returned: {error}") from None
    if len(dumps(result)) > limits.RESULT_BYTES:
        raise LimitExceeded(f"its result is larger than {limits.RESULT_BYTES // limits.MIB} MiB as JSON")
    return result


def _value_of(answer: CallToolResult) -> object:
    """Return the structured content, or else the text if there is nothing but text, or else every block."""
    structured = answer.structured_content
    # This is how servers wrap a value that is not an object.
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        return structured["result"]
    if structured is not None:
        return structured
    if not answer.content:
        return None
    texts = _texts_of(answer)
    if len(texts) == len(answer.content):
        return "\n".join(texts)
    return [_as_document(block) for block in answer.content]


def _texts_of(answer: CallToolResult) -> list[str]:
    return [block.text for block in answer.content if isinstance(block, TextContent)]
