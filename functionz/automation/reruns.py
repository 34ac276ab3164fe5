"""Makes a call again that has not succeeded: as a real call, of the version that is active now."""

from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.engine.engine import Engine
from functionz.engine.runs import RunOptions
from functionz.errors import Conflict, FunctionzError
from functionz.records.executions import Execution
from functionz.records.statuses import UNFINISHED, ExecutionStatus
from functionz.store import executions
from functionz.store.database import Database
from functionz.values.calls import Call


def rerun(
    database: Database, engine: Engine, history: History, caller: Caller, execution_id: str, wait: bool
) -> Execution:
    """Call the function with the recorded arguments and headers, as the caller, and return the new record.

    Raises Conflict if the record lacks what that needs, or if any later try has succeeded or may yet do so.
    """
    shown = history.execution(caller, execution_id, excerpt=1)
    with database.snapshot() as connection:
        original = executions.get(connection, shown.id)
        last_try = executions.last_try_of(connection, original)
    obstacle = _obstacle(original, last_try)
    if obstacle:
        raise Conflict(f"Execution {original.id} cannot be run again: {obstacle}.")

    caller = caller.acting_for(original.on_behalf_of)
    call = Call(original.arguments, headers=original.headers or {})
    if original.trigger and isinstance(original.arguments, dict):
        # A trigger fills the first parameter, whatever today's version calls it.
        call = Call(args=list(original.arguments.values()), headers=call.headers)
    if not wait:
        return engine.submit(caller, original.function, call, None, retry_of=last_try.id)
    try:
        new_id = engine.run(caller, original.function, call, RunOptions(retry_of=last_try.id)).execution_id
    except FunctionzError as error:
        if error.execution_id is None:
            raise
        new_id = error.execution_id
    return history.execution(caller, new_id)


def _obstacle(original: Execution, last_try: Execution) -> str | None:
    subject = "it" if last_try is original else f"its retry {last_try.id}"
    if last_try.status == ExecutionStatus.SUCCEEDED:
        return f"{subject} has succeeded"
    if last_try.status in UNFINISHED:
        return f"{subject} has not ended"
    if original.kind != "call":
        return f"it was a {original.kind}, and not a real call"
    if original.parent_id:
        return f"another function made the call. Run that one again: {original.parent_id}"
    if original.payloads != "kept":
        return f"its payloads were {original.payloads}"
    if original.arguments is None:
        return "its arguments could not be recorded"
    if original.files_in:
        return "it was handed a file, which was not kept"
    return None
