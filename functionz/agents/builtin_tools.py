"""The tools that a model gets beside the library's functions: search, call, request and reply.

Each is written as a function without a body, which gives it a schema and a check of its arguments. The agent
and the MCP server carry them out, each in its own way.
"""

from collections.abc import Iterable, Sequence

from functionz.access.callers import Caller
from functionz.agents.tool_schemas import tool_description, tool_name
from functionz.definitions.arguments import Validator, by_name, json_arguments
from functionz.definitions.definition import Definition
from functionz.definitions.reader import define
from functionz.values.json_form import Document
from functionz.values.portable_schemas import portable

SEARCH = define('''
def search_functions(query: str, limit: int = 5) -> list:
    """Search the library for functions that do something.

    Args:
        query: What the function should do, in words.
    """
''')
CALL = define('''
def call_function(name: str = "", arguments: dict = {}, preview: bool = False, execution_id: str | None = None):
    """Call any function of the library by its name, such as one that a search has found.

    Args:
        arguments: By their names.
        preview: Run a draft that is not approved yet.
        execution_id: In place of a new call, get the result of one that waited for a person's yes.
    """
''')
# An agent's form has fewer parameters: its drafts are previewed unasked, and it waits for a yes by itself.
AGENTS_CALL = define('''
def call_function(name: str, arguments: dict = {}):
    """Call any function of the library by its name, such as one that a search has found.

    Args:
        arguments: By their names.
    """
''')
REQUEST = define('''
def request_capability(text: str, examples: list[str | dict] = [], arguments: dict | None = None) -> dict:
    """Have a function written when none does what is needed. It is tested, and can be previewed at once.

    Args:
        text: What the function should do, in general words.
        examples: Two calls whose results you are sure of, each like "3, 4 -> 12".
        arguments: To run it on, by their names.
    """
''')
# The next two are for MCP alone. What a library's own agent replied would be one more guess by the same model.
MCP_REQUEST = define('''
def request_capability(
    text: str, examples: list[str | dict] = [], arguments: dict | None = None, function: str | None = None,
    retry: bool = False,
) -> dict:
    """Have a function written when none does what is needed. It is tested, and can be previewed at once.

    Args:
        text: What the function should do, in general words.
        examples: Two calls whose results you are sure of, each like "3, 4 -> 12".
        arguments: To run it on, by their names.
        function: The name of a function, if the text describes a change of it.
        retry: Try even if the same request has failed before.
    """
''')
REPLY = define('''
def reply_to_request(
    id: str, text: str | None = None, examples: list[str | dict] = [], arguments: dict | None = None, yes: bool = False
) -> dict:
    """Answer the question of request_capability, or correct its answer. If you are not sure, ask the user first.

    Args:
        id: The request's id.
        text: What should be different, in words.
        examples: Calls with their true results, each like "3, 4 -> 12".
        arguments: Values for the parameters that were missing.
        yes: The results in the question are right.
    """
''')
FIXED = {definition.name: definition for definition in (SEARCH, CALL, REQUEST)}
"""What an agent's calls of the built-in tools are checked against, by name."""
OFFERED_TO_AGENTS = (SEARCH, AGENTS_CALL, REQUEST)
OVER_MCP = {definition.name: definition for definition in (SEARCH, CALL, MCP_REQUEST, REPLY)}
"""The built-in tools of the MCP server, by name."""


def available_to(caller: Caller, tools: Iterable[Definition]) -> list[Definition]:
    """Return those of the built-in tools that the caller may use."""
    may_use = {
        SEARCH.name: caller.can("call"),
        CALL.name: caller.can("call"),
        REQUEST.name: caller.can("request"),
        REPLY.name: caller.can("request"),
    }
    return [tool for tool in tools if may_use[tool.name]]


def checked(tool: Definition, arguments: object, args: Sequence[object] = ()) -> Document:
    """Return a built-in tool's arguments by name, validated and with the defaults filled in."""
    named = by_name(tool, args, json_arguments(arguments))
    # Models often send null for what they mean to leave out.
    given: Document = {name: value for name, value in json_arguments(named).items() if value is not None}
    defaults = {name: schema.get("default") for name, schema in tool.input_schema["properties"].items()}
    return defaults | Validator(tool).check(given)


def found(definition: Definition) -> Document:
    """Return a function as one result of `search_functions`."""
    return {
        "name": tool_name(definition.name),
        "description": tool_description(definition),
        "parameters": portable(definition.input_schema),
    }
