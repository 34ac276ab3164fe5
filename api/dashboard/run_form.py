"""Makes a form from a function's schema, and runs the call that a filled-in form stands for."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import Response

from functionz.api.dashboard.form_files import all_uploads
from functionz.api.dashboard.sample_values import choices_of, sample_arguments
from functionz.api.dashboard.template_filters import version_label
from functionz.api.dashboard.visit import Form, Visit
from functionz.definitions.arguments import from_text
from functionz.definitions.type_phrases import describe_expected
from functionz.errors import Forbidden, FunctionzError, InvalidArguments, NotFound
from functionz.library import Library
from functionz.records.executions import Execution, Result
from functionz.records.functions import Version
from functionz.records.statuses import ExecutionStatus
from functionz.values import python_form
from functionz.values.calls import Upload
from functionz.values.json_form import Json, Schema, dumps
from functionz.values.literals import parse_literal

_PATH_LIKE_NAME = re.compile("path|file", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Field:
    """The form's field for one parameter."""

    name: str
    hint: str
    """The kind of value that is expected, in words."""
    description: str
    is_required: bool
    choices: list[str] | None
    """The options of a menu, as JSON, if the values can be listed."""
    is_one_line: bool
    takes_file: bool
    placeholder: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call from the form ended: with a result, or with an error."""

    result: Result | None = None
    error: FunctionzError | None = None
    record: Execution | None = None
    """In place of the error, when a call that has no result is shown from its record."""


def fields(version: Version) -> list[Field]:
    """Return a field for each of a version's parameters."""
    example_arguments = sample_arguments(version) if version.examples else {}
    form_fields = []
    for name, schema in version.input_schema["properties"].items():
        field = Field(
            name=name,
            hint=describe_expected(schema) or "any value",
            description=schema.get("description", ""),
            is_required=name in version.input_schema["required"],
            choices=_menu_options(schema),
            is_one_line=_fits_one_line(schema),
            takes_file=_takes_file(name, schema),
            placeholder=_placeholder(name, schema, example_arguments),
        )
        form_fields.append(field)
    return form_fields


def _menu_options(schema: Schema) -> list[str] | None:
    choices = choices_of(schema)
    if choices is None:
        return None
    return [json.dumps(choice, ensure_ascii=False) for choice in choices]


def _fits_one_line(schema: Schema) -> bool:
    json_types = python_form.json_types(schema)
    if not json_types:
        return False
    return json_types <= {"integer", "number", "null"} or schema.get(python_form.TYPE) in python_form.SCALARS


def _takes_file(name: str, schema: Schema) -> bool:
    json_types = python_form.json_types(schema)
    accepts_text = not json_types or "string" in json_types
    is_path = schema.get(python_form.TYPE) == "Path" or bool(_PATH_LIKE_NAME.search(name))
    return is_path and accepts_text


def _placeholder(name: str, schema: Schema, example_arguments: dict[str, Json]) -> str:
    if "default" in schema:
        return f"default: {_as_typed(schema['default'])}"
    if name in example_arguments:
        return f"such as {_as_typed(example_arguments[name])}"
    return ""


def _as_typed(value: Json) -> str:
    """Return a value as it would be typed into a field: text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def run(visit: Visit, version: Version, preview: bool) -> Outcome:
    """Call a version with the arguments and files of the visitor's form. An error is returned, not raised."""
    try:
        arguments, files = read_call(version, visit.form)
        key = idempotency_key(visit.form)
        result = visit.library.run(
            version_label(version), arguments, files=files, preview=preview, idempotency_key=key
        )
    except FunctionzError as error:
        return Outcome(error=error)
    return Outcome(result=result)


def idempotency_key(form: Form) -> str | None:
    """Return a key that is the same only when a page sends the same form again, as a reload or a second click does."""
    if not form["key"]:
        return None
    digest = hashlib.sha256(dumps(form.fields).encode())
    for _, (_, data) in form.files:
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()


