"""Stores tokens. Only a digest of each is kept. Writes belong inside `Database.change`."""

import datetime as dt
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from functionz.records.admin import Token
from functionz.store.database import Connection, next_revision
from functionz.store.tables import tokens
from functionz.values.ids import now

_FIELDS = [field.name for field in fields(Token)]
_SELECT = sa.select(*(tokens.c[name] for name in _FIELDS))
_SELECT_UNREVOKED = _SELECT.where(tokens.c.revoked_at.is_(None))
_SELECT_BY_DIGEST = _SELECT_UNREVOKED.where(tokens.c.digest == sa.bindparam("digest"))
_SELECT_BY_ID = _SELECT_UNREVOKED.where(tokens.c.id == sa.bindparam("id"))


def by_digest(connection: Connection, digest: str) -> Token | None:
    """Return the unrevoked token with this digest. It may have expired."""
    return _first_token(connection.execute(_SELECT_BY_DIGEST, {"digest": digest}))


def by_name(connection: Connection, name: str) -> Token | None:
    """Return the unrevoked token with this name. It may have expired."""
    return _first_token(connection.execute(_SELECT_UNREVOKED.where(tokens.c.name == name)))


def by_id(connection: Connection, token_id: int) -> Token | None:
    """Return the token with this identifier, unless it has been revoked. It may have expired."""
    return _first_token(connection.execute(_SELECT_BY_ID, {"id": token_id}))


def of_person(connection: Connection, issuer: str, subject: str) -> Token | None:
    """Return a person's newest row. It may have expired or been revoked."""
    query = _SELECT.where(tokens.c.issuer == issuer, tokens.c.subject == subject)
    return _first_token(connection.execute(query.order_by(tokens.c.id.desc()).limit(1)))


def was_name_used(connection: Connection, name: str) -> bool:
    """Return whether any row, revoked or not, has this name in any case of letters."""
    query = sa.select(tokens.c.id).where(sa.func.lower(tokens.c.name) == name.lower())
    return connection.scalar(query.limit(1)) is not None


def _first_token(result: sa.CursorResult[Any]) -> Token | None:
    row = result.first()
    return _token_of(row) if row else None


def _token_of(row: sa.Row[Any]) -> Token:
    return Token(**{name: getattr(row, name) for name in _FIELDS})


def unrevoked(connection: Connection) -> dict[str, Token]:
    """Return every unrevoked token, by digest."""
    rows = connection.execute(_SELECT_UNREVOKED.add_columns(tokens.c.digest))
    return {row.digest: _token_of(row) for row in rows}


def page(connection: Connection, after: int, limit: int) -> list[Token]:
    """Return the tokens that follow the one with the identifier `after`, revoked ones too."""
    query = _SELECT.where(tokens.c.id > after).order_by(tokens.c.id).limit(limit)
    return [_token_of(row) for row in connection.execute(query)]


def insert(connection: Connection, **values: Any) -> None:
    """Store a new token, from the values of its columns."""
    connection.execute(tokens.insert().values(created_at=now(), **values))
    next_revision(connection)


def update_person(connection: Connection, person: Token) -> None:
    """Store a person's role and times. No cache holds those, so the catalog's revision stays."""
    values = {"role": person.role, "expires_at": person.expires_at, "confirmed_at": person.confirmed_at}
    connection.execute(tokens.update().where(tokens.c.id == person.id).values(values))


def revoke(connection: Connection, token_id: int, moment: dt.datetime) -> None:
    """Mark a token as revoked. Its row stays, because records name it."""
    connection.execute(tokens.update().where(tokens.c.id == token_id).values(revoked_at=moment))
    next_revision(connection)
