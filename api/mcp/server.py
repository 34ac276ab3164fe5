"""The protocol's side of the MCP server, for clients of 2026 and older ones alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import anyio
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
    "If nothing is found, request_capability has a function written."
)
Context = ServerRequestContext[Any]


@contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except FunctionzError as error:
        codes = {InvalidInput: types.INVALID_PARAMS, Unauthenticated: types.INVALID_REQUEST}
        code = codes.get(type(error), types.INTERNAL_ERROR)
        raise MCPError(code, well_formed(str(error)), {"code": error.code}) from None


class ToolServer(Server[Any]):
    def __init__(self, backend: Backend):
        self._backend = backend
        super().__init__(
            "functionz",
            version=__version__,
            instructions=_INSTRUCTIONS,
            # Or else the SDK lists every tool at each call, to look for headers that none of ours has.
            get_tool_input_schema=lambda name: None,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self._listen,
        )

    def create_initialization_options(self, *args: Any, **kwargs: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def _list(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        with _as_protocol_errors():
            return await self._backend.list(params.cursor if params else None)

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        with _as_protocol_errors():
            return await self._backend.call(params.name, params.arguments, context.session.report_progress)

    async def _listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Each listener has a bus of its own, and so hears only of what it may see."""
        bus = InMemorySubscriptionBus()
        handler = ListenHandler(bus)

        async def watch(*, task_status: Any) -> None:
            await self._backend.watch(partial(bus.publish, ToolsListChanged()), task_status=task_status)
            handler.close()

        async with anyio.create_task_group() as tasks:
            await tasks.start(watch)
            result = await handler(context, params)
            tasks.cancel_scope.cancel()
        return result


async def serve_stdio(backend: Backend) -> None:
    server = ToolServer(backend)
    async with stdio_server() as (reading, writing), anyio.create_task_group() as tasks:

        async def initialized(context: Context, params: types.NotificationParams) -> None:
            """Only an older client sends this. It does not ask to hear of changes."""
            await tasks.start(backend.watch, context.session.send_tool_list_changed)

        server.add_notification_handler("notifications/initialized", types.NotificationParams, initialized)
        await server.run(reading, writing, server.create_initialization_options())
        tasks.cancel_scope.cancel()
