"""Random annotations with their schemas, and values that fit them or just fail to."""

import ast

from functionz.definitions.type_schemas import Annotations
from functionz.values.python_form import KEYS, TYPE

CLASSES = """
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypedDict

class Size(Enum):
    SMALL = 1
    LARGE = "a"

@dataclass
class Point:
    x: float
    y: int = 0
    z: int = field(init=False, default=1)

class Pair(NamedTuple):
    x: int
    y: str

class Row(TypedDict, total=False):
    x: int
    sizes: list[Size]

@dataclass
class Tree:
    x: float
    children: "list[Tree]"
    twin: "Tree | None" = None
"""
# The classes are only read, so their source need not import this.
_SYNTAX = ast.parse(CLASSES + "from pydantic import Field")
_SCALAR_TYPES = [
    *("int", "float", "str", "bool", "None", "object", "date", "bytes", "timedelta", "Decimal", "Fraction"),
    *("Size", "Literal[1, 'a']", "Literal[True, 2.5]"),
]
_LEAVES = [
    *_SCALAR_TYPES,
    *("Point", "Pair", "Row", "Tree", "list", "dict", "complex"),
    *("Annotated[int, Field(ge=1, lt=3)]", "Annotated[float, Field(gt=0, le=2)]"),
    *("Annotated[str, Field(min_length=1, max_length=3)]", "Annotated[list[int], Field(max_length=2)]"),
]
_GENERICS = [
    *("list[{0}]", "list[{0}]", "tuple[{0}, {1}]", "tuple[{0}, ...]", "set[{key}]"),
    *("dict[str, {0}]", "dict[{key}, {0}]", "{0} | {1}", "{0} | {1}", "{0} | None"),
]
_SCALARS = {
    "null": [None],
    "boolean": [True, False],
    "integer": [0, 1, 2, 3, -1, 2.0, 1e300, 2**53 + 1, 10**400],
    "number": [0, 1, 2, 1.0, 2.5, -0.0, 2**53 + 1, 10**400],
    "string": ["", "a", "1", "1/2", "1/0", "2.0", "true", "YQ==", "2026-03-01", "\ud800", "[1]"],
}
_MAX_DEPTH = 5


def annotation(random, depth=3):
    if depth == 0 or random.random() < 0.2:
        return random.choice(_LEAVES)
    inner = [annotation(random, depth - 1), annotation(random, depth - 1)]
    return random.choice(_GENERICS).format(*inner, key=random.choice(_SCALAR_TYPES))


def schema_of(text):
    return Annotations(_SYNTAX).schema(ast.parse(text, mode="eval").body)


def value_for(random, schema, depth=0):
    """Mostly a value of the schema's shape. Now and then a part of it is of any other."""
    if random.random() < 0.03:
        schema = {}
    if "anyOf" in schema:
        return value_for(random, random.choice(schema["anyOf"]), depth)
    if "enum" in schema:
        return random.choice([*schema["enum"] * 4, 1, 1.0, True])
    if schema.get(TYPE) == "date" and random.random() < 0.9:
        return "2026-03-01"
    json_type = schema.get("type", [*_SCALARS, "array", "object"])
    if isinstance(json_type, list):
        json_type = random.choice(json_type)
    if json_type in _SCALARS:
        return random.choice(_SCALARS[json_type])

    # From eight members on, jsonschema is shown only those that may be wrong.
    size = random.choice([0, 1, 2, 9 if depth < 2 else 1]) if depth < _MAX_DEPTH else 0
    if json_type == "array":
        item_schemas = schema.get("prefixItems", [schema.get("items", {})] * size)
        return [value_for(random, item_schema, depth + 1) for item_schema in item_schemas]
    if "x-python-again" in schema and depth < _MAX_DEPTH:
        return value_for(random, schema_of("Tree"), depth + 1)
    fields = {name: one for name, one in schema.get("properties", {}).items() if random.random() < 0.9}
    if not fields or random.random() < 0.05:
        for number in range(size):
            key = random.choice(_SCALARS["string"]) if KEYS in schema and size < 9 else str(number)
            fields[key] = schema.get("additionalProperties") or {}
    return {name: value_for(random, one, depth + 1) for name, one in fields.items()}
