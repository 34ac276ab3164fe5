"""Functions and executions in the shapes that BabyAGI gives them."""

import ast
import datetime as dt
from collections.abc import Mapping

from functionz.babyagi.builtin_names import ON_REGISTRATION
from functionz.babyagi.translation import parts_of
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.definition import Definition, top_functions
from functionz.definitions.source_text import parse
from functionz.records.executions import Execution
from functionz.records.statuses import UNFINISHED, ExecutionStatus
from functionz.sandbox.worker.builtin_errors import what_was_raised
from functionz.store.versions import StoredVersion
from functionz.values.ids import microsecond_of
from functionz.values.json_form import Json


def declared_of(definition: Definition) -> Declared:
    """As it is now, which for a function that never saw BabyAGI is read from its options."""
    own = {"imports": list(definition.imports), "dependencies": [d.name for d in definition.dependencies]}
    then = Declared.read(definition.babyagi or own)
    described = {"description": definition.description} if definition.description else {}
    triggers = [
        trigger.source if trigger.kind == "after" else ON_REGISTRATION
        for trigger in definition.triggers
        if trigger.kind == "after" or (trigger.kind == "on" and definition.babyagi)
    ]
    return Declared(
        then.metadata | described, then.imports, then.dependencies, triggers, then.key_dependencies
    )


def _parameters(definition: Definition) -> tuple[list[Json], list[Json]]:
    if definition.remote:
        return [{"name": parameter.name, "type": "Any"} for parameter in definition.parameters], []
    entry = top_functions(parse(definition.source))[definition.entry]
    taken = [(a.arg, ast.unparse(a.annotation) if a.annotation else "Any") for a in entry.args.args]
    match next((node for node in ast.walk(entry) if isinstance(node, ast.Return)), None):
        case None:
            given = []
        case ast.Return(ast.Dict(keys)):
            given = [
                (k.value, "Any") for k in keys if isinstance(k, ast.Constant) and isinstance(k.value, str)
            ]
        case ast.Return(ast.Constant(str())):
            given = [("output", "str")]
        case _:
            given = [("output", "Any")]
    return [{"name": n, "type": t} for n, t in taken], [{"name": n, "type": t} for n, t in given]


def function_of(version: StoredVersion) -> dict[str, Json]:
    declared, (inputs, outputs) = declared_of(version.definition), _parameters(version.definition)
    return {
        "name": version.name,
        "version": version.number,
        "code": parts_of(version.definition.source)[1],
        "metadata": declared.metadata,
        "dependencies": declared.dependencies,
        "imports": declared.modules,
        "created_date": version.created_at.astimezone(dt.UTC).replace(tzinfo=None).isoformat(),
        "input_parameters": inputs,
        "output_parameters": outputs,
        "triggers": declared.triggers,
    }


def version_of(version: StoredVersion) -> dict[str, Json]:
    shared = {key: value for key, value in function_of(version).items() if key not in ("name", "imports")}
    return shared | {"is_active": version.active}


def text_of(function: Mapping[str, Json]) -> str:
    fields = ("version", "created_date", "metadata", "dependencies", "triggers")
    lines = [f"Function: {function['name']}"]
    lines += [f"  {field.replace('_', ' ').title()}: {function[field]}" for field in fields]
    for side in ("input", "output"):
        lines.append(f"  {side.title()} Parameters:")
        lines += [f"    - {item['name']} ({item['type']})" for item in function[f"{side}_parameters"]]
    return "\n".join([*lines, "  Code:", function["code"], "---"])


def log_of(run: Execution, definition: Definition | None) -> dict[str, Json]:
    kind = (
        "success"
        if run.status == ExecutionStatus.SUCCEEDED
        else "started"
        if run.status in UNFINISHED
        else "error"
    )
    name, said = what_was_raised(run.error or run.status)
    messages = {"success": "successful.", "started": "started.", "error": f"failed. Error: {said or name}"}
    schemas = definition.input_schema["properties"] if definition and run.arguments is not None else {}
    defaults = {name: schema["default"] for name, schema in schemas.items() if "default" in schema}
    parent = run.parent_id or run.triggered_by
    return {
        "id": microsecond_of(run.id),
        "function_name": run.function,
        "message": f"Execution {messages[kind]}",
        "timestamp": run.started_at.astimezone().replace(tzinfo=None).isoformat(),
        "params": defaults | run.arguments if defaults else run.arguments,
        "output": run.result,
        "time_spent": (run.duration_ms or 0) / 1000,
        "parent_log_id": parent and microsecond_of(parent),
        "triggered_by_log_id": run.triggered_by and microsecond_of(run.triggered_by),
        "log_type": kind,
    }
