"""Requests, with their traces and what was said to the model."""

import datetime as dt
import html
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa

from functionz.spec.examples import Example
from functionz.spec.names import Reference
from functionz.spec.values import Json, brief, printable, record_to_json
from functionz.store.batches import Batch, read_batch
from functionz.store.database import Connection
from functionz.store.executions import File
from functionz.store.ids import first_id
from functionz.store.tables import model_calls, requests, versions
from functionz.store.transcripts import Orders, Round

Status = Literal["queued", "running", "awaiting_approval", "done", "failed", "cancelled"]
Kind = Literal["request", "repair", "describe", "grow", "agent"]
Author = Literal["requester", "model", "earlier_version"]
Evidence = Literal["examples", "model_tests", "agreement", "model_judgement", "none"]
# A fingerprint begins with this many digits that depend on the words alone.
WORDS_DIGITS = 32
ERASED = "[erased]"


@dataclass(frozen=True, slots=True)
class Step:
    step: str
    message: str
    seconds: float
    """Since the request began."""
    execution_id: str | None = None
    """In an agent's step `confirm`, the call that waits for a yes."""


@dataclass(frozen=True, slots=True)
class Check:
    """One example, run."""

    call: str
    expected: Json
    actual: Json
    error: str | None
    passed: bool
    written_by: Author


@dataclass(frozen=True, slots=True)
class Code:
    """A version that serves a request."""

    name: str
    version: int
    status: str
    code: str
    grants: dict[str, Json]


@dataclass(frozen=True, slots=True)
class ModelCall:
    number: int
    purpose: str
    model: str
    messages: list[dict[str, str]]
    reply: str
    tokens: int
    cost: float | None


@dataclass(frozen=True, slots=True)
class Task:
    """One of the requests that `grow` made."""

    text: str
    request_id: str
    outcome: str | None
    function: str | None
    version: int | None
    verified: bool
    error: str | None


@dataclass(slots=True, kw_only=True, repr=False)
class Request:
    id: str
    kind: Kind = "request"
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
    verified: bool = False
    """Whether the evidence is more than a single check that wrong code could pass by luck."""
    error: str | None = None
    error_code: str | None = None
    text: str
    examples: list[Example]
    arguments: dict[str, Json] | None = None
    files: list[File] = field(default_factory=list)
    """Those that were handed in."""
    network: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    responses: dict[str, Json] = field(default_factory=dict)
    target: str | None = None
    """The version that is repaired or described."""
    note: str | None = None
    failed_calls: list[dict[str, Json]] = field(default_factory=list)
    """For a repair, arguments that must give a result, though nobody has said which."""
    wanted_tasks: int = 0
    tasks: list[Task] = field(default_factory=list)
    agent: Orders | None = None
    transcript: list[Round] = field(default_factory=list)
    """What an agent said and did. Its answer is the `result`."""
    checks: list[Check] = field(default_factory=list)
    functions: list[Code] = field(default_factory=list)
    """The function, after the drafts that it needs."""
    model: str | None = None
    model_calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    steps: list[Step] = field(default_factory=list)
    background: bool = False
    attempt: int = 1
    caller: str
    token_id: int | None
    on_behalf_of: str | None = None
    erased: bool = False
    created_at: dt.datetime
    finished_at: dt.datetime | None = None

    @property
    def has_answer(self) -> bool:
        return bool(self.function or any(task.function for task in self.tasks))

    def spend(self, calls: int, tokens: int, cost: float | None) -> None:
        self.model_calls, self.tokens = self.model_calls + calls, self.tokens + tokens
        self.cost = None if cost is None or self.cost is None else self.cost + cost

    def can_begin_again(self, retries: int) -> bool:
        """With no function or transcript, it has changed nothing. One that a caller waited for is not resumed."""
        return self.background and not (self.has_answer or self.transcript) and self.attempt <= retries

    def __repr__(self) -> str:
        if self.kind == "agent" and self.status == "done":
            return f"<request {self.id}: the agent answers {brief(self.result, 2000)}>"
        if self.function is None:
            return f"<request {self.id}, {self.status}{f': {self.error}' if self.error else ''}>"
        label = "result" if self.approved else "preview, not approved"
        ending = self.error or (
            f"{label}: {brief(self.result)}"
            if self.execution_id
            else f"missing {self.missing}"
            if self.missing
            else self.status
        )
        return f"<request {self.id}: {self.outcome} {self.function}@{self.version}, {ending}>"

    def _repr_html_(self) -> str:
        """For notebooks."""
        checks = [f"{'pass' if c.passed else 'FAIL'}  {c.call} gives {brief(c.actual)}" for c in self.checks]
        approval = (
            f"lib.approve({self.function!r}, {self.version})" if self.function and not self.approved else ""
        )
        blocks = [
            ("b", repr(self)[1:-1].split(maxsplit=2)[2]),
            *(("pre", function.code) for function in self.functions),
            ("pre", "\n".join([f"Evidence: {self.evidence}", *checks]) if self.function else ""),
            ("code", approval),
        ]
        return "".join(
            f"<div><{tag}>{html.escape(printable(text))}</{tag}></div>" for tag, text in blocks if text
        )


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
    return Request(**{name: row[name] for name in _COLUMNS}, **row["details"] | nested | acted)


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
        .where(alike, _r.outcome == "generated", v.status == "rejected")
    )
    return [Reference(*row) for row in connection.execute(query.order_by(_r.id.desc()).limit(limit))]


def resume(connection: Connection, decided: Reference, instead_of: int | None = None) -> None:
    """Queue the requests that waited for a decision on this version, or on the one that it repairs."""
    awaited = _r.version.in_((decided.version, instead_of or decided.version))
    update = requests.update().where(_r.status == "awaiting_approval", _r.function == decided.name, awaited)
    connection.execute(update.values(status="queued", version=decided.version))


def resumed(connection: Connection) -> list[str]:
    query = sa.select(_r.id).where(_r.status == "queued", _r.version.is_not(None), _r.dispatched.is_(None))
    return list(connection.scalars(query.order_by(_r.id)))


@dataclass(frozen=True, slots=True)
class Tally:
    """The finished requests of one day, in UTC, that had one outcome."""

    day: dt.date
    outcome: str | None
    requests: int
    priced: int
    model_calls: int
    tokens: int
    cost: float


def tallies(connection: Connection, since: dt.datetime | None, token_id: int | None) -> list[Tally]:
    day, count = sa.func.date(_r.created_at), sa.func.count
    totals = (sa.func.coalesce(sa.func.sum(column), 0) for column in (_r.model_calls, _r.tokens, _r.cost))
    query = sa.select(day, _r.outcome, count(_r.id), count(_r.cost), *totals).group_by(day, _r.outcome)
    query = query.where(_r.kind == "request", _r.status.in_(("done", "failed", "awaiting_approval")))
    query = query.where(_r.id >= first_id(since)) if since else query
    query = query if token_id is None else query.where(_r.token_id == token_id)
    return [
        Tally(dt.date.fromisoformat(str(date)), outcome, made, priced, int(calls), int(tokens), float(cost))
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
