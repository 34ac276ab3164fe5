"""Executions and requests that wait: for a process to run them, or for a person to confirm them.

The record itself is the job. A server hands its identifier to DBOS in the same transaction. Without one,
the process that queued it runs it. Whoever runs it must first claim it, which succeeds once.
"""

import datetime as dt
import json
from dataclasses import replace
from typing import Any, Protocol

from functionz import limits
from functionz.access import tokens
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.errors import Busy
from functionz.records.executions import Execution
from functionz.records.requests import Request
from functionz.settings import Settings
from functionz.store import executions, processes, unfinished
from functionz.store.database import Connection, Database
from functionz.values.calls import Call
from functionz.values.ids import now
from functionz.values.json_form import dumps

Pending = list[str]
"""The executions that a process has queued and that, with no server, it must run before it returns."""

# Beyond a function's time limit: room to start a worker, to load a model, and for a busy database.
_GRACE = dt.timedelta(minutes=5)
# A process on another machine gets this long to run what it queued, before a server takes it over.
_HEAD_START = dt.timedelta(minutes=1)


class Server(Protocol):
    def enqueue(self, connection: Connection, kind: unfinished.Kind, key: str) -> None: ...
    def wake(self, kind: unfinished.Kind) -> None: ...
    def begin_to_stop(self) -> float: ...


def running_until(seconds: float) -> dt.datetime:
    """When a record that still says `started` is known to be wrong, whatever became of its owner."""
    return now() + dt.timedelta(seconds=seconds) + _GRACE


class Queue:
    def __init__(self, database: Database, keys: Keys, settings: Settings):
        self._database = database
        self._keys = keys
        self._settings = settings
        self.server: Server | None = None

    def seal(self, call: Call, caller: Caller | None = None) -> str:
        """Encrypt what waiting work will need: its inputs, and whether its caller has given up rights."""
        inputs = call.packed()
        if caller and caller.narrowed:
            inputs.append({"as_caller": True})
        return self._keys.encrypt(dumps(inputs))

    def unseal(self, inputs: str) -> Call:
        return Call.unpack(json.loads(self._keys.decrypt(inputs)))

    def resumed(
        self, connection: Connection, record: Execution | Request, inputs: str | None
    ) -> tuple[Caller, Call]:
        """The caller and the inputs of waiting work. The caller has no right now that it lacked when it asked."""
        caller = tokens.identity(connection, record.caller, record.token_id)
        caller = replace(caller, on_behalf_of=record.on_behalf_of)
        if inputs is None:
            return caller, Call()
        packed = json.loads(self._keys.decrypt(inputs))
        if {"as_caller": True} in packed[3:]:
            caller = caller.as_caller()
        return caller, Call.unpack(packed)

    def check_room(self, connection: Connection, kind: unfinished.Kind = "execution") -> None:
        most = self._settings.queue_length
        if unfinished.count(connection, kind, ("queued", "awaiting_confirmation")) >= most:
            raise Busy(f"{most} {kind}s are waiting already (FUNCTIONZ_QUEUE_LENGTH). Try again later.")

    def add(
        self,
        connection: Connection,
        record: Execution,
        inputs: str,
        risky: bool,
        pending: Pending | None,
        mine: bool = False,
        **control: Any,
    ) -> None:
        """Store it as waiting. It is left to a server unless it is `mine`, or there is a `pending` list."""
        record.status = "awaiting_confirmation" if risky else "queued"
        if risky:
            record.expires_at = now() + dt.timedelta(seconds=self._settings.confirmation_seconds)
        executions.add(
            connection, record, inputs=inputs, owner=processes.me() if record.parent_id else None, **control
        )
        if mine and not risky:
            self._keep(connection, record.id)
        elif not risky:
            self.dispatch(connection, "execution", record.id, pending)

    def dispatch(
        self, connection: Connection, kind: unfinished.Kind, key: str, pending: Pending | None
    ) -> None:
        if self.server:
            if unfinished.move(
                connection, kind, key, ["queued"], dispatched=True, owner=None, expires_at=None
            ):
                self.server.enqueue(connection, kind, key)
        elif pending is not None:
            self._keep(connection, key)
        if pending is not None:
            pending.append(key)

    def _keep(self, connection: Connection, key: str) -> None:
        """This process is about to run the queued execution, so servers leave it alone."""
        unfinished.move(
            connection, "execution", key, ["queued"], owner=processes.me(), expires_at=now() + _HEAD_START
        )

    def wake(self, kind: unfinished.Kind = "execution") -> None:
        if server := self.server:
            server.wake(kind)

    def claim(self, key: str) -> tuple[Execution, str] | None:
        """The record, now `started`, with its encrypted inputs. None if it is not there for the taking."""
        self._keys.check()
        started = {
            "status": "started",
            "started_at": now(),
            "expires_at": running_until(limits.MAX_TIMEOUT_SECONDS),
        }
        with self._database.write() as connection:
            if not unfinished.move(connection, "execution", key, ["queued"], owner=processes.me(), **started):
                return None
            return executions.get(connection, key), unfinished.read(connection, "execution", key, "inputs")
