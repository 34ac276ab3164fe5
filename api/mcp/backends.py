"""Says what provides an MCP server's tools, and forwards to another functionz server. `local` has the other kind."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeVar

import anyio
from anyio.abc import TaskStatus
from mcp import Client, MCPError
from mcp.types import CallToolResult, ListToolsResult

from functionz.errors import Unavailable
from functionz.mcp_client.connection import connected
from functionz.values.json_form import Document

T = TypeVar("T")
ReportProgress = Callable[..., Coroutine[Any, Any, None]]
"""Sends the client a progress notification. It takes the steps so far, their total if known, and a message."""
OnChange = Callable[[], Awaitable[None]]

_RECONNECT_SECONDS = 2
_PROGRESS_SECONDS = 10


class Backend(Protocol):
    """What an MCP server needs in order to offer tools."""

    async def list_tools(self, cursor: str | None) -> ListToolsResult:
        """Return a page of tools."""

    async def call_tool(
        self, name: str, arguments: Document | None, progress: ReportProgress
    ) -> CallToolResult:
        """Run a tool, and return its result or its failure."""

    async def watch(self, on_change: OnChange, *, task_status: TaskStatus[None]) -> None:
        """Call `on_change` whenever the tools change. The task has started once no change can be missed."""


class ForwardingBackend:
    """Offers the tools of another functionz server.

    Each call makes a connection of its own, so a restart of that server needs no handling.
    """

    def __init__(self, url: str, token: str):
        self._connect = partial(connected, url, token)

    async def list_tools(self, cursor: str | None) -> ListToolsResult:
        """Return a page of the server's tools."""
        return await self._forward(lambda client: client.list_tools(cursor=cursor))

    async def call_tool(
        self, name: str, arguments: Document | None, progress: ReportProgress
    ) -> CallToolResult:
        """Run a tool on the server, and pass on its progress."""

        async def pass_on(*report: object, **details: object) -> None:
            # The last steps come just before the result, and closing the connection would cancel them.
            with anyio.move_on_after(_PROGRESS_SECONDS, shield=True):
                await progress(*report, **details)

        return await self._forward(
            lambda client: client.call_tool(name, arguments, progress_callback=pass_on)
        )

    async def _forward(self, send: Callable[[Client], Awaitable[T]]) -> T:
        async with self._connect() as client:
            try:
                return await send(client)
            except MCPError as error:
                server_error = error
        # Raised out here, because `connected` would turn it into Unavailable.
        raise server_error

    async def watch(self, on_change: OnChange, *, task_status: TaskStatus[None]) -> None:
        """Pass on the server's notices of change, and connect again whenever the connection is lost."""
        has_started = False
        while True:
            with suppress(Unavailable):
                async with self._connect() as client, client.listen(tools_list_changed=True) as events:
                    if has_started:
                        # Something may have changed while there was no connection.
                        await on_change()
                    else:
                        task_status.started()
                        has_started = True
                    async for _ in events:
                        await on_change()
            if not has_started:
                task_status.started()
                has_started = True
            await anyio.sleep(_RECONNECT_SECONDS)
