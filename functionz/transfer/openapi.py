"""Describes functions as an OpenAPI 3.1 document, from which a typed client can be generated."""

from collections.abc import Iterable
from urllib.parse import quote

from functionz._version import __version__
from functionz.agents.tool_schemas import tool_description, tool_name
from functionz.definitions.definition import Definition
from functionz.values.display import well_formed
from functionz.values.json_form import Document, Schema
from functionz.values.portable_schemas import portable

_TEXT = {"type": "string"}
_SHARED_SCHEMAS: dict[str, Schema] = {
    "File": {
        "type": "object",
        "description": "A file that the function has handed back. /api/v1/executions/{id}/files/{name} gives it.",
        "properties": {"name": _TEXT, "size": {"type": "integer"}},
        "required": ["name", "size"],
    },
    "Waiting": {
        "type": "object",
        "description": "A call that waits for a person's yes. /api/v1/executions/{id} gives its outcome.",
        "properties": {"execution_id": _TEXT, "status": _TEXT},
        "required": ["execution_id", "status"],
    },
    "Problem": {
        "type": "object",
        "properties": {"code": _TEXT, "detail": _TEXT, "status": {"type": "integer"}},
        "required": ["code", "detail", "status"],
    },
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with this key runs nothing, and gets the first answer.",
    "schema": _TEXT,
}
_PROBLEMS = {
    "401": "The token is absent, unknown, expired or revoked.",
    "403": "The token may not call it.",
    "409": "It has been retired, or the call was cancelled.",
    "422": "The arguments do not fit, or the function has failed.",
    "429": "Too much is running. Try again later.",
    "503": "The library cannot be used at present. Try again later.",
}


def openapi_document(definitions: Iterable[Definition]) -> Document:
    """Return a document with one operation for each function. Its paths are relative to a server's root."""
    paths = {}
    schemas = dict(_SHARED_SCHEMAS)
    for definition in definitions:
        name = tool_name(definition.name)
        schemas[f"{name}_arguments"] = _without_defaults(portable(definition.input_schema))
        schemas[f"{name}_call"] = _call_schema(name, definition)
        schemas[f"{name}_result"] = _result_schema(definition)
        paths[f"/api/v1/functions/{quote(definition.name)}/call"] = {"post": _operation(name, definition)}
    document = well_formed(
        {
            "openapi": "3.1.0",
            "info": {"title": "functionz functions", "version": __version__},
            "security": [{"token": []}],
            "paths": paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }
    )
    assert isinstance(document, dict)
    return document


def _operation(name: str, definition: Definition) -> Document:
    responses = {"200": _content("The function's result.", f"{name}_result")}
    if definition.risk == "high":
        responses["202"] = _content("The call is stored, and runs when a person confirms it.", "Waiting")
    for status, meaning in _PROBLEMS.items():
        responses[status] = _content(meaning, "Problem", "application/problem+json")
    namespace, _, _ = definition.name.rpartition(".")
    return {
        "operationId": name,
        "summary": definition.signature,
        "description": tool_description(definition),
        "tags": [namespace or "functions"],
        "parameters": [_IDEMPOTENCY_KEY],
        "requestBody": {"required": True, **_content("The arguments.", f"{name}_call")},
        "responses": responses,
    }


def _content(description: str, schema_name: str, media_type: str = "application/json") -> Document:
    return {"description": description, "content": {media_type: {"schema": _reference(schema_name)}}}


def _reference(schema_name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{schema_name}"}


def _call_schema(name: str, definition: Definition) -> Schema:
    return {
        "type": "object",
        "properties": {"arguments": _reference(f"{name}_arguments"), "on_behalf_of": _TEXT},
        "required": ["arguments"] if definition.required else [],
    }


def _result_schema(definition: Definition) -> Schema:
    properties = {
        "result": _without_defaults(portable(definition.output_schema)),
        "execution_id": _TEXT,
        "version": {"type": "integer"},
        "output": {"type": "string", "description": "What the function has printed."},
        "files": {"type": "array", "items": _reference("File")},
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def _without_defaults(schema: Schema) -> Schema:
    """Move each field's default into its description. A generated client would send it, even after it has changed."""
    for part in schema.get("properties", {}).values():
        if "default" in part:
            part["description"] = f"{part.get('description', '')} Default: {part.pop('default')!r}.".lstrip()
        _without_defaults(part)
    return schema
