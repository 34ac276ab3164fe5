"""What `Library.tools` gives, and what a model sends back for one."""

import functools
from collections.abc import Callable
from typing import Any

from functionz.agents.callables import callable_of
from functionz.agents.schemas import FORMATS, schema_of
from functionz.catalog import inputs
from functionz.errors import InvalidArguments
from functionz.spec.definition import Definition
from functionz.spec.literals import parse_literal
from functionz.spec.sizes import check_json_text
from functionz.spec.values import Json, brief


def shaper(format: str, call: Callable[[str, dict[str, Any]], Json]) -> Callable[[Definition], Any]:
    inputs.choice(format, (*FORMATS, "python"), "format of tools")
    if format == "python":
        return functools.partial(callable_of, call=call)
    return functools.partial(schema_of, format=format)


def arguments_in(given: Any) -> Any:
    """OpenAI sends them as JSON text, which for a tool without parameters may be empty."""
    if not isinstance(given, str):
        return given
    check_json_text(given, "The text of the arguments")
    try:
        return parse_literal(given.strip() or "{}")
    except ValueError as error:
        raise InvalidArguments(f"The arguments are not JSON ({error}): {brief(given, 200)}.") from None
