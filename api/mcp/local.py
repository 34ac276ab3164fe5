"""Provides an MCP server's tools from a library."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import anyio
from anyio import from_thread, to_thread
from anyio.abc import TaskStatus
from mcp import MCPError
from mcp.types import INVALID_PARAMS, CallToolResult, ListToolsResult, Tool

from functionz import telemetry
from functionz.access.callers import Caller
from functionz.agents import builtin_tools
from functionz.agents.tool_schemas import schema_of
from functionz.agents.workbench import Workbench
from functionz.api.mcp import results
from functionz.api.mcp.backends import OnChange, ReportProgress
from functionz.api.mcp.long_requests import LongRequests, check_not_cancelled
from functionz.api.mcp.tools import BUILTIN_TOOLS, uploads_of
from functionz.engine.modes import Mode
from functionz.engine.runs import Checking, RunOptions
from functionz.errors import Forbidden, FunctionzError, InvalidArguments, Unauthenticated, Unavailable
from functionz.growth.bench import call_with_files
from functionz.growth.writers.submissions import read_on_its_own, trial_with_drafts
from functionz.jobs.results import stored_result
from functionz.library import Library, caller_of, runtime_of, view_as
from functionz.records.executions import Result
from functionz.records.requests import Step
from functionz.records.statuses import ExecutionStatus
from functionz.requests import forms
from functionz.requests.attachments import Attachments
from functionz.values.calls import Call
from functionz.values.display import brief, well_formed
from functionz.values.examples import Example, read_examples
from functionz.values.json_form import Document

_PAGE_SIZE = 100
_POLL_SECONDS = 0.5
# Clients commonly give up on a call after a minute.
_WAIT_SECONDS = 30
_TEST_SECONDS = 10
_UNLESS_CANCELLED = Checking(check_not_cancelled)


class Local:
    """Offers a library's functions and the built-in tools, with a caller's rights and at most that to save drafts."""

    def __init__(
        self, library: Library, is_stopping: Callable[[], bool] = lambda: False, *, may_save: bool = True
    ):
        """With `may_save`, a caller who may add drafts gets the tool for that."""
        self._runtime = runtime_of(library)
        caller = caller_of(library)
        self._caller = caller.as_caller()
        self._author = replace(caller, role="author") if may_save and caller.can("add") else None
        self._library = view_as(library, self._caller)
        self._catalog = self._runtime.tool_catalog
        self._lists_functions = self._runtime.settings.mcp_tools == "all"
        self._is_stopping = is_stopping

    # Listing

    async def list_tools(self, cursor: str | None) -> ListToolsResult:
        """Return a page of tools. The first page begins with the built-in ones."""
        return await to_thread.run_sync(self._list_tools, cursor)

    def _list_tools(self, cursor: str | None) -> ListToolsResult:
        caller = self._runtime.tokens.confirm(self._caller)
        schemas = []
        next_cursor = None
        if not cursor:
            rights_holder = self._author or caller
            schemas += [tool.schema() for tool in BUILTIN_TOOLS.values() if rights_holder.can(tool.right)]
        if self._lists_functions:
            page = self._catalog.all(caller).page(_PAGE_SIZE, cursor)
            schemas += [schema_of(definition, "mcp") for definition in page.items]
            next_cursor = page.next
        tools = [Tool.model_validate(schema) for schema in schemas]
        return ListToolsResult(tools=tools, next_cursor=next_cursor)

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
            caller = self._runtime.tokens.confirm(self._caller)
            return self._catalog.changes(caller, revision)
        except Unavailable:
            return revision, False

    # Calling

    async def call_tool(
        self, name: str, arguments: Document | None, progress: ReportProgress
    ) -> CallToolResult:
        """Run a tool. An unknown tool is a protocol error, but what goes wrong in one is for the model to read."""
        step_numbers = itertools.count(1)

        def on_step(step: Step) -> None:
            # The request goes on even if nobody is left to hear of it.
            with suppress(Exception):
                from_thread.run(progress, next(step_numbers), None, well_formed(step.message))

        if name in BUILTIN_TOOLS:
            requests = LongRequests(self._library, on_step)
            return await to_thread.run_sync(self._call_builtin_tool, name, arguments, requests)
        return await to_thread.run_sync(self._call_function_tool, name, arguments)

    def _call_function_tool(self, name: str, arguments: Document | None) -> CallToolResult:
        if not self._lists_functions:
            raise _unknown_tool(name)
        try:
            function = self._catalog.function_for(self._caller, name)
            call = Call(self._catalog.real_arguments(self._caller, function, arguments))
            result = self._run(function, call, Mode.CALL)
        except Unauthenticated:
            raise
        except FunctionzError as error:
            if not self._catalog.has(self._caller, name):
                raise _unknown_tool(name) from None
            return results.of_error(error)
        return results.of_execution(result, self._library.get_file)

    def _run(self, function: str, call: Call, mode: Mode) -> Result:
        options = RunOptions(mode, watcher=_UNLESS_CANCELLED)
        return self._runtime.engine.run(self._caller, function, call, options)

    def _call_builtin_tool(
        self, name: str, arguments: Document | None, requests: LongRequests
    ) -> CallToolResult:
        try:
            with telemetry.tool_call(name):
                given = builtin_tools.checked(BUILTIN_TOOLS[name].definition, arguments)
                return self._dispatch(name, given, requests)
        except Unauthenticated:
            raise
        except FunctionzError as error:
            return results.of_error(error)

    def _dispatch(self, name: str, given: Document, requests: LongRequests) -> CallToolResult:
        for kind in ("files", "docs"):
            if kind in given:
                given[kind] = uploads_of(given[kind])
        wait_seconds = given.pop("wait_seconds", _WAIT_SECONDS)
        match name:
            case "call_function":
                return self._call_function(given)
            case "request_capability":
                return requests.start(self._library.request(**given, wait=False), wait_seconds)
            case "reply_to_request":
                if self._library.get_request(given["id"]).kind == "save":
                    raise Forbidden(
                        "Only a person can vouch for code that you have saved. To change it, save it again."
                    )
                return requests.start(self._library.reply(**given, wait=False), wait_seconds)
            case "wait_for_request":
                return requests.resume(given["id"], wait_seconds, cancel=given["cancel"])
            case "save_function":
                author = self._confirmed_author()
                request = forms.for_save(author, self._runtime.functions, given["code"], given["examples"])
                queued = self._runtime.intake.submit(author, request, wait=False, on_step=lambda step: None)
                return requests.start(queued, wait_seconds)
            case "search_functions":
                found = self._workbench().search(given["query"], given["limit"])
                return results.of_value([builtin_tools.found(version) for version in found])
            case "read_function":
                return results.of_value(self._workbench().read_function(given["name"]))
            case "test_function":
                return self._test_function(given)
        raise _unknown_tool(name)

    def _workbench(self) -> Workbench:
        caller = self._runtime.tokens.confirm(self._caller)
        caller.require("call")
        return Workbench(self._runtime.growth_services(), caller)

    def _confirmed_author(self) -> Caller:
        if self._author is None:
            raise Forbidden(
                f"{self._caller.name} may not save functions. That needs a token with the role author, or for the "
                "local library `functionz mcp --author`. request_capability can have a function written."
            )
        self._runtime.tokens.confirm(self._caller)
        return self._author

    def _call_function(self, given: Document) -> CallToolResult:
        if given["execution_id"]:
            result = self._wait_for_result(given["execution_id"])
        else:
            function = self._catalog.function_for(self._caller, given["name"])
            files = Attachments.read(given["files"], docs=None).files
            unused = [name for name in files if name not in given["arguments"].values()]
            if unused:
                raise InvalidArguments(
                    f"No argument stands for the file {unused[0]}. Give its name as an argument."
                )
            mode = Mode.PREVIEW if given["preview"] else Mode.CALL
            result = self._run(function, call_with_files(given["arguments"], files), mode)
        return results.of_execution(result, self._library.get_file)

    def _wait_for_result(self, execution_id: str) -> Result:
        record = self._library.wait(execution_id, _WAIT_SECONDS)
        if record.status in (ExecutionStatus.QUEUED, ExecutionStatus.STARTED):
            raise Unavailable("It is still running. Ask again.", execution_id=record.id)
        return stored_result(record)

    def _test_function(self, given: Document) -> CallToolResult:
        workbench = self._workbench()
        definition = read_on_its_own(self._caller, given["code"])
        with self._runtime.database.snapshot() as connection:
            trial = trial_with_drafts(connection, self._caller, definition)
        calls = [] if given["arguments"] is None else [Example(kwargs=given["arguments"])]
        files = Attachments.read(given["files"], docs=None).files
        options = RunOptions(Mode.TEST, seconds=_TEST_SECONDS, watcher=_UNLESS_CANCELLED)
        return results.of_value(
            workbench.test(trial, read_examples(given["examples"]), calls, files, options)
        )


def _unknown_tool(name: str) -> MCPError:
    message = well_formed(f"Unknown tool: {brief(name)}")
    return MCPError(INVALID_PARAMS, str(message))
