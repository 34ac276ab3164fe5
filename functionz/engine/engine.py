"""The one door: every surface runs every function through `Engine.run`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from functionz import limits
from functionz.catalog.access import Caller
from functionz.catalog.closure import Trial
from functionz.engine.children import read_report
from functionz.engine.runnable import Runnable
from functionz.engine.targets import Targets
from functionz.errors import (
    Crashed,
    FunctionzError,
    LimitExceeded,
    TimedOut,
    Unavailable,
    Unconfined,
)
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Outcome, Sandbox
from functionz.sandbox.process import OUT_OF_PROTOCOL
from functionz.spec.arguments import by_name, json_arguments
from functionz.spec.names import Reference
from functionz.spec.values import Json, Schema, printable, shorten
from functionz.store import executions
from functionz.store.database import Database
from functionz.store.executions import Execution, Kind, Status
from functionz.store.ids import new_id, now

Target = str | Reference | Trial


@dataclass(frozen=True, slots=True)
class Context:
    """Why a function runs. Any kind but `call` may run a draft, though never from within a function."""

    kind: Kind = "call"
    request_id: str | None = None
    seconds: float = limits.MAX_TIMEOUT_SECONDS
    """A time limit, which holds where it is shorter than the function's own."""
    parent_id: str | None = None
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Result:
    execution_id: str
    version: int | None
    result: Json
    output: str
    approved: bool


class Engine:
    def __init__(self, database: Database, sandbox: Sandbox, allow_unconfined: bool):
        self._database = database
        self._sandbox = sandbox
        self._allow_unconfined = allow_unconfined
        self._targets = Targets(database)

    def run(
        self, caller: Caller, target: Target, arguments: object, context: Context, args: Sequence[Any] = ()
    ) -> Result:
        """Authorise, record, check and run. An error carries the identifier of its record."""
        return self._run(caller, target, arguments, context, args)[0]

    def check_drafts_can_run(self) -> None:
        if (problem := confinement().problem) and not self._allow_unconfined:
            raise Unconfined(
                f"Unapproved code cannot be confined here: {problem}. To run it with your own rights "
                "anyway, set FUNCTIONZ_ALLOW_UNCONFINED=1."
            )

    def _run(
        self,
        caller: Caller,
        target: Target | Runnable,
        arguments: object,
        context: Context,
        args: Sequence[Any],
    ) -> tuple[Result, Schema]:
        began, moment = time.perf_counter(), now()
        record = Execution(new_id(moment), _name(target), context.kind, "started", caller.name, moment)
        record.token_id, record.parent_id, record.request_id = (
            caller.token_id,
            context.parent_id,
            context.request_id,
        )
        try:
            runnable = self._admit(record, caller, target, arguments, context, args)
        except Unavailable:
            raise
        except FunctionzError as error:
            _close(record, began, "refused", error)
            executions.insert(self._database, record)
            raise
        executions.insert(self._database, record)
        children: list[Execution] = []
        try:
            outcome = self._execute(record, caller, runnable, context)
        except FunctionzError as error:
            _close(record, began, "failed" if isinstance(error, Unavailable) else "refused", error)
            raise
        except BaseException:
            _close(record, began, "interrupted", FunctionzError("The calling process was interrupted."))
            raise
        else:
            failure = outcome.error
            record.result, record.output = outcome.result, outcome.output
            status: Status = (
                "timed_out" if isinstance(failure, TimedOut) else "failed" if failure else "succeeded"
            )
            _close(record, began, status, failure)
            if outcome.linked:
                children, unlisted = read_report(record, runnable.linked, outcome.linked)
                record.unlisted_calls = unlisted or None
        finally:
            executions.finish(self._database, record, children)
        if failure:
            raise failure
        result = Result(record.id, record.version, record.result, record.output, runnable.approved)
        return result, runnable.node.definition.output_schema

    def _admit(
        self,
        record: Execution,
        caller: Caller,
        target: Target | Runnable,
        arguments: object,
        context: Context,
        args: Sequence[Any],
    ) -> Runnable:
        """Fill the record in as far as the call gets, so that a refusal shows what was asked for."""
        record.arguments = json_arguments(arguments)
        if context.depth > limits.CALL_DEPTH:
            raise LimitExceeded(f"Calls through the host are nested more than {limits.CALL_DEPTH} deep.")
        if not isinstance(target, Runnable):
            if not isinstance(target, Reference | Trial):
                target = Reference.parse(target)
            if isinstance(target, Reference):
                record.function, record.version = target.name, target.version
            target = self._targets.resolve(
                caller, target, context.kind, context.kind != "call" and not context.depth
            )
        node = target.node
        record.version, record.content_hash = node.number, node.definition.content_hash
        record.dependencies = target.dependencies
        if args:
            record.arguments = json_arguments(by_name(node.definition, args, record.arguments))
        if not target.approved:
            self.check_drafts_can_run()
        record.confinement, record.environment = confinement().label, target.environment
        return target

    def _execute(self, record: Execution, caller: Caller, runnable: Runnable, context: Context) -> Outcome:
        arguments = runnable.validator.check(record.arguments)
        runnable.check_complete()
        seconds = min(runnable.node.definition.timeout, context.seconds)
        serve = partial(
            self._serve, caller, runnable, replace(context, parent_id=record.id, depth=context.depth + 1)
        )
        outcome = self._sandbox.run(runnable.program, arguments, seconds, serve)
        if error := outcome.error:
            limit = f" of {seconds:.3g} s (option timeout)" if isinstance(error, TimedOut) else ""
            outcome.error = type(error)(
                f"{runnable.node.label} failed: {error}{limit}", traceback=error.traceback
            )
        return outcome

    def _serve(
        self, caller: Caller, runnable: Runnable, context: Context, message: Json, seconds: float
    ) -> Json:
        """A running function's call. The worker says what to call, and never who is calling."""
        target: Target | Runnable
        match message:
            case {"hosted": int(number), "args": list(args), "kwargs": arguments} if found := runnable.hosted(
                number
            ):
                target = found
            case {"dynamic": name, "arguments": arguments}:
                target, args = name, []
            case _:
                raise Crashed(OUT_OF_PROTOCOL)
        try:
            result, schema = self._run(caller, target, arguments, replace(context, seconds=seconds), args)
        except FunctionzError as error:
            return {"error": str(error), "code": error.code, "execution_id": error.execution_id}
        return {"result": result.result, "schema": schema}


def _name(target: object) -> str:
    if isinstance(target, Runnable | Trial):
        return (target.node if isinstance(target, Runnable) else target).definition.name
    if isinstance(target, Reference):
        return target.name
    text = str(target)
    return (
        text
        if text.isidentifier() and len(text) <= limits.NAME_CHARS
        else printable(shorten(text, limits.NAME_CHARS))
    )


def _close(record: Execution, began: float, status: Status, error: FunctionzError | None) -> None:
    record.status, record.finished_at = status, now()
    record.duration_ms = round((time.perf_counter() - began) * 1000, 3)
    if error:
        error.execution_id = record.id
        record.error, record.error_code, record.traceback = str(error), error.code, error.traceback
        if status == "interrupted":
            record.error_code = None
