"""Stores functions and their versions. Writes belong inside `Database.change`.

A function's *shown* version stands for it in lists and in search: its active version, else its newest draft,
else its newest version. A version is *live* if it is active or is a draft.
"""

import datetime as dt
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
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

_SHOWN_VERSIONS = versions.join(
    functions, (functions.c.name == versions.c.name) & (functions.c.shown == versions.c.number)
)
_SELECT = versions.select()
_SELECT_SHOWN = _SELECT.select_from(_SHOWN_VERSIONS)
_IS_DRAFT = versions.c.status == VersionStatus.DRAFT
_IS_LIVE = versions.c.active | (versions.c.status == VersionStatus.DRAFT)
_FOLLOWS_A_FUNCTION = triggers.c.kind.in_(("after", "after_failure"))


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a version came from."""

    request_id: str | None = None
    model: str | None = None
    evidence: str = "none"
    tested_with: dict[str, int] = field(default_factory=dict)
    """The numbers of the drafts that it needs, by function."""
    based_on: int | None = None
    """The version that it repairs or describes, or that a person edited into it."""
    imported: str | None = None
    """A digest of the row in BabyAGI's database that it was made from."""

    @property
    def is_edit(self) -> bool:
        """Whether a person made the version by editing another."""
        return self.based_on is not None and self.request_id is None


@dataclass(frozen=True, slots=True)
class StoredVersion:
    """A version of a function, as its row holds it."""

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
        """The function's name."""
        return self.definition.name

    @property
    def reference(self) -> Reference:
        """The reference to just this version, `name@number`."""
        return Reference(self.name, self.number)

    @property
    def live(self) -> bool:
        """Whether it is in use or waits for review."""
        return self.active or self.status == VersionStatus.DRAFT


@dataclass(frozen=True, slots=True)
class Listing:
    """What search needs of a function's shown version."""

    name: str
    number: int
    summary: str
    active: bool
    live: bool


@dataclass(frozen=True, slots=True)
class Past:
    """What an imported version keeps from the library that it comes from."""

    number: int = 0
    """It keeps this number only if the function has no version with this or a later one."""
    created_at: dt.datetime | None = None


# Reading one version or one function


def find(connection: Connection, reference: Reference) -> StoredVersion | None:
    """Return the numbered version or, for a bare name, the active one."""
    is_wanted: sa.ColumnElement[bool]
    if reference.version is None:
        is_wanted = versions.c.active
    else:
        is_wanted = versions.c.number == reference.version
    return _read_first(connection, _SELECT.where(versions.c.name == reference.name, is_wanted))


def latest(connection: Connection, name: str) -> StoredVersion | None:
    """Return a function's newest version, whatever its status."""
    return _read_first(connection, _SELECT.where(versions.c.name == name).order_by(versions.c.number.desc()))


def shown(connection: Connection, name: str) -> StoredVersion | None:
    """Return the version that stands for a function in lists and in search."""
    return _read_first(connection, _SELECT_SHOWN.where(functions.c.name == name))


def original_of_edits(connection: Connection, version: StoredVersion) -> StoredVersion:
    """Return the version itself or, for a person's edit, the one that the edits began with."""
    while version.origin.is_edit:
        base = find(connection, Reference(version.name, version.origin.based_on))
        if base is None:
            break
        version = base
    return version


def labels_of(connection: Connection, name: str, number: int | None) -> tuple[str, ...]:
    """Return a version's labels. Code that is not a stored version has none."""
    if not number:
        return ()
    version = find(connection, Reference(name, number))
    return version.definition.labels if version else ()


def withholds_payloads(connection: Connection, name: str) -> bool:
    """Return whether the function's shown version, or its newest, asks that no payloads be kept."""
    candidates = (shown(connection, name), latest(connection, name))
    return any(version is not None and not version.definition.keep_payloads for version in candidates)


def is_retired(connection: Connection, name: str) -> bool:
    """Return whether a function was retired, and has had no version made active since."""
    return bool(connection.scalar(sa.select(functions.c.retired).where(functions.c.name == name)))


def is_withdrawn(connection: Connection, version: StoredVersion) -> bool:
    """Return whether a version was retired with its function. A new version does not bring it back."""
    if version.active:
        return False
    query = sa.select(functions.c.withdrawn >= version.number).where(functions.c.name == version.name)
    return bool(connection.scalar(query))


