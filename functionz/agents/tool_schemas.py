"""Describes a function to a model: its name as a tool, its description, and its schema in each format.

A tool's name is one that every provider accepts, and a Python identifier too. No two functions share one.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping

from functionz import limits
from functionz.definitions.advice import calls_by_name
from functionz.definitions.definition import Definition
from functionz.values.display import shorten, well_formed
from functionz.values.json_form import Document, Json, Schema
from functionz.values.portable_schemas import portable

BUILTIN_TOOL_NAMES = (
    *("search_functions", "call_function", "request_capability", "reply_to_request", "wait_for_request"),
    *("read_function", "test_function", "save_function"),
)
"""The names of the built-in tools, which no function's tool may have."""

# A plain name is ASCII and has no doubled underscore, so its dot can be written as one and be read back.
_NAME_PART = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_PLAIN_NAME = re.compile(rf"{_NAME_PART}(?:\.{_NAME_PART})?")
_PORTABLE_PARAMETER = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_DIGEST_DIGITS = 12
_HASHED_NAME = re.compile(rf"\w+___[0-9a-f]{{{_DIGEST_DIGITS}}}")

# OpenAI's limit.
_DESCRIPTION_CHARS = 1024
_SIGNATURE_CHARS = 300
_SUMMARY_CHARS = 200


def tool_name(function: str) -> str:
    """Return a function's name as a tool: `crm.search` becomes `crm__search`.

    A name that could be mistaken for another, is too long or is not ASCII ends in its digest.
    """
    plain = function.replace(".", "__")
    if (
        _PLAIN_NAME.fullmatch(function)
        and len(plain) <= limits.NAME_CHARS
        and plain not in BUILTIN_TOOL_NAMES
    ):
        return plain
    return _hashed_name(function, if_no_letters="function")


def _hashed_name(name: str, if_no_letters: str) -> str:
    stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", name)) or if_no_letters
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    suffix = f"___{digest[:_DIGEST_DIGITS]}"
    return stem[: limits.NAME_CHARS - len(suffix)] + suffix


def _parameter_name(parameter: str) -> str:
    """Return a parameter's name in a tool. Claude refuses a whole prompt for one such as `größe`."""
    if _PORTABLE_PARAMETER.fullmatch(parameter):
        return parameter
    return _hashed_name(parameter, if_no_letters="parameter")


def has_renamed_parameter(arguments: object) -> bool:
    """Return whether a tool call's arguments may need `with_real_names`."""
    return isinstance(arguments, Mapping) and any(_HASHED_NAME.fullmatch(str(name)) for name in arguments)


def with_real_names(definition: Definition, arguments: Json) -> Json:
    """Return a tool call's arguments under the function's own names for its parameters."""
    if not isinstance(arguments, Mapping):
        return arguments
    real_names = {_parameter_name(name): name for name in definition.input_schema["properties"]}
    return {real_names.get(name, name): value for name, value in arguments.items()}


def _parameters_of(definition: Definition) -> Schema:
    schema = portable(definition.input_schema)
    properties = {}
    for name, part in schema.get("properties", {}).items():
        if _parameter_name(name) != name:
            part["description"] = f"The parameter {name}. {part.get('description', '')}".rstrip()
        properties[_parameter_name(name)] = part
    required = [_parameter_name(name) for name in schema.get("required", ())]
    return schema | {"properties": properties, "required": required}


def function_name(tool: str, known: Callable[[], Iterable[str]]) -> str:
    """Return the name of the function behind a tool. What is no tool's name is taken for a function's own.

    `known` lists the functions. It is called only for a name with a digest, which cannot be read back.
    """
    if _HASHED_NAME.fullmatch(tool):
        for name in known():
            if tool_name(name) == tool:
                return name
        return tool
    dotted = tool.replace("__", ".")
    return dotted if _PLAIN_NAME.fullmatch(dotted) else tool


def tool_description(definition: Definition) -> str:
    """Return the description of a function's tool, which also says if a person must confirm its calls."""
    text = definition.description or f"The function {definition.signature}."
    warning = " A person must confirm each call." if definition.risk == "high" else ""
    return shorten(text, _DESCRIPTION_CHARS - len(warning)) + warning


def prompt_line(definition: Definition, name: str) -> str:
    """Return a function's signature and summary as one line of a prompt, in which it is called `name`."""
    parameters = definition.signature.removeprefix(definition.name)
    signature = shorten(name + parameters, _SIGNATURE_CHARS)
    summary = shorten(definition.summary, _SUMMARY_CHARS)
    return f"{signature}: {summary}".removesuffix(": ")


def schema_of(definition: Definition, format: str, name: str | None = None) -> Document:
    """Return a function as a tool in one of `FORMATS`. Its name is the `tool_name`, unless another is given."""
    name = name or tool_name(definition.name)
    build_tool = FORMATS[format]
    tool = well_formed(build_tool(name, definition, _parameters_of(definition)))
    assert isinstance(tool, dict)
    return tool


def _openai_tool(name: str, definition: Definition, parameters: Schema) -> Document:
    function = {"name": name, "description": tool_description(definition), "parameters": parameters}
    return {"type": "function", "function": function}


def _anthropic_tool(name: str, definition: Definition, parameters: Schema) -> Document:
    return {"name": name, "description": tool_description(definition), "input_schema": parameters}


def _mcp_tool(name: str, definition: Definition, parameters: Schema) -> Document:
    return {
        "name": name,
        "title": definition.name,
        "description": tool_description(definition),
        "inputSchema": parameters,
        "outputSchema": {
            "type": "object",
            # The type is given only in words: a client would refuse a result that belies its annotation.
            "properties": {"result": {"description": _result_description(definition)}},
            "required": ["result"],
        },
        "annotations": _annotations(definition),
    }


def _annotations(definition: Definition) -> Document:
    """Return MCP's hints. A client may call a read-only tool unasked, so any doubt counts against that."""
    # Parsing each source would slow a long list down, and only one that names functionz can call by name.
    has_dynamic_call = "functionz" in definition.source and calls_by_name(definition.source)
    may_call_others = definition.dependencies or has_dynamic_call
    only_computes = definition.harmless and not definition.remote and not may_call_others
    return {
        "readOnlyHint": only_computes,
        "destructiveHint": not only_computes,
        "idempotentHint": definition.idempotent or only_computes,
        "openWorldHint": not only_computes,
    }


def _result_description(definition: Definition) -> str:
    parts = []
    _, arrow, return_type = definition.signature.rpartition(") -> ")
    if arrow and return_type:
        parts.append(f"({return_type})")
    if definition.output_schema.get("description"):
        parts.append(definition.output_schema["description"])
    return " ".join(parts) or "What it returned."


FORMATS: dict[str, Callable[[str, Definition, Schema], Document]] = {
    "openai": _openai_tool,
    "anthropic": _anthropic_tool,
    "mcp": _mcp_tool,
}
"""For each format, what builds a tool from its name, its function and the schema of its parameters."""
