"""Stores answers: the examples that requesters have confirmed for a version after it was stored."""

import hashlib
from collections.abc import Sequence

import sqlalchemy as sa

from functionz import limits
from functionz.store.database import Connection
from functionz.store.tables import answers
from functionz.store.versions import StoredVersion, publish_change
from functionz.values.examples import Example
from functionz.values.ids import now
from functionz.values.json_form import dumps, record_to_json


def add(connection: Connection, version: StoredVersion, examples: Sequence[Example]) -> None:
    """Keep the examples that the version lacks, as long as they fit into the limits for a version's examples.

    It belongs inside `Database.change`.
    """
    kept = with_own_examples(connection, version)
    for example in examples:
        is_known = any(example.key == other.key for other in kept)
        is_full = len(kept) >= limits.EXAMPLES
        if is_known or is_full or len(dumps(record_to_json([*kept, example]))) > limits.EXAMPLES_BYTES:
            continue
        kept.append(example)
        row = {"call_hash": _hash(example), "example": record_to_json(example), "created_at": now()}
        connection.execute(answers.insert().values(version_id=version.id, **row))
        publish_change(connection, version.name)


def with_own_examples(connection: Connection, version: StoredVersion) -> list[Example]:
    """Return the examples that a version was stored with, and then its answers, oldest first."""
    query = (
        sa.select(answers.c.example)
        .where(answers.c.version_id == version.id)
        .order_by(answers.c.created_at, answers.c.call_hash)
    )
    return [*version.definition.examples, *(Example(**fields) for fields in connection.scalars(query))]


def of_all_versions(connection: Connection) -> list[tuple[int, Example]]:
    """Return every answer, each after the identifier of its version."""
    rows = connection.execute(sa.select(answers.c.version_id, answers.c.example))
    return [(version_id, Example(**fields)) for version_id, fields in rows]


def remove(connection: Connection, version_id: int, example: Example) -> None:
    """Delete one answer."""
    connection.execute(
        answers.delete().where(answers.c.version_id == version_id, answers.c.call_hash == _hash(example))
    )


def _hash(example: Example) -> str:
    return hashlib.sha256(example.key.encode()).hexdigest()
