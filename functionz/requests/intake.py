"""Puts a request on record, and lets others follow or cancel it. Nothing here needs a model."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.engine.engine import Engine
from functionz.errors import Busy, Cancelled, Conflict, Forbidden
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.recovery import recover
from functionz.records.requests import Request, Step
from functionz.requests.forms import fingerprint
from functionz.settings import Settings
from functionz.store import processes, requests, unfinished
from functionz.store.database import Connection, Database
from functionz.values.calls import Call
from functionz.values.ids import now
from functionz.values.json_form import dumps, record_to_json

_POLL_SECONDS = 0.2


def end_waiting(connection: Connection, key: str, reason: str) -> bool:
    """Cancel a request, unless it is running or has ended."""
    if not unfinished.move(connection, "request", key, ("queued", "awaiting_approval"), status="cancelled"):
        return False
    request = requests.get(connection, key)
    request.finished_at, request.error, request.error_code = now(), reason, Cancelled.code
    requests.update(connection, request, inputs=None)
    return True


def _once(caller: Caller, key: str, request: Request, words: str, handed: Call) -> IdempotencyKey:
    asked = [request.arguments, request.note, request.failed_calls, request.wanted_tasks]
    if request.agent:
        asked.append(record_to_json(request.agent))
    packed = handed.packed()
    older = words + dumps(asked) + dumps(packed)
    # The fingerprint depends on the order of the responses.
    rest = [fingerprint(replace(request, responses={}), {}), request.responses]
    return IdempotencyKey.of(caller, key, [asked, packed, rest], older)


class Intake:
    def __init__(self, database: Database, engine: Engine, history: History, settings: Settings):
        self._database = database
        self._engine = engine
        self._history = history
        self._settings = settings

    def accept(
        self, caller: Caller, request: Request, files: Mapping[str, bytes], background: bool, key: str | None
    ) -> tuple[Request, bool]:
        """The request, and whether it is new. One that is not for the background is running."""
        caller.require("request")
        self._engine.keys.check()
        queue = self._engine.queue
        request.status, request.background = "queued" if background else "running", background
        words = fingerprint(request, files)
        handed = Call(files={name: (name, data) for name, data in files.items()})
        once = None if key is None else _once(caller, key, request, words, handed)
        sealed = queue.seal(handed, caller) if files or caller.narrowed else None
        with self._database.change() as connection:
            if once and (earlier := once.earlier(connection, "request")):
                return requests.get(connection, earlier), False
            queue.check_room(connection, "request")
            most = self._settings.token_requests
            if (
                caller.token_id
                and unfinished.count(connection, "request", unfinished.UNFINISHED, caller.token_id) >= most
            ):
                raise Busy(
                    f"This token has {most} unfinished requests (FUNCTIONZ_TOKEN_REQUESTS). Wait for one."
                )
            owner = None if background else processes.me()
            requests.insert(
                connection,
                request,
                fingerprint=words,
                owner=owner,
                inputs=sealed,
                **(once.columns if once else {}),
            )
            queue.dispatch(connection, "request", request.id, None)
        queue.wake("request")
        return request, True

    def follow(self, caller: Caller, key: str) -> Iterator[Step]:
        """Its steps from the first, as they are taken, until it ends."""
        seen = 0
        while True:
            request = self._history.request(caller, key)
            yield from request.steps[seen:]
            seen = len(request.steps)
            if request.status not in unfinished.UNFINISHED:
                return
            time.sleep(_POLL_SECONDS)
            if self._engine.queue.server is None:
                recover(self._database, self._engine)

    def cancel(self, caller: Caller, key: str) -> None:
        """One that waits ends at once. One that runs ends at its next step."""
        caller.require("request")
        if self._history.request(caller, key).token_id != caller.token_id and not caller.can("administer"):
            raise Forbidden(f"{caller.name} may cancel only its own requests.")
        with self._database.write() as connection:
            if not unfinished.move(
                connection,
                "request",
                key,
                (*unfinished.UNFINISHED, "awaiting_approval"),
                cancelled_by=caller.name,
            ):
                if (status := requests.get(connection, key).status) == "cancelled":
                    return
                raise Conflict(f"It has ended already: it is {status}.")
            end_waiting(connection, key, f"{caller.name} cancelled the request.")
            caller.record(connection, "cancelled", "request", request_id=key)
