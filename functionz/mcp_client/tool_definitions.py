"""A tool of another MCP server, as a definition. Whatever the server says of it is data, and gives no rights."""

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

from jsonschema import Draft202012Validator, SchemaError

from functionz import limits
from functionz.definitions.definition import Definition, Parameter, RemoteTool, define
from functionz.definitions.names import local_name
from functionz.errors import InvalidInput
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json
from functionz.values.portable_schemas import portable, type_text

_DEFINING = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_DIGITS = 8
_SOURCE = """# A tool of an MCP server, as that server describes it. This text is not run.
SERVER = {server!r}
TOOL = {tool}


def {entry}(): ...
"""


def destination_of(url: object) -> str:
    """The server as an entry of the grant `network`."""
    try:
        parts = urlsplit(url if isinstance(url, str) and url.isprintable() and url.isascii() else "")
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            return f"[{parts.hostname}]:{port}" if ":" in parts.hostname else f"{parts.hostname}:{port}"
    except (ValueError, KeyError):
        pass
    raise InvalidInput(
        "An MCP server's address is like https://host/mcp. Its token goes in a secret, not there."
    )


def function_names(namespace: str, tools: Sequence[str]) -> dict[str, str]:
    """For each tool, a function's name. Where two would share one, or it is too long, a digest tells them apart."""

    def plain(tool: str) -> str:
        name = re.sub(r"\W", "_", tool, flags=re.ASCII)
        return name if name.isidentifier() and not keyword.iskeyword(name) else f"tool_{name}"

    room, uses = limits.NAME_CHARS - len(namespace) - 1, Counter(map(plain, set(tools)))
    names = {}
    for tool in tools:
        name = plain(tool)
        if len(name) > room or (name != tool and uses[name] > 1):
            name = f"{name[: room - _DIGITS - 1]}_{_digest(tool)[:_DIGITS]}"
        names[tool] = f"{namespace}.{name}"
    return names


def _digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _defining(tool: Json) -> Json:
    return {key: tool[key] for key in _DEFINING if key in tool}


def digest_of(tool: Json) -> str:
    return _digest(_defining(tool))


def define_remote(
    name: str, url: str, secret: str | None, tool: Json, options: Mapping[str, Any]
) -> Definition:
    try:
        schema = portable(tool["inputSchema"])
        Draft202012Validator.check_schema(schema)
    except (SchemaError, RecursionError) as error:
        raise InvalidInput(
            f"Its input schema is not valid: {brief(getattr(error, 'message', error))}."
        ) from None
    schema = {"properties": {}, "required": [], "additionalProperties": {}, **schema, "type": "object"}
    schema["properties"] = {name: {} for name in schema["required"]} | schema["properties"]
    source = _SOURCE.format(
        server={"url": url, "bearer": secret},
        tool=pprint.pformat(_defining(tool), width=100).replace("\n", "\n" + " " * len("TOOL = ")),
        entry=local_name(name),
    )
    said = (tool.get("description") or tool.get("title") or "").strip() or f"The remote tool {name}."
    stated = {"name": name, "description": shorten(said, limits.TEXT_CHARS), "secrets": secret}
    listed = [
        f"{parameter}: {type_text(held)}" + " = ..." * (parameter not in schema["required"])
        for parameter, held in schema["properties"].items()
    ]
    return replace(
        define(source, {**options, **stated, "network": destination_of(url)}),
        signature=f"{name}({', '.join(listed)})",
        parameters=tuple(Parameter(parameter, "either") for parameter in schema["properties"]),
        input_schema=schema,
        remote=RemoteTool(url, tool["name"], secret, digest_of(tool)),
    )
