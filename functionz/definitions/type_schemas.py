"""Makes JSON Schema from annotations, which are read as syntax and never evaluated.

A schema has no `$ref`: classes are written out in place. What cannot be understood admits any value.
"""

import ast
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from functionz.definitions import pydantic_syntax, scope
from functionz.errors import InvalidSource
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import evaluate, parse_expression
from functionz.values.python_form import AGAIN, ANNOTATION, CLASS, KEYS, TYPE, UNCHECKED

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
# With the type that each is rebuilt as.
_ITERATORS = {
    **dict.fromkeys(("Iterator", "Generator"), "iterator"),
    **dict.fromkeys(("AsyncIterator", "AsyncIterable", "AsyncGenerator"), "async iterator"),
}
# These stand for their first argument.
_WRAPPERS = {"Final", "Required", "NotRequired", "ReadOnly", "InitVar"}
# Bases that add no field and no rule.
_PLAIN_BASES = {"Generic", "ABC", "object"}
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
        self._type_variables: dict[str, Schema] = {}
        self._by_alias = False
        self._part_count = 0

    def parameter(
        self, annotation: ast.expr | None, default: ast.expr | None, is_variadic: bool = False
    ) -> Schema:
        """Return the schema of a parameter. If anything in it is pydantic's, it says so to the worker.

        With `is_variadic`, as for `*args`, it is the schema of a list of such values.
        """
        self._by_alias = True
        schema = self._field(annotation, default)
        self._by_alias = False
        if is_variadic:
            schema = {"type": "array", "items": schema}

        declarations = self._declarations_behind(annotation, default)
        if not any(pydantic_syntax.mentions_pydantic(node, self._import_aliases) for node in declarations):
            return schema
        text = ast.unparse(_unquoted(annotation)) if annotation else "object"
        schema = {**schema, ANNOTATION: f"list[{text}]" if is_variadic else text}
        if any(map(self._hides_its_input, declarations)):
            schema[UNCHECKED] = True
        return schema

    def is_required(self, default: ast.expr | None) -> bool:
        """Return whether a parameter with this default must be given. `Field(gt=0)` only describes it."""
        if isinstance(default, ast.Call) and pydantic_syntax.is_pydantic(default, self._import_aliases):
            return not _has_default(default)
        return default is None

    def result(self, function: scope.Function) -> Schema:
        """Return the schema of what a function returns. A generator's is an iterator, whatever it is annotated as."""
        schema = self.schema(function.returns)
        if not scope.is_generator(function):
            return schema
        is_asynchronous = isinstance(function, ast.AsyncFunctionDef)
        items = schema if schema.get("type") == "array" else {"type": "array"}
        return {**items, TYPE: "async iterator" if is_asynchronous else "iterator"}

    def _declarations_behind(self, annotation: ast.expr | None, default: ast.expr | None) -> list[ast.AST]:
        """Return the two expressions, with the source's own classes and aliases that they name, directly or not."""
        found: list[ast.AST] = [_unquoted(annotation)] if annotation else []
        if default:
            found.append(default)
        seen: set[str] = set()
        # The list grows while it is read.
        for node in found:
            names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            names |= scope.annotation_names(node)
            found.extend(self._own_types[name] for name in (names - seen) & self._own_types.keys())
            seen |= names
        return found

    def _hides_its_input(self, node: ast.AST) -> bool:
        """Return whether pydantic may take other values than the schema admits, as with a base that is not here."""
        if isinstance(node, ast.ClassDef):
            known_names = (
                self._own_types.keys() | _PLAIN_BASES | _ENUM_BASES | _RECORD_MARKERS | {"str", "int"}
            )
            if any(self._type_name(_without_brackets(base)) not in known_names for base in node.bases):
                return True
        return pydantic_syntax.reshapes_input(node)

    def _field(self, annotation: ast.expr | None, default: ast.expr | None) -> Schema:
        """Return the schema of a parameter or attribute, with its default where that is a literal."""
        schema = self.schema(annotation)
        if isinstance(default, ast.Call) and pydantic_syntax.is_pydantic(default, self._import_aliases):
            schema = pydantic_syntax.with_limits(schema, default)
            default = pydantic_syntax.default_of(default)
        if default is None:
            return schema
        try:
            default_value = to_json(evaluate(default))
        except ValueError:
            return schema
        if default_value is None and "anyOf" in schema:
            schema = {**schema, **union([schema, _NULL])}
        elif default_value is None:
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
            case ast.Name(id=name) if name in self._type_variables:
                return dict(self._type_variables[name])
            case ast.Name(id=name) if name in self._own_types:
                return self._own_type_schema(name, [])
            case ast.Name() | ast.Attribute():
                return self._known_type_schema(self._type_name(node), [])
            case ast.Subscript(value=ast.Name(id=name)) if name in self._own_types:
                return self._own_type_schema(name, _type_arguments(node))
            case ast.Subscript(value=generic):
                return self._known_type_schema(self._type_name(generic), _type_arguments(node))
            case ast.Call(args=[_, base]) if self._type_name(node) == "NewType":
                return self.schema(base)
            case ast.Call() if pydantic_syntax.is_pydantic(node, self._import_aliases):
                # Such as `conint(ge=1)`.
                return pydantic_syntax.with_limits(self._known_type_schema(self._type_name(node), []), node)
        return {}

    def _type_name(self, node: ast.expr) -> str:
        """Return the name that a type or a decorator has in its own module, however it was imported."""
        return scope.last_part(scope.decorator_name(node, self._import_aliases))

    def _known_type_schema(self, name: str, arguments: list[ast.expr]) -> Schema:
        """Return the schema of a built-in or imported type, given what stands in its brackets."""
        if name in _SIMPLE_SCHEMAS:
            return dict(_SIMPLE_SCHEMAS[name])
        if name in pydantic_syntax.TYPE_SCHEMAS:
            return dict(pydantic_syntax.TYPE_SCHEMAS[name])
        if name == "Literal":
            return _literal_schema(arguments)
        if name in _WRAPPERS and arguments:
            return self.schema(arguments[0])
        if name == "Annotated" and arguments:
            schema = self.schema(arguments[0])
            for call in self._pydantic_calls(arguments[1:]):
                schema = pydantic_syntax.with_limits(schema, call)
            return schema

        argument_schemas = [self.schema(argument) for argument in arguments]
        if name == "Optional" and arguments:
            return union([*argument_schemas, _NULL])
        if name == "Union" and arguments:
            return union(argument_schemas)
        if name in _LISTS:
            return _array_schema(argument_schemas)
        if name in _SETS or name in _ITERATORS:
            return {**_array_schema(argument_schemas), TYPE: (_SETS | _ITERATORS)[name]}
        if name in ("tuple", "Tuple"):
            return _tuple_schema(arguments, argument_schemas)
        if name in _MAPPINGS:
            return _mapping_schema(argument_schemas)
        return {}

    def _pydantic_calls(self, nodes: Iterable[ast.expr | None]) -> list[ast.Call]:
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        return [call for call in calls if pydantic_syntax.is_pydantic(call, self._import_aliases)]

    def _own_type_schema(self, name: str, arguments: list[ast.expr]) -> Schema:
        """Return the schema of a class or an alias that the source defines. Either may refer to itself."""
        node = self._own_types[name]
        if name in self._being_expanded:
            if isinstance(node, ast.ClassDef):
                return {"type": "object", AGAIN: name}
            return {}
        outer_variables = self._type_variables
        self._type_variables = dict(
            zip(self._type_parameters(node), map(self.schema, arguments), strict=False)
        )
        self._being_expanded.add(name)
        try:
            if isinstance(node, ast.ClassDef):
                return self._class_schema(node)
            return self.schema(node)
        finally:
            self._being_expanded.remove(name)
            self._type_variables = outer_variables

    def _type_parameters(self, node: ast.ClassDef | ast.expr) -> list[str]:
        """Return the names of the type variables of a generic class, in their order."""
        if not isinstance(node, ast.ClassDef):
            return []
        for base in node.bases:
            if self._type_name(_without_brackets(base)) == "Generic":
                return [scope.dotted(argument) for argument in _type_arguments(base)]
        return [parameter.name for parameter in getattr(node, "type_params", ())]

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
        schema = self._record_schema(lineage, is_model="BaseModel" in markers)
        # A TypedDict is a plain dictionary at run time, so there is no class to rebuild.
        if "TypedDict" not in markers:
            schema[CLASS] = node.name
        return schema

    def _lineage(self, node: ast.ClassDef) -> list[ast.ClassDef]:
        """Return the class after its ancestors in this source. Of two bases, the one that overrides comes later."""
        lineage = [node]
        # The list grows while it is read.
        for cls in lineage:
            for base in cls.bases:
                parent = self._own_types.get(scope.dotted(_without_brackets(base)))
                if isinstance(parent, ast.ClassDef) and parent.lineno < cls.lineno and parent not in lineage:
                    lineage.append(parent)
        return lineage[::-1]

    def _record_schema(self, lineage: list[ast.ClassDef], is_model: bool) -> Schema:
        """Return the schema of a class's annotated fields. A subclass's field overrides an inherited one."""
        properties = {}
        is_required = {}
        for cls in lineage:
            is_total = all(ast.unparse(keyword) != "total=False" for keyword in cls.keywords)
            for statement in cls.body:
                if not isinstance(statement, ast.AnnAssign) or not isinstance(statement.target, ast.Name):
                    continue
                # The `Required` of `Required[int]`.
                qualifier = self._type_name(_without_brackets(statement.annotation))
                is_private = is_model and statement.target.id.startswith(("_", "model_config"))
                if qualifier in ("ClassVar", "KW_ONLY") or is_private:
                    continue
                field_calls = self._pydantic_calls([statement.value, *_type_arguments(statement.annotation)])
                name = self._key_of(statement.target.id, field_calls)
                properties[name] = self._field(statement.annotation, statement.value)
                is_declared_required = qualifier == "Required" or (is_total and qualifier != "NotRequired")
                fields = [call for call in field_calls if self._type_name(call) == "Field"]
                is_required[name] = is_declared_required and not any(
                    map(_has_default, [statement.value, *fields])
                )

        schema: Schema = {
            "type": "object",
            "properties": properties,
            "required": [name for name in properties if is_required[name]],
        }
        if not any(map(pydantic_syntax.takes_extra_fields, lineage)):
            schema["additionalProperties"] = False
        return schema

    def _key_of(self, field_name: str, field_calls: list[ast.Call]) -> str:
        """Return the key of a field: in an argument its alias, if it has one, and in a result its name."""
        if not self._by_alias:
            return field_name
        for call in field_calls:
            keywords = pydantic_syntax.literal_keywords(call)
            alias = keywords.get("validation_alias", keywords.get("alias"))
            if isinstance(alias, str):
                return alias
        return field_name


def _unquoted(annotation: ast.expr) -> ast.expr:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        with suppress(ValueError):
            return parse_expression(annotation.value)
    return annotation


def _without_brackets(annotation: ast.expr) -> ast.expr:
    return annotation.value if isinstance(annotation, ast.Subscript) else annotation


def _type_arguments(annotation: ast.expr) -> list[ast.expr]:
    """Return what stands in an annotation's brackets, if it has any."""
    if not isinstance(annotation, ast.Subscript):
        return []
    return annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]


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
        elif type(statement).__name__ == "TypeAlias":
            # `type Name = …`, for which Python 3.11 has no class.
            alias: Any = statement
            own_types[alias.name.id] = alias.value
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
