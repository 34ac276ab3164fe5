"""Admits a call: builds its record, resolves its function, and refuses what its mode does not allow."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.catalog.dependencies import Rerun, Trial
from functionz.definitions.arguments import by_name, encode_arguments, json_arguments
from functionz.definitions.names import Reference
from functionz.engine.ledger import Ledger
from functionz.engine.modes import Mode
from functionz.engine.preparation import Preparation, with_file_names
from functionz.engine.resolution import CatalogState, Resolution
from functionz.engine.runnable import Runnable
from functionz.engine.runs import Run, RunOptions, Target, ancestry_below, current_ancestry
from functionz.errors import (
    ExecutionError,
    FunctionzError,
    LimitExceeded,
    MissingSecret,
    NeedsGrants,
    Unavailable,
    WrongKey,
)
from functionz.jobs.execution_states import new_execution
from functionz.jobs.queue import Pending, Queue
from functionz.records.executions import Execution
from functionz.sandbox.wasm import runs as wasm_runs
from functionz.store.database import Database, retry_during_outage
from functionz.values.calls import Call
from functionz.values.display import printable, shorten
from functionz.values.json_form import Json
from functionz.values.masks import NO_SECRETS, Masker

_CONFIRMING_MODES = (Mode.REPLAY_WITH_GRANTS, Mode.TRY)


class Admission:
    """Makes a `Run` of a call that may go ahead. A call that may not is recorded as refused."""

    def __init__(
        self,
        database: Database,
        keys: Keys,
        queue: Queue,
        resolution: Resolution,
        preparation: Preparation,
        ledger: Ledger,
    ):
        self._database = database
        self._keys = keys
        self._queue = queue
        self._resolution = resolution
        self._preparation = preparation
        self._ledger = ledger

    def admit(
        self,
        caller: Caller,
        target: Target | Runnable,
        call: Call,
        options: RunOptions,
        pending: Pending,
        parent: Run | None = None,
    ) -> Run:
        """Admit a new call, which a running function `parent` may have made. Its record is not stored yet.

        The record is filled in as far as the call gets, so that a refusal shows what was asked for.
        """
        catalog = self._resolution.catalog_state()
        # Only a function can have put a secret into a call. What a caller sends is kept as it was sent.
        masker = parent.masker if parent else NO_SECRETS
        record = _new_record(caller, masker.text(_name_of(target)), options, parent)
        # This is `recording_refusal` without its cost.
        try:
            encoded = encode_arguments(call.arguments)
            arguments = with_file_names(encoded.values, call)
            record.arguments = masker.value(arguments)
            if call.files:
                record.files_in = [masker.text(name) for name, _ in call.files.values()]
            if call.headers and not parent:
                record.headers = dict(call.headers)
            _check_depth(record, parent)

            if not isinstance(target, Runnable | Trial | Rerun):
                if not isinstance(target, Reference):
                    target = Reference.parse(target)
                record.function = masker.text(target.name)
                record.version = target.version
            if isinstance(target, Runnable):
                runnable = target
            else:
                # A running function reaches by name only what a real call would reach, and never a draft.
                lookup_mode = Mode.CALL if parent else options.mode
                runnable = self._resolution.resolve(catalog, caller, target, lookup_mode)

            mode = _mode_for(options.mode, runnable, parent)
            record.kind = mode.kind
            self._check_mode_allows(record, runnable, mode)
            if mode in _CONFIRMING_MODES and not parent and runnable.node.definition.risk == "high":
                # Asking for the replay or the try is the confirmation, so it takes a reviewer.
                caller.require("review")
                record.confirmed_by = caller.name

            named_call = _with_named_arguments(call, arguments, runnable)
            if call.args:
                record.arguments = masker.value(named_call.arguments)
        except FunctionzError as error:
            self._record_refusal(record, error, masker)
            raise
        self._check_key(catalog, runnable)
        return Run(
            record=record,
            caller=caller,
            catalog=catalog,
            runnable=runnable,
            call=named_call,
            options=options,
            mode=mode,
            pending=pending,
            parent=parent,
            masker=masker,
            encoded=encoded,
        )

    def admit_queued(self, record: Execution, inputs: str, pending: Pending) -> Run | None:
        """Admit an execution that has just been claimed from the queue. Its caller's rights are checked again.

        Returns None, with the record ended as refused, if it may no longer run.
        """
        catalog = retry_during_outage(self._resolution.catalog_state)
        # Nothing else is ever queued.
        mode = Mode.CALL if record.kind == "call" else Mode.PREVIEW

        def admit() -> Run:
            with self._database.connect() as connection:
                caller, call = self._queue.caller_and_inputs(connection, record, inputs)
            reference = Reference(record.function, record.version)
            runnable = self._resolution.resolve(catalog, caller, reference, mode)
            self._check_mode_allows(record, runnable, mode)
            return Run(
                record=record,
                caller=caller,
                catalog=catalog,
                runnable=runnable,
                call=call,
                options=RunOptions(mode),
                mode=mode,
                pending=pending,
            )

        try:
            return retry_during_outage(admit)
        except FunctionzError as error:
            self._ledger.refuse_queued(record, error, pending)
            return None

    @contextmanager
    def recording_refusal(self, record: Execution, masker: Masker) -> Iterator[None]:
        """Store a new record as refused if the block raises."""
        try:
            yield
        except FunctionzError as error:
            self._record_refusal(record, error, masker)
            raise

    def _record_refusal(self, record: Execution, error: FunctionzError, masker: Masker) -> None:
        """Store a new record as refused. An outage is not a refusal, and leaves no record."""
        if not isinstance(error, Unavailable):
            self._keys.check()
            self._ledger.refuse_new(record, error, masker)

    def _check_mode_allows(self, record: Execution, runnable: Runnable, mode: Mode) -> None:
        """Describe in the record what is about to run, and raise if it needs more than the mode gives."""
        definition = runnable.node.definition
        record.version = runnable.node.number
        record.content_hash = definition.content_hash
        record.dependencies = runnable.dependencies
        record.sources = runnable.sources
        if not definition.keep_payloads:
            record.payloads = "withheld"

        if not mode.has_grants:
            _check_needs_no_grants(record, runnable, mode)
        confinement = self._preparation.confinement_of(runnable)

        if definition.remote:
            record.confinement = "remote"
        elif confinement == wasm_runs.LABEL:
            record.confinement = confinement
            record.environment = {"python": "on WebAssembly"}
        else:
            record.confinement = confinement
            # What is missing is refused later, after the arguments have been checked.
            with suppress(ExecutionError):
                record.environment = self._preparation.place(runnable).versions

    def _check_key(self, catalog: CatalogState, runnable: Runnable) -> None:
        """Refuse to run without the library's key. A function whose secret is unreadable raises MissingSecret."""
        try:
            self._keys.check(catalog.revision)
        except WrongKey as error:
            node = runnable.node
            if node.definition.grants.secrets and not catalog.vault.whole:
                raise MissingSecret(f"{node.label} needs a secret that cannot be read. {error}") from None
            raise


