"""Stores phrasings: the words of requests that a function is known to serve.

Writes belong inside `Database.change`.
"""

import hashlib
from collections.abc import Collection

import sqlalchemy as sa

from functionz import limits
from functionz.store import versions
from functionz.store.database import Connection
from functionz.store.tables import functions, phrasings
from functionz.values.ids import now
from functionz.values.json_form import dumps


def add(connection: Connection, name: str, text: str) -> None:
    """Give a function a phrasing, unless it has it. The oldest gives way once it has as many as it may."""
    newest_first = (
        sa.select(phrasings.c.text_hash)
        .where(phrasings.c.name == name)
        .order_by(phrasings.c.created_at.desc())
    )
    known_hashes = connection.scalars(newest_first).all()
    text_hash = _hash(text)
    if text_hash in known_hashes:
        return
    surplus = known_hashes[limits.PHRASINGS - 1 :]
    connection.execute(phrasings.delete().where(phrasings.c.name == name, phrasings.c.text_hash.in_(surplus)))
    connection.execute(phrasings.insert().values(name=name, text_hash=text_hash, text=text, created_at=now()))
    versions.publish_change(connection, name)


def remove(connection: Connection, name: str, text: str) -> bool:
    """Delete one of a function's phrasings, and return whether it had it."""
    versions.publish_change(connection, name)
    delete = phrasings.delete().where(phrasings.c.name == name, phrasings.c.text_hash == _hash(text))
    return bool(connection.execute(delete).rowcount)


def clear(connection: Connection, names: Collection[str]) -> None:
    """Delete all the phrasings of these functions. This does not raise the catalog's revision."""
    if names:
        delete = phrasings.delete().where(phrasings.c.name == sa.bindparam("function"))
        connection.execute(delete, [{"function": name} for name in names])


def of(connection: Connection, name: str) -> list[str]:
    """Return a function's phrasings, oldest first."""
    query = sa.select(phrasings.c.text).where(phrasings.c.name == name).order_by(phrasings.c.created_at)
    return list(connection.scalars(query))


def changed_since(connection: Connection, revision: int) -> dict[str, list[str]]:
    """Return all the phrasings of each function that has changed since a revision of the catalog."""
    query = (
        sa.select(phrasings.c.name, phrasings.c.text)
        .join(functions)
        .where(functions.c.revision > revision)
        .order_by(phrasings.c.created_at)
    )
    texts_by_function: dict[str, list[str]] = {}
    for name, text in connection.execute(query):
        texts_by_function.setdefault(name, []).append(text)
    return texts_by_function


def _hash(text: str) -> str:
    """Return a hash that ignores case and spacing."""
    words = text.casefold().split()
    return hashlib.sha256(dumps(words).encode()).hexdigest()
