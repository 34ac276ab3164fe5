"""Lists the MCP server's built-in tools, with the right that each needs, and reads the files in their arguments."""

import base64
from dataclasses import dataclass

from functionz.access.callers import Right
from functionz.agents import authoring_tools, builtin_tools
from functionz.agents.tool_schemas import schema_of
from functionz.definitions.definition import Definition
from functionz.definitions.reader import define
from functionz.errors import InvalidArguments
from functionz.values.calls import Upload
from functionz.values.json_form import Document

CALL = define('''
def call_function(
    name: str = "", arguments: dict = {}, preview: bool = False, execution_id: str | None = None,
    files: list[dict] = [],
):
    """Call any function of the library by its name, such as one that a search has found.

    Args:
        arguments: By their names.
        preview: Run a draft that is not approved yet.
        execution_id: In place of a new call, get the result of one that waited for a person's yes.
        files: Each like {"name": "a.csv", "text": "…"}, or with "base64" for "text". An argument that is
            a file's name stands for that file.
    """
''')
REQUEST = define('''
def request_capability(
    text: str, examples: list[str | dict] = [], arguments: dict | None = None, function: str | None = None,
    retry: bool = False, files: list[dict] = [], docs: list[dict] = [], wait_seconds: float = 25,
) -> dict:
    """Have a function written when none does what is needed. It is tested, and can be previewed at once.

    Args:
        text: What the function should do, in general words.
        examples: Two calls whose results you are sure of, each like "3, 4 -> 12".
        arguments: To run it on, by their names.
        function: The name of a function, if the text describes a change of it.
        retry: Try even if the same request has failed before.
        files: Files that the function is to read, each like {"name": "a.csv", "text": "…"}, or with "base64".
        docs: Texts for its writer to read, in the same form.
        wait_seconds: After this long you get the request's id, for wait_for_request.
    """
''')
# A library's own agent has no such tool. What it replied would be one more guess by the same model.
REPLY = define('''
def reply_to_request(
    id: str, text: str | None = None, examples: list[str | dict] = [], arguments: dict | None = None,
    yes: bool = False, files: list[dict] = [], wait_seconds: float = 25,
) -> dict:
    """Answer the question of request_capability, or correct its answer. If you are not sure, ask the user first.

    Args:
        id: The request's id.
        text: What should be different, in words.
        examples: Calls with their true results, each like "3, 4 -> 12".
        arguments: Values for the parameters that were missing.
        yes: The results in the question are right.
        files: The request's files once more, since they were not kept.
        wait_seconds: After this long you get the new request's id, for wait_for_request.
    """
''')
WAIT = define('''
def wait_for_request(id: str, cancel: bool = False, wait_seconds: float = 25) -> dict:
    """Get the answer of a request that was still running, or cancel it.

    Args:
        id: The request's id.
    """
''')


@dataclass(frozen=True, slots=True)
class BuiltinTool:
    """One of the server's own tools."""

    definition: Definition
    title: str
    right: Right
    annotations: Document

    def schema(self) -> Document:
        """Return the tool as MCP lists it."""
        listed = schema_of(self.definition, "mcp", self.definition.name)
        return listed | {"title": self.title, "annotations": self.annotations}


_READS = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
_ADDS_A_DRAFT = {
    "readOnlyHint": False,
    "destructiveHint": False,
    "idempotentHint": False,
    "openWorldHint": False,
}
# A request that an approved function has served before runs it, with its grants.
_MAY_ACT = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}

BUILTIN_TOOLS = {
    tool.definition.name: tool
    for tool in (
        BuiltinTool(builtin_tools.SEARCH, "Search functions", "call", _READS),
        BuiltinTool(CALL, "Call a function", "call", _MAY_ACT),
        BuiltinTool(REQUEST, "Request a capability", "request", _MAY_ACT),
        BuiltinTool(REPLY, "Reply to a request", "request", _MAY_ACT),
        BuiltinTool(WAIT, "Wait for a request", "call", _ADDS_A_DRAFT),
        BuiltinTool(authoring_tools.READ_FUNCTION, "Read a function", "call", _READS),
        BuiltinTool(authoring_tools.MCP_TEST, "Test code in the sandbox", "preview", _READS),
        BuiltinTool(authoring_tools.MCP_SAVE, "Save a draft", "add", _ADDS_A_DRAFT),
    )
}


def uploads_of(files: list[Document]) -> list[Upload]:
    """Return the name and the content of each file in a tool's argument. A path is never read."""
    return [_upload_of(file) for file in files]


def _upload_of(file: Document) -> Upload:
    match file:
        case {"name": str(name), "text": str(text), **rest} if not rest:
            return name, text.encode(errors="replace")
        case {"name": str(name), "base64": str(encoded), **rest} if not rest:
            try:
                return name, base64.b64decode("".join(encoded.split()), validate=True)
            except ValueError:
                raise InvalidArguments(f"The content of {name} is not base64.") from None
    raise InvalidArguments('A file is {"name": …, "text": …} or {"name": …, "base64": …}.')
