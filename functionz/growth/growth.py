"""One request, from its words to its answer."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from functionz import limits, telemetry
from functionz.errors import (
    BadReply,
    Cancelled,
    FunctionzError,
    Interrupted,
    MissingSecret,
    NoMatch,
    NotApproved,
    RequestFailed,
    Unauthenticated,
)
from functionz.growth.answering import answer
from functionz.growth.asking import fingerprint, new_request
from functionz.growth.describing import describe
from functionz.growth.finding import find
from functionz.growth.inventing import grow
from functionz.growth.repairing import repair
from functionz.growth.work import Means, Work
from functionz.spec.names import Reference
from functionz.store import owners, requests, versions
from functionz.store import work as jobs
from functionz.store.database import Connection
from functionz.store.ids import now
from functionz.store.requests import Request

# Lock files are named by this many digits of a fingerprint, which bounds their number at 4,096.
_LOCK_DIGITS = 3
# Beyond its budget a request may download a model and run its function. After this it is given up for lost.
_GRACE = dt.timedelta(hours=3)


def carry_out_queued(means: Means, key: str) -> None:
    with owners.Attending(key):
        _claim_and_carry_out(means, key)


def _claim_and_carry_out(means: Means, key: str) -> None:
    with means.database.write() as connection:
        if not jobs.move(connection, "request", key, ["queued"], status="running", owner=owners.me()):
            return None
        request, sealed = requests.get(connection, key), jobs.read(connection, "request", key, "inputs")
        try:
            caller, handed = means.engine.queue.resumed(connection, request, sealed)
        except (Unauthenticated, MissingSecret) as error:
            _end(request, error)
            return requests.update(connection, request, inputs=None)
    carry_out(Work(means, caller, request, lambda step: None, dict(handed.files.values())))
    return None


def carry_out(work: Work) -> Request:
    """Take a running request to its end. A failure is part of the answer."""
    told = (
        "id",
        "kind",
        "status",
        "outcome",
        "function",
        "version",
        "caller",
        "model_calls",
        "tokens",
        "error_code",
    )
    with telemetry.Observed("request", lambda: {name: getattr(work.request, name) for name in told}):
        return _carry_out(work)


def _carry_out(work: Work) -> Request:
    means, request = work.means, work.request
    failure: FunctionzError | None = None
    with means.database.write() as connection:
        patience = dt.timedelta(seconds=means.settings.request_seconds) + _GRACE
        requests.update(connection, request, expires_at=now() + patience)
    try:
        _do(work)
    except FunctionzError as error:
        failure = error
    except BaseException as error:
        kind = FunctionzError if isinstance(error, Exception) else Cancelled
        failure = kind(f"The request was stopped by {type(error).__name__}.")
        raise
    finally:
        request = work.request
        _end(request, failure)
        with (
            means.database.change()
            if request.status == "awaiting_approval"
            else means.database.write() as connection
        ):
            erased = {"inputs": None} if request.finished_at else {}
            requests.update(connection, request, dispatched=None, owner=None, expires_at=None, **erased)
            # The decision may have come while the request was still running.
            decided = request.status == "awaiting_approval" and _resume_if_decided(connection, request)
    if decided:
        carry_out_queued(means, request.id)
        with means.database.connect() as connection:
            return requests.get(connection, request.id)
    return request


def _resume_if_decided(connection: Connection, request: Request) -> bool:
    version = versions.find(connection, Reference(str(request.function), request.version))
    if version and version.status != "draft":
        requests.resume(connection, version.reference)
        return True
    return False


def _do(work: Work) -> None:
    request, model = work.request, work.means.model
    if request.kind == "request":
        if request.function is None:
            words = fingerprint(request, work.bench.files)
            with _turn(work, words):
                find(work, words)
        return answer(work)
    needed = {"describe": [model.cheap], "grow": [model, model.cheap]}.get(request.kind, [model])
    if not all(client.enabled for client in needed):
        setting = "CHEAP_MODEL" if model.enabled else "MODEL"
        doing = "run an agent" if request.kind == "agent" else request.kind
        raise NoMatch(f"It takes a model to {doing}, and FUNCTIONZ_{setting} is none.")
    if request.kind == "agent":
        return work.means.act(work)
    if request.kind == "grow":
        return grow(work, lambda text: carry_out_within(work, new_request(work.caller, text, [])))
    return repair(work) if request.kind == "repair" else describe(work)


def carry_out_within(parent: Work, request: Request) -> Request:
    """A request of its own, which spends from its parent's allowance."""
    means, caller = parent.means, parent.caller
    with owners.Attending(request.id):
        with means.database.write() as connection:
            requests.insert(connection, request, fingerprint=fingerprint(request, {}), owner=owners.me())
        return carry_out(
            Work(
                means,
                caller,
                request,
                lambda step: parent.say(step.step, step.message),
                None,
                parent.allowance,
            )
        )


def _end(request: Request, error: FunctionzError | None) -> None:
    if isinstance(error, Interrupted) and request.can_begin_again(limits.RETRIES):
        request.status, request.attempt = "queued", request.attempt + 1
        return
    if request.status == "awaiting_approval" and not error:
        return
    # Once a function serves the request it is done; `error` then says why there is no result.
    served = not error if request.agent else request.has_answer and not isinstance(error, NotApproved)
    request.status = "done" if served else "cancelled" if isinstance(error, Cancelled) else "failed"
    request.finished_at = now()
    if error:
        remedy = "" if request.has_answer or request.kind == "agent" else ". Nothing was stored."
        if error.code in (RequestFailed.code, BadReply.code) and request.kind == "request":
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
