"""The queue in which executions and requests wait for a process to run them.

The record itself is the job. A server chooses among the queued records, whichever process has stored them.
Without a server, the process that queued an execution may reserve it and run it. Whoever runs a job must
first claim it, which succeeds once.

An execution that a server may not start yet, for want of a slot or because of a pause or a backoff, is *held*.
It stays queued, and servers pass over it until it is dispatched again.
"""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Protocol, get_args

from functionz.access import tokens
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.definitions.definition import Definition
from functionz.errors import Busy
from functionz.jobs import concurrency, execution_states
from functionz.jobs.fairness import FairChoice
from functionz.jobs.idempotency import IdempotencyKey, key_columns
from functionz.jobs.room import Room
from functionz.records.executions import Execution
from functionz.records.requests import Request
from functionz.records.statuses import ExecutionStatus
from functionz.settings import Settings
from functionz.store import automation, execution_writes, executions, processes, queued_executions, unfinished
from functionz.store.database import Connection, Database, retry_during_outage
from functionz.store.ready_jobs import Lane, ReadyJob
from functionz.store.unfinished import JobKind
from functionz.values.calls import Call
from functionz.values.ids import now
from functionz.values.json_form import dumps

Pending = list[str]
"""The identifiers of executions that a thread has queued. Without a server, it runs them before it returns."""

# A process on another machine gets this long to run what it has reserved, before a server takes it over.
_RESERVED_FOR = dt.timedelta(minutes=1)
# A request has the same value for this status.
_QUEUED = [ExecutionStatus.QUEUED]
# Stored after a job's inputs if its caller had given up rights, so that the job does not get them back.
_NARROWED = {"as_caller": True}
# Calls wait while held executions are dispatched. The rest follow as these end, or a second later.
_RELEASED_AT_ONCE = 100
# All tokens together may have this many times as many executions waiting as one may.
_FULL_SHARES = 10


class BackgroundServer(Protocol):
    """What runs the jobs in a process that does background work."""

    def wake(self, kind: JobKind) -> None:
        """Look for new jobs now, and not at the next upkeep."""

    def begin_to_stop(self) -> float:
        """Take no more jobs. Return the seconds until the running ones are given up."""


