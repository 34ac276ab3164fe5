"""A form made from a function's schema, the call that it stands for, and that call as code to copy."""

import json
import re
import shlex
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from fastapi import Response

from functionz.api.dashboard.visit import Form, Visit
from functionz.definitions.arguments import by_name, expected, from_text
from functionz.definitions.definition import define
from functionz.errors import Forbidden, FunctionzError, InvalidArguments
from functionz.records.executions import Result
from functionz.records.functions import Version
from functionz.values import python_form
from functionz.values.json_form import Json, Schema, dumps, record_to_json
from functionz.values.literals import parse_literal

_PATH_LIKE = re.compile("path|file", re.I)
_SAMPLES: dict[str, Json] = {
    "string": "text",
    "integer": 1,
    "number": 1.5,
    "boolean": True,
    "array": [],
    "object": {},
    "date": "2026-03-01",
    "datetime": "2026-03-01T08:30:00Z",
    "time": "08:30:00",
    "Decimal": "1.5",
    "Fraction": "1/2",
    "UUID": str(uuid.UUID(int=1)),
}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    hint: str
    description: str
    required: bool
    choices: list[str] | None
    """As JSON."""
    one_line: bool
    takes_file: bool
    placeholder: str


@dataclass(frozen=True, slots=True)
class Ran:
    result: Result | None = None
    error: FunctionzError | None = None


def _choices(schema: Schema) -> list[Json] | None:
    """All its values, if they are few."""
    if "anyOf" in schema:
        branches = list(map(_choices, schema["anyOf"]))
        return None if None in branches else [choice for branch in branches for choice in branch or ()]
    few: dict[str, list[Json]] = {"boolean": [True, False], "null": [None]}
    return schema.get("enum") or few.get(str(schema.get("type")))


def _typed(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _sample(version: Version) -> dict[str, Json]:
    """Its first example's arguments, or else something of the right type for each that is required."""
    properties, required = version.input_schema["properties"], version.input_schema["required"]
    for example in version.examples[:1]:
        with suppress(InvalidArguments):
            return by_name(
                define(version.code, {"name": version.name, **record_to_json(version.grants)}),
                example.args,
                example.kwargs,
            )
    types = {
        name: sorted(python_form.json_types(properties[name]) - {"null"}) or ["string"] for name in required
    }
    return {
        name: (
            _choices(properties[name])
            or [_SAMPLES.get(properties[name].get(python_form.TYPE), _SAMPLES[types[name][-1]])]
        )[0]
        for name in required
    }


def fields(version: Version) -> list[Field]:
    shown, found = _sample(version) if version.examples else {}, []
    for name, schema in version.input_schema["properties"].items():
        types, choices = python_form.json_types(schema), _choices(schema)
        is_path = schema.get(python_form.TYPE) == "Path" or bool(_PATH_LIKE.search(name))
        example = f"such as {_typed(shown[name])}" if name in shown else ""
        found.append(
            Field(
                name=name,
                hint=expected(schema) or "any value",
                description=schema.get("description", ""),
                required=name in version.input_schema["required"],
                choices=choices and [json.dumps(choice, ensure_ascii=False) for choice in choices],
                one_line=bool(types)
                and (
                    types <= {"integer", "number", "null"}
                    or schema.get(python_form.TYPE) in python_form.SCALARS
                ),
                takes_file=is_path and (not types or "string" in types),
                placeholder=f"default: {_typed(schema['default'])}" if "default" in schema else example,
            )
        )
    return found


def _arguments(version: Version, form: Form, handed: set[str]) -> dict[str, Any]:
    """An empty field is left out, unless it is required and takes text."""
    arguments = {}
    for name, schema in version.input_schema["properties"].items():
        text = form[f"argument.{name}"]
        empty_text = name in version.input_schema["required"] and "string" in python_form.json_types(schema)
        if name not in handed and (text or empty_text):
            arguments[name] = from_text(text, {} if _choices(schema) else schema)
    if form["more"].strip():
        more = None
        with suppress(ValueError):
            more = parse_literal(form["more"])
        if not isinstance(more, dict):
            raise InvalidArguments('Write the other arguments by name, as in {"width": 2}.')
        arguments = more | arguments
    return arguments


def run(visit: Visit, version: Version, preview: bool) -> Ran:
    files = {name.removeprefix("file."): file for name, file in visit.form.files}
    try:
        arguments = _arguments(version, visit.form, set(files))
        return Ran(
            visit.library.run(f"{version.name}@{version.version}", arguments, files=files, preview=preview)
        )
    except FunctionzError as error:
        return Ran(error=error)


def snippets(visit: Visit, version: Version) -> dict[str, str]:
    name, arguments = (
        version.name if version.active else f"{version.name}@{version.version}",
        _sample(version),
    )
    url = f"{str(visit.request.base_url).rstrip('/')}/api/v1/functions/{quote(name, safe='@')}/call"
    return {
        "curl": (
            f'curl -H "Authorization: Bearer $FUNCTIONZ_TOKEN" \\\n'
            f"  -d {shlex.quote(dumps({'arguments': arguments}))} \\\n  {shlex.quote(url)}"
        ),
        "Python": (
            "from functionz import Library\n\nwith Library() as lib:\n"
            f"    print(lib.call({name!r}, {arguments!r}))"
        ),
    }


def with_status(response: Response, ran: Ran) -> Response:
    """That a function failed is what its page is there to show. That the caller may not run it is a refusal."""
    if isinstance(ran.error, Forbidden):
        response.status_code = ran.error.status
    return response
