"""Stores vectors by model and by the hash of their text. They are a cache: a lost row is computed again."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product

import sqlalchemy as sa

from functionz.store.database import Connection, upsert
from functionz.store.tables import embeddings


def load(connection: Connection, model: str, hashes: Sequence[str]) -> dict[str, bytes]:
    """Return the model's vectors by text hash, for those of the hashes that have one."""
    query = sa.select(embeddings.c.text_hash, embeddings.c.vector).where(
        embeddings.c.model == model, embeddings.c.text_hash.in_(hashes)
    )
    return {row.text_hash: row.vector for row in connection.execute(query)}


def save(connection: Connection, model: str, vectors: Mapping[str, bytes]) -> None:
    """Store vectors by text hash, in place of any that are there."""
    insert = upsert(connection, embeddings)
    statement = insert.on_conflict_do_update(
        index_elements=["model", "text_hash"], set_={"vector": insert.excluded.vector}
    )
    # In one order, so that two processes saving the same rows cannot deadlock.
    rows = [
        {"model": model, "text_hash": text_hash, "vector": vectors[text_hash]}
        for text_hash in sorted(vectors)
    ]
    connection.execute(statement, rows)


def keep_only(connection: Connection, hashes: Collection[str]) -> None:
    """Delete the vectors of every other text, whatever their model."""
    stored_hashes = connection.scalars(sa.select(embeddings.c.text_hash))
    unwanted_hashes = [text_hash for text_hash in stored_hashes if text_hash not in hashes]
    if not unwanted_hashes:
        return
    models = list(connection.scalars(sa.select(embeddings.c.model).distinct()))
    delete = embeddings.delete().where(
        embeddings.c.model == sa.bindparam("of"), embeddings.c.text_hash == sa.bindparam("key")
    )
    rows = [{"key": text_hash, "of": model} for text_hash, model in product(unwanted_hashes, models)]
    connection.execute(delete, rows)
