"""Describes a function to a model: its name as a tool, its description, and its schema in each format.

A tool's name is one that every provider accepts, and a Python identifier too. No two functions share one.
"""

import hashlib
import re
from collections.abc import Callable, Iterable

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.values.display import shorten, well_formed
from functionz.values.json_form import Document, Schema
from functionz.values.portable_schemas import portable

BUILTIN_TOOL_NAMES = ("search_functions", "call_function", "request_capability", "reply_to_request")
"""The names of the built-in tools, which no function's tool may have."""

# A plain name is ASCII and has no doubled underscore, so its dot can be written as one and be read back.
_NAME_PART = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_PLAIN_NAME = re.compile(rf"{_NAME_PART}(?:\.{_NAME_PART})?")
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
    stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", function)) or "function"
    digest = hashlib.sha256(function.encode(errors="replace")).hexdigest()
    suffix = f"___{digest[:_DIGEST_DIGITS]}"
    return stem[: limits.NAME_CHARS - len(suffix)] + suffix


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
    tool = well_formed(build_tool(name, definition, portable(definition.input_schema)))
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
        "annotations": {"idempotentHint": definition.idempotent},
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
