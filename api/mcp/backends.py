"""Provides an MCP server's tools, from a library or from another functionz server that it forwards to."""

import itertools
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeVar

import anyio
from anyio import from_thread, to_thread
from anyio.abc import TaskStatus
from mcp import Client, MCPError
from mcp.types import INVALID_PARAMS, CallToolResult, ListToolsResult, TextContent, Tool

from functionz.agents import builtin_tools
from functionz.agents.tool_schemas import schema_of
from functionz.errors import AwaitingConfirmation, FunctionzError, Unauthenticated, Unavailable
from functionz.jobs import results
from functionz.library import Library, caller_of, runtime_of, view_as
from functionz.mcp_client.connection import connected
from functionz.records.executions import Result
from functionz.records.requests import Request, Step
from functionz.records.statuses import ExecutionStatus
from functionz.values.display import brief, well_formed
from functionz.values.json_form import Document, Json, record_to_json

T = TypeVar("T")
ReportProgress = Callable[..., Coroutine[Any, Any, None]]
"""Sends the client a progress notification. It takes the steps so far, their total if known, and a message."""
OnChange = Callable[[], Awaitable[None]]
OnStep = Callable[[Step], None]

_PAGE_SIZE = 100
_POLL_SECONDS = 0.5
_RECONNECT_SECONDS = 2
# Clients commonly give up on a call after a minute.
_WAIT_FOR_RESULT_SECONDS = 30
_REPORTED_REQUEST_FIELDS = (
    "id",
    "status",
    "outcome",
    "function",
    "version",
    "approved",
    "missing",
    "evidence",
    "verified",
    "reason",
    "question",
    "overruled",
    "error",
)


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


class Local:
    """Offers a library's functions and the built-in tools, with no more than a caller's rights."""

    def __init__(self, library: Library, is_stopping: Callable[[], bool] = lambda: False):
        runtime = runtime_of(library)
        self._caller = caller_of(library).as_caller()
        self._library = view_as(library, self._caller)
        self._tokens = runtime.tokens
        self._catalog = runtime.tool_catalog
        self._lists_functions = runtime.settings.mcp_tools == "all"
        self._is_stopping = is_stopping

    async def list_tools(self, cursor: str | None) -> ListToolsResult:
        """Return a page of tools. The first page begins with the built-in ones."""
        return await to_thread.run_sync(self._list_tools, cursor)

    def _list_tools(self, cursor: str | None) -> ListToolsResult:
        caller = self._tokens.confirm(self._caller)
        schemas = []
        next_cursor = None
        if not cursor:
            builtins = builtin_tools.available_to(caller, builtin_tools.OVER_MCP.values())
            schemas += [schema_of(tool, "mcp", tool.name) for tool in builtins]
        if self._lists_functions:
            page = self._catalog.all(caller).page(_PAGE_SIZE, cursor)
            schemas += [schema_of(definition, "mcp") for definition in page.items]
            next_cursor = page.next
        tools = [Tool.model_validate(schema) for schema in schemas]
        return ListToolsResult(tools=tools, next_cursor=next_cursor)

    async def call_tool(
        self, name: str, arguments: Document | None, progress: ReportProgress
    ) -> CallToolResult:
        """Run a tool. An unknown tool is a protocol error, but what goes wrong in one is for the model to read."""
        step_numbers = itertools.count(1)

        def on_step(step: Step) -> None:
            # The request goes on to its end even if nobody is left to hear of it.
            with suppress(Exception):
                from_thread.run(progress, next(step_numbers), None, well_formed(step.message))

        if name in builtin_tools.OVER_MCP:
            return await to_thread.run_sync(self._call_builtin_tool, name, arguments, on_step)
        return await to_thread.run_sync(self._call_function_tool, name, arguments)

    def _call_function_tool(self, name: str, arguments: Document | None) -> CallToolResult:
        if not self._lists_functions:
            raise _unknown_tool(name)
        try:
            result = self._library.call_tool(name, arguments)
        except Unauthenticated:
            raise
        except FunctionzError as error:
            if not self._catalog.has(self._caller, name):
                raise _unknown_tool(name) from None
            return of_error(error)
        return of_execution(result)

    def _call_builtin_tool(self, name: str, arguments: Document | None, on_step: OnStep) -> CallToolResult:
        try:
            checked_arguments = builtin_tools.checked(builtin_tools.OVER_MCP[name], arguments)
            if name == builtin_tools.SEARCH.name:
                return self._search_functions(checked_arguments)
            if name == builtin_tools.REQUEST.name:
                return self._report(self._library.request(**checked_arguments, on_step=on_step))
            if name == builtin_tools.REPLY.name:
                return self._report(self._library.reply(**checked_arguments, on_step=on_step))
            return self._call_function(checked_arguments)
        except Unauthenticated:
            raise
        except FunctionzError as error:
            return of_error(error)

    def _search_functions(self, arguments: Document) -> CallToolResult:
        caller = self._tokens.confirm(self._caller)
        definitions = self._catalog.nearest(caller, arguments["query"], arguments["limit"])
        return of_value([builtin_tools.found(definition) for definition in definitions])

    def _call_function(self, arguments: Document) -> CallToolResult:
        if arguments["execution_id"]:
            result = self._wait_for_result(arguments["execution_id"])
        else:
            function = self._catalog.function_for(self._caller, arguments["name"])
            result = self._library.run(function, arguments["arguments"], preview=arguments["preview"])
        return of_execution(result)

    def _wait_for_result(self, execution_id: str) -> Result:
        record = self._library.wait(execution_id, _WAIT_FOR_RESULT_SECONDS)
        if record.status in (ExecutionStatus.QUEUED, ExecutionStatus.STARTED):
            raise Unavailable("It is still running. Ask again.", execution_id=record.id)
        return results.stored_result(record)

    def _report(self, request: Request) -> CallToolResult:
        """Return an ended request as a tool's result. One that has failed is an error, unless it has a question."""
        if request.function is None and request.question is None:
            error_class = FunctionzError.for_code(str(request.error_code))
            raise error_class(str(request.error))

        report = {name: record_to_json(getattr(request, name)) for name in _REPORTED_REQUEST_FIELDS}
        next_steps = []
        if request.question:
            next_steps.append(
                "Answer the question with reply_to_request: with yes, or with the true results."
            )
        if request.function:
            report["signature"] = self._library.get(request.function, request.version).signature
        if request.execution_id and not request.error:
            report["result"] = request.result
        if request.function and not request.approved:
            next_steps.append(
                f"It is a draft until a person approves it. Meanwhile call_function runs it, with the name "
                f"{request.function}@{request.version} and preview true."
            )
        if next_steps:
            report["next"] = " ".join(next_steps)
        return of_value(report)

    async def watch(self, on_change: OnChange, *, task_status: TaskStatus[None]) -> None:
        """Poll for changes to the tools, until the token is no longer valid or the server stops."""
        revision, _ = await to_thread.run_sync(self._changes_since, None)
        task_status.started()
        with suppress(Unauthenticated):
            while not self._is_stopping():
                await anyio.sleep(_POLL_SECONDS)
                revision, has_changed = await to_thread.run_sync(self._changes_since, revision)
                if has_changed and self._lists_functions:
                    await on_change()

    def _changes_since(self, revision: int | None) -> tuple[int | None, bool]:
        """Return the catalog's revision, and whether the caller's tools may differ from those at `revision`."""
        try:
            caller = self._tokens.confirm(self._caller)
            return self._catalog.changes(caller, revision)
        except Unavailable:
            return revision, False


