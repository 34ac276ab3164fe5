"""Makes JSON Schema from annotations, which are read as syntax and never evaluated.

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
_SIMPLE_SCHEMAS: dict[str, Schema] = {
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
# With the type that each is rebuilt as.
_SETS = {"set": "set", "Set": "set", "AbstractSet": "set", "frozenset": "frozenset", "FrozenSet": "frozenset"}
_MAPPINGS = {"dict", "Dict", "Mapping", "MutableMapping"}
# These stand for their first argument.
_WRAPPERS = {"Annotated", "Final", "Required", "NotRequired"}
_ENUM_BASES = {"Enum", "IntEnum", "StrEnum"}
# The bases and the decorator that make a class a record of annotated fields.
_RECORD_MARKERS = {"dataclass", "NamedTuple", "TypedDict", "BaseModel"}
_JSON_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
# Aliases that each use the one before twice would double the schema at every step.
_MAX_PARTS = 5000


class Annotations:
    """Reads the annotations of one source, with the classes and aliases that it defines."""

    def __init__(self, tree: ast.Module):
        self._import_aliases = scope.import_aliases(tree)
        self._own_types = _classes_and_aliases(tree)
        self._being_expanded: set[str] = set()
        self._part_count = 0

    def field(self, annotation: ast.expr | None, default: ast.expr | None) -> Schema:
        """Return the schema of a parameter or attribute, with its default where that is a literal."""
        schema = self.schema(annotation)
        if default is None:
            return schema
        try:
            default_value = to_json(evaluate(default))
        except ValueError:
            return schema
        if default_value is None:
            schema = union([schema, _NULL])
        return {**schema, "default": default_value}

    def schema(self, node: ast.expr | None) -> Schema:
        """Return the schema of an annotation. Raises InvalidSource if the source's annotations expand too far."""
        self._part_count += 1
        if self._part_count > _MAX_PARTS:
            raise InvalidSource(f"The annotations expand to more than {_MAX_PARTS} types. Simplify them.")
        match node:
            case ast.Constant(value=None):
                return dict(_NULL)
            case ast.Constant(value=str(quoted_annotation)):
                with suppress(ValueError):
                    return self.schema(parse_expression(quoted_annotation))
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                return union([self.schema(left), self.schema(right)])
            case ast.Name(id=name) if name in self._own_types:
                return self._own_type_schema(name)
            case ast.Name() | ast.Attribute():
                return self._known_type_schema(self._type_name(node), [])
            case ast.Subscript(value=generic, slice=subscript):
                arguments = subscript.elts if isinstance(subscript, ast.Tuple) else [subscript]
                return self._known_type_schema(self._type_name(generic), arguments)
        return {}

    def _type_name(self, node: ast.expr) -> str:
        """Return the name that a type or a decorator has in its own module, however it was imported."""
        return scope.last_part(scope.decorator_name(node, self._import_aliases))

    def _known_type_schema(self, name: str, arguments: list[ast.expr]) -> Schema:
        """Return the schema of a built-in or imported type, given what stands in its brackets."""
        if name in _SIMPLE_SCHEMAS:
            return dict(_SIMPLE_SCHEMAS[name])
        if name == "Literal":
            return _literal_schema(arguments)
        if name in _WRAPPERS and arguments:
            return self.schema(arguments[0])

        argument_schemas = [self.schema(argument) for argument in arguments]
        if name == "Optional" and arguments:
            return union([*argument_schemas, _NULL])
        if name == "Union" and arguments:
            return union(argument_schemas)
        if name in _LISTS:
            return _array_schema(argument_schemas)
        if name in _SETS:
            return {**_array_schema(argument_schemas), TYPE: _SETS[name]}
        if name in ("tuple", "Tuple"):
            return _tuple_schema(arguments, argument_schemas)
        if name in _MAPPINGS:
            return _mapping_schema(argument_schemas)
        return {}

    def _own_type_schema(self, name: str) -> Schema:
        """Return the schema of a class or an alias that the source defines. Either may refer to itself."""
        node = self._own_types[name]
        if name in self._being_expanded:
            if isinstance(node, ast.ClassDef):
                return {"type": "object", AGAIN: name}
            return {}
        self._being_expanded.add(name)
        try:
            if isinstance(node, ast.ClassDef):
                return self._class_schema(node)
            return self.schema(node)
        finally:
            self._being_expanded.remove(name)

    def _class_schema(self, node: ast.ClassDef) -> Schema:
        lineage = self._lineage(node)
        markers: set[str] = set()
        for cls in lineage:
            markers.update(self._type_name(marker) for marker in (*cls.bases, *cls.decorator_list))

        if markers & _ENUM_BASES:
            values = _enum_values(node, is_str_enum="StrEnum" in markers)
            return {**_choice_schema(values), CLASS: node.name}
        if not markers & _RECORD_MARKERS:
            return {}
        schema = self._record_schema(lineage)
        # A TypedDict is a plain dictionary at run time, so there is no class to rebuild.
        if "TypedDict" not in markers:
            schema[CLASS] = node.name
        return schema

    def _lineage(self, node: ast.ClassDef) -> list[ast.ClassDef]:
        """Return the class after its ancestors in this source. Of several bases, only the first is followed."""
        for base in node.bases:
            parent = self._own_types.get(scope.dotted(base))
            if isinstance(parent, ast.ClassDef) and parent.lineno < node.lineno:
                return [*self._lineage(parent), node]
        return [node]

    def _record_schema(self, lineage: list[ast.ClassDef]) -> Schema:
        """Return the schema of a class's annotated fields. A subclass's field overrides an inherited one."""
        properties = {}
        is_required = {}
        for cls in lineage:
            is_total = all(ast.unparse(keyword) != "total=False" for keyword in cls.keywords)
            for statement in cls.body:
                if not isinstance(statement, ast.AnnAssign) or not isinstance(statement.target, ast.Name):
                    continue
                # The `Required` of `Required[int]`.
                annotation = statement.annotation
                qualifier = self._type_name(
                    annotation.value if isinstance(annotation, ast.Subscript) else annotation
                )
                if qualifier == "ClassVar":
                    continue
                name = statement.target.id
                properties[name] = self.field(statement.annotation, statement.value)
                is_declared_required = qualifier == "Required" or (is_total and qualifier != "NotRequired")
                is_required[name] = is_declared_required and not _has_default(statement.value)
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name in properties if is_required[name]],
            "additionalProperties": False,
        }


