"""Reads and changes what executions and requests share as jobs: a status, an owner and an idempotency key."""

import datetime as dt
import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from functionz.records.statuses import UNFINISHED, ExecutionStatus, RequestStatus
from functionz.store.database import Connection
from functionz.store.tables import executions, requests

JobKind = Literal["execution", "request"]
_TABLES = {"execution": executions, "request": requests}
# A queued request's status has the same value.
_QUEUED = ExecutionStatus.QUEUED
# Without the order, PostgreSQL would at times read the whole table.
_UNSEALED_EXECUTIONS = sa.select(executions.c.id).where(executions.c.seal.is_(None)).order_by(executions.c.id)
_UNSEALED_REQUESTS = (
    sa.select(requests.c.id)
    .where(requests.c.seal.is_(None), requests.c.status != RequestStatus.AWAITING_APPROVAL)
    .order_by(requests.c.id)
)
_FIRST_UNSEALED = sa.select(
    _UNSEALED_EXECUTIONS.limit(1).scalar_subquery(), _UNSEALED_REQUESTS.limit(1).scalar_subquery()
)


@dataclass(frozen=True, slots=True)
class Unfinished:
    """What recovery needs to know of a job that has not ended."""

    id: str
    status: str
    owner: str | None
    expires_at: dt.datetime | None


@dataclass(frozen=True, slots=True)
class IdempotentJob:
    """A job that was made under an idempotency key."""

    id: str
    digest: str | None
    """The digest of what was asked for. Erasing the job removes it."""


def update_if(
    connection: Connection, kind: JobKind, job_id: str, expected: Collection[str], /, **values: Any
) -> bool:
    """Change a job if its status is one of `expected`, and return whether it was. Of several who try, one succeeds."""
    table = _TABLES[kind]
    update = table.update().where(table.c.id == job_id, table.c.status.in_(expected))
    return bool(connection.execute(update.values(**values)).rowcount)


def read(connection: Connection, kind: JobKind, job_id: str, column: str) -> Any:
    """Return one column of a job, or None if there is no such job."""
    return connection.scalar(_select_column(kind, column), {"id": job_id})


@functools.cache
def _select_column(kind: JobKind, column: str) -> sa.Select[Any]:
    table = _TABLES[kind]
    return sa.select(table.c[column]).where(table.c.id == sa.bindparam("id"))


def cancelled_while_running(connection: Connection) -> dict[str, str]:
    """Return the started executions that have been asked to stop, each with who asked."""
    query = sa.select(executions.c.id, executions.c.cancelled_by).where(
        executions.c.status == ExecutionStatus.STARTED, executions.c.cancelled_by.is_not(None)
    )
    return {row.id: row.cancelled_by for row in connection.execute(query)}


def by_key(connection: Connection, kind: JobKind, idempotency_key: str) -> IdempotentJob | None:
    """Return the job that was made under an idempotency key, whether or not it has ended."""
    table = _TABLES[kind]
    query = sa.select(table.c.id, table.c.idempotency_digest).where(
        table.c.idempotency_key == idempotency_key
    )
    row = connection.execute(query).first()
    return IdempotentJob(*row) if row else None


def count(
    connection: Connection, kind: JobKind, statuses: Collection[str], token_id: int | None = None
) -> int:
    """Return how many jobs have one of the statuses: one token's or, with None, everyone's."""
    table = _TABLES[kind]
    query = sa.select(sa.func.count(table.c.id)).where(table.c.status.in_(statuses))
    if token_id is not None:
        query = query.where(table.c.token_id == token_id)
    return connection.scalar(query) or 0


def undispatch(connection: Connection) -> None:
    """Release every held job, so that a server decides anew whether it may start."""
    for table in _TABLES.values():
        connection.execute(table.update().where(table.c.status == _QUEUED).values(dispatched=None))


def all_ids(connection: Connection, kind: JobKind) -> list[str]:
    """Return the identifiers of all unfinished jobs of one kind."""
    table = _TABLES[kind]
    return list(connection.scalars(sa.select(table.c.id).where(table.c.status.in_(UNFINISHED))))


def outside_the_queue(connection: Connection, kind: JobKind) -> list[Unfinished]:
    """Return the unfinished jobs of one kind, except the queued ones that no process has reserved."""
    table = _TABLES[kind]
    is_outside = (table.c.status != _QUEUED) | table.c.owner.is_not(None)
    query = sa.select(table.c.id, table.c.status, table.c.owner, table.c.expires_at).where(
        table.c.status.in_(UNFINISHED), is_outside
    )
    return [Unfinished(**row) for row in connection.execute(query).mappings()]


def any_unsealed(connection: Connection) -> bool:
    """Return whether any job is unfinished, or has ended and is not sealed yet."""
    return any(connection.execute(_FIRST_UNSEALED).one())
