"""Stores requests, with their traces and their calls to the model.

A few of a request's fields have columns of their own. The rest are one JSON object in the column `details`.
"""

import datetime as dt
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa

from functionz.definitions.names import Reference
from functionz.records.executions import File
from functionz.records.pages import Batch
from functionz.records.requests import Check, Code, ModelCall, Orders, Question, Request, Round, Step, Task
from functionz.records.statuses import RequestStatus, VersionStatus
from functionz.store.batches import read_batch
from functionz.store.database import Connection
from functionz.store.tables import model_calls, requests, versions
from functionz.values.examples import Example
from functionz.values.ids import first_id
from functionz.values.json_form import record_to_json

WORDS_DIGITS = 32
"""A fingerprint begins with this many digits that depend on the words alone."""
ERASED = "[erased]"
"""What stands in place of an erased text."""

_COLUMN_FIELDS = [field.name for field in fields(Request) if field.name in requests.c]
_UNSTORED_FIELDS = ("decision", "withheld")
_DETAIL_FIELDS = [
    field.name for field in fields(Request) if field.name not in (*_COLUMN_FIELDS, *_UNSTORED_FIELDS)
]
# These say nothing of what was asked, so an erasure leaves them.
_IMPERSONAL_DETAILS = (
    "caller",
    "approved",
    "execution_id",
    "evidence",
    "verified",
    "error_code",
    "model",
    "target",
    "agent",
    "follows",
    "failed_try",
)
# The details that are lists of records, each with the class of its items.
_ITEM_CLASSES = {
    "examples": Example,
    "overruled": Example,
    "answers": Example,
    "checks": Check,
    "functions": Code,
    "steps": Step,
    "files": File,
    "docs": File,
    "tasks": Task,
}
_MAX_FAILED_SINCE = 20
_TALLIED_STATUSES = (RequestStatus.DONE, RequestStatus.FAILED, RequestStatus.AWAITING_APPROVAL)


@dataclass(frozen=True, slots=True)
class RequestTally:
    """The finished requests of one day, in UTC, that had one outcome."""

    day: dt.date
    outcome: str | None
    requests: int
    priced: int
    """How many of the requests have a known cost."""
    model_calls: int
    tokens: int
    cost: float


# Writing


def insert(connection: Connection, request: Request, **control: Any) -> None:
    """Store a new request. `control` holds the columns that users never see, such as the owner."""
    connection.execute(requests.insert(), _to_row(request) | control)


def update(connection: Connection, request: Request, **control: Any) -> None:
    """Store a request as it stands, unless it has been sealed.

    A sealed request must not change, even if a process that was given up for lost goes on with it.
    """
    update_unsealed = requests.update().where(requests.c.id == request.id, requests.c.seal.is_(None))
    connection.execute(update_unsealed, _to_row(request) | control)


def functions_with_status(connection: Connection, status: RequestStatus) -> set[str]:
    """Return the functions that serve a request which has this status."""
    return set(connection.scalars(sa.select(requests.c.function).where(requests.c.status == status)))


def update_by_version(
    connection: Connection,
    function: str,
    numbers: list[int | None],
    expected: RequestStatus,
    **values: object,
) -> None:
    """Change the requests that have the expected status, and are served by one of these versions of a function."""
    statement = requests.update().where(
        requests.c.status == expected, requests.c.function == function, requests.c.version.in_(numbers)
    )
    connection.execute(statement.values(**values))


def erase(connection: Connection, request: Request) -> None:
    """Replace a request with a tombstone, which says who asked when, what served it, and what that cost."""
    kept = {name: getattr(request, name) for name in (*_COLUMN_FIELDS, *_IMPERSONAL_DETAILS)}
    tombstone = Request(**kept, text=ERASED, examples=[], erased=True)
    row = _to_row(tombstone) | {"fingerprint": "", "idempotency_digest": None}
    connection.execute(requests.update().where(requests.c.id == request.id), row)


def _to_row(request: Request) -> dict[str, Any]:
    row = {name: getattr(request, name) for name in _COLUMN_FIELDS}
    details = {name: getattr(request, name) for name in _DETAIL_FIELDS}
    row["details"] = record_to_json(details)
    return row


