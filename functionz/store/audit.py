"""Who changed what. An event commits with the change that it describes."""

import datetime as dt
from dataclasses import dataclass

import sqlalchemy as sa

from functionz.spec.values import Json
from functionz.store.database import Connection
from functionz.store.ids import now
from functionz.store.tables import audit


@dataclass(frozen=True, slots=True)
class AuditEvent:
    id: int
    at: dt.datetime
    actor: str
    token_id: int | None
    action: str
    subject: str
    details: dict[str, Json]


def add(
    connection: Connection, actor: str, token_id: int | None, action: str, subject: str, details: Json
) -> None:
    row = {"at": now(), "actor": actor, "token_id": token_id, "action": action, "subject": subject}
    connection.execute(audit.insert(), {**row, "details": details})


def last_id(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(audit.c.id))) or 0


def since(connection: Connection, after: int) -> list[AuditEvent]:
    rows = connection.execute(audit.select().where(audit.c.id > after).order_by(audit.c.id)).mappings()
    return [AuditEvent(**row) for row in rows]


def page(connection: Connection, before: int | None, limit: int) -> list[AuditEvent]:
    query = audit.select().order_by(audit.c.id.desc()).limit(limit)
    rows = connection.execute(query.where(audit.c.id < before) if before else query).mappings()
    return [AuditEvent(**row) for row in rows]
