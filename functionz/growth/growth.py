"""One request, from its words to its answer."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from functionz import limits
from functionz.catalog import inputs
from functionz.catalog.access import Caller
from functionz.errors import BadReply, Busy, FunctionzError, RequestFailed
from functionz.growth.answering import answer
from functionz.growth.finding import find
from functionz.growth.work import Means, Work
from functionz.spec.arguments import json_arguments
from functionz.spec.examples import Example, read_examples
from functionz.spec.values import record_to_json
from functionz.store import requests
from functionz.store.ids import new_id, now
from functionz.store.requests import Request, Step

# Lock files are named by this many digits of a fingerprint, which bounds their number at 4,096.
_LOCK_DIGITS = 3


class Growth:
    def __init__(self, means: Means):
        self._means = means
        self._places = threading.Semaphore(limits.RUNNING_REQUESTS)

    def request(
        self, caller: Caller, text: str, examples: object, arguments: object, on_step: Callable[[Step], None]
    ) -> Request:
        """Bad input raises. Once a request is on record, a failure is part of the answer."""
        caller.require("request")
        moment = now()
        request = Request(
            id=new_id(moment),
            text=inputs.words(text, "request"),
            examples=list(read_examples(examples)),
            arguments=None if arguments is None else json_arguments(arguments),
            caller=caller.name,
            token_id=caller.token_id,
            created_at=moment,
        )
        if not self._places.acquire(blocking=False):
            raise Busy(f"{limits.RUNNING_REQUESTS} requests are running already. Try again shortly.")
        try:
            work = Work(self._means, caller, request, on_step)
            self._carry_out(work)
            return work.request
        finally:
            self._places.release()

    def _carry_out(self, work: Work) -> None:
        fingerprint = _fingerprint(work.request.text, work.request.examples)
        requests.insert(self._means.database, work.request, fingerprint)
        stopped = False
        try:
            with self._turn(work, fingerprint):
                find(work, fingerprint)
            answer(work)
        except FunctionzError as error:
            remedy = " Nothing was stored." if work.request.function is None else ""
            if error.code in (RequestFailed.code, BadReply.code):
                remedy += " Check the examples" if work.request.examples else " Give examples"
                remedy += ", say more exactly what is wanted, or set a stronger FUNCTIONZ_MODEL."
            work.request.error, work.request.error_code = f"{str(error).rstrip('.')}.{remedy}", error.code
        except BaseException as error:
            work.request.error = f"The request was stopped by {type(error).__name__}."
            stopped = not isinstance(error, Exception)
            raise
        finally:
            request = work.request
            # Once a function serves the request it is done; `error` then says why there is no result.
            request.status = "done" if request.function else "cancelled" if stopped else "failed"
            request.finished_at = now()
            with self._means.database.write() as connection:
                requests.update(connection, request)

    @contextmanager
    def _turn(self, work: Work, fingerprint: str) -> Iterator[None]:
        """Identical requests on one machine take turns, so that only the first pays for a model."""
        lock = FileLock(self._means.settings.home / "locks" / fingerprint[:_LOCK_DIGITS])
        try:
            lock.acquire(blocking=False)
        except Timeout:
            work.say("nominate", "Waiting for another request like this one.")
            while not lock.is_locked:
                with suppress(Timeout):
                    lock.acquire(timeout=work.seconds_left())
        try:
            yield
        finally:
            lock.release()


def _fingerprint(text: str, examples: Sequence[Example]) -> str:
    listed = sorted(json.dumps(record_to_json(example), sort_keys=True) for example in examples)
    return hashlib.sha256(json.dumps([text.split(), listed]).encode()).hexdigest()
