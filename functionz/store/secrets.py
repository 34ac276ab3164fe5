"""Secrets, as ciphertext. Writes belong inside `Database.change`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from functionz.records.admin import Secret
from functionz.store.database import Connection, next_revision
from functionz.store.tables import executions, requests, secrets
from functionz.values.ids import now

_s = secrets.c
_UNFINISHED_EXECUTION = executions.c.status.in_(("queued", "awaiting_confirmation", "started"))
_UNFINISHED_REQUEST = requests.c.status.in_(("queued", "running", "awaiting_approval"))
# For each kind of encrypted value: the column that names it, the one that holds it, and the rows to look at.
_ENCRYPTED = {
    "secret": (_s.name, _s.ciphertext, sa.true()),
    "execution": (executions.c.id, executions.c.inputs, _UNFINISHED_EXECUTION),
    "request": (requests.c.id, requests.c.inputs, _UNFINISHED_REQUEST),
}


@dataclass(frozen=True, slots=True)
class Encrypted:
    kind: str
    """secret, execution or request."""
    name: str
    ciphertext: str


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


def encrypted_values(connection: Connection) -> Iterator[Encrypted]:
    """Yield the secrets and the inputs of unfinished work. They are read one by one, as inputs may be large."""
    for kind, (key, column, among) in _ENCRYPTED.items():
        for name in connection.scalars(sa.select(key).where(among, column.is_not(None)).order_by(key)).all():
            ciphertext = connection.scalar(sa.select(column).where(key == name))
            if ciphertext:
                yield Encrypted(kind, name, ciphertext)


def reencrypt(connection: Connection, rewrite: Callable[[str], str]) -> int:
    """Rewrite every encrypted value, and return their number."""
    count = 0
    for value in encrypted_values(connection):
        key, column, _ = _ENCRYPTED[value.kind]
        update = sa.update(column.table).where(key == value.name, column.is_not(None))
        count += connection.execute(update.values({column: rewrite(value.ciphertext)})).rowcount
    next_revision(connection)
    return count
