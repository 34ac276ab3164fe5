"""The one door: every surface, trigger and job runs every function through the engine."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from functionz import limits, telemetry
from functionz.access import visibility
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.catalog.dependencies import Rerun, Trial
from functionz.definitions.names import Reference
from functionz.engine import admission, ledger
from functionz.engine.ancestry import caused_by, lineage
from functionz.engine.clock import Clock
from functionz.engine.hooks import Hooks
from functionz.engine.host_services import HostServices
from functionz.engine.ledger import Ledger, close, fields_of
from functionz.engine.linked_calls import read_report
from functionz.engine.resolution import CatalogState, Targets
from functionz.engine.run_options import RunningFunction, RunOptions, Session, Target, Watcher
from functionz.engine.runnable import Runnable
from functionz.errors import (
    Cancelled,
    Crashed,
    FunctionzError,
    Interrupted,
    LimitExceeded,
    MissingSecret,
    PolicyRefused,
    Unavailable,
    WrongKey,
)
from functionz.jobs import polls
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Pending, Queue, running_until
from functionz.records.executions import Execution, Result
from functionz.sandbox.pool import Outcome, Sandbox
from functionz.sandbox.process import OUT_OF_PROTOCOL
from functionz.settings import Settings
from functionz.store import executions, processes, unfinished, versions
from functionz.store.database import Connection, Database, patiently
from functionz.values.calls import Call
from functionz.values.display import printable, shorten
from functionz.values.ids import new_id, now
from functionz.values.json_form import Json
from functionz.values.masks import NO_SECRETS, Masker

if TYPE_CHECKING:
    from functionz.llm.client import ModelClient


@dataclass(slots=True)
class _Run:
    """One execution, from its admission to its end."""

    record: Execution
    caller: Caller
    state: CatalogState
    runnable: Runnable
    call: Call
    pending: Pending
    parent: "_Run | None" = None
    seconds: float = limits.MAX_TIMEOUT_SECONDS
    real: bool = True
    """Whether it has its grants."""
    session: Session | None = None
    watcher: Watcher | None = None
    masker: Masker = NO_SECRETS
    """For the secrets that it holds: its callers' from the start, and its own once they are handed to it."""
    clock: Clock = field(init=False)

    def line(self) -> list["_Run"]:
        return [*(self.parent.line() if self.parent else ()), self]


