"""Names that every provider accepts for a tool, and that are Python identifiers too. No two functions share one."""

import hashlib
import re
from collections.abc import Callable, Iterable

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.values.display import shorten, well_formed
from functionz.values.json_form import Json, Schema
from functionz.values.portable_schemas import portable

FIXED_NAMES = ("search_functions", "call_function", "request_capability")
_PART = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_PLAIN = re.compile(rf"{_PART}(?:\.{_PART})?")
_DIGITS = 12
_HASHED = re.compile(rf"\w+___[0-9a-f]{{{_DIGITS}}}")


def tool_name(function: str) -> str:
    """`crm.search` is `crm__search`. A name that could be mistaken, or is not ASCII, ends in its digest."""
    plain = function.replace(".", "__")
    if _PLAIN.fullmatch(function) and len(plain) <= limits.NAME_CHARS and plain not in FIXED_NAMES:
        return plain
    stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", function)) or "function"
    digest = hashlib.sha256(function.encode(errors="replace")).hexdigest()[:_DIGITS]
    return f"{stem[: limits.NAME_CHARS - _DIGITS - 3]}___{digest}"


def function_name(tool: str, known: Callable[[], Iterable[str]]) -> str:
    """The way back. Anything that is no tool's name is taken for a function's own."""
    if _HASHED.fullmatch(tool):
        return next((name for name in known() if tool_name(name) == tool), tool)
    dotted = tool.replace("__", ".")
    return dotted if _PLAIN.fullmatch(dotted) else tool


# A function as a tool, in each form that a model is given one.

# OpenAI's limit.
_DESCRIPTION_CHARS = 1024


def description(definition: Definition) -> str:
    text = definition.description or f"The function {definition.signature}."
    risk = " A person must confirm each call." * (definition.risk == "high")
    return shorten(text, _DESCRIPTION_CHARS - len(risk)) + risk


def one_line(definition: Definition, spell: Callable[[str], str]) -> str:
    """For a prompt."""
    signature = shorten(spell(definition.name) + definition.signature.removeprefix(definition.name), 300)
    return f"{signature}: {shorten(definition.summary, 200)}".removesuffix(": ")


def _openai(name: str, definition: Definition, parameters: Schema) -> Json:
    function = {"name": name, "description": description(definition), "parameters": parameters}
    return {"type": "function", "function": function}


def _anthropic(name: str, definition: Definition, parameters: Schema) -> Json:
    return {"name": name, "description": description(definition), "input_schema": parameters}


def _mcp(name: str, definition: Definition, parameters: Schema) -> Json:
    """The result's type is only described: a client would refuse a result that belies its annotation."""
    returns = definition.signature.rpartition(") -> ")[2] if ") -> " in definition.signature else ""
    result = " ".join(filter(None, [returns and f"({returns})", definition.output_schema.get("description")]))
    return {
        "name": name,
        "title": definition.name,
        "description": description(definition),
        "inputSchema": parameters,
        "outputSchema": {
            "type": "object",
            "properties": {"result": {"description": result or "What it returned."}},
            "required": ["result"],
        },
        "annotations": {"idempotentHint": definition.idempotent},
    }


FORMATS: dict[str, Callable[[str, Definition, Schema], Json]] = {
    "openai": _openai,
    "anthropic": _anthropic,
    "mcp": _mcp,
}


def schema_of(definition: Definition, format: str, name: str | None = None) -> Json:
    name = name or tool_name(definition.name)
    return well_formed(FORMATS[format](name, definition, portable(definition.input_schema)))
