"""Requests, with their traces and what was said to the model."""

import datetime as dt
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa

from functionz.spec.examples import Example
from functionz.spec.values import Json, record_to_json
from functionz.store.database import Connection, Database
from functionz.store.tables import model_calls, requests

Status = Literal["queued", "running", "awaiting_approval", "done", "failed", "cancelled"]
Evidence = Literal["examples", "model_tests", "none"]


@dataclass(frozen=True, slots=True)
class Step:
    step: str
    message: str
    seconds: float
    """Since the request began."""


@dataclass(frozen=True, slots=True)
class Check:
    """One example, run."""

    call: str
    expected: Json
    actual: Json
    error: str | None
    passed: bool
    written_by: Literal["requester", "model"]


@dataclass(frozen=True, slots=True)
class Code:
    """A version that serves a request."""

    name: str
    version: int
    status: str
    code: str


@dataclass(frozen=True, slots=True)
class ModelCall:
    number: int
    purpose: str
    model: str
    messages: list[dict[str, str]]
    reply: str
    tokens: int
    cost: float | None


@dataclass(slots=True, kw_only=True)
class Request:
    id: str
    status: Status = "running"
    outcome: Literal["reused", "generated"] | None = None
    function: str | None = None
    version: int | None = None
    approved: bool = False
    """Whether the version was approved when the request was answered. If not, the result is a preview."""
    result: Json = None
    execution_id: str | None = None
    """The run that gave the result, if there was one."""
    missing: list[str] = field(default_factory=list)
    evidence: Evidence = "none"
    error: str | None = None
    error_code: str | None = None
    text: str
    examples: list[Example]
    arguments: dict[str, Json] | None = None
    checks: list[Check] = field(default_factory=list)
    functions: list[Code] = field(default_factory=list)
    """The function, after the drafts that it needs."""
    model: str | None = None
    model_calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    steps: list[Step] = field(default_factory=list)
    caller: str
    token_id: int | None
    created_at: dt.datetime
    finished_at: dt.datetime | None = None


_r = requests.c
_COLUMNS = [item.name for item in fields(Request) if item.name in _r]
_NESTED = {"examples": Example, "checks": Check, "functions": Code, "steps": Step}


def _row(request: Request) -> dict[str, Any]:
    details = {item.name: getattr(request, item.name) for item in fields(Request) if item.name not in _r}
    return {name: getattr(request, name) for name in _COLUMNS} | {"details": record_to_json(details)}


def insert(database: Database, request: Request, fingerprint: str) -> None:
    database.execute(requests.insert(), {**_row(request), "fingerprint": fingerprint})


def update(connection: Connection, request: Request) -> None:
    connection.execute(requests.update().where(_r.id == request.id), _row(request))


def find(connection: Connection, key: str) -> Request | None:
    row = connection.execute(requests.select().where(_r.id == key)).mappings().first()
    if row is None:
        return None
    nested = {name: [kind(**item) for item in row["details"][name]] for name, kind in _NESTED.items()}
    return Request(**{name: row[name] for name in _COLUMNS}, **row["details"] | nested)


def last_served(connection: Connection, fingerprint: str) -> Request | None:
    """The newest request with these words and examples that got a function."""
    query = sa.select(_r.id).where(_r.fingerprint == fingerprint, _r.version.is_not(None))
    key = connection.scalar(query.order_by(_r.id.desc()).limit(1))
    return find(connection, key) if key else None


def add_model_call(database: Database, key: str, call: ModelCall) -> None:
    database.execute(model_calls.insert(), {"request_id": key, **asdict(call)})


def model_calls_of(connection: Connection, key: str) -> list[ModelCall]:
    query = sa.select(*(model_calls.c[item.name] for item in fields(ModelCall)))
    rows = connection.execute(query.where(model_calls.c.request_id == key).order_by(model_calls.c.number))
    return [ModelCall(*row) for row in rows]
