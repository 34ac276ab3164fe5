"""The records that the audit chain covers, and their digests.

A digest is taken of the columns as they are stored, leaving out those that are NULL. So it is the same on every
database, a damaged value needs no decoding, and a migration may add a column.
"""

import datetime as dt
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from functionz.records.pages import Batch
from functionz.store import tables
from functionz.store.batches import read_batch
from functionz.store.database import Connection

Kind = Literal["event", "version", "execution", "request"]
_TABLES: dict[Kind, sa.Table] = {
    "event": tables.audit,
    "version": tables.versions,
    "execution": tables.executions,
    "request": tables.requests,
}
_PARTS: dict[Kind, sa.Column[Any]] = {
    "execution": tables.files.c.execution_id,
    "request": tables.model_calls.c.request_id,
}
_PAYLOADS: dict[Kind, list[str]] = {"execution": ["arguments", "result", "output"], "request": ["details"]}
# What only steers unfinished work. A version's decision is checked against the events instead.
_UNCOVERED = {"seal", "salt", "owner", "dispatched", "expires_at", "inputs"}
_DECISION = {"status", "active", "decided_by", "decided_token_id", "decided_at", "note"}
# 128 bits. Whoever would forge a record must find a second preimage.
_DIGITS = 32
_AT_ONCE = 100
_TEXT = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


def new_salt() -> str:
    return os.urandom(16).hex()


def _stored(value: object) -> object:
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "microseconds")
    if isinstance(value, bytes | memoryview):
        return hashlib.sha256(value).hexdigest()
    return int(value) if isinstance(value, bool) else value


def _rows(connection: Connection, key: sa.Column[Any], keys: Sequence[Any]) -> Iterator[dict[str, Any]]:
    columns = map(_raw, key.table.c)
    result = connection.execute(sa.select(*columns).where(key.in_(keys)).order_by(*key.table.primary_key))
    names = list(result.keys())
    for row in result:
        yield {name: _stored(value) for name, value in zip(names, row, strict=True) if value is not None}


def _typed(kind: Kind, key: str) -> str | int:
    return int(key) if kind in ("event", "version") else key


def digests(
    connection: Connection, kind: Kind, keys: Sequence[str], salts: Mapping[str, str] | None = None
) -> dict[str, tuple[str, int | None]]:
    """For each record that exists, its digest and the link that it says it is in. `salts` replace the stored."""
    left_out, found = _UNCOVERED | (_DECISION if kind == "version" else set()), {}
    for start in range(0, len(keys), _AT_ONCE):
        some = [_typed(kind, key) for key in keys[start : start + _AT_ONCE]]
        parts = defaultdict(list)
        for part in _rows(connection, _PARTS[kind], some) if kind in _PARTS else ():
            parts[part[_PARTS[kind].name]].append(_TEXT(part))
        for row in _rows(connection, _TABLES[kind].c.id, some):
            key = str(row["id"])
            covered = {name: value for name, value in row.items() if name not in left_out}
            text = _TEXT([salts[key] if salts else row.get("salt"), covered, sorted(parts[key])])
            found[key] = hashlib.sha256(text.encode()).hexdigest()[:_DIGITS], row.get("seal")
    return found


def _ready(kind: Kind) -> sa.Select[Any]:
    c = _TABLES[kind].c
    has_ended = c.finished_at.is_not(None) if kind in _PARTS else sa.true()
    return sa.select(c.id).where(c.seal.is_(None), has_ended).order_by(c.id)


def unsealed(connection: Connection, kind: Kind, limit: int | None = None) -> list[str]:
    """Those that are ready: an execution or a request is sealed once it has ended. Oldest first."""
    return [str(key) for key in connection.scalars(_ready(kind).limit(limit))]


def unsealed_batch(connection: Connection, kind: Kind, limit: int) -> Batch[str]:
    """The oldest executions or requests that are ready, as many as can be read at once."""
    payloads = [_TABLES[kind].c[name] for name in _PAYLOADS[kind]]
    return read_batch(connection, _ready(kind), payloads, limit, lambda some: list(connection.scalars(some)))


