"""One request, from its words to its answer."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from functionz import limits, telemetry
from functionz.definitions.names import Reference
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
from functionz.growth.context import RequestContext, Services
from functionz.growth.descriptions import describe
from functionz.growth.invented_tasks import grow
from functionz.growth.repairs import repair
from functionz.growth.verdict import find_or_write
from functionz.records.requests import Request
from functionz.requests.answers import answer
from functionz.requests.forms import fingerprint, new_request
from functionz.store import processes, requests, versions
from functionz.store import unfinished as jobs
from functionz.store.database import Connection
from functionz.values.ids import now

# Lock files are named by this many digits of a fingerprint, which bounds their number at 4,096.
_LOCK_DIGITS = 3
# Beyond its budget a request may download a model and run its function. After this it is given up for lost.
_GRACE = dt.timedelta(hours=3)


def carry_out_queued(services: Services, key: str) -> None:
    with processes.Attending(key):
        _claim_and_carry_out(services, key)


def _claim_and_carry_out(services: Services, key: str) -> None:
    with services.database.write() as connection:
        if not jobs.move(connection, "request", key, ["queued"], status="running", owner=processes.me()):
            return None
        request, sealed = requests.get(connection, key), jobs.read(connection, "request", key, "inputs")
        try:
            caller, handed = services.engine.queue.resumed(connection, request, sealed)
        except (Unauthenticated, MissingSecret) as error:
            _end(request, error)
            return requests.update(connection, request, inputs=None)
    carry_out(RequestContext(services, caller, request, lambda step: None, dict(handed.files.values())))
    return None


def carry_out(context: RequestContext) -> Request:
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
    with telemetry.Observed("request", lambda: {name: getattr(context.request, name) for name in told}):
        return _carry_out(context)


def _carry_out(context: RequestContext) -> Request:
    services, request = context.services, context.request
    failure: FunctionzError | None = None
    with services.database.write() as connection:
        patience = dt.timedelta(seconds=services.settings.request_seconds) + _GRACE
        requests.update(connection, request, expires_at=now() + patience)
    try:
        _do(context)
    except FunctionzError as error:
        failure = error
    except BaseException as error:
        kind = FunctionzError if isinstance(error, Exception) else Cancelled
        failure = kind(f"The request was stopped by {type(error).__name__}.")
        raise
    finally:
        request = context.request
        _end(request, failure)
        with (
            services.database.change()
            if request.status == "awaiting_approval"
            else services.database.write() as connection
        ):
            erased = {"inputs": None} if request.finished_at else {}
            requests.update(connection, request, dispatched=None, owner=None, expires_at=None, **erased)
            # The decision may have come while the request was still running.
            decided = request.status == "awaiting_approval" and _resume_if_decided(connection, request)
    if decided:
        carry_out_queued(services, request.id)
        with services.database.connect() as connection:
            return requests.get(connection, request.id)
    return request


def _resume_if_decided(connection: Connection, request: Request) -> bool:
    version = versions.find(connection, Reference(str(request.function), request.version))
    if version and version.status != "draft":
        requests.resume(connection, version.reference)
        return True
    return False


def _do(context: RequestContext) -> None:
    request, model = context.request, context.services.model
    if request.kind == "request":
        if request.function is None:
            words = fingerprint(request, context.bench.files)
            with _turn(context, words):
                find_or_write(context, words)
        return answer(context)
    needed = {"describe": [model.cheap], "grow": [model, model.cheap]}.get(request.kind, [model])
    if not all(client.enabled for client in needed):
        setting = "CHEAP_MODEL" if model.enabled else "MODEL"
        doing = "run an agent" if request.kind == "agent" else request.kind
        raise NoMatch(f"It takes a model to {doing}, and FUNCTIONZ_{setting} is none.")
    if request.kind == "agent":
        return context.services.act(context)
    if request.kind == "grow":
        return grow(context, lambda text: carry_out_within(context, new_request(context.caller, text, [])))
    return repair(context) if request.kind == "repair" else describe(context)


def carry_out_within(parent: RequestContext, request: Request) -> Request:
    """A request of its own, which spends from its parent's allowance."""
    services, caller = parent.services, parent.caller
    with processes.Attending(request.id):
        with services.database.write() as connection:
            requests.insert(connection, request, fingerprint=fingerprint(request, {}), owner=processes.me())
        return carry_out(
            RequestContext(
                services,
                caller,
                request,
                lambda step: parent.add_step(step.step, step.message),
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
def _turn(context: RequestContext, words: str) -> Iterator[None]:
    """Identical requests on one machine take turns, so that only the first pays for a model."""
    lock = FileLock(context.services.settings.home / "locks" / words[:_LOCK_DIGITS])
    try:
        lock.acquire(blocking=False)
    except Timeout:
        context.add_step("nominate", "Waiting for another request like this one.")
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=min(1, context.seconds_left()))
    try:
        yield
    finally:
        lock.release()
