"""Puts a request on record, and lets others follow or cancel it. Nothing here needs a model."""

import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from functionz.catalog import inputs
from functionz.catalog.access import Caller
from functionz.catalog.history import History
from functionz.engine.engine import Engine
from functionz.engine.queue import Once
from functionz.engine.recovery import recover
from functionz.errors import Busy, Cancelled, Conflict, Forbidden
from functionz.settings import Settings
from functionz.spec.arguments import json_arguments
from functionz.spec.examples import Example, read_examples
from functionz.spec.values import dumps, record_to_json
from functionz.store import owners, requests, work
from functionz.store.database import Database
from functionz.store.ids import new_id, now
from functionz.store.requests import Request, Step

_POLL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Asked:
    text: object
    examples: object
    arguments: object
    background: bool
    key: str | None


def fingerprint(request: Request) -> str:
    listed = sorted(json.dumps(record_to_json(example), sort_keys=True) for example in request.examples)
    return hashlib.sha256(json.dumps([request.text.split(), listed]).encode()).hexdigest()


class Intake:
    def __init__(self, database: Database, engine: Engine, history: History, settings: Settings):
        self._database = database
        self._engine = engine
        self._history = history
        self._settings = settings

    def accept(self, caller: Caller, asked: Asked) -> tuple[Request, bool]:
        """The request, and whether it is new. Bad input raises. One that is not for the background is running."""
        caller.require("request")
        # A request is made to be shown to a model and kept, so a secret in it goes no further than this.
        mask, moment = self._engine.masker().value, now()
        request = Request(
            id=new_id(moment),
            status="queued" if asked.background else "running",
            text=mask(inputs.words(asked.text, "request")),
            examples=[
                Example(mask(e.args), mask(e.kwargs), mask(e.result)) for e in read_examples(asked.examples)
            ],
            arguments=None if asked.arguments is None else mask(json_arguments(asked.arguments)),
            background=asked.background,
            caller=caller.name,
            token_id=caller.token_id,
            created_at=moment,
        )
        words, queue = fingerprint(request), self._engine.queue
        once = None if asked.key is None else Once.of(caller, asked.key, words + dumps(request.arguments))
        with self._database.change() as connection:
            if once and (earlier := once.earlier(connection, "request")):
                return requests.get(connection, earlier), False
            queue.check_room(connection, "request")
            most = self._settings.token_requests
            if (
                caller.token_id
                and work.count(connection, "request", work.UNFINISHED, caller.token_id) >= most
            ):
                raise Busy(
                    f"This token has {most} unfinished requests (FUNCTIONZ_TOKEN_REQUESTS). Wait for one."
                )
            owner = None if asked.background else owners.me()
            requests.insert(
                connection, request, fingerprint=words, owner=owner, **(asdict(once) if once else {})
            )
            queue.dispatch(connection, "request", request.id, None)
        queue.wake()
        return request, True

    def follow(self, caller: Caller, key: str) -> Iterator[Step]:
        """Its steps from the first, as they are taken, until it ends."""
        seen = 0
        while True:
            request = self._history.request(caller, key)
            yield from request.steps[seen:]
            seen = len(request.steps)
            if request.status not in work.UNFINISHED:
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
            if not work.move(connection, "request", key, work.UNFINISHED, cancelled_by=caller.name):
                if (status := requests.get(connection, key).status) == "cancelled":
                    return
                raise Conflict(f"It has ended already: it is {status}.")
            if (request := requests.get(connection, key)).status == "queued":
                request.status, request.finished_at = "cancelled", now()
                request.error, request.error_code = f"{caller.name} cancelled the request.", Cancelled.code
                requests.update(connection, request)
            caller.record(connection, "cancelled", "request", request_id=key)
