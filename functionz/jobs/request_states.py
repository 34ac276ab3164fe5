"""Every change of a request's status.

    queued -> running -> done, failed or cancelled

A synchronous request begins at `running`. A request whose draft needs grants goes from `running` to
`awaiting_approval`, and is queued again when a reviewer has decided. A background request that is interrupted
before it has changed anything is queued again too.
"""

import datetime as dt

from functionz import limits
from functionz.definitions.names import Reference
from functionz.errors import Cancelled, FunctionzError, Interrupted, NotApproved
from functionz.jobs.idempotency import IdempotencyKey, key_columns
from functionz.records.requests import Request
from functionz.records.statuses import RequestStatus
from functionz.store import processes, requests, unfinished
from functionz.store.database import Connection
from functionz.values.ids import now

_WAITING = (RequestStatus.QUEUED, RequestStatus.AWAITING_APPROVAL)


def store_new(
    connection: Connection,
    request: Request,
    fingerprint: str,
    inputs: str | None = None,
    key: IdempotencyKey | None = None,
) -> None:
    """Store a background request as queued, and any other as running in this process."""
    if request.background:
        request.status = RequestStatus.QUEUED.value
        owner = None
    else:
        request.status = RequestStatus.RUNNING.value
        owner = processes.me()
    requests.insert(
        connection, request, fingerprint=fingerprint, owner=owner, inputs=inputs, **key_columns(key)
    )


def claim(connection: Connection, request_id: str) -> bool:
    """Start a queued request as this process's own. Return False if it is no longer queued."""
    return unfinished.update_if(
        connection,
        "request",
        request_id,
        [RequestStatus.QUEUED],
        status=RequestStatus.RUNNING,
        owner=processes.me(),
    )


def set_deadline(connection: Connection, request: Request, deadline: dt.datetime) -> None:
    """Save a running request, with the time after which it counts as lost."""
    requests.update(connection, request, expires_at=deadline)


def mark_awaiting_approval(request: Request) -> None:
    """Note that a running request can go on only when its draft is approved. Nothing is stored."""
    request.status = RequestStatus.AWAITING_APPROVAL.value


def resume_after_decision(connection: Connection, decided: Reference, instead_of: int | None = None) -> None:
    """Queue the requests that awaited a decision on a version, or on the version `instead_of` that it replaces."""
    awaited = [decided.version, instead_of or decided.version]
    requests.update_by_version(
        connection,
        decided.name,
        awaited,
        RequestStatus.AWAITING_APPROVAL,
        status=RequestStatus.QUEUED,
        version=decided.version,
    )


def pass_on_waiting(connection: Connection, old: Reference, new: Reference) -> None:
    """Have the requests that await a decision on a draft await one on the draft that takes its place."""
    requests.update_by_version(
        connection, old.name, [old.version], RequestStatus.AWAITING_APPROVAL, version=new.version
    )


def mark_stopped(request: Request, error: FunctionzError | None) -> None:
    """Give a request the status that follows from how its run stopped. Nothing is stored."""
    if isinstance(error, Interrupted) and _can_retry(request):
        _mark_for_retry(request)
        return
    if request.status == RequestStatus.AWAITING_APPROVAL and error is None:
        return
    if _is_served(request, error):
        request.status = RequestStatus.DONE.value
    elif isinstance(error, Cancelled):
        request.status = RequestStatus.CANCELLED.value
    else:
        request.status = RequestStatus.FAILED.value
    request.finished_at = now()


def _is_served(request: Request, error: FunctionzError | None) -> bool:
    """Once a function serves a request it is done, and its `error` only says why there is no result."""
    if request.agent:
        return error is None
    return request.has_answer and not isinstance(error, NotApproved)


def _can_retry(request: Request) -> bool:
    """Whether it can begin again: nobody is waiting for it synchronously, and it has changed nothing yet."""
    has_acted = request.has_answer or bool(request.agent and request.transcript)
    return request.background and not has_acted and request.attempt <= limits.RETRIES


def _mark_for_retry(request: Request) -> None:
    request.status = RequestStatus.QUEUED.value
    request.attempt += 1
    request.transcript = []


def release(connection: Connection, request: Request) -> None:
    """Save a request that no process is running any more. One that has ended loses its encrypted inputs."""
    dropped = {"inputs": None} if request.finished_at else {}
    requests.update(connection, request, owner=None, dispatched=None, expires_at=None, **dropped)


def retry_or_abandon(connection: Connection, request: Request, reason: str) -> None:
    """Queue a request whose process has died, or end it if it cannot begin again."""
    if _can_retry(request):
        _mark_for_retry(request)
        release(connection, request)
    else:
        abandon(connection, request, reason)


def abandon(connection: Connection, request: Request, reason: str) -> None:
    """End an unfinished request that must never run again."""
    request.status = RequestStatus.DONE.value if request.has_answer else RequestStatus.FAILED.value
    request.finished_at = now()
    request.error = reason
    request.error_code = Interrupted.code
    release(connection, request)


def ask_to_stop(connection: Connection, request_id: str, who: str) -> bool:
    """Mark a request, so that the process that runs it cancels it. Return False if it has ended."""
    not_ended = (*_WAITING, RequestStatus.RUNNING)
    return unfinished.update_if(connection, "request", request_id, not_ended, cancelled_by=who)


def cancel_waiting(connection: Connection, request_id: str, reason: str) -> bool:
    """Cancel a request that is queued or awaits approval. Return False if it is running or has ended."""
    if not unfinished.update_if(connection, "request", request_id, _WAITING, status=RequestStatus.CANCELLED):
        return False
    request = requests.get(connection, request_id)
    request.finished_at = now()
    request.error = reason
    request.error_code = Cancelled.code
    requests.update(connection, request, inputs=None)
    return True
