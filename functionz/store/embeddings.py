"""Vectors, keyed by model and by the hash of their text. They are a cache: a lost row is computed again."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from functionz.store.database import Connection, upsert
from functionz.store.tables import embeddings

_e = embeddings.c


def load(connection: Connection, model: str, hashes: Sequence[str]) -> dict[str, bytes]:
    query = sa.select(_e.text_hash, _e.vector).where(_e.model == model, _e.text_hash.in_(hashes))
    return {row.text_hash: row.vector for row in connection.execute(query)}


def save(connection: Connection, model: str, vectors: Mapping[str, bytes]) -> None:
    insert = upsert(connection, embeddings)
    statement = insert.on_conflict_do_update(
        index_elements=["model", "text_hash"], set_={"vector": insert.excluded.vector}
    )
    # In one order, so that two processes saving the same rows cannot deadlock.
    connection.execute(
        statement, [{"model": model, "text_hash": key, "vector": vectors[key]} for key in sorted(vectors)]
    )


def keep_only(connection: Connection, hashes: Collection[str]) -> int:
    """Delete every other vector, of any model. Gives their number."""
    others = [{"key": key} for key in connection.scalars(sa.select(_e.text_hash)) if key not in hashes]
    if others:
        models = list(connection.scalars(sa.select(_e.model).distinct()))
        named = (_e.model == sa.bindparam("of"), _e.text_hash == sa.bindparam("key"))
        connection.execute(
            embeddings.delete().where(*named), [{**row, "of": of} for row in others for of in models]
        )
    return len(others)