def union(branches: list[Schema]) -> Schema:
    """Return a schema that admits what any of the branches admits. Nested unions are flattened."""
    options: list[Schema] = []
    for branch in branches:
        new_options = [option for option in branch.get("anyOf", [branch]) if option not in options]
        options.extend(new_options)
    if {} in options:
        # One branch admits anything, so the union does.
        return {}
    if len(options) == 1:
        return options[0]
    return {"anyOf": options}


def _classes_and_aliases(tree: ast.Module) -> dict[str, ast.ClassDef | ast.expr]:
    """Return the top-level classes, and the top-level variables, any of which may be a type alias."""
    own_types: dict[str, ast.ClassDef | ast.expr] = {}
    for statement in tree.body:
        assignment = scope.simple_assignment(statement)
        if assignment:
            name, value = assignment
            own_types[name] = value
        elif isinstance(statement, ast.ClassDef):
            own_types[statement.name] = statement
    return own_types


def _array_schema(argument_schemas: list[Schema]) -> Schema:
    schema: Schema = {"type": "array"}
    if argument_schemas and argument_schemas[0]:
        schema["items"] = argument_schemas[0]
    return schema


def _tuple_schema(arguments: list[ast.expr], argument_schemas: list[Schema]) -> Schema:
    has_any_length = not arguments or ast.unparse(arguments[-1]) == "..."
    if has_any_length:
        return {**_array_schema(argument_schemas), TYPE: "tuple"}
    return {
        "type": "array",
        "prefixItems": argument_schemas,
        "minItems": len(arguments),
        "maxItems": len(arguments),
        TYPE: "tuple",
    }


def _mapping_schema(argument_schemas: list[Schema]) -> Schema:
    schema: Schema = {"type": "object"}
    if len(argument_schemas) != 2:
        return schema
    key_schema, value_schema = argument_schemas
    if value_schema:
        schema["additionalProperties"] = value_schema
    # JSON's keys are text already, so only keys of another type have to be rebuilt.
    if key_schema and key_schema != _SIMPLE_SCHEMAS["str"]:
        schema[KEYS] = key_schema
    return schema


def _literal_schema(arguments: list[ast.expr]) -> Schema:
    try:
        values = [to_json(evaluate(argument)) for argument in arguments]
    except ValueError:
        return {}
    return _choice_schema(values)


def _choice_schema(values: list[Json]) -> Schema:
    if not values:
        return {}
    type_of_each = [_JSON_TYPE_NAMES.get(type(value), "array") for value in values]
    types = list(dict.fromkeys(type_of_each))
    return {"type": types[0] if len(types) == 1 else types, "enum": values}


def _enum_values(enumeration: ast.ClassDef, is_str_enum: bool) -> list[Json]:
    """Return an enum's values, or an empty list if one of them is computed."""
    values: list[Json] = []
    for statement in enumeration.body:
        if not isinstance(statement, ast.Assign):
            continue
        is_auto = scope.decorator_name(statement.value, {}).endswith("auto")
        if is_auto and is_str_enum:
            values.append(scope.dotted(statement.targets[0]).lower())
        elif is_auto:
            numbers = [value for value in values if isinstance(value, int | float)]
            if len(numbers) < len(values):
                return []
            # As in Python, it follows the highest value so far, and not the last.
            values.append(max(numbers, default=0) + 1)
        else:
            try:
                values.append(to_json(evaluate(statement.value)))
            except (ValueError, TypeError):
                return []
    return values


def _has_default(value: ast.expr | None) -> bool:
    """Return whether what is assigned to a field lets a caller omit it. `Field(gt=0)` only describes the field."""
    if value is None:
        return False
    if not isinstance(value, ast.Call) or not scope.dotted(value.func).lower().endswith("field"):
        return True
    if any(keyword.arg in ("default", "default_factory", "init") for keyword in value.keywords):
        return True
    # Pydantic takes the default as the first argument, where `...` means that there is none.
    return bool(value.args) and ast.unparse(value.args[0]) != "..."
