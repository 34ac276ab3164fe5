"""Secrets, as ciphertext. Writes belong inside `Database.change`."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from functionz.store.database import Connection, next_revision
from functionz.store.ids import now
from functionz.store.tables import executions, requests, secrets

_s = secrets.c


@dataclass(frozen=True, slots=True)
class Secret:
    """That a secret is set. Its value is never read back."""

    name: str
    set_by: str
    set_at: dt.datetime


def ciphertexts(connection: Connection) -> dict[str, str]:
    return {row.name: row.ciphertext for row in connection.execute(sa.select(_s.name, _s.ciphertext))}


def page(connection: Connection, after: str, limit: int) -> list[Secret]:
    query = sa.select(_s.name, _s.set_by, _s.set_at).where(_s.name > after).order_by(_s.name).limit(limit)
    return [Secret(**row) for row in connection.execute(query).mappings()]


def put(connection: Connection, name: str, ciphertext: str, actor: str) -> Secret:
    delete(connection, name)
    secret = Secret(name, actor, now())
    connection.execute(
        secrets.insert().values(name=name, ciphertext=ciphertext, set_by=actor, set_at=secret.set_at)
    )
    return secret


def delete(connection: Connection, name: str) -> bool:
    next_revision(connection)
    return bool(connection.execute(secrets.delete().where(_s.name == name)).rowcount)


def reencrypt(connection: Connection, rewrite: Callable[[str], str]) -> int:
    """Rewrite everything that is encrypted: secrets, and the inputs of unfinished work. Gives the count."""
    unfinished = executions.c.status.in_(("queued", "awaiting_confirmation", "started"))
    count = 0
    for key, column, among in (
        (_s.name, _s.ciphertext, sa.true()),
        (executions.c.id, executions.c.inputs, unfinished),
        (requests.c.id, requests.c.inputs, requests.c.status.in_(("queued", "running", "awaiting_approval"))),
    ):
        for name in connection.scalars(sa.select(key).where(among, column.is_not(None))).all():
            if old := connection.scalar(sa.select(column).where(key == name)):
                update = sa.update(column.table).where(key == name, column.is_not(None))
                count += connection.execute(update.values({column: rewrite(old)})).rowcount
    next_revision(connection)
    return count
