"""Stores secrets as ciphertext, and finds every value that the library's key encrypts.

Writes belong inside `Database.change`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from functionz.records.admin import Secret
from functionz.records.statuses import ExecutionStatus, RequestStatus
from functionz.store.database import Connection, next_revision
from functionz.store.tables import executions, requests, secrets
from functionz.values.ids import now


@dataclass(frozen=True, slots=True)
class Encrypted:
    """A secret, or the inputs of an unfinished execution or request."""

    kind: str
    """secret, execution or request."""
    name: str
    """The secret's name, or the job's identifier."""
    ciphertext: str


@dataclass(frozen=True, slots=True)
class _Location:
    """Where the encrypted values of one kind are stored."""

    name_column: sa.Column[Any]
    value_column: sa.Column[Any]
    condition: sa.ColumnElement[bool]


_SELECT = sa.select(secrets.c.name, secrets.c.set_by, secrets.c.set_at, secrets.c.allow)
_UNFINISHED_EXECUTION = executions.c.status.in_(
    (ExecutionStatus.QUEUED, ExecutionStatus.AWAITING_CONFIRMATION, ExecutionStatus.STARTED)
)
_UNFINISHED_REQUEST = requests.c.status.in_(
    (RequestStatus.QUEUED, RequestStatus.RUNNING, RequestStatus.AWAITING_APPROVAL)
)
_LOCATIONS = {
    "secret": _Location(secrets.c.name, secrets.c.ciphertext, sa.true()),
    "execution": _Location(executions.c.id, executions.c.inputs, _UNFINISHED_EXECUTION),
    "request": _Location(requests.c.id, requests.c.inputs, _UNFINISHED_REQUEST),
}


def ciphertexts(connection: Connection) -> dict[str, str]:
    """Return every secret's ciphertext, by name."""
    rows = connection.execute(sa.select(secrets.c.name, secrets.c.ciphertext))
    return {row.name: row.ciphertext for row in rows}


def page(connection: Connection, after: str, limit: int) -> list[Secret]:
    """Return the secrets whose names sort after `after`, without their values."""
    query = _SELECT.where(secrets.c.name > after).order_by(secrets.c.name).limit(limit)
    return [_secret_of(row) for row in connection.execute(query)]


def find(connection: Connection, name: str) -> Secret | None:
    """Return a secret without its value, or None if it is not set."""
    row = connection.execute(_SELECT.where(secrets.c.name == name)).first()
    return _secret_of(row) if row else None


def _secret_of(row: Any) -> Secret:
    return Secret(row.name, row.set_by, row.set_at, row.allow or [])


def allowed_patterns(connection: Connection) -> dict[str, list[str]]:
    """Return the patterns of each secret that is limited to some functions, by the secret's name."""
    rows = connection.execute(_SELECT.where(secrets.c.allow.is_not(None)))
    return {row.name: row.allow for row in rows}


def put(connection: Connection, name: str, ciphertext: str, actor: str, allow: Sequence[str] = ()) -> Secret:
    """Store a secret in place of any that has its name, and return its record."""
    # This also raises the catalog's revision.
    delete(connection, name)
    secret = Secret(name=name, set_by=actor, set_at=now(), allow=list(allow))
    insert = secrets.insert().values(
        name=name, ciphertext=ciphertext, set_by=actor, set_at=secret.set_at, allow=secret.allow or None
    )
    connection.execute(insert)
    return secret


def delete(connection: Connection, name: str) -> bool:
    """Delete a secret, and return whether it existed."""
    next_revision(connection)
    deleted = connection.execute(secrets.delete().where(secrets.c.name == name))
    return bool(deleted.rowcount)


def encrypted_values(connection: Connection) -> Iterator[Encrypted]:
    """Yield the secrets and the inputs of unfinished work. They are read one by one, as inputs may be large."""
    for kind, location in _LOCATIONS.items():
        names_query = (
            sa.select(location.name_column)
            .where(location.condition, location.value_column.is_not(None))
            .order_by(location.name_column)
        )
        for name in connection.scalars(names_query).all():
            ciphertext = connection.scalar(
                sa.select(location.value_column).where(location.name_column == name)
            )
            if ciphertext:
                yield Encrypted(kind, name, ciphertext)


def reencrypt(connection: Connection, rewrite: Callable[[str], str]) -> int:
    """Rewrite every encrypted value, and return their number."""
    count = 0
    for value in encrypted_values(connection):
        location = _LOCATIONS[value.kind]
        column = location.value_column
        # A job that has ended meanwhile has had its inputs cleared, and must not get them back.
        update = sa.update(column.table).where(location.name_column == value.name, column.is_not(None))
        updated = connection.execute(update.values({column: rewrite(value.ciphertext)}))
        count += updated.rowcount
    next_revision(connection)
    return count