def id_to_show(library: Library, outcome: Outcome) -> str | None:
    """Return the execution from whose record `recorded` can show the outcome again, if there is one."""
    ending = outcome.result or outcome.error
    execution_id = ending.execution_id if ending else None
    if execution_id is None or isinstance(outcome.error, Forbidden):
        return None
    record = library.get_execution(execution_id)
    is_whole = record.payloads == "kept" and record.status != ExecutionStatus.REFUSED
    return execution_id if is_whole else None


def recorded(library: Library, version: Version, execution_id: str) -> tuple[Form, Outcome]:
    """Return the form as it was filled in for an execution of a version, and how that ended."""
    record = library.get_execution(execution_id)
    if (record.function, record.version) != (version.name, version.version):
        raise NotFound(f"That is no execution of {version_label(version)}.")
    if record.status == ExecutionStatus.SUCCEEDED:
        is_approved = record.kind == "call"
        result = Result(record.id, record.version, record.result, record.output, is_approved, record.files)
        return _form_of(version, record), Outcome(result=result)
    return _form_of(version, record), Outcome(record=record)


def _form_of(version: Version, record: Execution) -> Form:
    arguments = dict(record.arguments) if isinstance(record.arguments, dict) else {}
    files = []
    for name, schema in version.input_schema["properties"].items():
        if arguments.get(name) in (record.files_in or ()) and _takes_file(name, schema):
            # Only a file's name is on record.
            files.append((f"file.{name}", (str(arguments.pop(name)), b"")))
    return Form(as_fields(version, arguments), files)


def as_fields(version: Version, arguments: Mapping[str, Json]) -> dict[str, str]:
    """Return what is typed into the form's fields to give these arguments."""
    schemas = version.input_schema["properties"]
    typed = {}
    others = {}
    for name, value in arguments.items():
        if name in schemas:
            typed[f"argument.{name}"] = _field_text(value, schemas[name])
        else:
            others[name] = value
    if others:
        typed["more"] = json.dumps(others, ensure_ascii=False)
    return typed


def _field_text(value: Json, schema: Schema) -> str:
    """Text needs no quotes if it would be read back as it is. A menu's options are always JSON."""
    with suppress(InvalidArguments):
        if isinstance(value, str) and not choices_of(schema) and from_text(value, schema) == value:
            return value
    return json.dumps(value, ensure_ascii=False)


def read_call(version: Version, form: Form) -> tuple[dict[str, Any], dict[str, Upload]]:
    """Return the form's arguments, and its files by parameter. Raises InvalidArguments."""
    files = {field_name.removeprefix("file."): file for field_name, file in all_uploads(form)}
    return read_arguments(version, form, file_parameters=set(files)), files


def read_arguments(version: Version, form: Form, file_parameters: set[str]) -> dict[str, Any]:
    """Return the form's arguments. An empty field is left out, unless it is required and takes text."""
    arguments = {}
    for name, schema in version.input_schema["properties"].items():
        if name in file_parameters:
            continue
        text = form[f"argument.{name}"]
        is_required = name in version.input_schema["required"]
        is_required_text = is_required and "string" in python_form.json_types(schema)
        if text or is_required_text:
            # A menu's options are JSON, even those that are strings. The empty schema has them parsed.
            parsing_schema = {} if choices_of(schema) else schema
            arguments[name] = from_text(text, parsing_schema)
    return _other_arguments(form["more"]) | arguments


def _other_arguments(text: str) -> dict[str, Any]:
    """Parse the field that holds the arguments for `**kwargs`."""
    if not text.strip():
        return {}
    with suppress(ValueError):
        arguments = parse_literal(text)
        if isinstance(arguments, dict):
            return arguments
    raise InvalidArguments('Write the other arguments by name, as in {"width": 2}.')


def with_refusal_status(response: Response, outcome: Outcome) -> Response:
    """Give a page the status 403 if the visitor may not run the function.

    Any other failure leaves the status as it is, since that is what the page is there to show.
    """
    if isinstance(outcome.error, Forbidden):
        response.status_code = outcome.error.status
    return response
