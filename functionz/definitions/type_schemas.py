"""JSON Schema from annotations, read as syntax and never evaluated.

A schema has no `$ref`: classes are written out in place. What cannot be understood admits any value.
"""

import ast
from contextlib import suppress

from functionz.definitions import scope
from functionz.errors import InvalidSource
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import evaluate, parse_expression
from functionz.values.python_form import AGAIN, CLASS, KEYS, TYPE

_NULL: Schema = {"type": "null"}
_PLAIN: dict[str, Schema] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "bytes": {"type": "string", "contentEncoding": "base64", TYPE: "bytes"},
    "datetime": {"type": "string", "format": "date-time", TYPE: "datetime"},
    "date": {"type": "string", "format": "date", TYPE: "date"},
    "time": {"type": "string", "format": "time", TYPE: "time"},
    "timedelta": {"type": "number", TYPE: "timedelta"},
    "Decimal": {"type": ["string", "number"], TYPE: "Decimal"},
    "Fraction": {"type": ["string", "integer"], "pattern": "^[-+0-9/. ]+$", TYPE: "Fraction"},
    "UUID": {"type": "string", "format": "uuid", TYPE: "UUID"},
    "Path": {"type": "string", TYPE: "Path"},
    "complex": {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2, TYPE: "complex"},
    "ndarray": {"type": "array", TYPE: "ndarray"},
    "NDArray": {"type": "array", TYPE: "ndarray"},
    "DataFrame": {"type": "array", "items": {"type": "object"}, TYPE: "DataFrame"},
    "Series": {"type": ["array", "object"], TYPE: "Series"},
}
_LISTS = {"list", "List", "Sequence", "MutableSequence", "Iterable", "Collection"}
_SETS = {"set": "set", "Set": "set", "AbstractSet": "set", "frozenset": "frozenset", "FrozenSet": "frozenset"}
_MAPPINGS = {"dict", "Dict", "Mapping", "MutableMapping"}
_WRAPPERS = {"Annotated", "Final", "Required", "NotRequired"}
_ENUMS = {"Enum", "IntEnum", "StrEnum"}
_RECORDS = {"dataclass", "NamedTuple", "TypedDict", "BaseModel"}
_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
# Aliases that each use the one before twice would double the schema at every step.
_MAX_PARTS = 5000


def union(branches: list[Schema]) -> Schema:
    flat: list[Schema] = []
    for branch in branches:
        flat += [option for option in branch.get("anyOf", [branch]) if option not in flat]
    if {} in flat:
        return {}
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def _choice(values: list[Json]) -> Schema:
    types = list(dict.fromkeys(_TYPE_NAMES.get(type(value), "array") for value in values))
    return {"type": types[0] if len(types) == 1 else types, "enum": values} if values else {}


def _members(enumeration: ast.ClassDef, are_text: bool) -> list[Json]:
    """An enum's values, or none if one of them is computed."""
    values: list[Json] = []
    for item in enumeration.body:
        if isinstance(item, ast.Assign):
            try:
                if scope.decorator_name(item.value, {}).endswith("auto"):
                    values.append(
                        scope.dotted(item.targets[0]).lower() if are_text else (values or [0])[-1] + 1
                    )
                else:
                    values.append(to_json(evaluate(item.value)))
            except (ValueError, TypeError):
                return []
    return values


def _has_default(value: ast.expr | None) -> bool:
    """`Field(gt=0)` describes a field, and gives it no default."""
    if isinstance(value, ast.Call) and scope.dotted(value.func).lower().endswith("field"):
        given = {keyword.arg for keyword in value.keywords} & {"default", "default_factory", "init"}
        return bool(given or (value.args and ast.unparse(value.args[0]) != "..."))
    return value is not None


