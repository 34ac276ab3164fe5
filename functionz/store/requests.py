"""Requests, with their traces and what was said to the model."""

import datetime as dt
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa

from functionz.definitions.names import Reference
from functionz.records.executions import File
from functionz.records.pages import Batch
from functionz.records.requests import Check, Code, ModelCall, Orders, Request, Round, Step, Task
from functionz.records.statuses import RequestStatus, VersionStatus
from functionz.store.batches import read_batch
from functionz.store.database import Connection
from functionz.store.tables import model_calls, requests, versions
from functionz.values.examples import Example
from functionz.values.ids import first_id
from functionz.values.json_form import record_to_json

# A fingerprint begins with this many digits that depend on the words alone.
WORDS_DIGITS = 32
ERASED = "[erased]"


_r = requests.c
_COLUMNS = [item.name for item in fields(Request) if item.name in _r]
_NOT_PERSONAL = (
    "caller",
    "approved",
    "execution_id",
    "evidence",
    "verified",
    "error_code",
    "model",
    "target",
    "agent",
)
_NESTED = {
    "examples": Example,
    "checks": Check,
    "functions": Code,
    "steps": Step,
    "files": File,
    "tasks": Task,
}


def _row(request: Request) -> dict[str, Any]:
    details = {item.name: getattr(request, item.name) for item in fields(Request) if item.name not in _r}
    return {name: getattr(request, name) for name in _COLUMNS} | {"details": record_to_json(details)}


def insert(connection: Connection, request: Request, **control: Any) -> None:
    connection.execute(requests.insert(), {**_row(request), **control})


def update(connection: Connection, request: Request, **control: Any) -> None:
    """One that has been sealed stays as it is, even if a process that was given up for lost goes on with it."""
    unsealed = requests.update().where(_r.id == request.id, _r.seal.is_(None))
    connection.execute(unsealed, {**_row(request), **control})


def erase(connection: Connection, request: Request) -> None:
    """Leave a tombstone: who asked when, what served it, and what that cost."""
    kept = {name: getattr(request, name) for name in (*_COLUMNS, *_NOT_PERSONAL)}
    tombstone = Request(**kept, text=ERASED, examples=[], erased=True)
    connection.execute(
        requests.update().where(_r.id == request.id),
        {**_row(tombstone), "fingerprint": "", "idempotency_digest": None},
    )


def get(connection: Connection, key: str) -> Request:
    request = find(connection, key)
    assert request is not None
    return request


def find(connection: Connection, key: str) -> Request | None:
    row = connection.execute(requests.select().where(_r.id == key)).mappings().first()
    return _read(row) if row else None


def page(
    connection: Connection, token_id: int | None, before: str | None, limit: int, kind: str | None = None
) -> Batch[Request]:
    """Newest first: one token's or, with None, everyone's."""
    query = requests.select().where(_r.id < before) if before else requests.select()
    query = query if token_id is None else query.where(_r.token_id == token_id)
    query = query if kind is None else query.where(_r.kind == kind)

    def read(some: sa.Select[Any]) -> list[Request]:
        return [_read(row) for row in connection.execute(some).mappings()]

    return read_batch(connection, query.order_by(_r.id.desc()), [_r.details], limit, read)


def requesters(connection: Connection, draft: Reference) -> set[str]:
    """Everyone whose request the version was written for, or was then found to serve."""
    query = sa.select(_r.details).where(_r.function == draft.name, _r.version == draft.version)
    return {details["caller"] for details in connection.scalars(query)}


def _read(row: sa.RowMapping) -> Request:
    nested = {name: [kind(**item) for item in row["details"][name]] for name, kind in _NESTED.items()}
    orders, rounds = row["details"].get("agent"), row["details"].get("transcript", ())
    acted = {"agent": orders and Orders(**orders), "transcript": list(map(Round.from_json, rounds))}
    columns = {name: row[name] for name in _COLUMNS}
    columns["status"] = RequestStatus(row["status"])
    return Request(**columns, **row["details"] | nested | acted)


def last_served(connection: Connection, fingerprint: str) -> Request | None:
    """The newest request with these words and examples that got a function."""
    query = sa.select(_r.id).where(_r.fingerprint == fingerprint, _r.version.is_not(None))
    key = connection.scalar(query.order_by(_r.id.desc()).limit(1))
    return find(connection, key) if key else None


def rejected_for(connection: Connection, fingerprint: str, limit: int) -> list[Reference]:
    """The newest rejected versions that were written for these words, whatever examples came with them."""
    words, v = fingerprint[:WORDS_DIGITS], versions.c
    alike = _r.fingerprint.between(words + "0" * WORDS_DIGITS, words + "f" * WORDS_DIGITS)
    written = requests.join(versions, (v.name == _r.function) & (v.number == _r.version))
    query = (
        sa.select(v.name, v.number)
        .select_from(written)
        .where(alike, _r.outcome == "generated", v.status == VersionStatus.REJECTED)
    )
    return [Reference(*row) for row in connection.execute(query.order_by(_r.id.desc()).limit(limit))]


def update_by_version(
    connection: Connection,
    function: str,
    numbers: list[int | None],
    expected: RequestStatus,
    **values: object,
) -> None:
    """Change the requests that have the expected status, and are served by one of these versions of a function."""
    which = (_r.status == expected, _r.function == function, _r.version.in_(numbers))
    connection.execute(requests.update().where(*which).values(**values))


def resumed(connection: Connection) -> list[str]:
    query = sa.select(_r.id).where(_r.status == "queued", _r.version.is_not(None), _r.dispatched.is_(None))
    return list(connection.scalars(query.order_by(_r.id)))


@dataclass(frozen=True, slots=True)
class RequestTally:
    """The finished requests of one day, in UTC, that had one outcome."""

    day: dt.date
    outcome: str | None
    requests: int
    priced: int
    model_calls: int
    tokens: int
    cost: float


def tallies(connection: Connection, since: dt.datetime | None, token_id: int | None) -> list[RequestTally]:
    day, count = sa.func.date(_r.created_at), sa.func.count
    totals = (sa.func.coalesce(sa.func.sum(column), 0) for column in (_r.model_calls, _r.tokens, _r.cost))
    query = sa.select(day, _r.outcome, count(_r.id), count(_r.cost), *totals).group_by(day, _r.outcome)
    query = query.where(_r.kind == "request", _r.status.in_(("done", "failed", "awaiting_approval")))
    query = query.where(_r.id >= first_id(since)) if since else query
    query = query if token_id is None else query.where(_r.token_id == token_id)
    return [
        RequestTally(
            dt.date.fromisoformat(str(date)), outcome, made, priced, int(calls), int(tokens), float(cost)
        )
        for date, outcome, made, priced, calls, tokens, cost in connection.execute(query.order_by(day))
    ]


def add_model_call(connection: Connection, key: str, call: ModelCall) -> None:
    if connection.scalar(sa.select(_r.seal).where(_r.id == key)) is None:
        connection.execute(model_calls.insert(), {"request_id": key, **asdict(call)})


def erase_model_calls(connection: Connection, key: str, numbers: list[int]) -> None:
    named = (model_calls.c.request_id == key, model_calls.c.number.in_(numbers))
    connection.execute(model_calls.update().where(*named).values(messages=[], reply=ERASED))


def model_calls_of(connection: Connection, key: str) -> list[ModelCall]:
    query = sa.select(*(model_calls.c[item.name] for item in fields(ModelCall)))
    rows = connection.execute(query.where(model_calls.c.request_id == key).order_by(model_calls.c.number))
    return [ModelCall(*row) for row in rows]