# Listing


def page_of_functions(
    connection: Connection, after: str, limit: int, everything: bool
) -> Batch[StoredVersion]:
    """Return a page of functions' shown versions, by name. Without `everything`, only live ones are listed."""
    query = _SELECT_SHOWN.where(functions.c.name > after).order_by(functions.c.name)
    if not everything:
        query = query.where(_IS_LIVE)
    return _read_page(connection, query, limit)


def page_of_active(connection: Connection, after: str, limit: int) -> Batch[StoredVersion]:
    """Return a page of active versions, by name."""
    query = _SELECT.where(versions.c.active, versions.c.name > after).order_by(versions.c.name)
    return _read_page(connection, query, limit)


def page_of_versions(connection: Connection, name: str, after: int, limit: int) -> Batch[StoredVersion]:
    """Return a page of one function's versions, oldest first."""
    query = _SELECT.where(versions.c.name == name, versions.c.number > after).order_by(versions.c.number)
    return _read_page(connection, query, limit)


def page_of_drafts(connection: Connection, after: Reference, limit: int) -> Batch[StoredVersion]:
    """Return a page of drafts, by name and number."""
    is_later = sa.tuple_(versions.c.name, versions.c.number) > (after.name, after.version or 0)
    query = _SELECT.where(_IS_DRAFT, is_later).order_by(versions.c.name, versions.c.number)
    return _read_page(connection, query, limit)


def after(connection: Connection, version_id: int, limit: int) -> list[StoredVersion]:
    """Return the versions of any function that were added after this one, in that order."""
    query = _SELECT.where(versions.c.id > version_id).order_by(versions.c.id).limit(limit)
    return _read_all(connection, query)


def in_namespace(connection: Connection, namespace: str) -> list[StoredVersion]:
    """Return the shown version of each function in a namespace."""
    prefix = f"{namespace}."
    query = _SELECT_SHOWN.where(functions.c.name.startswith(prefix, autoescape=True))
    # SQLite's LIKE ignores case.
    return [version for version in _read_all(connection, query) if version.name.startswith(prefix)]


def all_live(connection: Connection) -> list[StoredVersion]:
    """Return every active version and every draft."""
    return _read_all(connection, _SELECT.where(_IS_LIVE))


def all_active(connection: Connection) -> list[StoredVersion]:
    """Return every active version, in the order in which their functions were first added."""
    sibling = versions.alias()
    first_version_id = sa.select(sa.func.min(sibling.c.id)).where(sibling.c.name == versions.c.name)
    return _read_all(
        connection, _SELECT.where(versions.c.active).order_by(first_version_id.scalar_subquery())
    )


def all_of(connection: Connection, name: str) -> list[StoredVersion]:
    """Return every version of a function, oldest first."""
    return _read_all(connection, _SELECT.where(versions.c.name == name).order_by(versions.c.number))


def count_drafts(connection: Connection) -> int:
    """Return how many drafts wait for review."""
    return connection.scalar(sa.select(sa.func.count()).where(_IS_DRAFT)) or 0


def is_needed_by_a_draft(connection: Connection, draft: Reference) -> bool:
    """Return whether another pending draft was tested with this one."""
    origins = connection.scalars(sa.select(versions.c.origin).where(_IS_DRAFT))
    return any(origin.get("tested_with", {}).get(draft.name) == draft.version for origin in origins)


def draft_numbers(connection: Connection, name: str) -> list[int]:
    """Return the numbers of a function's drafts, oldest first."""
    query = sa.select(versions.c.number).where(_IS_DRAFT, versions.c.name == name)
    return sorted(connection.scalars(query))


def rejected_since(connection: Connection, reference: Reference, limit: int) -> list[StoredVersion]:
    """Return a function's rejected versions from this one on, newest first."""
    query = _SELECT.where(
        versions.c.name == reference.name,
        versions.c.number >= reference.version,
        versions.c.status == VersionStatus.REJECTED,
    )
    return _read_all(connection, query.order_by(versions.c.number.desc()).limit(limit))


