"""Stores dashboard sessions, and the one-time codes that begin them. Only a digest of each is kept."""

import datetime as dt
from typing import Literal

import sqlalchemy as sa

from functionz.store.database import Connection
from functionz.store.tables import sessions
from functionz.values.ids import now

Kind = Literal["code", "session"]


def add(
    connection: Connection, kind: Kind, digest: str, name: str, token_id: int | None, lifetime: dt.timedelta
) -> None:
    """Store a code or a session for the caller `name`, and delete those that have expired."""
    connection.execute(sessions.delete().where(sessions.c.expires_at <= now()))
    expires_at = now() + lifetime
    insert = sessions.insert().values(
        digest=digest, kind=kind, name=name, token_id=token_id, expires_at=expires_at
    )
    connection.execute(insert)


def holder(connection: Connection, kind: Kind, digest: str) -> tuple[str, int | None] | None:
    """Return the name and token of whoever holds a code or a session, or None if it is unknown or has expired."""
    query = sa.select(sessions.c.name, sessions.c.token_id).where(
        sessions.c.digest == digest, sessions.c.kind == kind, sessions.c.expires_at > now()
    )
    return connection.execute(query).first()


def remove(connection: Connection, digest: str) -> bool:
    """Delete a code or a session, and return whether it existed."""
    deleted = connection.execute(sessions.delete().where(sessions.c.digest == digest))
    return bool(deleted.rowcount)


def remove_all(connection: Connection, token_id: int) -> None:
    """Delete every session of a token or a person."""
    connection.execute(sessions.delete().where(sessions.c.token_id == token_id))
