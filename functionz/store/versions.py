"""Functions and their versions. Writes belong inside `Database.change`."""

import datetime as dt
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import sqlalchemy as sa

from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.records.pages import Batch
from functionz.records.statuses import VersionStatus
from functionz.store.batches import read_batch
from functionz.store.database import Connection, next_revision, seal_at_commit
from functionz.store.tables import dependencies, functions, triggers, versions
from functionz.values.ids import now
from functionz.values.json_form import record_to_json

_v, _f = versions.c, functions.c
_SHOWN = versions.join(functions, (_f.name == _v.name) & (_f.shown == _v.number))
_IS_LIVE = _v.active | (_v.status == VersionStatus.DRAFT)


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a version came from. `tested_with` names the drafts that it needs, by number."""

    request_id: str | None = None
    model: str | None = None
    evidence: str = "none"
    tested_with: dict[str, int] = field(default_factory=dict)
    based_on: int | None = None
    """The version that it repairs or describes, or that a person edited into it."""
    imported: str | None = None
    """A digest of the row in BabyAGI's database that it was made from."""

    @property
    def is_edit(self) -> bool:
        return self.based_on is not None and self.request_id is None


@dataclass(frozen=True, slots=True)
class StoredVersion:
    id: int
    number: int
    definition: Definition
    origin: Origin
    status: VersionStatus
    active: bool
    created_by: str
    created_at: dt.datetime
    decided_by: str | None
    decided_token_id: int | None
    decided_at: dt.datetime | None
    note: str | None

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def reference(self) -> Reference:
        return Reference(self.name, self.number)

    @property
    def live(self) -> bool:
        """Whether it is in use or waits for review."""
        return self.active or self.status == VersionStatus.DRAFT


@dataclass(frozen=True, slots=True)
class Listing:
    """What search needs of a function."""

    name: str
    number: int
    summary: str
    active: bool
    live: bool


def _all(connection: Connection, query: sa.Select[Any]) -> list[StoredVersion]:
    plain = [
        item.name for item in fields(StoredVersion) if item.name not in ("definition", "origin", "status")
    ]
    return [
        StoredVersion(
            definition=Definition.from_json(row["definition"]),
            origin=Origin(**row["origin"]),
            status=VersionStatus(row["status"]),
            **{name: row[name] for name in plain},
        )
        for row in connection.execute(query).mappings()
    ]


def _first(connection: Connection, query: sa.Select[Any]) -> StoredVersion | None:
    return next(iter(_all(connection, query.limit(1))), None)


def find(connection: Connection, reference: Reference) -> StoredVersion | None:
    """The numbered version or, for a bare name, the active one."""
    which = _v.active if reference.version is None else _v.number == reference.version
    return _first(connection, versions.select().where(_v.name == reference.name, which))


def labels_of(connection: Connection, name: str, number: int | None) -> tuple[str, ...]:
    found = find(connection, Reference(name, number)) if number else None
    return found.definition.labels if found else ()


def after(connection: Connection, key: int, limit: int) -> list[StoredVersion]:
    """Versions of every function, in the order in which they were added."""
    return _all(connection, versions.select().where(_v.id > key).order_by(_v.id).limit(limit))


def first_draft(connection: Connection, version: StoredVersion) -> StoredVersion:
    """The version itself or, for a person's edit, the one that the edits began with."""
    while version.origin.is_edit and (
        base := find(connection, Reference(version.name, version.origin.based_on))
    ):
        version = base
    return version


def withholds_payloads(connection: Connection, name: str) -> bool:
    """Whether the version that stands for the function, or its newest, asks for that."""
    return any(
        v and not v.definition.keep_payloads for v in (shown(connection, name), latest(connection, name))
    )


def edges(connection: Connection) -> list[tuple[str, str, str]]:
    """Who calls whom and who triggers whom, as (source, target, kind), by the versions that stand for them."""
    d, t = dependencies.c, triggers.c
    calls = sa.select(_v.name, d.name, sa.literal("calls")).select_from(
        _SHOWN.join(dependencies, d.version_id == _v.id)
    )
    fires = sa.select(t.source, _v.name, t.kind).select_from(_SHOWN.join(triggers, t.version_id == _v.id))
    queries = (calls.where(_IS_LIVE), fires.where(_IS_LIVE, t.kind.in_(("after", "after_failure"))))
    return [(source, target, kind) for query in queries for source, target, kind in connection.execute(query)]


