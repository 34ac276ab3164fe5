"""Turns a tool's result or error into what an MCP client receives."""

import json

from mcp.types import CallToolResult, TextContent

from functionz.errors import AwaitingConfirmation, FunctionzError
from functionz.records.executions import Result
from functionz.values.display import well_formed
from functionz.values.json_form import Json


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
