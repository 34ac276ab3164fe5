"""Describes the public surface of the installed functionz, as a list of facts about each of its parts.

Records are described by the way in which a program reaches their fields, so moving or renaming a class changes
nothing. At a release, run `python -m tests.support.surface > tests/data/released_surface.json`.
"""

import dataclasses
import inspect
import json
import pkgutil
import tempfile
import typing
from importlib import import_module

import typer.main

import functionz
from functionz import Library, errors
from functionz.api import create_app
from functionz.api.mcp.tools import BUILTIN_TOOLS
from functionz.api.routes.babyagi import create_babyagi_api
from functionz.babyagi.program_func import Program
from functionz.cli.main import app
from functionz.compat import babyagi
from functionz.definitions.options import Options
from functionz.settings import Settings

REQUIRES = "requires "
"""Begins a fact that asks something of a program. These may go, and no new one may come."""


def is_public(name):
    return not name.startswith("_")


def parameters(function):
    facts = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            facts.append("any positional")
        elif parameter.kind is parameter.VAR_KEYWORD:
            facts.append("any keyword")
        elif parameter.name != "self":
            if parameter.kind is not parameter.KEYWORD_ONLY:
                facts.append(f"{parameter.name} at {place}")
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                facts.append(f"{parameter.name} by name")
            if parameter.default is parameter.empty:
                facts.append(REQUIRES + parameter.name)
            elif isinstance(parameter.default, str | int | float | tuple | None):
                facts.append(f"{parameter.name} defaults to {parameter.default!r}")
    return facts


def record_classes():
    """Every dataclass of the package by its name, for annotations whose imports only type checkers see."""
    found = {}
    for module in pkgutil.walk_packages(functionz.__path__, "functionz."):
        if not module.name.startswith(("functionz.migrations", "functionz.packs", "functionz.__main__")):
            for name, value in vars(import_module(module.name)).items():
                if inspect.isclass(value) and dataclasses.is_dataclass(value):
                    found.setdefault(name, value)
    return found


def returned(path, annotation, records):
    """The fields of each record within an annotation, under the path that leads to it."""
    kind = typing.get_origin(annotation) or annotation
    if inspect.isclass(kind) and kind.__module__.startswith("functionz"):
        if dataclasses.is_dataclass(kind):
            yield path, [field.name for field in dataclasses.fields(kind)]
        else:
            yield path, list(filter(is_public, dir(kind)))
        for name, hint in typing.get_type_hints(kind).items():
            yield from returned(f"{path}.{name}", hint, records)
        path += "[]"
    for argument in typing.get_args(annotation):
        yield from returned(path, argument, records)


def python():
    yield "python functionz", functionz.__all__
    for name in functionz.__all__:
        if name != "FunctionzError" and callable(getattr(functionz, name)):
            yield f"python functionz.{name}()", parameters(getattr(functionz, name))
    yield "python functionz.api.create_app()", parameters(create_app)
    records = record_classes()
    for name, method in inspect.getmembers(Library, inspect.isfunction):
        if is_public(name):
            yield f"python Library.{name}()", parameters(method)
            result = typing.get_type_hints(method, localns=records | vars(inspect.getmodule(method)))[
                "return"
            ]
            if result is not typing.Self:
                yield from returned(f"result of Library.{name}", result, records)
    for name, function in vars(babyagi).items():
        if is_public(name):
            yield f"python babyagi.{name}()", parameters(function)
    for name, error in inspect.getmembers(errors, inspect.isclass):
        if issubclass(error, errors.FunctionzError):
            bases = [f"is a {base.__name__}" for base in error.__mro__[1:-3]]
            yield f"error {name}", [f"code {error.code}", f"status {error.status}", *bases]
    yield "settings", list(Settings.model_fields)
    yield "options", list(Options.model_fields)
    for name, builtin in BUILTIN_TOOLS.items():
        tool = builtin.definition
        required = [REQUIRES + parameter for parameter in tool.required]
        yield f"tool {name}", [*tool.input_schema["properties"], *required]


def commands(command, words="functionz"):
    facts = []
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for place, argument in enumerate(arguments):
        facts.append(f"argument {place}")
        if argument.required:
            facts.append(f"{REQUIRES}argument {place}")
    for option in command.params:
        if option.param_type_name == "option":
            value = "" if option.is_flag else " VALUE"
            facts += [flag + value for flag in (*option.opts, *option.secondary_opts)]
            if option.required:
                facts.append(REQUIRES + option.opts[0])
    yield f"command {words}", facts
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{words} {name}")


def schema_fields(path, schema, document, sent):
    """The fields of each object within a schema. Those that a client must send are marked."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "properties" in schema:
        required = [REQUIRES + name for name in schema.get("required", ()) if sent]
        yield path, [*schema["properties"], *required]
        for name, part in schema["properties"].items():
            yield from schema_fields(f"{path}.{name}", part, document, sent)
    for part in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            yield from schema_fields(path, part, document, sent)


def route_parameters(operation):
    facts = []
    for parameter in operation.get("parameters", ()):
        facts.append(f"{parameter['in']} {parameter['name']}")
        if parameter.get("required"):
            facts.append(REQUIRES + parameter["name"])
    return facts


def routes(library):
    document = create_app(library).openapi()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            answers = [f"answers {status}" for status in operation["responses"]]
            yield route, answers + route_parameters(operation)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from schema_fields(f"{route} body", content["schema"], document, sent=True)
            for status, response in operation["responses"].items():
                for content in response.get("content", {}).values() if status.startswith("2") else ():
                    yield from schema_fields(f"{route} {status}", content["schema"], document, sent=False)
    yield "problem document", list(document["components"]["schemas"]["Problem"]["properties"])


def babyagi_routes(library):
    """BabyAGI's routes. Their bodies and answers have no schemas, so only their parameters are described."""
    for path, methods in create_babyagi_api(library).openapi()["paths"].items():
        for method, operation in methods.items():
            facts = route_parameters(operation)
            if "requestBody" in operation:
                facts.append("takes a body")
            yield f"route {method.upper()} {path}", facts


def babyagi_func():
    """The public methods of BabyAGI's `func`. The class is read, so no library is opened."""
    for name, method in inspect.getmembers(Program, inspect.isfunction):
        if is_public(name):
            yield f"python func.{name}()", parameters(method)


def surface():
    parts = [*python(), *babyagi_func(), *commands(typer.main.get_command(app))]
    with tempfile.TemporaryDirectory() as home, Library(home, database_url="", model="none") as library:
        parts += [*routes(library), *babyagi_routes(library)]
    described = {}
    for part, facts in parts:
        described[part] = sorted({*described.get(part, ()), *facts})
    return described


def breaks(released, current):
    """Each way in which a program that was written against `released` could fail on `current`."""
    found = []
    for part, facts in released.items():
        if part not in current:
            found.append(f"{part} is gone")
            continue
        lost = [fact for fact in facts if fact not in current[part] and not fact.startswith(REQUIRES)]
        demanded = [fact for fact in current[part] if fact not in facts and fact.startswith(REQUIRES)]
        found += [f"{part} has lost: {fact}" for fact in lost]
        found += [f"{part} now {fact}" for fact in demanded]
    return found


if __name__ == "__main__":
    lines = [f"{json.dumps(part)}: {json.dumps(facts)}" for part, facts in sorted(surface().items())]
    print("{\n" + ",\n".join(lines) + "\n}")