def _name_of(target: object) -> str:
    """Return the name for the record. A caller may have sent anything in place of a name."""
    if isinstance(target, Runnable):
        return target.node.definition.name
    if isinstance(target, Trial):
        return target.definition.name
    if isinstance(target, Rerun):
        return target.reference.name
    if isinstance(target, Reference):
        return target.name
    text = shorten(str(target), limits.NAME_CHARS)
    return text if text.isprintable() else printable(text)


def _new_record(caller: Caller, function: str, options: RunOptions, parent: Run | None) -> Execution:
    record = new_execution(function, options.mode.kind, caller.name)
    record.token_id = caller.token_id
    record.on_behalf_of = caller.on_behalf_of
    record.request_id = options.request_id
    record.replay_of = options.replay_of
    record.retry_of = options.retry_of
    if parent:
        record.payloads = parent.record.payloads
        record.parent_id = parent.record.id
        record.chain_id = parent.record.chain_id or parent.record.id
        record.ancestry = ancestry_below(parent.record)
    else:
        record.ancestry = current_ancestry()
    return record


def _check_depth(record: Execution, parent: Run | None) -> None:
    if parent:
        depth = len(parent.call_stack())
    else:
        depth = len(record.ancestry or ())
    if depth > limits.CALL_DEPTH:
        raise LimitExceeded(f"Calls through the host are nested more than {limits.CALL_DEPTH} deep.")


def _mode_for(asked: Mode, runnable: Runnable, parent: Run | None) -> Mode:
    """Return the mode that a run gets. No replay gives a draft its grants.

    Approved code needs no preview, unless a real call would change some function's state.
    """
    if asked is Mode.PREVIEW and runnable.approved and not parent and not runnable.uses_state:
        return Mode.CALL
    if asked is Mode.REPLAY_WITH_GRANTS and not runnable.approved:
        return Mode.REPLAY
    return asked


def _check_needs_no_grants(record: Execution, runnable: Runnable, mode: Mode) -> None:
    # A test may use mock responses in place of the network. A preview or a replayed call shows a real result.
    if mode is Mode.PREVIEW or record.replay_of:
        blocked = runnable.first_with_grants_or_risk
    else:
        blocked = runnable.first_untestable
    if blocked is None:
        return
    reason = "has grants" if blocked.definition.grants else "is high risk"
    if record.replay_of and runnable.approved:
        raise NeedsGrants(
            f"{blocked.label} {reason}, so a replay acts on the outside again. Say yes (--yes)."
        )
    raise NeedsGrants(f"{blocked.label} {reason}, so it runs only when approved code is really called.")


def _with_named_arguments(call: Call, arguments: dict[str, Json], runnable: Runnable) -> Call:
    """Return the call with every argument under its parameter's name, and none yet for its files."""
    if call.args:
        arguments = json_arguments(by_name(runnable.node.definition, call.args, arguments))
    if call.files:
        arguments = {name: value for name, value in arguments.items() if name not in call.files}
    return Call(arguments, (), call.files, call.headers)
