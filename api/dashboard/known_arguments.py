"""Fills in a function's form with arguments that are known already, and reads the form back."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from functionz.api.dashboard import run_form
from functionz.api.dashboard.visit import Form, Visit
from functionz.records.functions import Version
from functionz.values.json_form import Json


def filled_in(visit: Visit, version: Version, known: Mapping[str, Json]) -> Visit:
    """Return the visit with the arguments in its form. Whatever the visitor has typed stays."""
    fields = run_form.as_fields(version, known) | visit.form.fields
    return replace(visit, form=Form(fields, visit.form.files))


def read(
    form: Form, version: Version, known: Mapping[str, Json], file_parameters: Collection[str] = ()
) -> dict[str, Json]:
    """Return the form's arguments. A known one whose field is as it was shown keeps its exact value."""
    arguments: dict[str, Json] = run_form.read_arguments(version, form, set(file_parameters))
    shown = run_form.as_fields(version, known)
    for name in arguments.keys() & known.keys():
        field_name = f"argument.{name}"
        if form[field_name] == shown.get(field_name):
            arguments[name] = known[name]
    return arguments