# Reading


def get(connection: Connection, request_id: str) -> Request:
    """Return a request that is known to exist."""
    request = find(connection, request_id)
    assert request is not None
    return request


def find(connection: Connection, request_id: str) -> Request | None:
    """Return the request with this identifier, if there is one."""
    row = connection.execute(requests.select().where(requests.c.id == request_id)).mappings().first()
    return _from_row(row) if row else None


def with_those_it_follows(connection: Connection, request_id: str | None) -> list[Request]:
    """Return a request, then the one that it replies to, and so on, as far as they are on record."""
    newest_first = []
    while request_id:
        request = find(connection, request_id)
        if request is None:
            break
        newest_first.append(request)
        request_id = request.follows
    return newest_first


def page(
    connection: Connection, token_id: int | None, before: str | None, limit: int, kind: str | None = None
) -> Batch[Request]:
    """Return a page of requests, newest first: one token's or, with None, everyone's."""
    query = requests.select()
    if before:
        query = query.where(requests.c.id < before)
    if token_id is not None:
        query = query.where(requests.c.token_id == token_id)
    if kind is not None:
        query = query.where(requests.c.kind == kind)

    def read(limited: sa.Select[Any]) -> list[Request]:
        return [_from_row(row) for row in connection.execute(limited).mappings()]

    return read_batch(connection, query.order_by(requests.c.id.desc()), [requests.c.details], limit, read)


def requesters(connection: Connection, draft: Reference) -> set[str]:
    """Return everyone whose request the version was written for, or was later found to serve."""
    query = sa.select(requests.c.details).where(
        requests.c.function == draft.name, requests.c.version == draft.version
    )
    # The repair after a failed try is made in the reviewer's name, who has not asked for the function.
    return {details["caller"] for details in connection.scalars(query) if not details.get("failed_try")}


def last_served(connection: Connection, fingerprint: str) -> Request | None:
    """Return the newest request with these words and examples that got a function. Replies to one count too."""
    found = _newest(connection, fingerprint, requests.c.version.is_not(None), limit=1)
    return found[0] if found else None


def last_served_for(connection: Connection, fingerprint: str, token_id: int | None) -> Request | None:
    """Do as `last_served` does, among the requests of one token or, with None, those that were made locally."""
    is_wanted = requests.c.version.is_not(None) & (requests.c.token_id == token_id)
    found = _newest(connection, fingerprint, is_wanted, limit=1)
    return found[0] if found else None


def last_failures(connection: Connection, fingerprint: str, limit: int) -> list[Request]:
    """Return the newest requests with these words and examples that failed after calls to the model."""
    has_failed = (requests.c.status == RequestStatus.FAILED) & (requests.c.model_calls > 0)
    return _newest(connection, fingerprint, has_failed, limit)


def failed_since(connection: Connection, fingerprint: str, served: Request) -> list[Request]:
    """Return the newest failed requests with these words and examples that the same token made after this one."""
    is_later = (requests.c.id > served.id) & (requests.c.token_id == served.token_id)
    return _newest(
        connection, fingerprint, is_later & (requests.c.status == RequestStatus.FAILED), _MAX_FAILED_SINCE
    )


def _newest(
    connection: Connection, fingerprint: str, condition: sa.ColumnElement[bool], limit: int
) -> list[Request]:
    query = requests.select().where(requests.c.fingerprint == fingerprint, condition)
    rows = connection.execute(query.order_by(requests.c.id.desc()).limit(limit))
    return [_from_row(row) for row in rows.mappings()]


def fingerprint_of(connection: Connection, request_id: str) -> str:
    """Return the fingerprint that a request was stored with."""
    return str(connection.scalar(sa.select(requests.c.fingerprint).where(requests.c.id == request_id)))


