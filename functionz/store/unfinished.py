"""What executions and requests share while they are unfinished: an owner, a claim, a wish to cancel."""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from functionz.records.statuses import UNFINISHED
from functionz.store import tables
from functionz.store.database import Connection

JobKind = Literal["execution", "request"]
_TABLES = {"execution": tables.executions, "request": tables.requests}


@dataclass(frozen=True, slots=True)
class Unfinished:
    id: str
    status: str
    owner: str | None
    expires_at: dt.datetime | None


def update_if(
    connection: Connection, kind: JobKind, key: str, expected: Collection[str], /, **values: Any
) -> bool:
    """Change a record only if its status is one of `expected`. Of several who try, one succeeds."""
    table = _TABLES[kind]
    update = table.update().where(table.c.id == key, table.c.status.in_(expected))
    return bool(connection.execute(update.values(**values)).rowcount)


def read(connection: Connection, kind: JobKind, key: str, column: str) -> Any:
    table = _TABLES[kind]
    return connection.scalar(sa.select(table.c[column]).where(table.c.id == key))


@dataclass(frozen=True, slots=True)
class Keyed:
    """A record that was made under an idempotency key. Erasing it removes the digest."""

    id: str
    digest: str | None


def by_key(connection: Connection, kind: JobKind, idempotency_key: str) -> Keyed | None:
    c = _TABLES[kind].c
    query = sa.select(c.id, c.idempotency_digest).where(c.idempotency_key == idempotency_key)
    row = connection.execute(query).first()
    return Keyed(*row) if row else None


def count(
    connection: Connection, kind: JobKind, statuses: Collection[str], token_id: int | None = None
) -> int:
    c = _TABLES[kind].c
    query = sa.select(sa.func.count(c.id)).where(c.status.in_(statuses))
    return connection.scalar(query if token_id is None else query.where(c.token_id == token_id)) or 0


def hold_undispatched(connection: Connection, limit: int) -> list[str]:
    """The oldest queued executions that nobody has. Until the write ends, others pass over them."""
    c = tables.executions.c
    query = sa.select(c.id).where(c.status == "queued", c.owner.is_(None), c.dispatched.is_(None))
    return list(connection.scalars(query.order_by(c.id).limit(limit).with_for_update(skip_locked=True)))


def undispatch(connection: Connection) -> None:
    """For a database whose DBOS knows nothing of the queued work. A server then hands it over again."""
    for table in _TABLES.values():
        connection.execute(table.update().where(table.c.status == "queued").values(dispatched=None))


def all_ids(connection: Connection, kind: JobKind) -> list[str]:
    c = _TABLES[kind].c
    return list(connection.scalars(sa.select(c.id).where(c.status.in_(UNFINISHED))))


def unattended(connection: Connection, kind: JobKind) -> list[Unfinished]:
    """Everything unfinished, but for what waits in DBOS's queue."""
    c = _TABLES[kind].c
    query = sa.select(c.id, c.status, c.owner, c.expires_at).where(c.status.in_(UNFINISHED))
    rows = connection.execute(query.where((c.status != "queued") | c.dispatched.is_(None)))
    return [Unfinished(**row) for row in rows.mappings()]