class Annotations:
    """Reads the annotations of one source, with the classes and aliases that it defines."""

    def __init__(self, tree: ast.Module):
        self._aliases = scope.import_aliases(tree)
        self._defined: dict[str, ast.ClassDef | ast.expr] = {}
        self._open: set[str] = set()
        self._parts = 0
        for node in tree.body:
            match node:
                case ast.ClassDef(name=name):
                    self._defined[name] = node
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    self._defined[name] = value

    def field(self, annotation: ast.expr | None, default: ast.expr | None) -> Schema:
        """The schema of a parameter or attribute, with its default where that is a literal."""
        schema = self.schema(annotation)
        if default is not None:
            with suppress(ValueError):
                value = to_json(evaluate(default))
                return {**(union([schema, _NULL]) if value is None else schema), "default": value}
        return schema

    def schema(self, node: ast.expr | None) -> Schema:
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise InvalidSource(f"The annotations expand to more than {_MAX_PARTS} types. Simplify them.")
        match node:
            case ast.Constant(value=None):
                return dict(_NULL)
            case ast.Constant(value=str(text)):
                with suppress(ValueError):
                    return self.schema(parse_expression(text))
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                return union([self.schema(left), self.schema(right)])
            case ast.Name(id=name) if name in self._defined:
                return self._own(name)
            case ast.Name() | ast.Attribute():
                return self._generic(self._name(node), [])
            case ast.Subscript(value=base, slice=inner):
                return self._generic(
                    self._name(base), inner.elts if isinstance(inner, ast.Tuple) else [inner]
                )
        return {}

    def _name(self, node: ast.expr) -> str:
        return scope.decorator_name(node, self._aliases).rpartition(".")[2]

    def _generic(self, name: str, arguments: list[ast.expr]) -> Schema:
        if name in _PLAIN:
            return dict(_PLAIN[name])
        if name == "Literal":
            with suppress(ValueError):
                return _choice([to_json(evaluate(argument)) for argument in arguments])
            return {}
        if name in _WRAPPERS and arguments:
            return self.schema(arguments[0])
        inner = [self.schema(argument) for argument in arguments]
        if name in ("Optional", "Union") and inner:
            return union([*inner, _NULL] if name == "Optional" else inner)
        items = {"items": inner[0]} if inner and inner[0] else {}
        if name in _LISTS:
            return {"type": "array", **items}
        if name in _SETS:
            return {"type": "array", **items, TYPE: _SETS[name]}
        if name in ("tuple", "Tuple"):
            if not inner or ast.unparse(arguments[-1]) == "...":
                return {"type": "array", **items, TYPE: "tuple"}
            size = len(inner)
            return {"type": "array", "prefixItems": inner, "minItems": size, "maxItems": size, TYPE: "tuple"}
        if name in _MAPPINGS:
            keys, values = inner if len(inner) == 2 else ({}, {})
            schema: Schema = {"type": "object", **({"additionalProperties": values} if values else {})}
            return schema if keys in ({}, _PLAIN["str"]) else {**schema, KEYS: keys}
        return {}

    def _own(self, name: str) -> Schema:
        if name in self._open:
            return {"type": "object", AGAIN: name} if isinstance(self._defined[name], ast.ClassDef) else {}
        self._open.add(name)
        try:
            node = self._defined[name]
            return self._class(node) if isinstance(node, ast.ClassDef) else self.schema(node)
        finally:
            self._open.remove(name)

    def _lineage(self, node: ast.ClassDef) -> list[ast.ClassDef]:
        """The class after the base classes that this source defines."""
        bases = [self._defined.get(scope.dotted(base)) for base in node.bases]
        earlier = [base for base in bases if isinstance(base, ast.ClassDef) and base.lineno < node.lineno]
        return [*(self._lineage(earlier[0]) if earlier else ()), node]

    def _class(self, node: ast.ClassDef) -> Schema:
        lineage = self._lineage(node)
        kinds = {self._name(part) for cls in lineage for part in (*cls.bases, *cls.decorator_list)}
        if kinds & _ENUMS:
            return {**_choice(_members(node, "StrEnum" in kinds)), CLASS: node.name}
        if not kinds & _RECORDS:
            return {}
        properties, required = {}, {}
        for cls in lineage:
            total = "total=False" not in map(ast.unparse, cls.keywords)
            for item in cls.body:
                if isinstance(item, ast.AnnAssign) and isinstance(item.target, ast.Name):
                    head = self._name(getattr(item.annotation, "value", item.annotation))
                    if head != "ClassVar":
                        properties[item.target.id] = self.field(item.annotation, item.value)
                        needed = head == "Required" or (total and head != "NotRequired")
                        required[item.target.id] = needed and not _has_default(item.value)
        schema: Schema = {
            "type": "object",
            "properties": properties,
            "required": [name for name in required if required[name]],
            "additionalProperties": False,
        }
        return schema if "TypedDict" in kinds else {**schema, CLASS: node.name}
