"""Dashboard sessions, and the one-time codes that begin them. Only a digest of each is kept."""

import datetime as dt
from typing import Literal

import sqlalchemy as sa

from functionz.store.database import Connection
from functionz.store.tables import sessions
from functionz.values.ids import now

Kind = Literal["code", "session"]
_s = sessions.c


def add(
    connection: Connection, kind: Kind, digest: str, name: str, token_id: int | None, lifetime: dt.timedelta
) -> None:
    connection.execute(sessions.delete().where(_s.expires_at <= now()))
    connection.execute(
        sessions.insert().values(
            digest=digest, kind=kind, name=name, token_id=token_id, expires_at=now() + lifetime
        )
    )


def holder(connection: Connection, kind: Kind, digest: str) -> tuple[str, int | None] | None:
    query = sa.select(_s.name, _s.token_id).where(_s.digest == digest, _s.kind == kind, _s.expires_at > now())
    return connection.execute(query).first()


def remove(connection: Connection, digest: str) -> bool:
    return bool(connection.execute(sessions.delete().where(_s.digest == digest)).rowcount)
