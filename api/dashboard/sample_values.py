"""Finds values that a function's parameters can take, for the run form and the code snippets."""

import uuid
from contextlib import suppress

from functionz.definitions.arguments import by_name
from functionz.definitions.reader import define
from functionz.errors import InvalidArguments
from functionz.records.functions import Version
from functionz.values import python_form
from functionz.values.json_form import Json, Schema, record_to_json

# By JSON type, and then by the Python types that are written as strings.
_SAMPLES_BY_TYPE: dict[str, Json] = {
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


def choices_of(schema: Schema) -> list[Json] | None:
    """Return every value that a schema allows, or None if they cannot be listed."""
    if "anyOf" in schema:
        choices: list[Json] = []
        for branch in schema["anyOf"]:
            branch_choices = choices_of(branch)
            if branch_choices is None:
                return None
            choices += branch_choices
        return choices
    if schema.get("enum"):
        return list(schema["enum"])
    if schema.get("type") == "boolean":
        return [True, False]
    if schema.get("type") == "null":
        return [None]
    return None


def sample_arguments(version: Version) -> dict[str, Json]:
    """Return the first example's arguments, or else a value of the right type for each required parameter."""
    example = next((example for example in version.examples if not example.raises), None)
    if example:
        with suppress(InvalidArguments):
            definition = define(version.code, {"name": version.name, **record_to_json(version.grants)})
            return by_name(definition, example.args, example.kwargs)
    properties = version.input_schema["properties"]
    return {name: _sample_value(properties[name]) for name in version.input_schema["required"]}


def _sample_value(schema: Schema) -> Json:
    choices = choices_of(schema)
    if choices:
        return choices[0]
    python_type = schema.get(python_form.TYPE)
    if python_type in _SAMPLES_BY_TYPE:
        return _SAMPLES_BY_TYPE[python_type]
    # Of several types, the last in the alphabet is taken. That is text, wherever text is allowed.
    json_type = max(python_form.json_types(schema) - {"null"}, default="string")
    return _SAMPLES_BY_TYPE[json_type]
