"""The words of requests that a function is known to serve. Writes belong inside `Database.change`."""

import hashlib

import sqlalchemy as sa

from functionz import limits
from functionz.store import versions
from functionz.store.database import Connection
from functionz.store.tables import functions, phrasings
from functionz.values.ids import now
from functionz.values.json_form import dumps

_p = phrasings.c


def _hash(text: str) -> str:
    return hashlib.sha256(dumps(text.casefold().split()).encode()).hexdigest()


def add(connection: Connection, name: str, text: str) -> None:
    """The oldest gives way once the function has as many as it may."""
    newest_first = sa.select(_p.text_hash).where(_p.name == name).order_by(_p.created_at.desc())
    known = connection.scalars(newest_first).all()
    if _hash(text) not in known:
        surplus = known[limits.PHRASINGS - 1 :]
        connection.execute(phrasings.delete().where(_p.name == name, _p.text_hash.in_(surplus)))
        connection.execute(
            phrasings.insert().values(name=name, text_hash=_hash(text), text=text, created_at=now())
        )
        versions.touch(connection, name)


def remove(connection: Connection, name: str, text: str) -> bool:
    versions.touch(connection, name)
    return bool(
        connection.execute(phrasings.delete().where(_p.name == name, _p.text_hash == _hash(text))).rowcount
    )


def clear(connection: Connection, name: str) -> None:
    connection.execute(phrasings.delete().where(_p.name == name))


def of(connection: Connection, name: str) -> list[str]:
    return list(connection.scalars(sa.select(_p.text).where(_p.name == name).order_by(_p.created_at)))


def changed_since(connection: Connection, revision: int) -> dict[str, list[str]]:
    """All those of each function that has changed."""
    query = sa.select(_p.name, _p.text).join(functions).where(functions.c.revision > revision)
    found: dict[str, list[str]] = {}
    for name, text in connection.execute(query.order_by(_p.created_at)):
        found.setdefault(name, []).append(text)
    return found
