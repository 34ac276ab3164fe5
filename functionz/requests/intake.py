"""Puts a request on record, starts it, and lets others follow or cancel it. Nothing here loads a model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.catalog.history import History
from functionz.errors import Busy, Conflict, Forbidden
from functionz.jobs import polling, request_states
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Queue
from functionz.jobs.recovery import Recovery
from functionz.records.requests import Request, Step
from functionz.records.statuses import UNFINISHED, RequestStatus
from functionz.requests.attachments import NOTHING_ATTACHED, Attachments
from functionz.requests.forms import fingerprint
from functionz.settings import Settings
from functionz.store import processes, requests, unfinished
from functionz.store.database import Connection, Database
from functionz.values.calls import Call
from functionz.values.json_form import Json, dumps, record_to_json

if TYPE_CHECKING:
    from functionz.requests.runner import RequestRunner

_POLL_SECONDS = 0.2


class Intake:
    """The entry for requests of every kind: for a capability, a change, a description, tasks or an agent."""

    def __init__(
        self,
        *,
        settings: Settings,
        database: Database,
        keys: Keys,
        queue: Queue,
        recovery: Recovery,
        history: History,
        runner: "Callable[[], RequestRunner]",
    ):
        """`runner` builds the runner on first use, because that imports NumPy and the model client."""
        self._settings = settings
        self._database = database
        self._keys = keys
        self._queue = queue
        self._recovery = recovery
        self._history = history
        self._runner = runner

    def submit(
        self,
        caller: Caller,
        request: Request,
        *,
        wait: bool,
        on_step: Callable[[Step], None],
        idempotency_key: str | None = None,
        attachments: Attachments = NOTHING_ATTACHED,
    ) -> Request:
        """Store a new request. With `wait`, run it here and return it ended. Without, queue it for a server.

        A repeat under an idempotency key stores nothing, and gets the first request.
        """
        caller.require("add" if request.kind == "save" else "request")
        self._keys.check()
        request.background = not wait
        with processes.Attending(request.id):
            earlier = self._store(caller, request, attachments, idempotency_key)
            if not wait:
                return earlier or request
            if earlier is None:
                return self._runner().run_now(caller, request, on_step, attachments)
        for step in self.follow(caller, earlier.id):
            on_step(step)
        return self._history.request(caller, earlier.id)

    def _store(
        self, caller: Caller, request: Request, attachments: Attachments, idempotency_key: str | None
    ) -> Request | None:
        """Store the request or, if its key has been used, return the request that was stored then."""
        digest = fingerprint(request, attachments)
        uploads = attachments.as_call()
        key = None
        if idempotency_key is not None:
            key = _scoped_key(caller, idempotency_key, request, digest, uploads)
        inputs = None
        if uploads.files or caller.narrowed:
            inputs = self._queue.encrypt_inputs(uploads, caller)

        with self._database.change() as connection:
            if request.follows and not request.agent:
                # When the first request is made again, it is to get the answer that its replies have led to.
                digest = requests.fingerprint_of(connection, request.follows)
            earlier_id = key.find_earlier(connection, "request") if key else None
            if earlier_id:
                return requests.get(connection, earlier_id)
            self._check_room(connection, caller)
            request_states.store_new(connection, request, digest, inputs, key)
        self._queue.wake("request")
        return None

    def _check_room(self, connection: Connection, caller: Caller) -> None:
        self._queue.check_room(connection, "request")
        most = self._settings.token_requests
        if caller.token_id and unfinished.count(connection, "request", UNFINISHED, caller.token_id) >= most:
            raise Busy(f"This token has {most} unfinished requests (FUNCTIONZ_TOKEN_REQUESTS). Wait for one.")

    def run_queued(self, request_id: str) -> None:
        """Run a queued request in this thread, unless another process has taken it."""
        self._runner().run_queued(request_id)

    def run_decided(self) -> None:
        """Finish the requests whose drafts have just been approved or rejected. A server does that by itself."""
        if self._queue.server:
            return
        with self._database.connect() as connection:
            decided = requests.resumed(connection)
        for request_id in decided:
            self.run_queued(request_id)

    def follow(self, caller: Caller, request_id: str) -> Iterator[Step]:
        """Yield a request's steps from the first, as they are taken, until it ends."""
        seen = 0
        while True:
            request = self._history.request(caller, request_id)
            yield from request.steps[seen:]
            seen = len(request.steps)
            if request.status not in UNFINISHED:
                return
            polling.pause(request.token_id, _POLL_SECONDS)
            self._recovery.recover_unless_serving()

    def cancel(self, caller: Caller, request_id: str) -> Request:
        """Cancel a request, and return it. One that waits ends at once. One that runs ends at its next step."""
        request = self._history.request(caller, request_id)
        if request.token_id != caller.token_id and not caller.can("administer"):
            raise Forbidden(f"{caller.name} may cancel only its own requests.")
        with self._database.write() as connection:
            if request_states.ask_to_stop(connection, request_id, caller.name):
                request_states.cancel_waiting(connection, request_id, f"{caller.name} cancelled the request.")
                caller.record(connection, "cancelled", "request", request_id=request_id)
            else:
                status = requests.get(connection, request_id).status
                if status != RequestStatus.CANCELLED:
                    raise Conflict(f"It has ended already: it is {status}.")
        return self._history.request(caller, request_id)


def _scoped_key(caller: Caller, key: str, request: Request, digest: str, uploads: Call) -> IdempotencyKey:
    """Bind an idempotency key to everything that was asked for. `digest` is the request's fingerprint."""
    asked: list[Json] = [request.arguments, request.note, request.failed_calls, request.wanted_tasks]
    if request.agent:
        asked.append(record_to_json(request.agent))
    if request.kind == "change" or request.follows or request.retry:
        function = str(request.target).partition("@")[0]
        asked.append([function, request.follows, request.retry])
    packed = uploads.packed()
    older = digest + dumps(asked) + dumps(packed)
    # The fingerprint depends on the order of the responses, and a repeat may send them in another.
    rest: Json = [fingerprint(replace(request, responses={}), NOTHING_ATTACHED), request.responses]
    return IdempotencyKey.of(caller, key, [asked, packed, rest], older)