def are_unsealed(connection: Connection, kind: Kind, keys: Sequence[str]) -> bool:
    c = _TABLES[kind].c
    seals = connection.scalars(sa.select(c.seal).where(c.id.in_([_typed(kind, key) for key in keys]))).all()
    return seals == [None] * len(keys)


def mark(connection: Connection, kind: Kind, salts: Mapping[str, str], link: int | None = None) -> None:
    """Give records their salts and, unless they have one already, their link."""
    table = _TABLES[kind]
    rows = [
        {"key": _typed(kind, key), "salt": salt, **({"seal": link} if link else {})}
        for key, salt in salts.items()
    ]
    connection.execute(table.update().where(table.c.id == sa.bindparam("key")), rows)


def counts(connection: Connection, kind: Kind) -> dict[int, int]:
    """How many records say that they are in each link."""
    c = _TABLES[kind].c
    rows = connection.execute(sa.select(c.seal, sa.func.count()).where(c.seal.is_not(None)).group_by(c.seal))
    return dict(rows.all())


def claiming(connection: Connection, kind: Kind, link: int) -> list[str]:
    c = _TABLES[kind].c
    return [str(key) for key in connection.scalars(sa.select(c.id).where(c.seal == link).order_by(c.id))]


def version_label(connection: Connection, key: str) -> str | None:
    v = tables.versions.c
    row = connection.execute(sa.select(v.name, v.number).where(v.id == int(key))).first()
    return f"{row.name}@{row.number}" if row else None


def _raw(column: sa.Column[Any]) -> sa.Label[Any]:
    return sa.type_coerce(column, sa.types.NullType()).label(column.name)


def _decoded(text: object) -> Any:
    """None if it is damaged, which the record's digest shows."""
    try:
        return json.loads(text) if isinstance(text, str) else None
    except ValueError:
        return None


def _moment(stored: object) -> dt.datetime:
    try:
        return dt.datetime.fromisoformat(str(stored)).replace(tzinfo=dt.UTC)
    except ValueError:
        return dt.datetime.min.replace(tzinfo=dt.UTC)


@dataclass(frozen=True, slots=True)
class Decision:
    """As an event or a version tells it."""

    outcome: str
    actor: str | None = None
    token_id: int | None = None
    note: object = None
    at: dt.datetime | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Standing:
    """What decides whether, and when, a version runs."""

    name: str
    number: int
    decision: Decision
    active: bool
    withdrawn: bool
    wired_as_declared: bool
    """Whether the tables of triggers and dependencies hold what its definition says."""


def decisions(connection: Connection) -> Iterator[tuple[str, Decision]]:
    """The events in the life of versions, each with its subject. Oldest first."""
    a = tables.audit.c
    query = sa.select(a.subject, a.action, a.actor, a.token_id, _raw(a.details), _raw(a.at)).order_by(a.id)
    actions = ("added", "approved", "rejected", "activated", "retired")
    for subject, action, actor, token_id, text, at in connection.execute(query.where(a.action.in_(actions))):
        note = details.get("note") if isinstance(details := _decoded(text), dict) else None
        yield subject, Decision(action, actor, token_id, note, _moment(at))


def standings(connection: Connection) -> Iterator[Standing]:
    v, wired = tables.versions.c, defaultdict(set)
    for table, *names in ((tables.triggers, "kind", "source"), (tables.dependencies, "name", "pin")):
        for key, *pair in connection.execute(sa.select(*(table.c[name] for name in ("version_id", *names)))):
            wired[key].add(tuple(pair))
    withdrawn = dict(
        connection.execute(sa.select(tables.functions.c.name, tables.functions.c.withdrawn)).all()
    )
    for row in connection.execute(sa.select(*map(_raw, v)).order_by(v.id)):
        try:
            definition = _decoded(row.definition)
            declared = {(trigger["kind"], trigger["source"]) for trigger in definition["triggers"]}
            declared |= {(needed["name"], needed["version"]) for needed in definition["dependencies"]}
        except (TypeError, KeyError):
            declared = wired[row.id]
        at = row.decided_at and _moment(row.decided_at)
        decision = Decision(row.status, row.decided_by, row.decided_token_id, _decoded(row.note), at)
        retired = row.number <= withdrawn.get(row.name, 0)
        yield Standing(row.name, row.number, decision, bool(row.active), retired, declared == wired[row.id])
