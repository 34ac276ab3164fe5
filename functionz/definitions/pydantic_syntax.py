"""Reads what pydantic's declarations say about a value, in order to describe it in a schema.

This only informs callers and refuses plain mistakes early. Pydantic itself has the last word, in the worker.
"""

import ast
from contextlib import suppress

from functionz.definitions import scope
from functionz.values.json_form import Json, Schema, to_json
from functionz.values.literals import evaluate
from functionz.values.python_form import json_types

_PACKAGES = ("pydantic", "pydantic_core", "pydantic_extra_types", "annotated_types")

_INTEGER: Schema = {"type": "integer"}
_NUMBER: Schema = {"type": "number"}
_TEXT: Schema = {"type": "string"}
_URL: Schema = {"type": "string", "format": "uri"}
TYPE_SCHEMAS: dict[str, Schema] = {
    "PositiveInt": _INTEGER | {"exclusiveMinimum": 0},
    "NonNegativeInt": _INTEGER | {"minimum": 0},
    "NegativeInt": _INTEGER | {"exclusiveMaximum": 0},
    "NonPositiveInt": _INTEGER | {"maximum": 0},
    "PositiveFloat": _NUMBER | {"exclusiveMinimum": 0},
    "NonNegativeFloat": _NUMBER | {"minimum": 0},
    "NegativeFloat": _NUMBER | {"exclusiveMaximum": 0},
    "NonPositiveFloat": _NUMBER | {"maximum": 0},
    "StrictBool": {"type": "boolean"},
    "conlist": {"type": "array"},
    **dict.fromkeys(("StrictInt", "conint"), _INTEGER),
    **dict.fromkeys(("StrictFloat", "FiniteFloat", "confloat"), _NUMBER),
    **dict.fromkeys(("StrictStr", "SecretStr", "EmailStr", "UUID4", "IPvAnyAddress", "constr"), _TEXT),
    **dict.fromkeys(("AnyUrl", "AnyHttpUrl", "HttpUrl"), _URL),
}
"""The schemas of pydantic's most usual types. Any other admits every value, until pydantic sees it."""

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_LENGTHS = {
    "string": {"min_length": "minLength", "max_length": "maxLength"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
}
# After any of these, a value need not look like its annotation or stand under its field's name.
_RESHAPING_NAMES = {
    *("BeforeValidator", "PlainValidator", "WrapValidator", "SkipValidation", "Json"),
    *("validator", "root_validator"),
}
_RESHAPING_SETTINGS = {"alias", "validation_alias", "alias_generator", "coerce_numbers_to_str"}
_RESHAPING_MODES = ("before", "wrap", "plain")


def is_pydantic(node: ast.expr, import_aliases: dict[str, str]) -> bool:
    """Return whether a name, or the one that is called, was imported from pydantic or from a package of its kin."""
    return scope.first_part(scope.decorator_name(node, import_aliases)) in _PACKAGES


def mentions_pydantic(node: ast.AST, import_aliases: dict[str, str]) -> bool:
    """Return whether any name in the code is pydantic's."""
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return any(is_pydantic(name, import_aliases) for name in names)


def reshapes_input(node: ast.AST) -> bool:
    """Return whether an annotation or a model declares something by which pydantic takes other input than it shows."""
    for part in ast.walk(node):
        match part:
            case ast.Name(id=name) | ast.Attribute(attr=name) if (
                name in _RESHAPING_NAMES | _RESHAPING_SETTINGS
            ):
                return True
            case ast.keyword(arg=name) | ast.Constant(value=name) if name in _RESHAPING_SETTINGS:
                return True
            case ast.keyword(arg="mode", value=ast.Constant(value=mode)) if mode in _RESHAPING_MODES:
                return True
    return False


def takes_extra_fields(model: ast.ClassDef) -> bool:
    """Return whether a model's configuration says that unknown fields are allowed or ignored."""
    configuration: list[ast.AST] = list(model.keywords)
    for statement in model.body:
        assignment = scope.simple_assignment(statement)
        is_config_class = isinstance(statement, ast.ClassDef) and statement.name == "Config"
        if is_config_class or (assignment and assignment[0] == "model_config"):
            configuration.append(statement)
    text = " ".join(map(ast.unparse, configuration))
    return "extra" in text and ("allow" in text or "ignore" in text)


def literal_keywords(call: ast.Call) -> dict[str, Json]:
    """Return those keyword arguments of a call, such as `Field(ge=1)`, whose values are literals."""
    keywords = {}
    for keyword in call.keywords:
        with suppress(ValueError):
            keywords[str(keyword.arg)] = to_json(evaluate(keyword.value))
    return keywords


def with_limits(schema: Schema, call: ast.Call) -> Schema:
    """Return the schema with the description, bounds and lengths that a call such as `Field(ge=1)` gives.

    A pattern is left to the worker, because the host must not run an author's regular expression.
    """
    keywords = literal_keywords(call)
    limited = dict(schema)
    if isinstance(keywords.get("description"), str):
        limited["description"] = keywords["description"]
    types = json_types(schema)
    names = dict(_BOUNDS) if types & {"integer", "number"} else {}
    for json_type in types & _LENGTHS.keys():
        names |= _LENGTHS[json_type]
    if "contentEncoding" not in schema:
        for keyword, name in names.items():
            if type(keywords.get(keyword)) in (int, float):
                limited[name] = keywords[keyword]
    return limited


def default_of(field: ast.Call) -> ast.expr | None:
    """Return the default that a call of `Field` gives, if it gives one other than by a factory."""
    given = [keyword.value for keyword in field.keywords if keyword.arg == "default"] + field.args
    # `...` means that there is none.
    if not given or ast.unparse(given[0]) == "...":
        return None
    return given[0]
