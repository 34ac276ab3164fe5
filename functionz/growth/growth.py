"""One request, from its words to its answer."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from functionz import limits
from functionz.catalog import tokens
from functionz.catalog.access import Caller
from functionz.errors import BadReply, Cancelled, FunctionzError, Interrupted, RequestFailed, Unauthenticated
from functionz.growth.answering import answer
from functionz.growth.finding import find
from functionz.growth.intake import fingerprint
from functionz.growth.work import Means, Work
from functionz.store import owners, requests
from functionz.store import work as jobs
from functionz.store.ids import now
from functionz.store.requests import Request, Step

# Lock files are named by this many digits of a fingerprint, which bounds their number at 4,096.
_LOCK_DIGITS = 3
# Beyond its budget a request may download a model and run its function. After this it is given up for lost.
_GRACE = dt.timedelta(hours=3)


def carry_out_queued(means: Means, key: str) -> None:
    with means.database.write() as connection:
        if not jobs.move(connection, "request", key, ["queued"], status="running", owner=owners.me()):
            return None
        request = requests.get(connection, key)
        try:
            caller = tokens.identity(connection, request.caller, request.token_id)
        except Unauthenticated as error:
            _end(request, error)
            return requests.update(connection, request)
    carry_out(means, caller, request, lambda step: None)
    return None


def carry_out(means: Means, caller: Caller, request: Request, on_step: Callable[[Step], None]) -> Request:
    """Take a running request to its end. A failure is part of the answer."""
    work, words = Work(means, caller, request, on_step), fingerprint(request)
    failure: FunctionzError | None = None
    with means.database.write() as connection:
        patience = dt.timedelta(seconds=means.settings.request_seconds) + _GRACE
        requests.update(connection, request, expires_at=now() + patience)
    try:
        with _turn(work, words):
            find(work, words)
        answer(work)
    except FunctionzError as error:
        failure = error
    except BaseException as error:
        kind = FunctionzError if isinstance(error, Exception) else Cancelled
        failure = kind(f"The request was stopped by {type(error).__name__}.")
        raise
    finally:
        _end(work.request, failure)
        with means.database.write() as connection:
            requests.update(connection, work.request, dispatched=None, owner=None, expires_at=None)
    return work.request


def _end(request: Request, error: FunctionzError | None) -> None:
    if isinstance(error, Interrupted) and request.can_begin_again(limits.RETRIES):
        request.status, request.attempt = "queued", request.attempt + 1
        return
    # Once a function serves the request it is done; `error` then says why there is no result.
    request.status = "done" if request.function else "cancelled" if isinstance(error, Cancelled) else "failed"
    request.finished_at = now()
    if error:
        remedy = "" if request.function else ". Nothing was stored."
        if error.code in (RequestFailed.code, BadReply.code):
            remedy += " Check the examples" if request.examples else " Give examples"
            remedy += ", say more exactly what is wanted, or set a stronger FUNCTIONZ_MODEL."
        request.error = str(error).rstrip(".") + remedy if remedy else str(error)
        request.error_code = error.code


@contextmanager
def _turn(work: Work, words: str) -> Iterator[None]:
    """Identical requests on one machine take turns, so that only the first pays for a model."""
    lock = FileLock(work.means.settings.home / "locks" / words[:_LOCK_DIGITS])
    try:
        lock.acquire(blocking=False)
    except Timeout:
        work.say("nominate", "Waiting for another request like this one.")
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=min(1, work.seconds_left()))
    try:
        yield
    finally:
        lock.release()
