"""Chooses the form in which `Library.tools` gives functions, and reads the arguments that a model sends back."""

import functools
from collections.abc import Callable
from typing import Any

from functionz.agents.tool_callables import CallFunction, callable_of
from functionz.agents.tool_schemas import FORMATS, schema_of
from functionz.definitions.definition import Definition
from functionz.errors import InvalidArguments
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.literals import parse_literal
from functionz.values.sizes import check_json_text

_QUOTED_CHARS = 200


def tool_builder(format: str, call: CallFunction) -> Callable[[Definition], Any]:
    """Return what turns a function into a tool of the format. A tool of the format `python` runs `call`."""
    inputs.choice(format, (*FORMATS, "python"), "format of tools")
    if format == "python":
        return functools.partial(callable_of, call=call)
    return functools.partial(schema_of, format=format)


def parse_tool_arguments(given: Any) -> Any:
    """Return the arguments of a model's tool call, parsed if they came as text.

    OpenAI sends them as JSON text, which may be empty for a tool without parameters.
    """
    if not isinstance(given, str):
        return given
    check_json_text(given, "The text of the arguments")
    try:
        return parse_literal(given.strip() or "{}")
    except ValueError as error:
        quoted = brief(given, _QUOTED_CHARS)
        raise InvalidArguments(f"The arguments are not JSON ({error}): {quoted}.") from None
