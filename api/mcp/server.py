"""Speaks the MCP protocol on behalf of a backend, to clients of 2026 and older ones alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskStatus
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from functionz._version import __version__
from functionz.api.mcp.backends import Backend
from functionz.errors import FunctionzError, InvalidInput, Unauthenticated
from functionz.values.display import well_formed

_INSTRUCTIONS = (
    "A library of approved functions. If no tool fits, use search_functions and call_function. "
    "If nothing is found, request_capability has a function written. To write one yourself, use read_function "
    "and test_function, and save_function if it is listed. New functions are drafts, which only a person approves."
)
_PROTOCOL_ERROR_CODES: dict[type[FunctionzError], int] = {
    InvalidInput: types.INVALID_PARAMS,
    Unauthenticated: types.INVALID_REQUEST,
}
Context = ServerRequestContext[Any]


@contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except FunctionzError as error:
        protocol_code = _PROTOCOL_ERROR_CODES.get(type(error), types.INTERNAL_ERROR)
        message = well_formed(str(error))
        raise MCPError(protocol_code, str(message), {"code": error.code}) from None


class ToolServer(Server[Any]):
    """An MCP server that offers a backend's tools, and announces when they change."""

    def __init__(self, backend: Backend, whereabouts: str = ""):
        """`whereabouts` is a sentence that tells the client which library this is."""
        self._backend = backend
        super().__init__(
            "functionz",
            version=__version__,
            instructions=f"{_INSTRUCTIONS} {whereabouts}".rstrip(),
            # Or else the SDK lists every tool at each call, to look for headers that none of ours has.
            get_tool_input_schema=lambda name: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self._listen,
        )

    def create_initialization_options(self, *args: Any, **kwargs: Any) -> InitializationOptions:
        """Declare that the list of tools can change, whatever options the transport passes."""
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def _list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        cursor = params.cursor if params else None
        with _as_protocol_errors():
            return await self._backend.list_tools(cursor)

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        report_progress = context.session.report_progress
        with _as_protocol_errors():
            return await self._backend.call_tool(params.name, params.arguments, report_progress)

    async def _listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Announce changes to one listener. Each has a bus of its own, and so hears only of what it may see."""
        bus = InMemorySubscriptionBus()
        handler = ListenHandler(bus)

        async def watch(*, task_status: TaskStatus[None]) -> None:
            await self._backend.watch(partial(bus.publish, ToolsListChanged()), task_status=task_status)
            handler.close()

        async with anyio.create_task_group() as tasks:
            await tasks.start(watch)
            result = await handler(context, params)
            tasks.cancel_scope.cancel()
        return result


async def serve_stdio(backend: Backend, whereabouts: str) -> None:
    """Serve one client over standard input and output, until it disconnects."""
    server = ToolServer(backend, whereabouts)
    async with stdio_server() as (read_stream, write_stream), anyio.create_task_group() as tasks:

        async def on_initialized(context: Context, params: types.NotificationParams) -> None:
            # Only an older client sends this. It expects to hear of changes without asking.
            await tasks.start(backend.watch, context.session.send_tool_list_changed)

        server.add_notification_handler("notifications/initialized", types.NotificationParams, on_initialized)
        await server.run(read_stream, write_stream, server.create_initialization_options())
        tasks.cancel_scope.cancel()
