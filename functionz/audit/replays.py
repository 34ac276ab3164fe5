"""Runs a recorded call again, and says what differs."""

import json

from functionz.access.callers import Caller
from functionz.access.visibility import sees_version, shown_execution
from functionz.audit.provenance import hosting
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
from functionz.values.examples import same
from functionz.values.json_form import Json, dumps
from functionz.versions.diffs import unified


def _check(record: Execution) -> None:
    faults = {
        "it has not ended": record.finished_at is None,
        f"its payloads were {record.payloads}": record.payloads != "kept",
        "it was refused before any code was chosen": not record.content_hash or record.arguments is None,
        "it tested code that was not stored": record.version is None,
        "it was handed a file, which was not kept": bool(record.files_in),
    }
    if fault := next((fault for fault, holds in faults.items() if holds), None):
        raise Conflict(f"Execution {record.id} cannot be replayed: {fault}.")


def replay(
    database: Database, engine: Engine, history: History, caller: Caller, key: str, today: bool, yes: bool
) -> Replay:
    original = history.execution(caller, key)
    _check(original)
    with database.snapshot() as connection:
        # Read again, because the caller's view of the record leaves out hidden dependencies.
        then = hosting(connection, executions.get(connection, original.id)).dependencies or []
        active = versions.find(connection, Reference(original.function))
    if today and not active:
        raise NotApproved(f"{original.function} has no active version today.")
    target = (
        Rerun(active.reference)
        if today and active
        else Rerun(Reference(original.function, original.version), tuple(map(Reference.parse, then)))
    )
    try:
        context = RunOptions(Mode.REPLAY_WITH_GRANTS if yes else Mode.REPLAY, replay_of=original.id)
        ran = engine.run(caller, target, Call(original.arguments), context)
        again_id, seen = ran.execution_id, {"result": ran.result, "output": ran.output}
    except (ExecutionError, InvalidArguments) as error:
        again_id, seen = str(error.execution_id), {"error": str(error)}
    with database.connect() as connection:
        again = shown_execution(caller, executions.get(connection, again_id))
    # A version that keeps no payloads has left none in the record.
    for name, value in seen.items():
        setattr(again, name, value)
    agree = original.status == again.status and same(_outcome(original), _outcome(again))
    lines = (_lines(original), _lines(again))
    diff = unified(
        *lines, f"{original.function}@{original.version}, then", f"{again.function}@{again.version}, now"
    )
    visible = [label for label in then if sees_version(caller, label)]
    return Replay(original, again, agree, diff, _changes(original, again, visible))


def _outcome(run: Execution) -> Json:
    """An error begins with the version's name, which is no difference."""
    return (run.error or "").replace(f"{run.function}@{run.version}", run.function) or run.result


def _lines(run: Execution) -> str:
    outcome = (
        _outcome(run) if run.error else json.dumps(run.result, indent=2, ensure_ascii=False, sort_keys=True)
    )
    printed = "" if run.reported_by_worker or not run.output else f"\nPrinted:\n{run.output}"
    return f"{run.status}\n{outcome}{printed}"


def _changes(original: Execution, again: Execution, then: list[str]) -> list[str]:
    def numbers(run: Execution, dependencies: list[str]) -> dict[str, str]:
        pairs = (label.partition("@") for label in (f"{run.function}@{run.version}", *dependencies))
        return {name: f"version {number}" for name, _, number in pairs} | (run.environment or {})

    old, new = numbers(original, then), numbers(again, again.dependencies or [])
    changes = [
        f"{name} was {old.get(name, 'not used')}, and is {now}."
        for name, now in new.items()
        if old.get(name) != now
    ]
    arguments = dumps(original.arguments)
    if "[secret " in arguments or (original.reported_by_worker and ", not recorded>" in arguments):
        changes.append("The record's arguments are masked or shortened, and were passed as they stand.")
    return changes