def names_near(connection: Connection, name: str, limit: int) -> list[str]:
    """Return up to `limit` names of live functions, from either side of this one in the alphabet."""
    live_names = sa.select(functions.c.name).select_from(_SHOWN_VERSIONS).where(_IS_LIVE).limit(limit // 2)
    earlier = live_names.where(functions.c.name < name).order_by(functions.c.name.desc())
    later = live_names.where(functions.c.name > name).order_by(functions.c.name)
    return [*connection.scalars(earlier), *connection.scalars(later)]


def changed_since(connection: Connection, revision: int) -> list[Listing]:
    """Return a listing of each function that has changed since a revision of the catalog."""
    query = (
        sa.select(functions.c.name, versions.c.number, versions.c.summary, versions.c.active, _IS_LIVE)
        .select_from(_SHOWN_VERSIONS)
        .where(functions.c.revision > revision)
    )
    return [Listing(*row) for row in connection.execute(query)]


# Dependencies and triggers


def edges(connection: Connection) -> list[tuple[str, str, str]]:
    """Return which function calls or triggers which, as (source, target, kind), by their live shown versions."""
    call_edges = (
        sa.select(versions.c.name, dependencies.c.name, sa.literal("calls"))
        .select_from(_SHOWN_VERSIONS.join(dependencies, dependencies.c.version_id == versions.c.id))
        .where(_IS_LIVE)
    )
    trigger_edges = (
        sa.select(triggers.c.source, versions.c.name, triggers.c.kind)
        .select_from(_SHOWN_VERSIONS.join(triggers, triggers.c.version_id == versions.c.id))
        .where(_IS_LIVE, _FOLLOWS_A_FUNCTION)
    )
    rows = [*connection.execute(call_edges), *connection.execute(trigger_edges)]
    return [(source, target, kind) for source, target, kind in rows]


def approved_dependents(connection: Connection, name: str) -> list[tuple[StoredVersion, int | None]]:
    """Return the approved versions that depend on the function directly, each with the number that it pins."""
    dependent_ids = sa.select(dependencies.c.version_id).where(dependencies.c.name == name)
    query = _SELECT.where(versions.c.id.in_(dependent_ids)).order_by(versions.c.id)
    return [
        (dependent, _pin_of(dependent, name))
        for dependent in _read_all(connection, query)
        if dependent.status == VersionStatus.APPROVED
    ]


def _pin_of(dependent: StoredVersion, name: str) -> int | None:
    references = dependent.definition.dependencies
    return next(reference.version for reference in references if reference.name == name)


def listeners(connection: Connection, kind: str | None, source: str | None) -> list[StoredVersion]:
    """Return the active versions that have such a trigger.

    Without `kind`, `after` and `after_failure` both match. Without `source`, any source does.
    """
    has_kind = triggers.c.kind == kind if kind else _FOLLOWS_A_FUNCTION
    listener_ids = sa.select(triggers.c.version_id).where(has_kind)
    if source:
        listener_ids = listener_ids.where(triggers.c.source == source)
    query = _SELECT.where(versions.c.id.in_(listener_ids), versions.c.active).order_by(versions.c.name)
    return _read_all(connection, query)


def failure_listeners_by_pattern(connection: Connection, name: str) -> list[StoredVersion]:
    """Return the active versions whose `after_failure` has a pattern that matches the name."""
    has_wildcard = triggers.c.source.contains("*") | triggers.c.source.contains("?")
    query = (
        sa.select(triggers.c.version_id, triggers.c.source)
        .join(versions, versions.c.id == triggers.c.version_id)
        .where(triggers.c.kind == "after_failure", has_wildcard, versions.c.active)
    )
    listener_ids = {row.version_id for row in connection.execute(query) if fnmatchcase(name, row.source)}
    if not listener_ids:
        return []
    return _read_all(connection, _SELECT.where(versions.c.id.in_(listener_ids)).order_by(versions.c.name))


def all_listeners(connection: Connection) -> list[StoredVersion]:
    """Return the active versions that have any trigger."""
    has_triggers = versions.c.id.in_(sa.select(triggers.c.version_id))
    return _read_all(connection, _SELECT.where(has_triggers, versions.c.active).order_by(versions.c.name))


# Writing


def insert_draft(
    connection: Connection, definition: Definition, origin: Origin, author: str, past: Past | None = None
) -> int:
    """Store a definition as its function's next version, a draft, and return its number."""
    name = definition.name
    past = past or Past()
    newest_number = connection.scalar(_select_newest_number(name)) or 0
    number = max(newest_number + 1, past.number)
    if not newest_number:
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
        "status": VersionStatus.DRAFT,
        "active": False,
    }
    version_id = connection.execute(versions.insert().returning(versions.c.id), row).scalar_one()
    seal_at_commit(connection, "version", version_id)
    _insert_dependencies_and_triggers(connection, version_id, definition)
    publish_change(connection, name)
    return number


