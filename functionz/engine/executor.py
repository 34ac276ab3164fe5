"""Runs an admitted function, in a sandbox worker or on its MCP server, and records how it ended."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from functionz import telemetry
from functionz.access import tokens
from functionz.definitions.arguments import EncodedArguments
from functionz.engine import function_state, outcomes
from functionz.engine.cancellations import Cancellations
from functionz.engine.clock import Clock
from functionz.engine.hooks import Hooks
from functionz.engine.host_services import CallNested, HostServices, ServeFunc
from functionz.engine.ledger import Ledger, telemetry_fields
from functionz.engine.linked_calls import read_report
from functionz.engine.preparation import Preparation
from functionz.engine.remote_calls import DraftChangedTool, call_remote
from functionz.engine.runs import Run, current_ancestry
from functionz.errors import (
    ExecutionError,
    FunctionzError,
    Interrupted,
    PolicyRefused,
    Unavailable,
)
from functionz.jobs import execution_states
from functionz.records.executions import Execution
from functionz.sandbox.answers import Inputs, Outcome
from functionz.sandbox.pool import Sandbox
from functionz.sandbox.sharing import Applicant, announce_wait
from functionz.settings import Settings
from functionz.store.database import Database
from functionz.values.json_form import Document, Json

if TYPE_CHECKING:
    from functionz.llm.client import ModelClient


class NeedsHost(ExecutionError):
    """A row that was run with others has asked the host for something, which only an ordinary call may."""


class Executor:
    """Takes a run whose record is stored as `started` to its end."""

    def __init__(
        self,
        *,
        settings: Settings,
        database: Database,
        sandbox: Sandbox,
        preparation: Preparation,
        ledger: Ledger,
        hooks: Hooks,
        shutdown: threading.Event,
        model: "Callable[[], ModelClient]",
        serve_func: ServeFunc,
        draft_changed_tool: DraftChangedTool,
    ):
        """Setting `shutdown` interrupts whatever is running. `model` loads the client on first use."""
        self._settings = settings
        self._database = database
        self._sandbox = sandbox
        self._preparation = preparation
        self._ledger = ledger
        self._hooks = hooks
        self._shutdown = shutdown
        self._cancellations = Cancellations(database)
        self._model = model
        self._serve_func = serve_func
        self._draft_changed_tool = draft_changed_tool

    def execute(self, run: Run, call_nested: CallNested) -> Outcome:
        """Validate the arguments, run the function and store its end. Raises if it did not succeed.

        `call_nested` makes the calls that the function itself makes. The returned outcome is not masked.
        """
        with telemetry.Observed("execution", lambda: telemetry_fields(run.record)):
            try:
                outcome = self._run_function(run, call_nested)
            except BaseException as error:
                self._finish_without_outcome(run, error)
                raise
            return self.finish(run, outcome)

    def run_rows(self, run: Run, rows: list[EncodedArguments], results: list[Json]) -> Outcome:
        """Run a function that only computes for each of the checked rows, until one leaves more than a result.

        Returns the outcome of the last row that was run. The results of those before it are added to `results`.
        Nothing is stored.
        """
        run.clock = Clock(run.runnable.node.definition.timeout, partial(self._check_not_stopped, run), None)

        def on_result(result: Json) -> None:
            results.append(result)
            run.clock.restart()

        def refuse_to_serve(message: Document) -> NoReturn:
            raise NeedsHost("it asked the host for something")

        program = self._preparation.place(run.runnable).program
        first = rows[0]
        later_rows = [row.text for row in rows[1:]]
        inputs = Inputs(first.values, arguments_text=first.text, later_rows=later_rows, on_result=on_result)
        return self._sandbox.run(program, inputs, run.clock, refuse_to_serve, applicant=self._applicant(run))

    def _run_function(self, run: Run, call_nested: CallNested) -> Outcome:
        """Return the outcome, which holds what the function raised. Raises only if it could not be run."""
        definition = run.runnable.node.definition
        seconds = min(definition.timeout, run.options.seconds)
        parent_clock = run.parent.clock if run.parent else None
        run.clock = Clock(seconds, partial(self._check_not_stopped, run), parent_clock)

        program, inputs = self._preparation.prepare(run)
        self._hooks.before(run.record, inputs.arguments)
        run.state = function_state.initial_state(self._database, run)
        inputs.state = run.state
        if run.mode.has_grants and inputs.secrets:
            run.masker = run.catalog.vault.masker(run.masker.secrets.union(inputs.secrets.items()))
        if run.masker.secrets:
            program = replace(program, secrets=run.masker.secrets)

        host = HostServices(run, self._settings, self._database, self._model, call_nested, self._serve_func)
        with closing(host):
            if definition.grants and not run.mode.has_grants:
                program = host.mock_the_network(program)
            elif definition.grants.network and run.options.exchanges is not None:
                program = host.record_the_network(program, run.options.exchanges)
            with run.masker.before_shortening():
                if definition.remote:
                    announce_wait()
                    return call_remote(definition, inputs, run.clock, self._draft_changed_tool)
                session = run.options.session
                kept_worker = session.worker if session else None
                # A run that was started by one that holds a place in the sandbox never waits for another.
                is_nested = bool(run.parent or session or current_ancestry())
                applicant = self._applicant(run)
                return self._sandbox.run(
                    program, inputs, run.clock, host.answer, kept_worker, is_nested, applicant
                )

    def _applicant(self, run: Run) -> Applicant:
        return Applicant(run.caller.token_id, run.clock.check, partial(self._check_may_start, run))

    def _check_may_start(self, run: Run) -> None:
        """Raise if a run that had to wait has been stopped meanwhile, or if its token is no longer valid."""
        self._check_not_stopped(run)
        tokens.check_unexpired(run.caller)
        with self._database.connect() as connection:
            tokens.check_unrevoked(connection, run.caller)

    def _check_not_stopped(self, run: Run) -> None:
        """Raise if the server is stopping, or if the execution or its agent has been cancelled."""
        if self._shutdown.is_set():
            raise Interrupted("the server stopped before it had finished")
        self._cancellations.check(run.record.id)
        watcher = run.options.watcher
        if watcher and not run.parent:
            with suppress(Unavailable):
                watcher.check()

    def _finish_without_outcome(self, run: Run, raised: BaseException) -> None:
        """Store the end of a run that was refused, met an outage, or was stopped by Ctrl-C or the like."""
        if isinstance(raised, FunctionzError):
            error = raised
        else:
            error = Interrupted("The calling program was interrupted.")
        outcomes.mask_error(error, run.masker)
        if isinstance(error, Unavailable):
            execution_states.mark_failed(run.record, error)
        else:
            execution_states.mark_refused(run.record, error)
        # Whoever has pressed Ctrl-C does not want the call to be made again.
        self._ledger.finish(run.record, run.pending, may_retry=error is raised or run.record.background)

    def finish(self, run: Run, outcome: Outcome) -> Outcome:
        """Mask the outcome into the record, ask the operator's hook, and store the end."""
        record = run.record
        files = outcomes.record_outcome(record, outcome, run.masker)
        failure: FunctionzError | None = None
        if outcome.error:
            failure = outcomes.masked_failure(outcome.error, run.runnable.node.label, run.masker)
            execution_states.mark_failed(record, failure)
        else:
            execution_states.mark_succeeded(record)

        try:
            if self._hooks.after(record):
                outcome.result = record.result
        except PolicyRefused as refusal:
            self._finish_refused_result(run, refusal)
            raise

        linked_calls: list[Execution] = []
        if outcome.linked:
            linked_calls, record.unlisted_calls = read_report(
                record, run.runnable.linked, outcome.linked, run.masker
            )

        if failure:
            self._ledger.finish(record, run.pending, linked_calls, files)
            raise failure
        self._finish_success(run, outcome, linked_calls, files)
        return outcome

    def _finish_success(
        self, run: Run, outcome: Outcome, linked_calls: list[Execution], files: dict[str, bytes]
    ) -> None:
        """Store a success with its changes to the state. If those cannot be kept, the run has failed after all."""
        record = run.record
        state = function_state.change_of(run, outcome.state)
        # `has_listeners` was noted when the function was resolved, so the usual call need not look for triggers.
        if not (state or files or run.runnable.node.has_listeners or run.is_stored_in_part):
            self._ledger.finish_plain_success(record, linked_calls)
            return
        try:
            self._ledger.finish(record, run.pending, linked_calls, files, state)
        except ExecutionError as error:
            record.result = None
            record.files = []
            execution_states.mark_failed(record, error)
            self._ledger.finish(record, run.pending, linked_calls)
            raise

    def _finish_refused_result(self, run: Run, refusal: PolicyRefused) -> None:
        """Store the run as failed, with nothing of what the hook refused."""
        run.record.result = None
        run.record.output = ""
        run.record.files = []
        outcomes.mask_error(refusal, run.masker)
        execution_states.mark_failed(run.record, refusal)
        self._ledger.finish(run.record, run.pending)
