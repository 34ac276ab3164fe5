"""Converts versions and executions to the dictionaries that BabyAGI returns for functions and logs."""

import ast
import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

from functionz.babyagi.builtin_names import REGISTRATION_HOOK
from functionz.babyagi.translation import split_source
from functionz.definitions import scope
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.definition import Definition
from functionz.definitions.reader import top_functions
from functionz.definitions.source_text import parse
from functionz.records.executions import Execution
from functionz.records.statuses import UNFINISHED, ExecutionStatus
from functionz.sandbox.worker.builtin_errors import split_failure_message
from functionz.store.versions import StoredVersion
from functionz.values.ids import microsecond_of
from functionz.values.json_form import Document, Json

# Functions


def declared_of(definition: Definition) -> Declared:
    """Return what a function declares, with its description and triggers as its options have them.

    A function that did not come from BabyAGI declares its imports and its dependencies.
    """
    if definition.babyagi:
        declared = Declared.read(definition.babyagi)
    else:
        dependencies = [dependency.name for dependency in definition.dependencies]
        declared = Declared.read({"imports": list(definition.imports), "dependencies": dependencies})

    metadata = dict(declared.metadata)
    if definition.description:
        metadata["description"] = definition.description

    triggers = []
    for trigger in definition.triggers:
        if trigger.kind == "after":
            triggers.append(trigger.source)
        elif trigger.kind == "on" and definition.babyagi:
            triggers.append(REGISTRATION_HOOK)
    return replace(declared, metadata=metadata, triggers=triggers)


def function_of(version: StoredVersion) -> Document:
    """Return a version as `get_function` gives it."""
    declared = declared_of(version.definition)
    input_parameters, output_parameters = _parameters_of(version.definition)
    _, code = split_source(version.definition.source)
    return {
        "name": version.name,
        "version": version.number,
        "code": code,
        "metadata": declared.metadata,
        "dependencies": declared.dependencies,
        "imports": declared.modules,
        "created_date": version.created_at.astimezone(dt.UTC).replace(tzinfo=None).isoformat(),
        "input_parameters": input_parameters,
        "output_parameters": output_parameters,
        "triggers": declared.triggers,
    }


def version_of(version: StoredVersion) -> Document:
    """Return a version as `get_function_versions` lists it."""
    shape = function_of(version)
    del shape["name"]
    del shape["imports"]
    shape["is_active"] = version.active
    return shape


def imports_of(versions: Iterable[StoredVersion]) -> list[Document]:
    """Return the imports that the versions declare, with each module once."""
    imports_by_name = {}
    for version in versions:
        for declared_import in declared_of(version.definition).imports:
            imports_by_name[declared_import["name"]] = {**declared_import, "source": "external"}
    return list(imports_by_name.values())


def text_of(function: Document) -> str:
    """Return the text that `display` shows for a result of `function_of`."""
    lines = [
        f"Function: {function['name']}",
        f"  Version: {function['version']}",
        f"  Created Date: {function['created_date']}",
        f"  Metadata: {function['metadata']}",
        f"  Dependencies: {function['dependencies']}",
        f"  Triggers: {function['triggers']}",
        "  Input Parameters:",
        *_parameter_lines(function["input_parameters"]),
        "  Output Parameters:",
        *_parameter_lines(function["output_parameters"]),
        "  Code:",
        function["code"],
        "---",
    ]
    return "\n".join(lines)


def _parameter_lines(parameters: list[Document]) -> list[str]:
    return [f"    - {parameter['name']} ({parameter['type']})" for parameter in parameters]


def _parameters_of(definition: Definition) -> tuple[list[Document], list[Document]]:
    """Return the input parameters and the output parameters."""
    if definition.remote:
        return [_parameter(parameter.name) for parameter in definition.parameters], []
    function = top_functions(parse(definition.source))[definition.entry]
    return _input_parameters(function), _output_parameters(function)


def _input_parameters(function: scope.Function) -> list[Document]:
    parameters = []
    for argument in function.args.args:
        type_name = ast.unparse(argument.annotation) if argument.annotation else "Any"
        parameters.append(_parameter(argument.arg, type_name))
    return parameters


def _output_parameters(function: scope.Function) -> list[Document]:
    """Guess the outputs from the first `return` that is found, as BabyAGI does."""
    first_return = next((node for node in ast.walk(function) if isinstance(node, ast.Return)), None)
    match first_return:
        case None:
            return []
        case ast.Return(ast.Dict(keys)):
            constants = [key.value for key in keys if isinstance(key, ast.Constant)]
            return [_parameter(name) for name in constants if isinstance(name, str)]
        case ast.Return(ast.Constant(str())):
            return [_parameter("output", "str")]
        case _:
            return [_parameter("output")]


def _parameter(name: str, type_name: str = "Any") -> Document:
    return {"name": name, "type": type_name}


# Logs


def log_of(record: Execution, definition: Definition | None) -> Document:
    """Return an execution as `get_logs` lists it. `definition` is that of the version that ran, if it is known."""
    log_type, message = _log_type_and_message(record)
    return {
        "id": microsecond_of(record.id),
        "function_name": record.function,
        "message": message,
        "timestamp": record.started_at.astimezone().replace(tzinfo=None).isoformat(),
        "params": _arguments_with_defaults(record.arguments, definition),
        "output": record.result,
        "time_spent": (record.duration_ms or 0) / 1000,
        "parent_log_id": _log_id(record.parent_id or record.triggered_by),
        "triggered_by_log_id": _log_id(record.triggered_by),
        "log_type": log_type,
    }


def _log_type_and_message(record: Execution) -> tuple[str, str]:
    if record.status == ExecutionStatus.SUCCEEDED:
        return "success", "Execution successful."
    if record.status in UNFINISHED:
        return "started", "Execution started."
    exception_name, text = split_failure_message(record.error or record.status)
    return "error", f"Execution failed. Error: {text or exception_name}"


def _arguments_with_defaults(arguments: Json, definition: Definition | None) -> Json:
    if definition is None or not isinstance(arguments, dict):
        return arguments
    schemas = definition.input_schema["properties"]
    defaults: dict[str, Json] = {
        name: schema["default"] for name, schema in schemas.items() if "default" in schema
    }
    return defaults | arguments


def _log_id(execution_id: str | None) -> int | None:
    return microsecond_of(execution_id) if execution_id else None
