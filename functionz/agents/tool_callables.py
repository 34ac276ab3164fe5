"""Wraps a function as a plain callable with a signature, type hints and a docstring, for agent frameworks."""

import keyword
import re
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from functionz.agents.tool_schemas import tool_description, tool_name
from functionz.definitions.definition import Definition
from functionz.values.json_form import Json, Schema, dumps
from functionz.values.portable_schemas import portable, python_type

CallFunction = Callable[[str, dict[str, Any]], Json]
"""Runs a function of the library, given its name and its arguments by name."""


def callable_of(definition: Definition, call: CallFunction) -> Callable[..., Json]:
    """Return a Python function that looks like the library's function, and runs it through `call`."""
    schemas = portable(definition.input_schema)["properties"]
    names_by_alias = _names_by_alias(list(schemas))
    signature = _signature(definition, schemas, names_by_alias)
    computed = {name for name in schemas if _has_computed_default(definition, name, schemas[name])}

    def tool(*args: Any, **kwargs: Any) -> Json:
        declared = {alias: kwargs.pop(alias) for alias in names_by_alias if alias in kwargs}
        bound = signature.bind_partial(*args, **declared)
        arguments = {}
        for alias, value in bound.arguments.items():
            name = names_by_alias[alias]
            if value is not None or name not in computed:
                arguments[name] = value
        # The keywords that remain are no declared parameters. The function takes or refuses them.
        return call(definition.name, arguments | kwargs)

    annotations = {alias: parameter.annotation for alias, parameter in signature.parameters.items()}
    annotations["return"] = signature.return_annotation
    tool.__name__ = tool_name(definition.name)
    tool.__qualname__ = tool.__name__
    tool.__doc__ = _docstring(definition, schemas, names_by_alias)
    tool.__annotations__ = annotations
    vars(tool)["__signature__"] = signature
    return tool


def _names_by_alias(names: list[str]) -> dict[str, str]:
    """Choose for each parameter an alias that a Python signature can hold. For most, that is its own name.

    A remote tool's parameter may be any text, and smolagents puts a `self` of its own first.
    """
    names_by_alias: dict[str, str] = {}
    for name in names:
        if name.isidentifier():
            alias = name
        else:
            alias = "p_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        other_names = [other for other in names if other != name]
        while keyword.iskeyword(alias) or alias == "self" or alias in names_by_alias or alias in other_names:
            alias += "_"
        names_by_alias[alias] = name
    return names_by_alias


def _has_computed_default(definition: Definition, name: str, schema: Schema) -> bool:
    """Whether a parameter's default is no literal, and so is known only in the sandbox. None stands for it."""
    return name not in definition.required and "default" not in schema


def _signature(
    definition: Definition, schemas: dict[str, Schema], names_by_alias: dict[str, str]
) -> Signature:
    parameters = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    follows_a_default = False
    for alias, name in names_by_alias.items():
        schema = schemas[name]
        default: object
        if name in definition.required:
            default = Parameter.empty
            # Python allows a required parameter after an optional one only as a keyword.
            if follows_a_default:
                kind = Parameter.KEYWORD_ONLY
        else:
            default = schema.get("default")
            follows_a_default = True
        if _has_computed_default(definition, name, schema):
            schema = {"anyOf": [schema, {"type": "null"}]}
        parameters.append(Parameter(alias, kind, default=default, annotation=python_type(schema)))

    result_schema = portable(definition.output_schema)
    return_type = Any if "anyOf" in result_schema else python_type(result_schema)
    return Signature(parameters, return_annotation=return_type)


def _docstring(definition: Definition, schemas: dict[str, Schema], names_by_alias: dict[str, str]) -> str:
    lines = [tool_description(definition)]
    if names_by_alias:
        lines += ["", "Args:"]
    for alias, name in names_by_alias.items():
        lines.append(f"    {alias}: {_parameter_description(name, schemas[name])}")
    return "\n".join(lines)


def _parameter_description(name: str, schema: Schema) -> str:
    description = schema.get("description") or f"The {name.replace('_', ' ')}."
    description = " ".join(description.split())
    # A hint of `dict` or `str` would not say which fields or which format.
    schema_text = dumps({key: value for key, value in schema.items() if key != "description"})
    if re.search('"(properties|format)":', schema_text):
        return f"{description} Its schema is {schema_text}"
    return description
