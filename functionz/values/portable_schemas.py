"""Schemas in the plain form that providers and MCP clients take, and the Python types that they stand for."""

import functools
import inspect
import operator
from typing import Any, Literal

from functionz.errors import TooLarge
from functionz.values.json_form import Json, Schema

# What is left out only narrows a schema, and whoever runs the function checks that. A `pattern` could stall us.
_KEPT = (
    *("type", "enum", "description", "default", "format", "contentEncoding", "required"),
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"),
)
_MAX_PARTS = 5000
_TYPES: dict[str, Any] = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}


def portable(schema: Json) -> Schema:
    """With references written out, and only the common keywords. What is not understood admits any value."""
    return _Rewriter(schema).rewrite(schema, ())


class _Rewriter:
    def __init__(self, root: Json):
        self._root = root
        self._parts = 0

    def _follow(self, reference: object) -> Json:
        """Within the schema only: nothing is fetched."""
        found = self._root if isinstance(reference, str) and reference.startswith("#") else None
        for step in str(reference).split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found

    def rewrite(self, schema: Json, within: tuple[str, ...]) -> Schema:
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise TooLarge(f"The schema expands to more than {_MAX_PARTS} parts.")
        if not isinstance(schema, dict):
            return {}
        plain: Schema = {}
        if "$ref" in schema and (reference := str(schema["$ref"])) not in within:
            plain = self.rewrite(self._follow(reference), (*within, reference))
        elif isinstance(schema.get("allOf"), list) and len(schema["allOf"]) == 1:
            plain = self.rewrite(schema["allOf"][0], within)
        plain |= {keyword: schema[keyword] for keyword in _KEPT if keyword in schema}
        for keyword, inner in schema.items():
            match keyword, inner:
                case "const", _:
                    plain["enum"] = [inner]
                case "anyOf" | "oneOf" | "prefixItems", [_, *_]:
                    plain[keyword.replace("one", "any")] = [self.rewrite(item, within) for item in inner]
                case "properties", dict():
                    plain[keyword] = {name: self.rewrite(item, within) for name, item in inner.items()}
                case "additionalProperties", False if "patternProperties" not in schema:
                    plain[keyword] = False
                case "items" | "additionalProperties", dict():
                    plain[keyword] = self.rewrite(inner, within)
        # OpenAI refuses an array without items.
        types = plain.get("type")
        return {"items": {}} | plain if "array" in (types if isinstance(types, list) else [types]) else plain


def python_type(schema: Schema) -> Any:
    """The type of the JSON form."""
    declared = schema.get("type", [])
    if schema.get("enum") and all(isinstance(value, str | int | None) for value in schema["enum"]):
        return Literal[tuple(schema["enum"])]
    if "anyOf" in schema or isinstance(declared, list):
        branches = [*map(python_type, schema.get("anyOf") or (schema | {"type": name} for name in declared))]
        if not branches or Any in branches:
            return Any
        return functools.reduce(operator.or_, [type(None) if b is None else b for b in branches])
    if declared == "array":
        return list if (items := python_type(schema.get("items", {}))) is Any else list[items]  # type: ignore[valid-type]
    return dict if declared == "object" else _TYPES.get(declared, Any)


def type_text(schema: Schema) -> str:
    return inspect.formatannotation(python_type(schema))
