"""Schemas in the plain form that providers and MCP clients take, and the Python types that they stand for."""

import functools
import inspect
import operator
from types import GenericAlias, NoneType
from typing import Any, Literal

from functionz.errors import TooLarge
from functionz.values.json_form import Json, Schema

# What is left out only narrows a schema, and whoever runs the function checks that. A `pattern` could stall us.
_COPIED_KEYWORDS = (
    "type",
    "enum",
    "description",
    "default",
    "format",
    "contentEncoding",
    "required",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
)
# References that each use the one before twice would double the schema at every step.
_MAX_PARTS = 5000
_SCALAR_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}


def portable(schema: Json) -> Schema:
    """Return the schema with its references written out, and with only the common keywords.

    What is not understood admits any value. Raises TooLarge if the schema expands too far.
    """
    return _Rewriter(schema).rewrite(schema, open_references=())


class _Rewriter:
    """Rewrites the parts of one schema, and counts them."""

    def __init__(self, root: Json):
        self._root = root
        self._part_count = 0

    def rewrite(self, schema: Json, open_references: tuple[str, ...]) -> Schema:
        """Rewrite one part. `open_references` are being written out around it, and are not followed again."""
        self._part_count += 1
        if self._part_count > _MAX_PARTS:
            raise TooLarge(f"The schema expands to more than {_MAX_PARTS} parts.")
        if not isinstance(schema, dict):
            return {}

        # The part starts as the schema that it refers to or wraps, and its own keywords override that.
        rewritten: Schema = {}
        all_of = schema.get("allOf")
        if "$ref" in schema and str(schema["$ref"]) not in open_references:
            reference = str(schema["$ref"])
            rewritten = self.rewrite(self._resolve(reference), (*open_references, reference))
        elif isinstance(all_of, list) and len(all_of) == 1:
            rewritten = self.rewrite(all_of[0], open_references)

        for keyword in _COPIED_KEYWORDS:
            if keyword in schema:
                rewritten[keyword] = schema[keyword]
        for keyword, value in schema.items():
            match keyword, value:
                case "const", _:
                    rewritten["enum"] = [value]
                case "anyOf" | "oneOf", [_, *_] as branches:
                    rewritten["anyOf"] = [self.rewrite(branch, open_references) for branch in branches]
                case "prefixItems", [_, *_] as items:
                    rewritten[keyword] = [self.rewrite(item, open_references) for item in items]
                case "properties", dict() as properties:
                    rewritten[keyword] = {
                        name: self.rewrite(part, open_references) for name, part in properties.items()
                    }
                case "additionalProperties", False if "patternProperties" not in schema:
                    rewritten[keyword] = False
                case "items" | "additionalProperties", dict():
                    rewritten[keyword] = self.rewrite(value, open_references)
        return _with_items(rewritten)

    def _resolve(self, reference: str) -> Json:
        """Return the part that a reference points to, or None. Nothing outside the schema is fetched."""
        if not reference.startswith("#"):
            return None
        part = self._root
        for step in reference.split("/")[1:]:
            if not isinstance(part, dict):
                return None
            # A JSON Pointer writes `/` as `~1` and `~` as `~0`.
            part = part.get(step.replace("~1", "/").replace("~0", "~"))
        return part


def _with_items(schema: Schema) -> Schema:
    """Give an array's schema the keyword `items`, without which OpenAI refuses it."""
    declared = schema.get("type")
    type_names = declared if isinstance(declared, list) else [declared]
    if "array" in type_names:
        return {"items": {}, **schema}
    return schema


def python_type(schema: Schema) -> Any:
    """Return the Python annotation for the JSON values that a portable schema admits."""
    declared = schema.get("type", [])
    choices = schema.get("enum")
    if choices and all(isinstance(choice, str | int | None) for choice in choices):
        return Literal[tuple(choices)]
    if "anyOf" in schema or isinstance(declared, list):
        branches = schema.get("anyOf")
        if not branches:
            branches = [schema | {"type": name} for name in declared]
        return _union_type([python_type(branch) for branch in branches])
    if declared == "array":
        item_type = python_type(schema.get("items", {}))
        return list if item_type is Any else GenericAlias(list, item_type)
    if declared == "object":
        return dict
    return _SCALAR_TYPES.get(declared, Any)


def _union_type(members: list[Any]) -> Any:
    if not members or Any in members:
        return Any
    # `None | None` is an error, but NoneType joins with anything.
    joinable = [NoneType if member is None else member for member in members]
    return functools.reduce(operator.or_, joinable)


def type_text(schema: Schema) -> str:
    """Return the annotation for a portable schema as Python source."""
    return inspect.formatannotation(python_type(schema))
