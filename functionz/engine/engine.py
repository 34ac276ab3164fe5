"""The one entry through which every surface, trigger and agent runs a function.

A call is admitted (`admission`), stored as started or queued (here), run (`executor`) and stored as ended
(`ledger`). The functions that it triggers are run last.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import replace

from functionz import limits
from functionz.access import visibility
from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.engine.admission import Admission
from functionz.engine.block_calls import BlockCalls
from functionz.engine.executor import Executor
from functionz.engine.outcomes import masked_files
from functionz.engine.preparation import Preparation
from functionz.engine.runnable import Runnable
from functionz.engine.runs import Run, RunOptions, Target
from functionz.engine.slots import Slots, check_not_waiting_for_itself
from functionz.engine.trigger_dispatch import Triggers
from functionz.errors import FunctionzError, Unavailable
from functionz.jobs import execution_states, polling, results
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Pending, Queue
from functionz.records.executions import Execution, Result
from functionz.records.statuses import ExecutionStatus
from functionz.sandbox.answers import Outcome
from functionz.settings import Settings
from functionz.store import executions, processes
from functionz.store.database import Connection, Database
from functionz.values.calls import Call
from functionz.values.json_form import Json

_Claim = Callable[[str], tuple[Execution, str] | None]
"""Starts a queued execution, given its identifier, and returns its record and its inputs."""


class Engine:
    """Runs functions with their caller's identity, and records each at its start and at its end."""

    def __init__(
        self,
        *,
        settings: Settings,
        database: Database,
        queue: Queue,
        admission: Admission,
        preparation: Preparation,
        executor: Executor,
        triggers: Triggers,
        slots: Slots,
        on_recorded: Callable[[], None],
    ):
        """`on_recorded` is called when there may be new records for the audit chain to seal."""
        self._settings = settings
        self._database = database
        self._queue = queue
        self._admission = admission
        self._preparation = preparation
        self._executor = executor
        self._triggers = triggers
        self._slots = slots
        self._on_recorded = on_recorded

    def run(
        self,
        caller: Caller,
        target: Target,
        call: Call,
        options: RunOptions,
        idempotency_key: str | None = None,
    ) -> Result:
        """Run a function and return its result. An error carries the identifier of its record.

        A high-risk call is stored, and raises AwaitingConfirmation.
        """
        pending: Pending = []
        record = None
        try:
            run = self._admission.admit(caller, target, call, options, pending)
            record = run.record
            if idempotency_key is None and options.retry_of is None and not _needs_confirmation(run):
                result = self._run_now(run)
            else:
                result = self._run_through_queue(run, self._key_of(run, target, idempotency_key))
        except FunctionzError as error:
            visibility.hide_in_error(caller, error, record)
            self.run_pending(pending)
            raise
        self.run_pending(pending)
        if caller.allow:
            result = replace(result, output=visibility.shown_output(caller, result.output, record))
        return result

    def submit(
        self,
        caller: Caller,
        target: Target,
        call: Call,
        idempotency_key: str | None,
        retry_of: str | None = None,
    ) -> Execution:
        """Queue a call for a server or a worker, and return its record. What is wrong with it is refused now."""
        record = None
        try:
            run = self._admission.admit(caller, target, call, RunOptions(retry_of=retry_of), [])
            record = run.record
            record.background = True
            queued = self._enqueue(run, self._key_of(run, target, idempotency_key))
        except FunctionzError as error:
            visibility.hide_in_error(caller, error, record)
            raise
        self._queue.wake()
        return visibility.shown_execution(caller, queued)

    def admit_batch(self, caller: Caller, target: Target, options: RunOptions) -> Run:
        """Admit a function for rows whose arguments are checked later. A refusal is recorded, and raised."""
        record = None
        try:
            run = self._admission.admit(caller, target, Call(), options, [])
            record = run.record
            with self._admission.recording_refusal(record, run.masker):
                self._preparation.place(run.runnable)
        except FunctionzError as error:
            visibility.hide_in_error(caller, error, record)
            self._on_recorded()
            raise
        return run

    def block_calls(self, run: Run, batch_key: str | None) -> BlockCalls:
        """Return what runs several rows together, for a run from `admit_batch` whose function only computes."""
        return BlockCalls(self._database, self._executor, self._call_nested, run, batch_key)

    def run_queued(self, execution_id: str, after_claim: Callable[[], None] = lambda: None) -> None:
        """Run an execution that a server has chosen from the queue. A failure goes on its record only.

        `after_claim` is called before the run, also if the execution could not be claimed.
        """

        def claim(execution_id: str) -> tuple[Execution, str] | None:
            claimed = self._queue.claim_execution(execution_id, in_turn=True)
            after_claim()
            return claimed

        pending: Pending = []
        self._claim_and_run(execution_id, pending, claim)
        self.run_pending(pending)

    def run_pending(self, pending: Pending) -> None:
        """Run the executions that a call queued, or wake the server that will run them."""
        if pending:
            self._queue.wake()
        while pending and not self._queue.server:
            self._claim_and_run(pending.pop(0), pending, self._slots.claim)
        self._on_recorded()

    @contextmanager
    def catalog_change(self, silenced: Collection[str] = ()) -> Iterator[Connection]:
        """Open a transaction that changes the catalog.

        The functions that listen to its events run after it, except those that `silenced` names.
        """
        pending: Pending = []
        with (
            self._database.change() as connection,
            self._triggers.firing_events(connection, pending, silenced),
        ):
            yield connection
        self.run_pending(pending)

    def _execute(self, run: Run) -> Outcome:
        """Run what has been stored as started, and then offer its slot to the next in the queue."""
        try:
            return self._executor.execute(run, self._call_nested)
        finally:
            if run.runnable.node.definition.slots:
                # After an outage, a server's upkeep does this.
                with suppress(Unavailable):
                    self._queue.release_held(run.record.function)

    # A synchronous call

    def _run_now(self, run: Run) -> Result:
        with processes.Attending(run.record.id):
            self._store_started(run)
            self._execute(run)
        return results.result_of(run.record, run.runnable.approved)

    def _store_started(self, run: Run) -> None:
        definition = run.runnable.node.definition
        seconds = definition.timeout
        if run.options.session:
            # A step of an agent's code lasts as long as its calls do, and each may wait for a person.
            seconds = run.options.seconds + limits.ROUND_CALLS * self._settings.confirmation_seconds
        inputs_for_retry = None
        if definition.idempotent and run.record.kind == "call" and not run.parent:
            inputs_for_retry = self._queue.encrypt_inputs(run.call, run.caller)
        if definition.slots and run.mode.has_grants:
            with self._admission.recording_refusal(run.record, run.masker):
                self._slots.start(run, definition.slots, seconds, inputs_for_retry)
        else:
            arguments_text = run.text_of(run.record.arguments)
            execution_states.store_started(
                self._database, run.record, seconds, inputs_for_retry, arguments_text
            )

    # A call that passes through the queue

    def _run_through_queue(self, run: Run, key: IdempotencyKey | None) -> Result:
        """Queue a synchronous call, and run it unless it must be confirmed first or is a repeat."""
        queued = self._enqueue(run, key)
        finished = self._claim_and_run(queued.id, run.pending, self._slots.claim)
        if finished and finished.payloads == "withheld":
            # The stored record has no result, so this is the only copy.
            return results.result_of(finished, approved=finished.kind == "call")
        return results.stored_result(results.wait_while_running(self._database, queued.id))

    def _key_of(self, run: Run, target: Target, idempotency_key: str | None) -> IdempotencyKey | None:
        if run.record.retry_of:
            # Whoever asks at the same moment gets the same execution.
            return IdempotencyKey.of(None, f"rerun of {run.record.retry_of}", None, older="")
        if idempotency_key is None:
            return None
        with self._admission.recording_refusal(run.record, run.masker):
            reference = Reference.parse(target)
            return IdempotencyKey.of_call(
                run.caller, idempotency_key, reference, run.options.mode.kind, run.call
            )

    def _enqueue(self, run: Run, key: IdempotencyKey | None) -> Execution:
        """Store the run as waiting and return its record. For a key that was used before, return that record."""
        record = run.record
        with self._admission.recording_refusal(record, run.masker):
            if key:
                with self._database.connect() as connection:
                    earlier = _earlier_record(connection, key)
                if earlier:
                    return earlier
            check_not_waiting_for_itself(run)
            # Bad arguments and missing secrets are refused now, while the caller is there to be told.
            self._preparation.prepare(run)
            inputs = self._queue.encrypt_inputs(run.call, run.caller)
            definition = run.runnable.node.definition
            if record.background and key is None:
                self._queue.add_and_commit(record, inputs, definition, run.text_of(record.arguments))
                return record
            # Changes take turns, so of two calls with one key, the second finds the first one's record.
            transaction = self._database.change() if key else self._database.write()
            with transaction as connection:
                earlier = _earlier_record(connection, key)
                if earlier:
                    return earlier
                self._queue.check_room(connection, "execution")
                self._queue.add_execution(connection, record, inputs, definition, key)
                if not record.background:
                    self._queue.reserve(connection, record.id)
        return record

    def _claim_and_run(self, execution_id: str, pending: Pending, claim: _Claim) -> Execution | None:
        """Run a queued execution and return its ended record, or None if it could not be claimed."""
        with processes.Attending(execution_id):
            claimed = claim(execution_id)
            if claimed is None:
                return None
            record, inputs = claimed
            as_stored = copy(record)
            run = self._admission.admit_queued(record, inputs, pending)
            if run:
                # The whole record need be stored again only if its admission has added to it, as for a trigger.
                run.is_stored_in_part = record != as_stored
                with suppress(FunctionzError):
                    self._execute(run)
            return record

    # A call that a running function makes

    def _call_nested(self, parent: Run, target: Target | Runnable, call: Call) -> Json:
        """Run a function for another, in a worker of its own. Return the reply for the calling worker."""
        options = RunOptions(parent.mode, parent.record.request_id, watcher=parent.options.watcher)
        # A linked dependency can read the headers, so a hosted one gets them too.
        call = replace(call, headers=parent.call.headers)
        run = self._admission.admit(parent.caller, target, call, options, parent.pending, parent)
        with processes.Attending(run.record.id):
            if _needs_confirmation(run):
                self._enqueue(run, None)
                with parent.clock.paused():
                    run.record = self._wait_for_confirmation(run, parent)
            else:
                self._store_started(run)
            outcome = self._execute(run)
        # A helper that is handed its caller's secret may hand it back, as in a header that it has built.
        masker = run.catalog.vault.masker(run.masker.secrets - parent.masker.secrets)
        files = masked_files(outcome.files, masker)
        return {
            "result": masker.value(outcome.result),
            "schema": run.runnable.node.definition.output_schema,
            "files": {name: data.hex() for name, data in files.items()},
        }

    def _wait_for_confirmation(self, run: Run, parent: Run) -> Execution:
        """Wait, with the calling workers standing by, and return the claimed record. Raises if it was cancelled."""
        execution_id = run.record.id
        longest_wait = self._settings.confirmation_seconds + limits.MAX_TIMEOUT_SECONDS
        with self._database.write() as connection:
            for calling in parent.call_stack():
                execution_states.extend_deadline(connection, calling.record.id, longest_wait)

        watcher = run.options.watcher
        try:
            with watcher.waiting(run.record) if watcher else nullcontext():
                while self._awaits_confirmation(execution_id):
                    parent.clock.check()
                    polling.pause(run.record.token_id, results.POLL_SECONDS)
            claimed = self._slots.claim(execution_id, parent.clock.check)
        except BaseException:
            with self._database.write() as connection:
                reason = "Its caller ended before it was confirmed."
                execution_states.cancel_waiting(connection, execution_id, reason)
            raise

        if claimed is None:
            raise results.error_of(results.current_record(self._database, execution_id))
        record, _ = claimed
        return record

    def _awaits_confirmation(self, execution_id: str) -> bool:
        record = results.current_record(self._database, execution_id)
        return record.status == ExecutionStatus.AWAITING_CONFIRMATION


def _needs_confirmation(run: Run) -> bool:
    return run.runnable.node.definition.risk == "high" and not run.record.confirmed_by


def _earlier_record(connection: Connection, key: IdempotencyKey | None) -> Execution | None:
    """Return the execution that was made under the key, if there is one."""
    if key is None:
        return None
    execution_id = key.find_earlier(connection, "execution")
    if execution_id is None:
        return None
    return executions.get(connection, execution_id)
