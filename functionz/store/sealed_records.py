"""Reads and marks the records that the audit chain covers, and computes their digests.

A digest is taken of the columns as they are stored, leaving out those that are NULL. So it is the same on every
database, a damaged value needs no decoding, and a migration may add a column.

A record's identifier is text here, also for the kinds that have a number.
"""

import datetime as dt
import functools
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from functionz.records.pages import Batch
from functionz.store import tables
from functionz.store.batches import read_batch
from functionz.store.compiled_statements import CompiledStatement, Row
from functionz.store.database import Connection, run_compiled

RecordKind = Literal["event", "version", "execution", "request"]

_TABLES: dict[RecordKind, sa.Table] = {
    "event": tables.audit,
    "version": tables.versions,
    "execution": tables.executions,
    "request": tables.requests,
}
_UPDATES = {
    kind: CompiledStatement(table.update().where(table.c.id == sa.bindparam("key")))
    for kind, table in _TABLES.items()
}
# A digest also covers the rows of another table that belong to the record. These columns name their record.
_CHILD_COLUMNS: dict[RecordKind, sa.Column[Any]] = {
    "execution": tables.files.c.execution_id,
    "request": tables.model_calls.c.request_id,
}
_LARGE_COLUMNS: dict[RecordKind, list[str]] = {
    "execution": ["arguments", "result", "output"],
    "request": ["details"],
}
# The seal's own columns, and those that only steer unfinished work.
_UNCOVERED_COLUMNS = {"seal", "salt", "owner", "dispatched", "expires_at", "inputs"}
# These change after a version is sealed, so they are checked against the events instead.
_DECISION_COLUMNS = {"status", "active", "decided_by", "decided_token_id", "decided_at", "note"}
# 128 bits. Whoever would forge a record must find a second preimage.
_DIGEST_DIGITS = 32
_SALT_BYTES = 16
_BATCH_SIZE = 100
# In a batch to seal, this many rows of a block count as one record. A larger batch writes fewer pages of the index.
_BLOCK_ROWS_PER_RECORD = 40
# A value of one of these types is digested as it is.
_CANONICAL_TYPES = {str, int, float}

_canonical_json = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), default=repr, check_circular=False
).encode


class Digested(NamedTuple):
    """A record's digest as it stands, and the link that the record says it is sealed in."""

    digest: str
    link_number: int | None


def new_salt() -> str:
    """Return a random salt for one record's digest."""
    return os.urandom(_SALT_BYTES).hex()


def digests(
    connection: Connection,
    kind: RecordKind,
    record_ids: Sequence[str],
    salts: Mapping[str, str] | None = None,
    on_row: Callable[[Row], None] | None = None,
) -> dict[str, Digested]:
    """Return the digest of each of the records that exists. `salts` are used in place of the stored ones.

    `on_row` is given the columns that each digest covers, so that its caller need not read the record again.
    """
    uncovered = _UNCOVERED_COLUMNS
    if kind == "version":
        uncovered = _UNCOVERED_COLUMNS | _DECISION_COLUMNS

    digested = {}
    for start in range(0, len(record_ids), _BATCH_SIZE):
        stored_ids = [_stored_id(kind, record_id) for record_id in record_ids[start : start + _BATCH_SIZE]]
        children = _children_as_json(connection, kind, stored_ids)
        for row in _canonical_rows(connection, _TABLES[kind].c.id, stored_ids):
            record_id = str(row["id"])
            salt = salts[record_id] if salts else row.get("salt")
            link_number = row.get("seal")
            for name in uncovered:
                row.pop(name, None)
            text = _canonical_json([salt, row, sorted(children.get(record_id, ()))])
            digest = hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_DIGITS]
            digested[record_id] = Digested(digest, link_number)
            if on_row:
                on_row(row)
    return digested


def _children_as_json(
    connection: Connection, kind: RecordKind, stored_ids: Sequence[str | int]
) -> defaultdict[str, list[str]]:
    """Return each execution's files, or each request's model calls. Other records have no such rows."""
    children: defaultdict[str, list[str]] = defaultdict(list)
    if kind in _CHILD_COLUMNS:
        parent_column = _CHILD_COLUMNS[kind]
        for row in _canonical_rows(connection, parent_column, stored_ids):
            children[row[parent_column.name]].append(_canonical_json(row))
    return children


