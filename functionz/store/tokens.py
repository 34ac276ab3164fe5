"""Tokens. Only a digest of each is kept."""

import datetime as dt
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from functionz.records.admin import Token
from functionz.store.database import Connection, next_revision
from functionz.store.tables import tokens
from functionz.values.ids import now

_t = tokens.c
_SELECT = sa.select(*(_t[field.name] for field in fields(Token)))
_UNREVOKED = _SELECT.where(_t.revoked_at.is_(None))
_BY_DIGEST = _UNREVOKED.where(_t.digest == sa.bindparam("digest"))


def _one(result: sa.CursorResult[Any]) -> Token | None:
    row = result.mappings().first()
    return Token(**row) if row else None


def by_digest(connection: Connection, digest: str) -> Token | None:
    return _one(connection.execute(_BY_DIGEST, {"digest": digest}))


def by_name(connection: Connection, name: str) -> Token | None:
    return _one(connection.execute(_UNREVOKED.where(_t.name == name)))


def by_id(connection: Connection, key: int) -> Token | None:
    return _one(connection.execute(_UNREVOKED.where(_t.id == key)))


def unrevoked(connection: Connection) -> dict[str, Token]:
    """By digest."""
    rows = connection.execute(_UNREVOKED.add_columns(_t.digest))
    return {row.digest: Token(*row[:-1]) for row in rows}


def page(connection: Connection, after: int, limit: int) -> list[Token]:
    return [
        Token(*row) for row in connection.execute(_SELECT.where(_t.id > after).order_by(_t.id).limit(limit))
    ]


def insert(connection: Connection, **values: Any) -> None:
    connection.execute(tokens.insert().values(created_at=now(), **values))
    next_revision(connection)


def revoke(connection: Connection, key: int, moment: dt.datetime) -> None:
    connection.execute(tokens.update().where(_t.id == key).values(revoked_at=moment))
    next_revision(connection)
