"""Runs a recorded call again, and says what differs."""

import json

from functionz.access.callers import Caller
from functionz.access.visibility import sees_version, shown_execution
from functionz.audit.provenance import host_execution
from functionz.catalog.dependencies import Rerun
from functionz.catalog.history import History
from functionz.definitions.names import Reference
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import Conflict, ExecutionError, InvalidArguments, NotApproved
from functionz.records.audit import Replay
from functionz.records.executions import Execution
from functionz.store import executions, versions
from functionz.store.database import Database
from functionz.values.calls import Call
from functionz.values.examples import is_same_result
from functionz.values.json_form import Json, dumps
from functionz.versions.diffs import unified


def replay(
    database: Database,
    engine: Engine,
    history: History,
    caller: Caller,
    execution_id: str,
    today: bool,
    yes: bool,
) -> Replay:
    """Run an execution's call again, and compare the two.

    The versions that ran then are used or, with `today`, the active ones. Only with `yes` do they get their grants.
    Raises Conflict if the record does not hold all that a replay needs.
    """
    original = history.execution(caller, execution_id)
    obstacle = _obstacle_to_replay(original)
    if obstacle:
        raise Conflict(f"Execution {original.id} cannot be replayed: {obstacle}.")

    with database.snapshot() as connection:
        # Read again, because the caller's view of the record leaves out hidden dependencies.
        host = host_execution(connection, executions.get(connection, original.id))
        active = versions.find(connection, Reference(original.function))
    original_dependencies = host.dependencies or []
    if not today:
        pins = tuple(Reference.parse(label) for label in original_dependencies)
        target = Rerun(Reference(original.function, original.version), pins)
    elif active:
        target = Rerun(active.reference)
    else:
        raise NotApproved(f"{original.function} has no active version today.")

    mode = Mode.REPLAY_WITH_GRANTS if yes else Mode.REPLAY
    repeat = _run_again(database, engine, caller, original, target, mode)
    return _compare(caller, original, repeat, original_dependencies)


def recorded_replay(database: Database, history: History, caller: Caller, replay_id: str) -> Replay:
    """Return again what an earlier replay found, without running anything. Raises NotFound for any other execution."""
    repeat = history.execution(caller, replay_id)
    original = history.execution(caller, repeat.replay_of or "")
    with database.snapshot() as connection:
        host = host_execution(connection, executions.get(connection, original.id))
    return _compare(caller, original, repeat, host.dependencies or [])


def _compare(
    caller: Caller, original: Execution, repeat: Execution, original_dependencies: list[str]
) -> Replay:
    is_same = original.status == repeat.status and is_same_result(_outcome(original), _outcome(repeat))
    diff = _diff(original, repeat)
    visible_dependencies = [label for label in original_dependencies if sees_version(caller, label)]
    changes = _changes(original, repeat, visible_dependencies)
    return Replay(original=original, execution=repeat, same=is_same, diff=diff, changes=changes)


def _obstacle_to_replay(record: Execution) -> str | None:
    if record.finished_at is None:
        return "it has not ended"
    if record.payloads != "kept":
        return f"its payloads were {record.payloads}"
    if not record.content_hash or record.arguments is None:
        return "it was refused before any code was chosen"
    if record.version is None:
        return "it tested code that was not stored"
    if record.files_in:
        return "it was handed a file, which was not kept"
    return None


def _run_again(
    database: Database, engine: Engine, caller: Caller, original: Execution, target: Rerun, mode: Mode
) -> Execution:
    """Run the call, and return its record with the outcome that the caller got.

    The outcome is not taken from the record, because a version that keeps no payloads leaves none there.
    """

    def read_record(execution_id: str) -> Execution:
        with database.connect() as connection:
            return shown_execution(caller, executions.get(connection, execution_id))

    try:
        call = Call(original.arguments, headers=original.headers or {})
        result = engine.run(caller, target, call, RunOptions(mode, replay_of=original.id))
    except (ExecutionError, InvalidArguments) as error:
        record = read_record(str(error.execution_id))
        record.error = str(error)
        return record
    record = read_record(result.execution_id)
    record.result = result.result
    record.output = result.output
    return record


def _label(execution: Execution) -> str:
    return f"{execution.function}@{execution.version}"


def _outcome(execution: Execution) -> Json:
    """Return the error or else the result. An error names its version, whose number is no difference."""
    if execution.error:
        return execution.error.replace(_label(execution), execution.function)
    return execution.result


def _diff(original: Execution, repeat: Execution) -> str:
    old_text = _text_to_compare(original)
    new_text = _text_to_compare(repeat)
    return unified(old_text, new_text, f"{_label(original)}, then", f"{_label(repeat)}, now")


def _text_to_compare(execution: Execution) -> str:
    if execution.error:
        outcome = _outcome(execution)
    else:
        outcome = json.dumps(execution.result, indent=2, ensure_ascii=False, sort_keys=True)
    text = f"{execution.status}\n{outcome}"
    if execution.output and not execution.reported_by_worker:
        text += f"\nPrinted:\n{execution.output}"
    return text


def _changes(original: Execution, repeat: Execution, original_dependencies: list[str]) -> list[str]:
    """Return a sentence for each thing that was different about the repeat."""
    old_versions = _versions_used(original, original_dependencies)
    new_versions = _versions_used(repeat, repeat.dependencies or [])
    changes = []
    for name, new_version in new_versions.items():
        if old_versions.get(name) != new_version:
            changes.append(f"{name} was {old_versions.get(name, 'not used')}, and is {new_version}.")

    arguments = dumps(original.arguments)
    is_masked = "[secret " in arguments
    is_shortened = original.reported_by_worker and ", not recorded>" in arguments
    if is_masked or is_shortened:
        changes.append("The record's arguments are masked or shortened, and were passed as they stand.")
    return changes


def _versions_used(execution: Execution, dependencies: list[str]) -> dict[str, str]:
    """Return the version of each function and package that an execution used, and of Python, by name."""
    used = {}
    for label in (_label(execution), *dependencies):
        name, _, number = label.partition("@")
        used[name] = f"version {number}"
    return used | (execution.environment or {})
