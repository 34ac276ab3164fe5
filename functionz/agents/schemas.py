"""A function as a tool, in each form that a model is given one."""

from collections.abc import Callable

from functionz.agents.naming import tool_name
from functionz.spec.definition import Definition
from functionz.spec.portable import portable
from functionz.spec.values import Json, Schema, shorten, well_formed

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