def clear_note(connection: Connection, key: int) -> None:
    connection.execute(versions.update().where(_v.id == key).values(note=None))


def latest(connection: Connection, name: str) -> StoredVersion | None:
    return _first(connection, versions.select().where(_v.name == name).order_by(_v.number.desc()))


def shown(connection: Connection, name: str) -> StoredVersion | None:
    return _first(connection, versions.select().select_from(_SHOWN).where(_f.name == name))


def is_retired(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(_f.retired).where(_f.name == name)))


def is_withdrawn(connection: Connection, version: StoredVersion) -> bool:
    query = sa.select(_f.withdrawn >= version.number).where(_f.name == version.name)
    return not version.active and bool(connection.scalar(query))


def _batch(connection: Connection, query: sa.Select[Any], limit: int) -> Batch[StoredVersion]:
    return read_batch(connection, query, [_v.definition], limit, partial(_all, connection))


def page_of_functions(
    connection: Connection, after: str, limit: int, everything: bool
) -> Batch[StoredVersion]:
    query = versions.select().select_from(_SHOWN).where(_f.name > after).order_by(_f.name)
    return _batch(connection, query if everything else query.where(_IS_LIVE), limit)


def page_of_active(connection: Connection, after: str, limit: int) -> Batch[StoredVersion]:
    return _batch(connection, versions.select().where(_v.active, _v.name > after).order_by(_v.name), limit)


def in_namespace(connection: Connection, namespace: str) -> list[StoredVersion]:
    """The version that stands for each of its functions."""
    query = versions.select().select_from(_SHOWN).where(_f.name.startswith(f"{namespace}.", autoescape=True))
    return [version for version in _all(connection, query) if version.name.startswith(f"{namespace}.")]


def page_of_versions(connection: Connection, name: str, after: int, limit: int) -> Batch[StoredVersion]:
    query = versions.select().where(_v.name == name, _v.number > after)
    return _batch(connection, query.order_by(_v.number), limit)


def page_of_drafts(connection: Connection, after: Reference, limit: int) -> Batch[StoredVersion]:
    later = sa.tuple_(_v.name, _v.number) > (after.name, after.version or 0)
    query = versions.select().where(_v.status == VersionStatus.DRAFT, later)
    return _batch(connection, query.order_by(_v.name, _v.number), limit)


def all_live(connection: Connection) -> list[StoredVersion]:
    return _all(connection, versions.select().where(_IS_LIVE))


def all_active(connection: Connection) -> list[StoredVersion]:
    """In the order in which their functions were first added."""
    other = versions.alias()
    first = sa.select(sa.func.min(other.c.id)).where(other.c.name == _v.name).scalar_subquery()
    return _all(connection, versions.select().where(_v.active).order_by(first))


def all_of(connection: Connection, name: str) -> list[StoredVersion]:
    return _all(connection, versions.select().where(_v.name == name).order_by(_v.number))


def count_drafts(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(_v.status == VersionStatus.DRAFT)) or 0


def draft_numbers(connection: Connection, name: str) -> list[int]:
    return sorted(
        connection.scalars(sa.select(_v.number).where(_v.status == VersionStatus.DRAFT, _v.name == name))
    )


def rejected_since(connection: Connection, reference: Reference, limit: int) -> list[StoredVersion]:
    """The newest rejected ones, from this version on."""
    query = versions.select().where(
        _v.name == reference.name, _v.number >= reference.version, _v.status == VersionStatus.REJECTED
    )
    return _all(connection, query.order_by(_v.number.desc()).limit(limit))


