"""Makes a definition of another MCP server's tool. Whatever the server says of it is data, and gives no rights."""

import hashlib
import json
import keyword
import pprint
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from functionz import limits
from functionz.definitions.definition import Definition, Parameter, RemoteTool
from functionz.definitions.names import local_name
from functionz.definitions.reader import define
from functionz.errors import InvalidInput
from functionz.values.display import brief, shorten
from functionz.values.json_form import Document, Json, Schema
from functionz.values.portable_schemas import portable, type_text

# If a server changes any of these fields of a tool, the tool needs approval again.
_DEFINING_FIELDS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_NAME_DIGEST_CHARS = 8
_SOURCE_WIDTH = 100
_SOURCE_TEMPLATE = """# A tool of an MCP server, as that server describes it. This text is not run.
SERVER = {server!r}
TOOL = {tool}


def {entry}(): ...
"""


def destination_of(url: object) -> str:
    """Return the server's host and port, as an entry of the grant `network`. Raises InvalidInput for a bad URL."""
    destination = None
    if isinstance(url, str) and url.isprintable() and url.isascii():
        destination = _host_and_port(url)
    if destination is None:
        raise InvalidInput(
            "An MCP server's address is like https://host/mcp. Its token goes in a secret, not there."
        )
    return destination


def _host_and_port(url: str) -> str | None:
    """Return None unless the URL is HTTP or HTTPS, with a host and without credentials."""
    try:
        parts = urlsplit(url)
        explicit_port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or "@" in parts.netloc:
        return None
    port = explicit_port or _DEFAULT_PORTS[parts.scheme]
    if ":" in parts.hostname:
        return f"[{parts.hostname}]:{port}"
    return f"{parts.hostname}:{port}"


def function_names(namespace: str, tools: Sequence[str]) -> dict[str, str]:
    """Return a function's name for each tool's. One that is too long, or that two would share, ends in a digest."""
    max_chars = limits.NAME_CHARS - len(f"{namespace}.")
    uses = Counter(map(_identifier_for, set(tools)))
    names = {}
    for tool in tools:
        identifier = _identifier_for(tool)
        # Of several that collide, a tool whose name needed no change keeps it.
        is_taken = identifier != tool and uses[identifier] > 1
        if is_taken or len(identifier) > max_chars:
            suffix = f"_{_digest(tool)[:_NAME_DIGEST_CHARS]}"
            identifier = identifier[: max_chars - len(suffix)] + suffix
        names[tool] = f"{namespace}.{identifier}"
    return names


def _identifier_for(tool: str) -> str:
    name = re.sub(r"\W", "_", tool, flags=re.ASCII)
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return f"tool_{name}"


def digest_of(tool: Json) -> str:
    """Return a digest of a tool's description, by which a later change on its server is noticed."""
    return _digest(_defining_fields(tool))


def _digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _defining_fields(tool: Json) -> Document:
    assert isinstance(tool, Mapping)
    return {field: tool[field] for field in _DEFINING_FIELDS if field in tool}


def define_remote(
    name: str, url: str, secret: str | None, tool: Json, options: Mapping[str, Any]
) -> Definition:
    """Return the definition of a function `name` that stands for a tool. Raises InvalidInput if it cannot have one.

    `secret` names the secret that holds the server's token. `options` are the operator's, such as a timeout.
    """
    fields = _defining_fields(tool)
    schema = _input_schema(fields)
    source = _source_for(name, url, secret, fields)
    all_options = {
        **options,
        "name": name,
        "description": _description(name, fields),
        "secrets": secret,
        "network": destination_of(url),
    }
    signature = _signature(name, schema)
    return replace(
        define(source, all_options),
        signature=signature,
        parameters=tuple(Parameter(parameter, "either") for parameter in schema["properties"]),
        input_schema=schema,
        remote=RemoteTool(url, fields["name"], secret, digest_of(tool)),
    )


def _input_schema(fields: Document) -> Schema:
    """Return the tool's schema as that of an object, with a property for each required name."""
    # It is slow to import, and every command imports this module.
    from jsonschema import Draft202012Validator, SchemaError

    try:
        declared = portable(fields["inputSchema"])
        Draft202012Validator.check_schema(declared)
    except (SchemaError, RecursionError) as error:
        reason = brief(getattr(error, "message", error))
        raise InvalidInput(f"Its input schema is not valid: {reason}.") from None
    schema: Schema = {"properties": {}, "required": [], "additionalProperties": {}, **declared}
    schema["type"] = "object"
    required_properties: Schema = {name: {} for name in schema["required"]}
    schema["properties"] = required_properties | schema["properties"]
    return schema


def _source_for(name: str, url: str, secret: str | None, fields: Document) -> str:
    """Return source text that shows a reviewer the server and the tool, and that the content hash covers."""
    tool_text = pprint.pformat(fields, width=_SOURCE_WIDTH)
    indent = " " * len("TOOL = ")
    return _SOURCE_TEMPLATE.format(
        server={"url": url, "bearer": secret},
        tool=tool_text.replace("\n", "\n" + indent),
        entry=local_name(name),
    )


def _description(name: str, fields: Document) -> str:
    text = fields.get("description") or fields.get("title") or ""
    return shorten(text.strip() or f"The remote tool {name}.", limits.TEXT_CHARS)


def _signature(name: str, schema: Schema) -> str:
    parameters = []
    for parameter, parameter_schema in schema["properties"].items():
        default = "" if parameter in schema["required"] else " = ..."
        parameters.append(f"{parameter}: {type_text(parameter_schema)}{default}")
    return f"{name}({', '.join(parameters)})"
