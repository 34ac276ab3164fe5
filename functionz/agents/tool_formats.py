"""A function as a plain callable with a signature, type hints and a docstring, as agent frameworks want one."""

import functools
import keyword
import re
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from functionz.agents.tool_schemas import FORMATS, description, schema_of, tool_name
from functionz.definitions.definition import Definition
from functionz.errors import InvalidArguments
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.json_form import Json, Schema, dumps
from functionz.values.literals import parse_literal
from functionz.values.portable_schemas import portable, python_type
from functionz.values.sizes import check_json_text


def _aliases(names: list[str]) -> dict[str, str]:
    """A remote tool's parameter may be any text, and smolagents puts a `self` of its own first."""
    aliases: dict[str, str] = {}
    for name in names:
        alias = name if name.isidentifier() else "p_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while keyword.iskeyword(alias) or alias in ("self", *aliases) or (alias != name and alias in names):
            alias += "_"
        aliases[alias] = name
    return aliases


def _explained(name: str, schema: Schema) -> str:
    text = " ".join((schema.get("description") or f"The {name.replace('_', ' ')}.").split())
    # A hint of `dict` or `str` would not say which fields or which form.
    shape = {key: value for key, value in schema.items() if key != "description"}
    return (
        f"{text} Its schema is {dumps(shape)}" if re.search('"(properties|format)":', dumps(shape)) else text
    )


def callable_of(definition: Definition, call: Callable[[str, dict[str, Any]], Json]) -> Callable[..., Json]:
    schemas = portable(definition.input_schema)["properties"]
    aliases, parameters = _aliases(list(schemas)), list[Parameter]()
    # A default that is no literal is known only in the sandbox. None stands for it.
    computed = {
        name for name in schemas if name not in definition.required and "default" not in schemas[name]
    }
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for alias, name in aliases.items():
        schema = {"anyOf": [schemas[name], {"type": "null"}]} if name in computed else schemas[name]
        default = Parameter.empty if name in definition.required else schemas[name].get("default")
        if default is Parameter.empty and parameters and parameters[-1].default is not Parameter.empty:
            kind = Parameter.KEYWORD_ONLY
        parameters.append(Parameter(alias, kind, default=default, annotation=python_type(schema)))
    returned = portable(definition.output_schema)
    signature = Signature(parameters, return_annotation=Any if "anyOf" in returned else python_type(returned))

    def tool(*args: Any, **kwargs: Any) -> Json:
        declared = {alias: kwargs.pop(alias) for alias in aliases if alias in kwargs}
        bound = {aliases[k]: v for k, v in signature.bind_partial(*args, **declared).arguments.items()}
        given = {name: value for name, value in bound.items() if value is not None or name not in computed}
        return call(definition.name, given | kwargs)

    lines = "".join(f"\n    {alias}: {_explained(name, schemas[name])}" for alias, name in aliases.items())
    tool.__name__ = tool.__qualname__ = tool_name(definition.name)
    tool.__doc__ = description(definition) + (f"\n\nArgs:{lines}" if lines else "")
    tool.__annotations__ = {p.name: p.annotation for p in parameters} | {
        "return": signature.return_annotation
    }
    vars(tool)["__signature__"] = signature
    return tool


# What `Library.tools` gives, and what a model sends back for one.


def shaper(format: str, call: Callable[[str, dict[str, Any]], Json]) -> Callable[[Definition], Any]:
    inputs.choice(format, (*FORMATS, "python"), "format of tools")
    if format == "python":
        return functools.partial(callable_of, call=call)
    return functools.partial(schema_of, format=format)


def arguments_in(given: Any) -> Any:
    """OpenAI sends them as JSON text, which for a tool without parameters may be empty."""
    if not isinstance(given, str):
        return given
    check_json_text(given, "The text of the arguments")
    try:
        return parse_literal(given.strip() or "{}")
    except ValueError as error:
        raise InvalidArguments(f"The arguments are not JSON ({error}): {brief(given, 200)}.") from None
