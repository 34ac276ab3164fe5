"""What stands behind an MCP server: a library, or another functionz server that it forwards to."""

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
from functionz.errors import (
    AwaitingConfirmation,
    FunctionzError,
    Unauthenticated,
    Unavailable,
)
from functionz.jobs import results
from functionz.library import Library, caller_of, runtime_of, view_as
from functionz.mcp_client.connection import connected
from functionz.records.executions import Result
from functionz.records.requests import Step
from functionz.values.display import brief, well_formed
from functionz.values.json_form import Json, record_to_json

T = TypeVar("T")
Progress = Callable[..., Coroutine[Any, Any, None]]
Changed = Callable[[], Awaitable[None]]
_PAGE = 100
_POLL_SECONDS = 0.5
# Clients commonly give up on a call after a minute.
_COLLECT_SECONDS = 30
_TOLD = (
    "id",
    "status",
    "outcome",
    "function",
    "version",
    "approved",
    "missing",
    "evidence",
    "verified",
    "error",
)


class Backend(Protocol):
    async def list(self, cursor: str | None) -> ListToolsResult: ...
    async def call(self, name: str, arguments: Json, progress: Progress) -> CallToolResult: ...
    async def watch(self, changed: Changed, *, task_status: TaskStatus[None]) -> None:
        """Tell of each change to the tools. It has started once none can be missed."""


def _text(text: str) -> TextContent:
    return TextContent(type="text", text=well_formed(text))


def _success(result: Json, ran: Result | None = None) -> CallToolResult:
    wrapped = well_formed({"result": result})
    answer = CallToolResult(
        content=[_text(json.dumps(wrapped, ensure_ascii=False))], structured_content=wrapped
    )
    if ran:
        answer.meta = {"functionz/execution_id": ran.execution_id, "functionz/version": ran.version}
        if not ran.approved:
            answer.content.append(_text("This is a preview of code that nobody has approved."))
        if ran.files:
            names = ", ".join(file.name for file in ran.files)
            answer.content.append(_text(f"It made files, kept with execution {ran.execution_id}: {names}"))
    return answer


def _failure(error: FunctionzError) -> CallToolResult:
    said, meta = str(error), {"functionz/code": error.code, "functionz/execution_id": error.execution_id}
    if isinstance(error, AwaitingConfirmation):
        said += (
            f". Tell the user. Then get its result with call_function and execution_id {error.execution_id}."
        )
    return CallToolResult(content=[_text(said)], is_error=True, _meta=meta)