def rejected_for(connection: Connection, fingerprint: str, limit: int) -> list[Reference]:
    """Return the newest rejected versions that were written for these words, whatever examples came with them."""
    words_part = fingerprint[:WORDS_DIGITS]
    lowest_fingerprint = words_part + "0" * WORDS_DIGITS
    highest_fingerprint = words_part + "f" * WORDS_DIGITS
    served_request = (versions.c.name == requests.c.function) & (versions.c.number == requests.c.version)
    query = (
        sa.select(versions.c.name, versions.c.number)
        .select_from(requests.join(versions, served_request))
        .where(
            requests.c.fingerprint.between(lowest_fingerprint, highest_fingerprint),
            requests.c.outcome == "generated",
            versions.c.status == VersionStatus.REJECTED,
        )
        .order_by(requests.c.id.desc())
        .limit(limit)
    )
    return [Reference(name, number) for name, number in connection.execute(query)]


def resumed(connection: Connection) -> list[str]:
    """Return the identifiers of the requests that were queued again by a decision on their draft."""
    query = sa.select(requests.c.id).where(
        requests.c.status == RequestStatus.QUEUED,
        requests.c.version.is_not(None),
        requests.c.dispatched.is_(None),
    )
    return list(connection.scalars(query.order_by(requests.c.id)))


def tallies(connection: Connection, since: dt.datetime | None, token_id: int | None) -> list[RequestTally]:
    """Return the totals of finished requests by day and outcome: one token's or, with None, everyone's."""
    day = sa.func.date(requests.c.created_at)
    query = sa.select(
        day,
        requests.c.outcome,
        sa.func.count(requests.c.id),
        sa.func.count(requests.c.cost),
        _sum_or_zero(requests.c.model_calls),
        _sum_or_zero(requests.c.tokens),
        _sum_or_zero(requests.c.cost),
    ).where(requests.c.kind == "request", requests.c.status.in_(_TALLIED_STATUSES))
    if since:
        query = query.where(requests.c.id >= first_id(since))
    if token_id is not None:
        query = query.where(requests.c.token_id == token_id)
    rows = connection.execute(query.group_by(day, requests.c.outcome).order_by(day))
    return [
        RequestTally(
            # SQLite gives the date as text, and PostgreSQL gives some sums as decimals.
            day=dt.date.fromisoformat(str(date)),
            outcome=outcome,
            requests=request_count,
            priced=priced_count,
            model_calls=int(call_count),
            tokens=int(tokens),
            cost=float(cost),
        )
        for date, outcome, request_count, priced_count, call_count, tokens, cost in rows
    ]


def _sum_or_zero(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    return sa.func.coalesce(sa.func.sum(column), 0)


def _from_row(row: sa.RowMapping) -> Request:
    details = dict(row["details"])
    for name, item_class in _ITEM_CLASSES.items():
        details[name] = [item_class(**item) for item in details.get(name, ())]
    orders = details.get("agent")
    details["agent"] = Orders(**orders) if orders else None
    question = details.get("question")
    details["question"] = Question.from_json(question) if question else None
    details["transcript"] = [Round.from_json(item) for item in details.get("transcript", ())]

    columns = {name: row[name] for name in _COLUMN_FIELDS}
    return Request(**columns, **details)


# Calls to the model


def add_model_call(connection: Connection, request_id: str, call: ModelCall) -> None:
    """Store a request's call to the model, unless the request has been sealed."""
    link_number = connection.scalar(sa.select(requests.c.seal).where(requests.c.id == request_id))
    if link_number is None:
        connection.execute(model_calls.insert(), {"request_id": request_id, **asdict(call)})


def model_calls_of(connection: Connection, request_id: str) -> list[ModelCall]:
    """Return a request's calls to the model, in the order in which they were made."""
    columns = [model_calls.c[field.name] for field in fields(ModelCall)]
    query = sa.select(*columns).where(model_calls.c.request_id == request_id).order_by(model_calls.c.number)
    return [ModelCall(*row) for row in connection.execute(query)]


def erase_model_calls(connection: Connection, request_id: str, numbers: list[int]) -> None:
    """Erase the prompts and replies of some of a request's calls to the model."""
    statement = model_calls.update().where(
        model_calls.c.request_id == request_id, model_calls.c.number.in_(numbers)
    )
    connection.execute(statement.values(messages=[], reply=ERASED))
