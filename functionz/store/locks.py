"""Stores locks, so that every machine which shares or restores the library can build the same environments."""

import sqlalchemy as sa

from functionz.records.packages import Lock
from functionz.store.database import Connection, upsert
from functionz.store.tables import locks
from functionz.values.json_form import record_to_json


def all_locks(connection: Connection) -> list[Lock]:
    """Return every lock, oldest first."""
    found = [Lock.from_json(manifest) for manifest in connection.scalars(sa.select(locks.c.manifest))]
    return sorted(found, key=lambda lock: lock.created_at)


def text_of(connection: Connection, digest: str) -> str | None:
    """Return a lock's text, in the form of a requirements file with hashes."""
    text: str | None = connection.scalar(sa.select(locks.c.text).where(locks.c.digest == digest))
    return text


def put(connection: Connection, lock: Lock, text: str) -> None:
    """Store a lock, or replace its manifest."""
    manifest = record_to_json(lock)
    insert = upsert(connection, locks).values(digest=lock.digest, manifest=manifest, text=text)
    connection.execute(insert.on_conflict_do_update(index_elements=["digest"], set_={"manifest": manifest}))