def _insert_dependencies_and_triggers(
    connection: Connection, version_id: int, definition: Definition
) -> None:
    dependency_rows = [
        {"version_id": version_id, "name": dependency.name, "pin": dependency.version}
        for dependency in definition.dependencies
    ]
    if dependency_rows:
        connection.execute(dependencies.insert(), dependency_rows)
    trigger_rows = [
        {"version_id": version_id, "kind": trigger.kind, "source": trigger.source}
        for trigger in definition.triggers
    ]
    if trigger_rows:
        connection.execute(triggers.insert(), trigger_rows)


def decide(
    connection: Connection,
    draft: Reference,
    status: VersionStatus,
    actor: str,
    token_id: int | None,
    note: str | None,
) -> None:
    """Store a reviewer's decision on a draft. An approval does not make it active: `set_active` does."""
    update = (
        versions.update()
        .where(versions.c.name == draft.name, versions.c.number == draft.version)
        .values(status=status, decided_by=actor, decided_token_id=token_id, decided_at=now(), note=note)
    )
    connection.execute(update)
    publish_change(connection, draft.name)


def clear_note(connection: Connection, version_id: int) -> None:
    """Erase the reviewer's note on a version."""
    connection.execute(versions.update().where(versions.c.id == version_id).values(note=None))


def set_active(connection: Connection, name: str, number: int | None) -> None:
    """Make one version active or, with None, retire the function."""
    update_versions = versions.update().where(versions.c.name == name)
    update_function = functions.update().where(functions.c.name == name)
    connection.execute(update_versions.where(versions.c.active).values(active=False))
    if number is None:
        newest_number = _select_newest_number(name).scalar_subquery()
        connection.execute(update_function.values(retired=True, withdrawn=newest_number))
    else:
        connection.execute(update_versions.where(versions.c.number == number).values(active=True))
        # Activating a withdrawn version brings all of the withdrawn versions back.
        withdrawn = sa.case((functions.c.withdrawn >= number, 0), else_=functions.c.withdrawn)
        connection.execute(update_function.values(retired=False, withdrawn=withdrawn))
    publish_change(connection, name)


def publish_change(connection: Connection, name: str) -> None:
    """Choose a function's shown version again, and give the function a new revision so that caches see the change."""
    shown_number = (
        sa.select(versions.c.number)
        .where(versions.c.name == name)
        .order_by(versions.c.active.desc(), _IS_DRAFT.desc(), versions.c.number.desc())
        .limit(1)
        .scalar_subquery()
    )
    revision = next_revision(connection)
    update = functions.update().where(functions.c.name == name)
    connection.execute(update.values(shown=shown_number, revision=revision))


def _select_newest_number(name: str) -> sa.Select[int]:
    return sa.select(sa.func.max(versions.c.number)).where(versions.c.name == name)


# Rows


def _from_row(row: sa.RowMapping) -> StoredVersion:
    return StoredVersion(
        id=row["id"],
        number=row["number"],
        definition=Definition.from_json(row["definition"]),
        origin=Origin(**row["origin"]),
        status=VersionStatus(row["status"]),
        active=row["active"],
        created_by=row["created_by"],
        created_at=row["created_at"],
        decided_by=row["decided_by"],
        decided_token_id=row["decided_token_id"],
        decided_at=row["decided_at"],
        note=row["note"],
    )


def _read_all(connection: Connection, query: sa.Select[Any]) -> list[StoredVersion]:
    return [_from_row(row) for row in connection.execute(query).mappings()]


def _read_first(connection: Connection, query: sa.Select[Any]) -> StoredVersion | None:
    found = _read_all(connection, query.limit(1))
    return found[0] if found else None


def _read_page(connection: Connection, query: sa.Select[Any], limit: int) -> Batch[StoredVersion]:
    return read_batch(connection, query, [versions.c.definition], limit, partial(_read_all, connection))
