"""Stores the audit events, which say who changed what. An event commits with the change that it describes."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TypedDict

import sqlalchemy as sa

from functionz.records.audit import AuditEvent
from functionz.store.database import Connection, seal_at_commit
from functionz.store.tables import audit
from functionz.values.json_form import Json

_ACTIVATION_ACTIONS = ("approved", "activated", "retired")
_SELECT = sa.select(*(audit.c[field.name] for field in fields(AuditEvent)))


@dataclass(frozen=True, slots=True)
class Filter:
    """Which events to list. A field that is None matches every event."""

    actor: str | None = None
    action: str | None = None
    subject: str | None = None
    """A function's name matches all its versions too."""
    since: dt.datetime | None = None
    until: dt.datetime | None = None


class NewEvent(TypedDict):
    """An event that is about to be stored."""

    at: dt.datetime
    actor: str
    token_id: int | None
    action: str
    subject: str
    details: Json


def add(connection: Connection, events: Sequence[NewEvent]) -> None:
    """Store events in this order, to be sealed when the transaction commits. Call it within `Database.write`."""
    if not events:
        return
    for event_id in connection.scalars(audit.insert().returning(audit.c.id), events).all():
        seal_at_commit(connection, "event", event_id)


def set_details(connection: Connection, event_id: int, details: Json) -> None:
    """Replace an event's details. Only an erasure may, and it must seal the event again."""
    connection.execute(audit.update().where(audit.c.id == event_id).values(details=details))


def last_id(connection: Connection) -> int:
    """Return the newest event's identifier, or 0 if there is no event."""
    return connection.scalar(sa.select(sa.func.max(audit.c.id))) or 0


def since(connection: Connection, after: int) -> list[AuditEvent]:
    """Return the events that follow the one with the identifier `after`, oldest first."""
    query = _SELECT.where(audit.c.id > after).order_by(audit.c.id)
    return [AuditEvent(*row) for row in connection.execute(query).all()]


def newest(connection: Connection, action: str, subject: str) -> AuditEvent | None:
    """Return the newest event with this action and just this subject."""
    query = _SELECT.where(audit.c.subject == subject, audit.c.action == action)
    row = connection.execute(query.order_by(audit.c.id.desc()).limit(1)).mappings().first()
    return AuditEvent(**row) if row else None


def page(connection: Connection, wanted: Filter, before: int | None, limit: int) -> list[AuditEvent]:
    """Return the matching events that precede the one with the identifier `before`, newest first."""
    query = _SELECT
    if wanted.actor:
        query = query.where(audit.c.actor == wanted.actor)
    if wanted.action:
        query = query.where(audit.c.action == wanted.action)
    if wanted.subject:
        is_one_of_its_versions = audit.c.subject.startswith(f"{wanted.subject}@", autoescape=True)
        query = query.where((audit.c.subject == wanted.subject) | is_one_of_its_versions)
    if wanted.since:
        query = query.where(audit.c.at >= wanted.since)
    if wanted.until:
        query = query.where(audit.c.at < wanted.until)
    if before:
        query = query.where(audit.c.id < before)
    query = query.order_by(audit.c.id.desc()).limit(limit)
    return [AuditEvent(**row) for row in connection.execute(query).mappings()]


def activations_and_retirements(connection: Connection) -> Iterator[tuple[dt.datetime, str, bool]]:
    """Yield (time, function, is active) whenever a function gained an active version or was retired, oldest first."""
    query = (
        sa.select(audit.c.at, audit.c.subject, audit.c.action)
        .where(audit.c.action.in_(_ACTIVATION_ACTIONS))
        .order_by(audit.c.id)
    )
    for at, subject, action in connection.execute(query):
        function, _, _ = subject.partition("@")
        yield at, function, action != "retired"
