"""The tools that are always there. They are written as functions, which gives them schemas and checks."""

from typing import Any

from functionz.access.callers import Caller
from functionz.agents.tool_schemas import description, tool_name
from functionz.definitions.arguments import Validator, by_name, json_arguments
from functionz.definitions.definition import Definition, define
from functionz.values.json_form import Json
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
# An agent previews its own drafts unasked, and waits for a yes by itself.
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
FIXED = {definition.name: definition for definition in (SEARCH, CALL, REQUEST)}


def fixed_for(caller: Caller, call: Definition = CALL) -> list[Definition]:
    return [tool for tool in (SEARCH, call, REQUEST) if caller.can("request" if tool is REQUEST else "call")]


def checked(tool: Definition, arguments: object, args: Any = ()) -> dict[str, Json]:
    """With the defaults filled in. Models often send null for what they mean to leave out."""
    given = json_arguments(by_name(tool, args, json_arguments(arguments)))
    defaults = {name: held.get("default") for name, held in tool.input_schema["properties"].items()}
    return defaults | Validator(tool).check(
        {name: value for name, value in given.items() if value is not None}
    )


def found(definition: Definition) -> Json:
    """One result of a search."""
    return {
        "name": tool_name(definition.name),
        "description": description(definition),
        "parameters": portable(definition.input_schema),
    }
