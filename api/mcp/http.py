"""Serves MCP over streamable HTTP. Nothing is kept between requests, so any server of a library can answer any."""

import json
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
from functionz.api.mcp.cancellation import watching_for_cancellation
from functionz.api.mcp.local import Local
from functionz.api.mcp.server import ToolServer
from functionz.api.traffic import ticket_of
from functionz.library import runtime_of
from functionz.values.json_form import Document, dumps

_TOOLS_CHANGED = dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
_SESSION_ID_BYTES = 16


async def serve_http(scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one HTTP request to /mcp, whose token has already been checked."""
    request = Request(scope)
    library = request.state.library
    check_foreign_origin(request, runtime_of(library).settings.allowed_hosts)
    backend = Local(library, request.app.state.stopping)
    if request.method == "GET":
        await _stream_changes(backend, scope, receive, send)
        return

    rpc_message = _rpc_message_of(request)
    # A client listens for changes with a POST too.
    ticket_of(scope).only_reads = rpc_message.get("method") != "tools/call"
    is_unfinished = False

    async def send_with_session_id(message: Message) -> None:
        nonlocal is_unfinished
        is_unfinished = message["type"] == "http.response.start" or message.get("more_body", False)
        # Some older clients open their stream only if they are given a session. The id stands for nothing.
        if message["type"] == "http.response.start" and "mcp-protocol-version" not in request.headers:
            session_id = request.headers.get("mcp-session-id") or secrets.token_hex(_SESSION_ID_BYTES)
            MutableHeaders(scope=message)["mcp-session-id"] = session_id
        await send(message)

    manager = StreamableHTTPSessionManager(
        ToolServer(backend), stateless=True, max_request_body_size=limits.BODY_BYTES
    )
    with watching_for_cancellation(request, rpc_message, receive) as receive_until_cancelled:
        async with manager.run():
            await manager.handle_request(scope, receive_until_cancelled, send_with_session_id)
    if is_unfinished:
        # The stream of a call that was cancelled ends without an answer.
        await send({"type": "http.response.body"})


def _rpc_message_of(request: Request) -> Document:
    try:
        message = json.loads(request.state.body)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


async def _stream_changes(backend: Local, scope: Scope, receive: Receive, send: Send) -> None:
    """Serve the stream on which a client from before 2026 hears of changes. The SDK has none without sessions."""
    event_sender, events = anyio.create_memory_object_stream[str](1)

    async def watch(*, task_status: TaskStatus[None]) -> None:
        with event_sender:
            await backend.watch(partial(event_sender.send, _TOOLS_CHANGED), task_status=task_status)

    with events:
        async with anyio.create_task_group() as tasks:
            await tasks.start(watch)
            response = EventSourceResponse(events)
            await response(scope, receive, send)
            tasks.cancel_scope.cancel()
