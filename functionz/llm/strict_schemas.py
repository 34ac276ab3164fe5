"""Serves the providers that take only a narrow kind of JSON Schema.

Claude and Gemini refuse a schema for a reply that leaves a type or an object's fields open, or they empty such an
object. Gemini does the same with a tool's parameters, so it is asked for those values as JSON text.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from functionz.llm.replies import Message, Reply
from functionz.values.json_form import Document, Schema, dumps

_SCALAR_TYPES = ("string", "integer", "number", "boolean")
_NULL = {"type": "null"}
_FIELD_NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_KEPT_KEYWORDS = ("type", "enum", "description", "required")


def is_strict(schema: object) -> bool:
    """Return whether every value in the schema has one type, null aside, and every object has fixed fields."""
    if not isinstance(schema, dict):
        return False
    if "anyOf" in schema:
        branches = [branch for branch in schema["anyOf"] if branch != _NULL]
        return len(branches) == 1 and is_strict(branches[0])
    if "enum" in schema:
        return schema.get("type", "string") == "string" and all(
            isinstance(one, str) for one in schema["enum"]
        )
    if schema.get("type") == "array":
        return "prefixItems" not in schema and is_strict(schema.get("items"))
    if schema.get("type") == "object":
        properties = schema.get("properties")
        if not properties or schema.get("additionalProperties"):
            return False
        return all(_FIELD_NAME.fullmatch(name) and is_strict(part) for name, part in properties.items())
    return schema.get("type") in _SCALAR_TYPES


class StrictTools:
    """Offers each parameter whose schema is not strict as JSON text, and converts the calls both ways."""

    def __init__(self, tools: Sequence[Document]):
        """`tools` are in OpenAI's format. So is the attribute of that name, which holds the strict ones."""
        self._text_parameters: dict[str, set[str]] = {}
        self.tools = [self._strict_tool(tool) for tool in tools]

    def _strict_tool(self, tool: Document) -> Document:
        function = dict(tool["function"])
        parameters = function.pop("parameters")
        properties = {}
        for name, schema in parameters.get("properties", {}).items():
            if is_strict(schema):
                properties[name] = _with_common_keywords(schema)
            else:
                properties[name] = _as_json_text(schema)
                self._text_parameters.setdefault(function["name"], set()).add(name)
        # An object without properties is refused, so a tool that takes nothing has no schema.
        if properties:
            required = parameters.get("required", [])
            function["parameters"] = {"type": "object", "properties": properties, "required": required}
        return {**tool, "function": function}

    def encode_message(self, message: Message) -> Message:
        """Return a message of the history with its calls as the model would have made them."""
        if not message.get("tool_calls"):
            return message
        return {**message, "tool_calls": [self._encode_call(call) for call in message["tool_calls"]]}

    def _encode_call(self, call: Document) -> Document:
        function = call["function"]
        arguments = json.loads(function["arguments"])
        for name in self._text_parameters.get(function["name"], set()) & arguments.keys():
            arguments[name] = json.dumps(arguments[name], ensure_ascii=False)
        return {**call, "function": {**function, "arguments": dumps(arguments)}}

    def decode_reply(self, reply: Reply) -> Reply:
        """Return the reply with the values themselves in its calls."""
        calls = [{**call, "arguments": self._decode_arguments(call)} for call in reply.calls]
        return replace(reply, calls=calls)

    def _decode_arguments(self, call: dict[str, str]) -> str:
        try:
            arguments = json.loads(call["arguments"])
        except (ValueError, RecursionError):
            # Whoever makes the call tells the model so.
            return call["arguments"]
        for name in self._text_parameters.get(call["name"], ()):
            # What is not JSON text is the value itself.
            with suppress(KeyError, TypeError, ValueError, RecursionError):
                arguments[name] = json.loads(arguments[name])
        return json.dumps(arguments)


def _with_common_keywords(schema: Schema) -> Schema:
    """Return a strict schema without keywords such as `format`, of which Gemini knows only some values."""
    if "anyOf" in schema:
        (branch,) = (branch for branch in schema["anyOf"] if branch != _NULL)
        without_union = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
        return {**_with_common_keywords(branch | without_union), "nullable": True}
    kept = {keyword: schema[keyword] for keyword in _KEPT_KEYWORDS if keyword in schema}
    kept.setdefault("type", "string")
    if "format" in schema:
        kept["description"] = f"{schema.get('description', '')} ({schema['format']})".lstrip()
    if "items" in schema:
        kept["items"] = _with_common_keywords(schema["items"])
    if "properties" in schema:
        kept["properties"] = {
            name: _with_common_keywords(part) for name, part in schema["properties"].items()
        }
    return kept


def _as_json_text(schema: Schema) -> Schema:
    constraints = {keyword: value for keyword, value in schema.items() if keyword != "description"}
    form = (
        f"Give it as JSON text, of this schema: {dumps(constraints)}"
        if constraints
        else "Give it as JSON text."
    )
    return {"type": "string", "description": f"{schema.get('description', '')} {form}".lstrip()}
