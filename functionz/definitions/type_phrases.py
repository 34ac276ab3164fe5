"""Says in words what kind of value a schema takes."""

from functionz.values import python_form
from functionz.values.display import shorten
from functionz.values.json_form import Schema

# How a message speaks of a type. One that is not listed is called "a" and its name.
_JSON_TYPE_PHRASES = {"integer": "an integer", "array": "a list", "object": "a dictionary", "null": "null"}
PYTHON_TYPE_PHRASES = {
    "datetime": "a date and time such as 2026-03-01T08:30:00Z",
    "date": "a date such as 2026-03-01",
    "time": "a time such as 08:30:00",
    "timedelta": "a number of seconds",
    "bytes": "base64 text",
}


def describe_expected(schema: Schema) -> str:
    """Say in words what a schema takes, as in "an integer or null"."""
    if "anyOf" in schema:
        return " or ".join(map(describe_expected, schema["anyOf"]))
    if "enum" in schema:
        choices = ", ".join(map(repr, schema["enum"]))
        return f"one of {shorten(choices, 200)}"
    python_type = schema.get(python_form.TYPE)
    if python_type in PYTHON_TYPE_PHRASES:
        return PYTHON_TYPE_PHRASES[python_type]
    json_types = sorted(python_form.json_types(schema))
    return " or ".join(_JSON_TYPE_PHRASES.get(name, f"a {name}") for name in json_types)