class Engine:
    def __init__(
        self,
        database: Database,
        sandbox: Sandbox,
        keys: Keys,
        settings: Settings,
        model: "Callable[[], ModelClient]",
        recorded: Callable[[], None],
    ):
        """`recorded` is called once there are new records to seal."""
        self._recorded = recorded
        self.keys = keys
        self._database = database
        self._sandbox = sandbox
        self._settings = settings
        self._model = model
        self._hooks = Hooks(settings.hooks)
        self._targets = Targets(database, keys, self._hooks.present)
        self.admission = admission.Admission(settings, database.file)
        self.queue = Queue(database, keys, settings)
        self.ledger = Ledger(database, self.queue)
        self.serve_func: Callable[[RunningFunction, str, list[Json], dict[str, Json]], Json] | None = None
        """Does what a BabyAGI function asks of its `func`."""
        self.stopping = False
        """Set to end whatever is running, as `interrupted`."""

    def run(
        self, caller: Caller, target: Target, call: Call, context: RunOptions, key: str | None = None
    ) -> Result:
        """Authorise, record, check and run. An error carries the identifier of its record."""
        pending: Pending = []
        run = None
        try:
            run = self._admit(caller, target, call, context, pending)
            if key is None and (run.runnable.node.definition.risk == "low" or run.record.confirmed_by):
                with processes.Attending(run.record.id):
                    self._start(run)
                    self._perform(run)
                result = polls.result_of(run.record, run.runnable.approved)
            else:
                record = self._enqueue(run, self._once(run, key, target, context), here=True)
                ran = self._resume(record.id, pending)
                result = (
                    polls.result_of(ran, approved=ran.kind == "call")
                    if ran and ran.payloads == "withheld"
                    else polls.recorded_result(polls.settled(self._database, record.id))
                )
        except FunctionzError as error:
            visibility.hide_in_error(caller, error, run.record if run else None)
            self.run_pending(pending)
            raise
        self.run_pending(pending)
        if caller.allow:
            result = replace(result, output=visibility.shown_output(caller, result.output, run.record))
        return result

    def submit(self, caller: Caller, target: Target, call: Call, key: str | None) -> Execution:
        """Queue a call for a server or a worker. What is wrong with it now is refused now."""
        context = RunOptions()
        run = None
        try:
            run = self._admit(caller, target, call, context, [])
            record = self._enqueue(run, self._once(run, key, target, context), here=False)
        except FunctionzError as error:
            visibility.hide_in_error(caller, error, run.record if run else None)
            raise
        self.queue.wake()
        return visibility.shown_execution(caller, record)

    def run_pending(self, pending: Pending) -> None:
        """See to what has just been queued. A listener's failure is on its record, and goes no further."""
        if pending and self.queue.server:
            self.queue.wake()
        while pending and not self.queue.server:
            self._resume(pending.pop(0), pending)
        self._recorded()

    def run_queued(self, key: str) -> None:
        pending: Pending = []
        self._resume(key, pending)
        self.run_pending(pending)

    @contextmanager
    def changing(self) -> Iterator[Connection]:
        """A change to the catalog, which fires the triggers on its events."""
        pending: Pending = []
        with self._database.change() as connection, self.ledger.triggers.announcing(connection, pending):
            yield connection
        self.run_pending(pending)

    def _admit(
        self,
        caller: Caller,
        target: Target | Runnable,
        call: Call,
        context: RunOptions,
        pending: Pending,
        parent: _Run | None = None,
    ) -> _Run:
        """The record is filled in as far as the call gets, so that a refusal shows what was asked for."""
        state, moment = self._targets.state(), now()
        # Only a function can have put a secret into a call. What a caller sends is kept as it was sent.
        masker = parent.masker if parent else NO_SECRETS
        record = Execution(
            new_id(moment), masker.text(_name(target)), context.kind, "started", caller.name, moment
        )
        record.token_id, record.request_id = caller.token_id, context.request_id
        record.on_behalf_of = caller.on_behalf_of
        record.replay_of = context.replay_of
        if parent:
            above = parent.record
            record.payloads = above.payloads
            record.parent_id, record.chain_id = above.id, above.chain_id or above.id
            record.ancestry = [*(above.ancestry or ()), above.function]
        else:
            record.ancestry = lineage()
        with self._refusing(record, masker):
            record.arguments = masker.value(arguments := admission.given_arguments(call))
            record.files_in = [masker.text(name) for name, _ in call.files.values()] or None
            if len(parent.line() if parent else record.ancestry or ()) > limits.CALL_DEPTH:
                raise LimitExceeded(f"Calls through the host are nested more than {limits.CALL_DEPTH} deep.")
            if not isinstance(target, Runnable):
                if not isinstance(target, Trial | Rerun):
                    target = target if isinstance(target, Reference) else Reference.parse(target)
                    record.function, record.version = masker.text(target.name), target.version
                target = self._targets.resolve(
                    state, caller, target, context.kind, context.kind != "call" and not parent
                )
            if context.kind == "preview" and target.approved and not parent:
                record.kind = "call"
            real = record.kind == "call" or (context.granted and target.approved)
            self.admission.admit(record, target, real)
            if real and record.replay_of and not parent and target.node.definition.risk == "high":
                caller.require("review")
                record.confirmed_by = caller.name
            named = admission.named(call, arguments, target)
            if call.args:
                record.arguments = masker.value(named.arguments)
            how = context.seconds, real, context.session, context.watcher
            run = _Run(record, caller, state, target, named, pending, parent, *how, masker)
        self._check_key(run)
        return run

    def _check_key(self, run: _Run) -> None:
        """Refuse to run without the library's key. A function whose secret is unreadable raises MissingSecret."""
        try:
            self.keys.check(run.state.revision)
        except WrongKey as error:
            node = run.runnable.node
            if node.definition.grants.secrets and not run.state.vault.whole:
                raise MissingSecret(f"{node.label} needs a secret that cannot be read. {error}") from None
            raise

    @contextmanager
    def _refusing(self, record: Execution, masker: Masker) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            raise
        except FunctionzError as error:
            self.keys.check()
            close(record, error, "refused", masker)
            with self._database.connect() as connection:
                if record.content_hash is None and versions.withholds_payloads(connection, record.function):
                    record.payloads = "withheld"
            executions.add_alone(self._database, record)
            telemetry.ended("execution", 0, fields_of(record))
            raise

    def _start(self, run: _Run) -> None:
        record, definition = run.record, run.runnable.node.definition
        # An agent's step lasts as long as its calls do, and each may wait for a person.
        waits = limits.ROUND_CALLS * self._settings.confirmation_seconds if run.session else 0
        record.expires_at = running_until(run.seconds + waits if run.session else definition.timeout)
        retriable = definition.idempotent and record.kind == "call" and not run.parent
        inputs = self.queue.seal(run.call, run.caller) if retriable else None
        executions.add_alone(self._database, record, owner=processes.me(), inputs=inputs)

    def _once(self, run: _Run, key: str | None, target: Target, context: RunOptions) -> IdempotencyKey | None:
        if key is None:
            return None
        with self._refusing(run.record, run.masker):
            return IdempotencyKey.of_call(run.caller, key, Reference.parse(target), context.kind, run.call)

    def _enqueue(self, run: _Run, once: IdempotencyKey | None, here: bool) -> Execution:
        """The waiting record or, for a key that was seen before, the record that it made then."""
        record, risky = run.record, run.runnable.node.definition.risk == "high"
        with self._refusing(record, run.masker):
            with self._database.connect() as connection:
                if once and (earlier := once.earlier(connection, "execution")):
                    return executions.get(connection, earlier)
                self.queue.check_room(connection)
            self.admission.prepare(run.runnable, run.call, run.state.vault)
            inputs = self.queue.seal(run.call, run.caller)
            # Two calls with one key take turns, and the second finds the first one's record.
            with (self._database.change if once else self._database.write)() as connection:
                if once and (earlier := once.earlier(connection, "execution")):
                    return executions.get(connection, earlier)
                self.queue.add(
                    connection, record, inputs, risky, None, mine=here, **(once.columns if once else {})
                )
        return record

    def _resume(self, key: str, pending: Pending) -> Execution | None:
        """Run a queued execution, with the rights that its caller had and still has. None if another has taken it."""
        with processes.Attending(key):
            return self._claim_and_run(key, pending)

    def _claim_and_run(self, key: str, pending: Pending) -> Execution | None:
        if (claimed := self.queue.claim(key)) is None:
            return None
        (record, inputs), state = claimed, patiently(self._targets.state)

        def prepare() -> _Run:
            with self._database.connect() as connection:
                caller, call = self.queue.resumed(connection, record, inputs)
            real = record.kind == "call"
            reference = Reference(record.function, record.version)
            runnable = self._targets.resolve(state, caller, reference, record.kind, drafts_allowed=not real)
            self.admission.admit(record, runnable, real)
            return _Run(record, caller, state, runnable, call, pending, real=real)

        try:
            run = patiently(prepare)
        except FunctionzError as error:
            close(record, error, "refused")
            self.ledger.finish(record, pending)
            telemetry.ended("execution", 0, fields_of(record))
            return record
        with suppress(FunctionzError):
            self._perform(run, described=False)
        return record

    def _perform(self, run: _Run, described: bool = True) -> Outcome:
        """Steps 3 to 6. `described` is false where the stored record does not yet say what runs."""
        with telemetry.Observed("execution", lambda: fields_of(run.record)):
            return self._run_and_finish(run, described)

    def _run_and_finish(self, run: _Run, described: bool) -> Outcome:
        """Run the function and record its end. The outcome that is returned is not masked."""
        record, runnable = run.record, run.runnable
        try:
            outcome = self._execute(run)
        except BaseException as error:
            ours = (
                error
                if isinstance(error, FunctionzError)
                else Interrupted("The calling program was interrupted.")
            )
            close(record, ours, "failed" if isinstance(ours, Unavailable) else "refused", run.masker)
            self.ledger.finish(record, run.pending)
            raise
        files = ledger.record_outcome(record, outcome, run.masker)
        failure = outcome.error and ledger.masked_failure(outcome.error, runnable.node.label, run.masker)
        close(record, failure, "failed")
        try:
            if self._hooks.after(record):
                outcome.result = record.result
        except PolicyRefused as refusal:
            record.result, record.output, record.files = None, "", []
            outcome, files, failure = Outcome(), {}, refusal
            close(record, failure, "failed", run.masker)
        children: list[Execution] = []
        if outcome.linked:
            children, record.unlisted_calls = read_report(record, runnable.linked, outcome.linked, run.masker)
        if files or failure or runnable.node.heard or not described:
            self.ledger.finish(record, run.pending, children, files, retry=isinstance(failure, Interrupted))
        else:
            self.ledger.finish_alone(record, children)
        if failure:
            raise failure
        return outcome

    def _execute(self, run: _Run) -> Outcome:
        """Check the arguments, hand over the secrets, and run the function in a worker or on its server."""
        definition, vault = run.runnable.node.definition, run.state.vault
        seconds = min(definition.timeout, run.seconds)
        run.clock = Clock(seconds, partial(self._check_wanted, run), run.parent.clock if run.parent else None)
        program, inputs = self.admission.prepare(run.runnable, run.call, vault if run.real else None)
        self._hooks.before(run.record, inputs.arguments)
        if run.real and inputs.secrets:
            run.masker = vault.masker(run.masker.secrets.union(inputs.secrets.items()))
        if run.masker.secrets:
            program = replace(program, secrets=run.masker.secrets)

        services = HostServices(self._database, self._settings, definition.grants, run.clock, run.masker)
        try:
            if not run.real and definition.grants:
                program = services.stand_in(program, run.runnable.responses)
            with run.masker.before_shortening():
                if definition.remote:
                    from functionz.engine.remote_calls import call_remote

                    return call_remote(self._database, definition, definition.remote, inputs, run.clock)
                serve, kept = partial(self._serve, run, services), run.session.worker if run.session else None
                # What holds a place never waits for another.
                within = bool(run.parent or run.session or lineage())
                return self._sandbox.run(program, inputs, run.clock, serve, kept, within)
        finally:
            services.close()
            run.record.notes = services.notes

    def _check_wanted(self, run: _Run) -> None:
        if self.stopping:
            raise Interrupted("the server stopped before it had finished")
        # A database that is briefly away is no reason to stop a function.
        with suppress(Unavailable), self._database.connect() as connection:
            if who := unfinished.read(connection, "execution", run.record.id, "cancelled_by"):
                raise Cancelled(f"{who} cancelled it")
        with suppress(Unavailable):
            if run.watcher and not run.parent:
                run.watcher.check()

    def _serve(self, run: _Run, services: HostServices, message: Json) -> tuple[Json, socket.socket | None]:
        """What a running function asks for. The worker says what it wants, and never who it is."""
        if run.session and "dynamic" in message and isinstance(args := message.get("args", []), list):
            with run.clock.paused():
                return run.session.call(message["dynamic"], Call(message.get("arguments"), args)), None
        try:
            match message:
                case {"connect": str(host), "port": int(port), "seconds": seconds}:
                    return services.connect(host, port, seconds)
                case {"ask": str(prompt)}:
                    return {"result": services.ask(self._model, prompt), "schema": {}}, None
                case {"dynamic": name, "arguments": arguments}:
                    args = message["args"] if isinstance(message.get("args"), list) else ()
                    return self._nested(run, name, Call(arguments, args)), None
                case {"func": str(method), "args": list(args), "kwargs": dict(kwargs)} if self.serve_func:
                    linked = [node.definition for node in run.runnable.linked]
                    body = RunningFunction(
                        run.caller, run.record, linked, run.real, run.clock, services.note, run.masker
                    )
                    with caused_by(run.record):
                        return {"result": self.serve_func(body, method, args, kwargs), "schema": {}}, None
                case {"hosted": int(n), "args": list(args), "kwargs": kwargs} if found := run.runnable.hosted(
                    n
                ):
                    return self._nested(run, found, Call(kwargs, args)), None
        except FunctionzError as error:
            # If it is the caller's own time that ran out, the caller ends here and cannot catch that.
            run.clock()
            return {"error": str(error), "code": error.code, "execution_id": error.execution_id}, None
        raise Crashed(OUT_OF_PROTOCOL)

    def _nested(self, parent: _Run, target: Target | Runnable, call: Call) -> Json:
        context = RunOptions(
            parent.record.kind, parent.record.request_id, granted=parent.real, watcher=parent.watcher
        )
        run = self._admit(parent.caller, target, call, context, parent.pending, parent)
        with processes.Attending(run.record.id):
            if run.runnable.node.definition.risk == "high":
                self._enqueue(run, None, here=True)
                with parent.clock.paused():
                    run.record = self._confirmed(run, parent)
            else:
                self._start(run)
            outcome = self._perform(run)
        # A helper that is handed its caller's secret may hand it back, as in a header that it has built.
        masker = run.state.vault.masker(run.masker.secrets - parent.masker.secrets)
        files = ledger.masked_files(outcome.files, masker)
        return {
            "result": masker.value(outcome.result),
            "schema": run.runnable.node.definition.output_schema,
            "files": {name: data.hex() for name, data in files.items()},
        }

    def _confirmed(self, run: _Run, parent: _Run) -> Execution:
        """Wait for a person's yes, with the callers' workers standing by."""
        patience = running_until(self._settings.confirmation_seconds + limits.MAX_TIMEOUT_SECONDS)
        with self._database.write() as connection:
            for above in parent.line():
                unfinished.move(connection, "execution", above.record.id, ["started"], expires_at=patience)
        try:
            with run.watcher.waiting(run.record) if run.watcher else nullcontext():
                while (
                    record := polls.current(self._database, run.record.id)
                ).status == "awaiting_confirmation":
                    parent.clock.check()
                    time.sleep(polls.POLL_SECONDS)
        except BaseException:
            polls.withdraw(self._database, run.record.id, "Its caller ended before it was confirmed.")
            raise
        if claimed := self.queue.claim(record.id):
            return claimed[0]
        raise polls.error_of(polls.current(self._database, record.id))


def _name(target: object) -> str:
    if isinstance(target, Runnable | Trial):
        return (target.node if isinstance(target, Runnable) else target).definition.name
    if isinstance(target, Reference | Rerun):
        return (target if isinstance(target, Reference) else target.reference).name
    text = shorten(str(target), limits.NAME_CHARS)
    return text if text.isprintable() else printable(text)
