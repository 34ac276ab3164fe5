"""The tools that an agent gets beside the library's functions: search, call and request.

Each is written as a function without a body, which gives it a schema and a check of its arguments. The authoring
tools and those of the MCP server are written and checked in the same way.
"""

from collections.abc import Sequence

from functionz.access.callers import Caller
from functionz.agents.tool_schemas import tool_description, tool_name
from functionz.definitions.arguments import Validator, by_name, json_arguments
from functionz.definitions.definition import Definition
from functionz.definitions.reader import define
from functionz.store.versions import StoredVersion
from functionz.values.json_form import Document
from functionz.values.portable_schemas import portable

SEARCH = define('''
def search_functions(query: str, limit: int = 5) -> list:
    """Search the library for functions that do something.

    Args:
        query: What the function should do, in words.
    """
''')
# An agent's drafts are previewed unasked, and it waits for a person's yes by itself.
CALL = define('''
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
FIXED = {definition.name: definition for definition in (SEARCH, CALL, REQUEST)}
"""An agent's built-in tools, by name."""


def available_to(caller: Caller) -> list[Definition]:
    """Return those of an agent's built-in tools that the caller may use."""
    tools = [SEARCH, CALL] if caller.can("call") else []
    if caller.can("request"):
        tools.append(REQUEST)
    return tools


def checked(tool: Definition, arguments: object, args: Sequence[object] = ()) -> Document:
    """Return a built-in tool's arguments by name, validated and with the defaults filled in."""
    named = by_name(tool, args, json_arguments(arguments))
    # Models often send null for what they mean to leave out.
    given: Document = {name: value for name, value in json_arguments(named).items() if value is not None}
    defaults = {name: schema.get("default") for name, schema in tool.input_schema["properties"].items()}
    return defaults | Validator(tool).check(given)


def found(version: StoredVersion) -> Document:
    """Return a function as one result of MCP's `search_functions`. A draft's name has its number."""
    definition = version.definition
    name = tool_name(definition.name)
    return {
        "name": name if version.active else f"{definition.name}@{version.number}",
        "description": tool_description(definition),
        "parameters": portable(definition.input_schema),
        "approved": version.active,
    }
