"""Gives a run its function's state, and commits what the run has changed in it.

A run works on a copy. Its changes are merged by key, so two runs at once conflict only over a key that both change.
"""

from dataclasses import dataclass

from functionz import limits
from functionz.engine.modes import Mode
from functionz.engine.runs import Run
from functionz.errors import LimitExceeded, StateConflict
from functionz.records.executions import Execution
from functionz.store import states
from functionz.store.database import Connection, Database
from functionz.values.display import brief
from functionz.values.json_form import Json, dumps

Values = dict[str, Json]


@dataclass(frozen=True, slots=True)
class StateChange:
    """The state that a run was given, and the state that it left."""

    before: Values
    after: Values


def initial_state(database: Database, run: Run) -> Values | None:
    """Return the state that a run begins with, or None if its function uses none."""
    definition = run.runnable.node.definition
    if not definition.uses_state:
        return None
    if not _sees_stored_state(run):
        return {}
    with database.connect() as connection:
        return states.get(connection, definition.name).values


def _sees_stored_state(run: Run) -> bool:
    """Examples always begin with an empty state. A draft could hand the state out, so it needs a reviewer."""
    if run.mode.has_grants:
        return True
    outermost = run.call_stack()[0]
    shows_a_real_result = run.mode is Mode.PREVIEW or outermost.options.replay_of is not None
    return shows_a_real_result and (run.runnable.approved or run.caller.can("review"))


def change_of(run: Run, after: Values | None) -> StateChange | None:
    """Return what a run that has succeeded is to commit, with its secrets masked. Only a real call commits."""
    before = run.state
    if before is None or after is None or run.mode is not Mode.CALL or dumps(after) == dumps(before):
        return None
    masked = {run.masker.text(key): run.masker.value(value) for key, value in after.items()}
    if masked != after:
        run.record.notes.append("The state held the value of a secret, which was masked before it was kept.")
    return StateChange(before, masked)


def commit(connection: Connection, record: Execution, change: StateChange) -> None:
    """Store a run's changes, in the transaction that stores its end and holds `lock_function`.

    Raises StateConflict if a key that it changed has been changed by another since the run began.
    """
    merged = states.get(connection, record.function).values
    for key in change.before | change.after:
        read = _text_of(change.before, key)
        if _text_of(change.after, key) == read:
            continue
        if _text_of(merged, key) != read:
            raise StateConflict(
                f"{record.function}@{record.version} failed: {brief(key)} in its state was changed while it "
                "ran, by another run or a reset. None of this run's changes were kept."
            )
        if key in change.after:
            merged[key] = change.after[key]
        else:
            del merged[key]
    if len(dumps(merged)) > limits.STATE_BYTES:
        raise LimitExceeded(
            f"{record.function}@{record.version} failed: its state would be larger than "
            f"{limits.STATE_BYTES // limits.MIB} MiB as JSON."
        )
    states.put(connection, record.function, merged, record.id)


def _text_of(values: Values, key: str) -> str | None:
    """Return a value as JSON text, in which 1 differs from True, or None if the key is absent."""
    if key not in values:
        return None
    return dumps(values[key])
