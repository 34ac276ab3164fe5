"""Makes what an MCP client receives for a tool's result or error."""

import base64
import json
import mimetypes
from collections.abc import Callable
from urllib.parse import quote

from mcp.types import (
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    TextContent,
    TextResourceContents,
)

from functionz import limits
from functionz.errors import AwaitingConfirmation, FunctionzError
from functionz.records.executions import File, Result
from functionz.values.display import well_formed
from functionz.values.json_form import Json

GetFile = Callable[[str, str], bytes]
"""Returns the content of a file, given its execution's identifier and its name."""


def of_value(value: Json) -> CallToolResult:
    """Return a value as `{"result": value}`, both structured and as text."""
    wrapped = well_formed({"result": value})
    text = json.dumps(wrapped, ensure_ascii=False)
    return CallToolResult(content=[_text_content(text)], structured_content=wrapped)


def of_execution(result: Result, get_file: GetFile) -> CallToolResult:
    """Return a function's result with its files, and with a remark if it is a preview."""
    tool_result = of_value(result.result)
    tool_result.meta = {"functionz/execution_id": result.execution_id, "functionz/version": result.version}
    if not result.approved:
        tool_result.content.append(_text_content("This is a preview of code that nobody has approved."))
    tool_result.content += file_contents(result.execution_id, result.files, get_file)
    return tool_result


def file_contents(execution_id: str, files: list[File], get_file: GetFile) -> list[ContentBlock]:
    """Return a remark that names an execution's files, followed by as many of them as a result may hold."""
    if not files:
        return []
    resources: list[ContentBlock] = []
    left_out = []
    bytes_left = limits.MCP_FILE_BYTES
    for file in files:
        if file.size > bytes_left:
            left_out.append(file.name)
            continue
        bytes_left -= file.size
        try:
            resources.append(_resource(execution_id, file.name, get_file(execution_id, file.name)))
        except FunctionzError:
            # A function that keeps no payloads keeps no files.
            left_out.append(file.name)

    remark = f"It made files, kept with execution {execution_id}: {', '.join(file.name for file in files)}"
    if left_out:
        remark += (
            f". Not included: {', '.join(left_out)}. See `functionz execution {execution_id} --out DIR`."
        )
    return [_text_content(remark), *resources]


def _resource(execution_id: str, name: str, data: bytes) -> EmbeddedResource:
    uri = f"functionz://executions/{execution_id}/files/{quote(name)}"
    mime_type, _ = mimetypes.guess_type(name)
    contents: TextResourceContents | BlobResourceContents
    try:
        contents = TextResourceContents(uri=uri, mime_type=mime_type or "text/plain", text=data.decode())
    except UnicodeDecodeError:
        blob = base64.b64encode(data).decode()
        contents = BlobResourceContents(uri=uri, mime_type=mime_type or "application/octet-stream", blob=blob)
    return EmbeddedResource(type="resource", resource=contents)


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