class Queue:
    """Stores waiting jobs with their encrypted inputs, and decides which process runs each."""

    def __init__(
        self,
        database: Database,
        keys: Keys,
        settings: Settings,
        has_waiting_calls: Callable[[int | None], bool],
    ):
        """`has_waiting_calls` says whether a token's calls are waiting for this process's sandbox."""
        self._database = database
        self._keys = keys
        self._settings = settings
        self._server: BackgroundServer | None = None
        self._choices = {lane: FairChoice(lane, has_waiting_calls) for lane in get_args(Lane)}
        length = settings.queue_length
        self._room_for_all = {"execution": Room(_FULL_SHARES * length), "request": Room(length)}
        self._room_of_token: defaultdict[int | None, Room] = defaultdict(partial(Room, length))

    @property
    def server(self) -> BackgroundServer | None:
        """This process's server, while it does background work."""
        return self._server

    @contextmanager
    def served_by(self, server: BackgroundServer) -> Iterator[None]:
        """Leave jobs to a server for as long as the block lasts."""
        self._server = server
        try:
            yield
        finally:
            self._server = None

    # Inputs

    def encrypt_inputs(self, call: Call, caller: Caller | None = None) -> str:
        """Encrypt what a job will need: its arguments and files, and whether its caller has given up rights."""
        inputs = call.packed()
        if caller and caller.narrowed:
            inputs.append(_NARROWED)
        return self._keys.encrypt(dumps(inputs))

    def decrypt_inputs(self, inputs: str) -> Call:
        """Return the arguments and files of a job."""
        return Call.unpack(json.loads(self._keys.decrypt(inputs)))

    def caller_and_inputs(
        self, connection: Connection, record: Execution | Request, inputs: str | None
    ) -> tuple[Caller, Call]:
        """Return who asked for a job, and with what. The caller has only the rights that it had and still has."""
        caller = tokens.identity(connection, record.caller, record.token_id)
        caller = replace(caller, on_behalf_of=record.on_behalf_of)
        if inputs is None:
            return caller, Call()
        packed = json.loads(self._keys.decrypt(inputs))
        if _NARROWED in packed[3:]:
            caller = caller.as_caller()
        return caller, Call.unpack(packed)

    # Adding

    def check_room(self, connection: Connection, kind: JobKind) -> None:
        """Raise Busy if the queue that all tokens share is full."""
        room = self._room_for_all[kind]
        if not room.take(partial(unfinished.count, connection, kind, execution_states.WAITING)):
            raise Busy(
                f"{room.length} {kind}s are waiting already (FUNCTIONZ_QUEUE_LENGTH). Try again later."
            )

    def _check_share(self, connection: Connection, token_id: int | None) -> None:
        room = self._room_of_token[token_id]
        if not room.take(partial(queued_executions.count_waiting, connection, token_id)):
            raise Busy(
                f"{room.length} executions of this caller are waiting already (FUNCTIONZ_QUEUE_LENGTH). "
                "Try again later."
            )

    def add_execution(
        self,
        connection: Connection,
        record: Execution,
        inputs: str,
        definition: Definition,
        key: IdempotencyKey | None = None,
    ) -> None:
        """Store an execution as queued or, if its risk is high, as awaiting confirmation.

        Any server may take it, unless `reserve` follows. Raises Busy if its token has too many waiting.
        """
        control = self._make_waiting(connection, record, inputs, definition)
        execution_writes.add(connection, record, **control, **key_columns(key))

    def add_and_commit(
        self, record: Execution, inputs: str, definition: Definition, arguments_text: str | None
    ) -> None:
        """Do as `check_room` and `add_execution` do, and commit. This is their fast form, with no transaction."""
        with self._database.connect() as connection:
            self.check_room(connection, "execution")
            control = self._make_waiting(connection, record, inputs, definition)
        execution_writes.insert_and_commit(self._database, record, arguments_text, **control)

    def _make_waiting(
        self, connection: Connection, record: Execution, inputs: str, definition: Definition
    ) -> dict[str, object]:
        """Take a place for a new record and give it its status. Return the other columns to store with it."""
        # A retry takes the place of the try before it.
        if record.attempt == 1:
            self._check_share(connection, record.token_id)
        confirmation_seconds = self._settings.confirmation_seconds if definition.risk == "high" else None
        execution_states.mark_waiting(record, confirmation_seconds)
        # A nested call can run only in the process of the function that called it.
        owner = processes.me() if record.parent_id else None
        return {"inputs": inputs, "owner": owner, "concurrency": definition.slots}

    # Choosing the process

    def dispatch(self, connection: Connection, kind: JobKind, job_id: str) -> bool:
        """Offer a queued job to the servers, even if it was held or reserved, and return whether that was done.

        Only a process that has a server does it.
        """
        if self._server is None:
            return False
        return unfinished.update_if(
            connection, kind, job_id, _QUEUED, dispatched=True, owner=None, expires_at=None
        )

    def reserve(self, connection: Connection, execution_id: str) -> bool:
        """Keep servers off a queued execution that this process is about to run. Return whether it is queued."""
        until = now() + _RESERVED_FOR
        return unfinished.update_if(
            connection, "execution", execution_id, _QUEUED, owner=processes.me(), expires_at=until
        )

    def dispatch_or_reserve(self, connection: Connection, execution_id: str, pending: Pending) -> None:
        """Hand a queued execution to the server or, with none, reserve it. Either way it is added to `pending`."""
        if self.dispatch(connection, "execution", execution_id) or self.reserve(connection, execution_id):
            pending.append(execution_id)

    def wake(self, kind: JobKind = "execution") -> None:
        """Tell the server, if there is one, that jobs have been committed."""
        server = self._server
        if server:
            server.wake(kind)

    # Starting

    def next_job(self, lane: Lane) -> ReadyJob | None:
        """Return the job that a server should claim next, or None if there is none to run."""
        if self._keys.fault():
            return None
        while True:
            with self._database.connect() as connection:
                job = self._choices[lane].choose(connection)
            if job is None:
                return None
            if job.not_before is None or job.not_before <= now():
                return job
            with self._database.write() as connection:
                _hold(connection, job.id)

    def claim_execution(self, execution_id: str, in_turn: bool = False) -> tuple[Execution, str] | None:
        """Start a queued execution, and return its record and its encrypted inputs.

        Returns None if it is not queued, or has no slot. With `in_turn`, as in a server, it must also be the
        next of its function's and not be paused, and it is held if it may not start.
        """
        self._keys.check()
        is_claimed = execution_states.claim_if_unrestricted(self._database, execution_id)
        if not is_claimed and not self._claim_restricted(execution_id, in_turn):
            return None
        return retry_during_outage(partial(self._read_claimed, execution_id))

    def _claim_restricted(self, execution_id: str, in_turn: bool) -> bool:
        may_start = concurrency.is_next if in_turn else concurrency.has_slot
        with self._database.write() as connection:
            queued = queued_executions.find(connection, execution_id)
            if queued is None:
                return False
            if may_start(connection, queued):
                return execution_states.claim(connection, execution_id)
            if in_turn:
                _hold(connection, execution_id)
            return False

    def _read_claimed(self, execution_id: str) -> tuple[Execution, str]:
        with self._database.connect() as connection:
            return executions.get_with_inputs(connection, execution_id)

    def release_held(self, function: str | None = None) -> None:
        """Dispatch the held executions whose turn has come: one function's, or all. Only a server does that."""
        if self._server is None:
            return
        with self._database.connect() as connection:
            functions = queued_executions.functions_with_held(connection) if function is None else [function]
        for name in functions:
            if self._release_held_of(name):
                self.wake()

    def _release_held_of(self, function: str) -> bool:
        with self._database.connect() as connection:
            is_paused = automation.pause_of(connection, function) is not None
            held = queued_executions.oldest_held(connection, function, is_paused, _RELEASED_AT_ONCE)
            # This is only a forecast, which the claim makes again under a lock.
            ready = list(takewhile(partial(concurrency.is_next, connection), held))
        if not ready:
            return False
        with self._database.write() as connection:
            for queued in ready:
                self.dispatch(connection, "execution", queued.id)
        return True


def _hold(connection: Connection, execution_id: str) -> None:
    unfinished.update_if(connection, "execution", execution_id, _QUEUED, dispatched=False)