class Local:
    def __init__(self, library: Library, stopping: Callable[[], bool] = lambda: False):
        self._caller = caller_of(library).as_caller()
        self._library = view_as(library, self._caller)
        self._tokens = runtime_of(library).tokens
        self._offering = runtime_of(library).tool_catalog
        self._lists_functions = runtime_of(library).settings.mcp_tools == "all"
        self._stopping = stopping

    async def list(self, cursor: str | None) -> ListToolsResult:
        return await to_thread.run_sync(self._list, cursor)

    def _list(self, cursor: str | None) -> ListToolsResult:
        caller = self._tokens.confirm(self._caller)
        tools = (
            [] if cursor else [schema_of(tool, "mcp", tool.name) for tool in builtin_tools.fixed_for(caller)]
        )
        page = self._offering.all(caller).page(_PAGE, cursor) if self._lists_functions else None
        tools += [schema_of(definition, "mcp") for definition in (page.items if page else ())]
        return ListToolsResult(
            tools=[*map(Tool.model_validate, tools)], next_cursor=page.next if page else None
        )

    async def call(self, name: str, arguments: Json, progress: Progress) -> CallToolResult:
        def on_step(step: Step) -> None:
            # The request goes on to its end even if nobody is left to hear of it.
            with suppress(Exception):
                from_thread.run(progress, next(steps), None, well_formed(step.message))

        steps = itertools.count(1)
        return await to_thread.run_sync(self._call, name, arguments, on_step)

    def _call(self, name: str, arguments: Json, on_step: Callable[[Step], None]) -> CallToolResult:
        """That there is no such tool is a protocol error. What goes wrong in a tool is for the model to read."""
        library, unknown = (
            self._library,
            MCPError(INVALID_PARAMS, well_formed(f"Unknown tool: {brief(name)}")),
        )
        if name not in builtin_tools.FIXED and not self._lists_functions:
            raise unknown
        try:
            if name in builtin_tools.FIXED:
                return self._use_fixed(
                    name, builtin_tools.checked(builtin_tools.FIXED[name], arguments), on_step
                )
            ran = library.call_tool(name, arguments)
        except Unauthenticated:
            raise
        except FunctionzError as error:
            if name not in builtin_tools.FIXED and not self._offering.has(self._caller, name):
                raise unknown from None
            return _failure(error)
        return _success(ran.result, ran)

    def _use_fixed(
        self, name: str, given: dict[str, Json], on_step: Callable[[Step], None]
    ) -> CallToolResult:
        library = self._library
        if name == builtin_tools.SEARCH.name:
            return _success(
                [
                    *map(
                        builtin_tools.found,
                        self._offering.nearest(
                            self._tokens.confirm(self._caller), given["query"], given["limit"]
                        ),
                    )
                ]
            )
        if name == builtin_tools.REQUEST.name:
            return self._request(given, on_step)
        if given["execution_id"]:
            record = library.wait(given["execution_id"], _COLLECT_SECONDS)
            if record.status in ("queued", "started"):
                raise Unavailable("It is still running. Ask again.", execution_id=record.id)
            ran = results.stored_result(record)
        else:
            function = self._offering.function_for(self._caller, given["name"])
            ran = library.run(function, given["arguments"], preview=given["preview"])
        return _success(ran.result, ran)

    def _request(self, given: dict[str, Json], on_step: Callable[[Step], None]) -> CallToolResult:
        request = self._library.request(**given, on_step=on_step)
        if request.function is None:
            raise FunctionzError.for_code(str(request.error_code))(str(request.error))
        told = {name: record_to_json(getattr(request, name)) for name in _TOLD}
        told["signature"] = self._library.get(request.function, request.version).signature
        told |= {"result": request.result} if request.execution_id and not request.error else {}
        if not request.approved:
            told["next"] = (
                f"It is a draft until a person approves it. Meanwhile call_function runs it, with the name "
                f"{request.function}@{request.version} and preview true."
            )
        return _success(told)

    async def watch(self, changed: Changed, *, task_status: TaskStatus[None]) -> None:
        """It ends with the token, or the server."""

        def look(since: int | None) -> tuple[int | None, bool]:
            try:
                return self._offering.changes(self._tokens.confirm(self._caller), since)
            except Unavailable:
                return since, False

        revision, _ = await to_thread.run_sync(look, None)
        task_status.started()
        with suppress(Unauthenticated):
            while not self._stopping():
                await anyio.sleep(_POLL_SECONDS)
                revision, differs = await to_thread.run_sync(look, revision)
                if differs and self._lists_functions:
                    await changed()


class Forwarded:
    """Each call makes a connection of its own, so a restart of the server costs nothing more."""

    def __init__(self, url: str, token: str):
        self._connected = partial(connected, url, token)

    async def list(self, cursor: str | None) -> ListToolsResult:
        return await self._asking(lambda client: client.list_tools(cursor=cursor))

    async def call(self, name: str, arguments: Json, progress: Progress) -> CallToolResult:
        return await self._asking(
            lambda client: client.call_tool(name, arguments, progress_callback=progress)
        )

    async def _asking(self, ask: Callable[[Client], Awaitable[T]]) -> T:
        async with self._connected() as client:
            try:
                return await ask(client)
            except MCPError as error:
                passed_on = error
        raise passed_on

    async def watch(self, changed: Changed, *, task_status: TaskStatus[None]) -> None:
        """After a gap, something may have changed."""
        began = False
        while True:
            with suppress(Unavailable):
                async with self._connected() as client, client.listen(tools_list_changed=True) as events:
                    await changed() if began else task_status.started()
                    began = True
                    async for _ in events:
                        await changed()
            if not began:
                began = True
                task_status.started()
            await anyio.sleep(4 * _POLL_SECONDS)
