"""Reads and changes what executions and requests share as jobs: a status, an owner and an idempotency key."""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from functionz.records.statuses import UNFINISHED, ExecutionStatus
from functionz.store.database import Connection
from functionz.store.tables import executions, requests

JobKind = Literal["execution", "request"]
_TABLES = {"execution": executions, "request": requests}
# A queued request's status has the same value.
_QUEUED = ExecutionStatus.QUEUED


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
    table = _TABLES[kind]
    return connection.scalar(sa.select(table.c[column]).where(table.c.id == job_id))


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


def lock_undispatched(connection: Connection, limit: int) -> list[str]:
    """Lock the oldest queued executions that nobody has, and return their identifiers.

    Until the write ends, other processes pass over them.
    """
    query = (
        sa.select(executions.c.id)
        .where(
            executions.c.status == _QUEUED, executions.c.owner.is_(None), executions.c.dispatched.is_(None)
        )
        .order_by(executions.c.id)
        .limit(limit)
        .with_for_update(skip_locked=True)
    )
    return list(connection.scalars(query))


def undispatch(connection: Connection) -> None:
    """Mark every queued job as not dispatched, so that a server dispatches it again.

    Use it for a database whose DBOS knows nothing of the queued work.
    """
    for table in _TABLES.values():
        connection.execute(table.update().where(table.c.status == _QUEUED).values(dispatched=None))


def all_ids(connection: Connection, kind: JobKind) -> list[str]:
    """Return the identifiers of all unfinished jobs of one kind."""
    table = _TABLES[kind]
    return list(connection.scalars(sa.select(table.c.id).where(table.c.status.in_(UNFINISHED))))


def unattended(connection: Connection, kind: JobKind) -> list[Unfinished]:
    """Return the unfinished jobs of one kind, except those that wait in DBOS's queue or are held."""
    table = _TABLES[kind]
    is_outside_the_queue = (table.c.status != _QUEUED) | table.c.dispatched.is_(None)
    query = sa.select(table.c.id, table.c.status, table.c.owner, table.c.expires_at).where(
        table.c.status.in_(UNFINISHED), is_outside_the_queue
    )
    return [Unfinished(**row) for row in connection.execute(query).mappings()]
