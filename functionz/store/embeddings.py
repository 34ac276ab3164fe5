"""Vectors, keyed by model and by the hash of their text. They are a cache: a lost row is computed again."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from functionz.store.database import Connection
from functionz.store.tables import embeddings

_e = embeddings.c


def load(connection: Connection, model: str, hashes: Sequence[str]) -> dict[str, bytes]:
    query = sa.select(_e.text_hash, _e.vector).where(_e.model == model, _e.text_hash.in_(hashes))
    return {row.text_hash: row.vector for row in connection.execute(query)}


def save(connection: Connection, model: str, vectors: Mapping[str, bytes]) -> None:
    from sqlalchemy.dialects import postgresql

    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(embeddings)
    upsert = insert.on_conflict_do_update(
        index_elements=["model", "text_hash"], set_={"vector": insert.excluded.vector}
    )
    # In one order, so that two processes saving the same rows cannot deadlock.
    connection.execute(
        upsert, [{"model": model, "text_hash": key, "vector": vectors[key]} for key in sorted(vectors)]
    )