def _canonical_rows(
    connection: Connection, id_column: sa.Column[Any], stored_ids: Sequence[str | int]
) -> Iterator[dict[str, Any]]:
    """Yield the rows that have one of the identifiers in `id_column`, in the form that is digested."""
    result = connection.execute(_select_undecoded(id_column), {"ids": stored_ids})
    names = list(result.keys())
    for row in result:
        columns = {name: value for name, value in zip(names, row, strict=True) if value is not None}
        if not _CANONICAL_TYPES.issuperset(map(type, columns.values())):
            columns = {name: _canonical_value(value) for name, value in columns.items()}
        yield columns


@functools.cache
def _select_undecoded(id_column: sa.Column[Any]) -> sa.Select[Any]:
    table = id_column.table
    is_wanted = id_column.in_(sa.bindparam("ids", expanding=True))
    return sa.select(*map(undecoded, table.c)).where(is_wanted).order_by(*table.primary_key)


def _canonical_value(value: object) -> object:
    """Return a time or a boolean as SQLite stores it, and bytes as their hash."""
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "microseconds")
    if isinstance(value, bytes | memoryview):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, bool):
        return int(value)
    return value


def _stored_id(kind: RecordKind, record_id: str) -> str | int:
    return int(record_id) if kind in ("event", "version") else record_id


def undecoded(column: sa.Column[Any]) -> sa.Label[Any]:
    """Return a column that is read as the driver gives it, so that a damaged value raises no error."""
    return sa.type_coerce(column, sa.types.NullType()).label(column.name)


def unsealed(connection: Connection, kind: RecordKind, limit: int | None = None) -> list[str]:
    """Return the identifiers of the records that are ready to be sealed, oldest first."""
    return [str(stored_id) for stored_id in connection.scalars(_select_ready(kind).limit(limit))]


def unsealed_batch(connection: Connection, kind: RecordKind, limit: int) -> Batch[str]:
    """Return the oldest executions or requests that are ready to be sealed, as many as can be read at once."""

    def read(query: sa.Select[Any]) -> list[str]:
        return list(connection.scalars(query))

    large_columns = [_TABLES[kind].c[name] for name in _LARGE_COLUMNS[kind]]
    weight = None
    if kind == "execution":
        weight = tables.executions.c.row_count // _BLOCK_ROWS_PER_RECORD
    return read_batch(connection, _select_ready(kind), large_columns, limit, read, weight)


def _select_ready(kind: RecordKind) -> sa.Select[Any]:
    """An event or a version is ready to be sealed at once, and an execution or a request when it has ended."""
    table = _TABLES[kind]
    is_ready = table.c.finished_at.is_not(None) if kind in ("execution", "request") else sa.true()
    return sa.select(table.c.id).where(table.c.seal.is_(None), is_ready).order_by(table.c.id)


def are_unsealed(connection: Connection, kind: RecordKind, record_ids: Sequence[str]) -> bool:
    """Return whether all of the records exist, and none has been sealed."""
    table = _TABLES[kind]
    stored_ids = [_stored_id(kind, record_id) for record_id in record_ids]
    # Within `coalesce`, the index of all unsealed records cannot be preferred to the primary key.
    is_unsealed = sa.func.coalesce(table.c.seal, None).is_(None)
    query = sa.select(sa.func.count()).where(table.c.id.in_(stored_ids), is_unsealed)
    return connection.scalar(query) == len(record_ids)


def mark(
    connection: Connection, kind: RecordKind, salts: Mapping[str, str], link_number: int | None = None
) -> None:
    """Store records' salts and their link. Without `link_number`, they stay in the link that they are in."""
    rows = []
    for record_id, salt in salts.items():
        row = {"key": _stored_id(kind, record_id), "salt": salt}
        if link_number:
            row["seal"] = link_number
        rows.append(row)
    run_compiled(connection, _UPDATES[kind], rows)


def counts_by_link(connection: Connection, kind: RecordKind) -> dict[int, int]:
    """Return how many records say that they are in each link."""
    table = _TABLES[kind]
    query = sa.select(table.c.seal, sa.func.count()).where(table.c.seal.is_not(None)).group_by(table.c.seal)
    return dict(connection.execute(query).all())


def ids_in_link(connection: Connection, kind: RecordKind, link_number: int) -> list[str]:
    """Return the identifiers of the records that say that they are in a link."""
    table = _TABLES[kind]
    query = sa.select(table.c.id).where(table.c.seal == link_number).order_by(table.c.id)
    return [str(stored_id) for stored_id in connection.scalars(query)]


def version_label(connection: Connection, version_id: str) -> str | None:
    """Return a version's `name@number`, or None if it does not exist."""
    versions = tables.versions
    query = sa.select(versions.c.name, versions.c.number).where(versions.c.id == int(version_id))
    row = connection.execute(query).first()
    return f"{row.name}@{row.number}" if row else None
