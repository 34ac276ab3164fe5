"""MCP over streamable HTTP. Nothing is kept between requests, so any server of a library can answer any."""

import secrets
from functools import partial

import anyio
from anyio.abc import TaskStatus
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sse_starlette import EventSourceResponse
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from functionz import limits
from functionz.api.dashboard.guard import check_foreign_origin
from functionz.api.mcp.backends import Local
from functionz.api.mcp.server import ToolServer
from functionz.library import runtime_of
from functionz.values.json_form import dumps

_CHANGED = dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})


async def serve_http(scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope)
    library = request.state.library
    check_foreign_origin(request, runtime_of(library).settings.allowed_hosts)
    backend = Local(library, request.app.state.stopping)
    if request.method == "GET":
        return await _changes(backend, scope, receive, send)

    async def with_session(message: Message) -> None:
        """Some older clients open their stream only if they are given a session. It stands for nothing."""
        if message["type"] == "http.response.start" and "mcp-protocol-version" not in request.headers:
            session = request.headers.get("mcp-session-id") or secrets.token_hex(16)
            MutableHeaders(scope=message)["mcp-session-id"] = session
        await send(message)

    manager = StreamableHTTPSessionManager(
        ToolServer(backend), stateless=True, max_request_body_size=limits.BODY_BYTES
    )
    async with manager.run():
        return await manager.handle_request(scope, receive, with_session)


async def _changes(backend: Local, scope: Scope, receive: Receive, send: Send) -> None:
    """The stream on which a client from before 2026 hears of changes. The SDK has none without sessions."""
    sending, events = anyio.create_memory_object_stream[str](1)

    async def watch(*, task_status: TaskStatus[None]) -> None:
        with sending:
            await backend.watch(partial(sending.send, _CHANGED), task_status=task_status)

    with events:
        async with anyio.create_task_group() as tasks:
            await tasks.start(watch)
            await EventSourceResponse(events)(scope, receive, send)
            tasks.cancel_scope.cancel()
