"""Fills in a function's form with arguments that are known already, and reads the form back."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace

from functionz.api.dashboard import run_form
from functionz.api.dashboard.sample_values import choices_of
from functionz.api.dashboard.visit import Form, Visit
from functionz.definitions.arguments import from_text
from functionz.records.functions import Version
from functionz.values.json_form import Json, Schema


def filled_in(visit: Visit, version: Version, known: Mapping[str, Json]) -> Visit:
    """Return the visit with the arguments in its form. Whatever the visitor has typed stays."""
    fields = _as_fields(version, known) | visit.form.fields
    return replace(visit, form=Form(fields, visit.form.files))


def read(
    form: Form, version: Version, known: Mapping[str, Json], file_parameters: Collection[str] = ()
) -> dict[str, Json]:
    """Return the form's arguments. A known one whose field is as it was shown keeps its exact value."""
    arguments: dict[str, Json] = run_form._read_arguments(version, form, set(file_parameters))
    shown = _as_fields(version, known)
    for name in arguments.keys() & known.keys():
        field_name = f"argument.{name}"
        if form[field_name] == shown.get(field_name):
            arguments[name] = known[name]
    return arguments


def _as_fields(version: Version, arguments: Mapping[str, Json]) -> dict[str, str]:
    schemas = version.input_schema["properties"]
    fields = {}
    others = {}
    for name, value in arguments.items():
        if name in schemas:
            fields[f"argument.{name}"] = _as_typed(value, schemas[name])
        else:
            others[name] = value
    if others:
        fields["more"] = json.dumps(others, ensure_ascii=False)
    return fields


def _as_typed(value: Json, schema: Schema) -> str:
    """Return what is typed into a parameter's field to give this value. A menu's options are always JSON."""
    if isinstance(value, str) and not choices_of(schema) and from_text(value, schema) == value:
        return value
    return json.dumps(value, ensure_ascii=False)
