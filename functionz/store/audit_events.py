"""Who changed what. An event commits with the change that it describes."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, fields

import sqlalchemy as sa

from functionz.records.audit import AuditEvent
from functionz.store.database import Connection, seal_at_commit
from functionz.store.tables import audit
from functionz.values.ids import now
from functionz.values.json_form import Json

_a = audit.c
_SWITCHES = ("approved", "activated", "retired")
_SELECT = sa.select(*(_a[field.name] for field in fields(AuditEvent)))


def add(
    connection: Connection, actor: str, token_id: int | None, action: str, subject: str, details: Json
) -> None:
    row = {"at": now(), "actor": actor, "token_id": token_id, "action": action, "subject": subject}
    key = connection.execute(audit.insert().returning(_a.id), {**row, "details": details}).scalar_one()
    seal_at_commit(connection, "event", key)


def last_id(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(_a.id))) or 0


def since(connection: Connection, after: int) -> list[AuditEvent]:
    rows = connection.execute(_SELECT.where(_a.id > after).order_by(_a.id)).mappings()
    return [AuditEvent(**row) for row in rows]


@dataclass(frozen=True, slots=True)
class Filter:
    actor: str | None = None
    action: str | None = None
    subject: str | None = None
    """A function's name stands for all its versions too."""
    since: dt.datetime | None = None
    until: dt.datetime | None = None


def page(connection: Connection, wanted: Filter, before: int | None, limit: int) -> list[AuditEvent]:
    versions = _a.subject.startswith(f"{wanted.subject}@", autoescape=True)
    conditions = (
        _a.actor == wanted.actor if wanted.actor else None,
        _a.action == wanted.action if wanted.action else None,
        (_a.subject == wanted.subject) | versions if wanted.subject else None,
        _a.at >= wanted.since if wanted.since else None,
        _a.at < wanted.until if wanted.until else None,
        _a.id < before if before else None,
    )
    query = _SELECT.where(*(condition for condition in conditions if condition is not None))
    return [
        AuditEvent(**row) for row in connection.execute(query.order_by(_a.id.desc()).limit(limit)).mappings()
    ]


def switches(connection: Connection) -> Iterator[tuple[dt.datetime, str, bool]]:
    """When each function gained an active version, or was retired. Oldest first."""
    query = sa.select(_a.at, _a.subject, _a.action).where(_a.action.in_(_SWITCHES)).order_by(_a.id)
    for at, subject, action in connection.execute(query):
        yield at, subject.partition("@")[0], action != "retired"


def set_details(connection: Connection, key: int, details: Json) -> None:
    connection.execute(audit.update().where(_a.id == key).values(details=details))