def names_near(connection: Connection, name: str, limit: int) -> list[str]:
    """Up to `limit` names in use, from around this one in the alphabet."""
    query = sa.select(_f.name).select_from(_SHOWN).where(_IS_LIVE).limit(limit // 2)
    before = connection.scalars(query.where(_f.name < name).order_by(_f.name.desc())).all()
    return [*before, *connection.scalars(query.where(_f.name > name).order_by(_f.name))]


def changed_since(connection: Connection, revision: int) -> list[Listing]:
    query = sa.select(_f.name, _v.number, _v.summary, _v.active, _IS_LIVE).select_from(_SHOWN)
    return [Listing(*row) for row in connection.execute(query.where(_f.revision > revision))]


def users(connection: Connection, name: str) -> list[tuple[StoredVersion, int | None]]:
    """The approved versions that depend on the function directly, each with its pin."""
    needs = sa.select(dependencies.c.version_id).where(dependencies.c.name == name)
    found = _all(connection, versions.select().where(_v.id.in_(needs)).order_by(_v.id))
    return [
        (user, next(needed.version for needed in user.definition.dependencies if needed.name == name))
        for user in found
        if user.status == VersionStatus.APPROVED
    ]


def listeners(connection: Connection, kind: str | None, source: str | None) -> list[StoredVersion]:
    """The active versions that have such a trigger. None stands for any kind, or any source."""
    t = triggers.c
    of_kind = t.kind == kind if kind else t.kind.in_(("after", "after_failure"))
    declared = sa.select(t.version_id).where(of_kind, *([t.source == source] if source else []))
    return _all(connection, versions.select().where(_v.id.in_(declared), _v.active).order_by(_v.name))


def triggered_as(connection: Connection, token_id: int) -> list[StoredVersion]:
    """The active versions whose triggers run as this token, because it approved them."""
    has_triggers = _v.id.in_(sa.select(triggers.c.version_id))
    query = versions.select().where(has_triggers, _v.active, _v.decided_token_id == token_id)
    return _all(connection, query.order_by(_v.name))


@dataclass(frozen=True, slots=True)
class Past:
    """What a version keeps from the library that it comes from. It gets its number if no later one is taken."""

    number: int = 0
    created_at: dt.datetime | None = None


def insert_draft(
    connection: Connection, definition: Definition, origin: Origin, author: str, past: Past | None = None
) -> int:
    name, past = definition.name, past or Past()
    newest = connection.scalar(sa.select(sa.func.max(_v.number)).where(_v.name == name)) or 0
    number = max(newest + 1, past.number)
    if not newest:
        connection.execute(
            functions.insert().values(name=name, retired=False, withdrawn=0, shown=number, revision=0)
        )
    row = {
        "name": name,
        "number": number,
        "content_hash": definition.content_hash,
        "definition": record_to_json(definition),
        "summary": definition.summary,
        "origin": record_to_json(origin),
        "created_by": author,
        "created_at": past.created_at or now(),
        "status": "draft",
        "active": False,
    }
    key = connection.execute(versions.insert().returning(_v.id), row).scalar_one()
    seal_at_commit(connection, "version", key)
    if edges := [{"version_id": key, "name": d.name, "pin": d.version} for d in definition.dependencies]:
        connection.execute(dependencies.insert(), edges)
    if declared := [{"version_id": key, "kind": t.kind, "source": t.source} for t in definition.triggers]:
        connection.execute(triggers.insert(), declared)
    touch(connection, name)
    return number


def decide(
    connection: Connection,
    draft: Reference,
    status: VersionStatus,
    actor: str,
    token_id: int | None,
    note: str | None,
) -> None:
    update = versions.update().where(_v.name == draft.name, _v.number == draft.version)
    connection.execute(
        update.values(status=status, decided_by=actor, decided_token_id=token_id, decided_at=now(), note=note)
    )
    touch(connection, draft.name)


def set_active(connection: Connection, name: str, number: int | None) -> None:
    """Make one version active or, with None, retire the function."""
    connection.execute(versions.update().where(_v.name == name, _v.active).values(active=False))
    if number is not None:
        connection.execute(versions.update().where(_v.name == name, _v.number == number).values(active=True))
    newest = sa.select(sa.func.max(_v.number)).where(_v.name == name).scalar_subquery()
    withdrawn = newest if number is None else sa.case((_f.withdrawn >= number, 0), else_=_f.withdrawn)
    connection.execute(
        functions.update().where(_f.name == name).values(retired=number is None, withdrawn=withdrawn)
    )
    touch(connection, name)


def touch(connection: Connection, name: str) -> None:
    """Publish a change. A function is shown by its active version, else its newest draft, else its newest."""
    order = (_v.active.desc(), (_v.status == VersionStatus.DRAFT).desc(), _v.number.desc())
    number = sa.select(_v.number).where(_v.name == name).order_by(*order).limit(1).scalar_subquery()
    update = functions.update().where(_f.name == name)
    connection.execute(update.values(shown=number, revision=next_revision(connection)))