def _unknown_tool(name: str) -> MCPError:
    message = well_formed(f"Unknown tool: {brief(name)}")
    return MCPError(INVALID_PARAMS, str(message))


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
        return await self._forward(
            lambda client: client.call_tool(name, arguments, progress_callback=progress)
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


# What an MCP client receives for a tool's result or error


def of_value(value: Json) -> CallToolResult:
    """Return a value as `{"result": value}`, both structured and as text."""
    wrapped = well_formed({"result": value})
    text = json.dumps(wrapped, ensure_ascii=False)
    return CallToolResult(content=[_text_content(text)], structured_content=wrapped)


def of_execution(result: Result) -> CallToolResult:
    """Return a function's result, with a remark if it is a preview or has made files."""
    tool_result = of_value(result.result)
    tool_result.meta = {"functionz/execution_id": result.execution_id, "functionz/version": result.version}
    if not result.approved:
        tool_result.content.append(_text_content("This is a preview of code that nobody has approved."))
    if result.files:
        file_names = ", ".join(file.name for file in result.files)
        remark = f"It made files, kept with execution {result.execution_id}: {file_names}"
        tool_result.content.append(_text_content(remark))
    return tool_result


def of_error(error: FunctionzError) -> CallToolResult:
    """Return an error as a result, which the model can read and act on."""
    message = str(error)
    if isinstance(error, AwaitingConfirmation):
        message += (
            f". Tell the user. Then get its result with call_function and execution_id {error.execution_id}."
        )
    meta = {"functionz/code": error.code, "functionz/execution_id": error.execution_id}
    return CallToolResult(content=[_text_content(message)], is_error=True, _meta=meta)


def _text_content(text: str) -> TextContent:
    return TextContent(type="text", text=str(well_formed(text)))
