"""Reads functions and their versions. `version_writes` stores them.

A function's *shown* version stands for it in lists and in search: its active version, else its newest draft,
else its newest version. A version is *live* if it is active or is a draft.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.records.automation import Pause
from functionz.records.pages import Batch
from functionz.records.statuses import VersionStatus
from functionz.store.batches import read_batch
from functionz.store.database import Connection, next_revision
from functionz.store.tables import dependencies, functions, triggers, versions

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
    """0 for a version that is about to be stored."""
    number: int
    definition: Definition
    origin: Origin
    status: VersionStatus
    active: bool
    created_by: str
    created_at: dt.datetime
    decided_by: str | None = None
    decided_token_id: int | None = None
    decided_at: dt.datetime | None = None
    note: str | None = None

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
class FunctionState:
    """What holds for a function as a whole. Its versions are given by their numbers."""

    name: str
    newest: int = 0
    active: int | None = None
    drafts: tuple[int, ...] = ()
    """Oldest first."""
    retired: bool = False
    withdrawn: int = 0
    """The versions up to this one were retired."""
    pause: Pause | None = None

    @property
    def shown(self) -> int:
        """The version that stands for the function in lists and in search."""
        return self.active or max(self.drafts, default=self.newest)


class Dependent(NamedTuple):
    """A version that depends on some function, and the version of that which it pins, if any."""

    reference: Reference
    pin: int | None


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


def is_withdrawn(connection: Connection, version: StoredVersion) -> bool:
    """Return whether a version was retired with its function. A new version does not bring it back."""
    if version.active:
        return False
    query = sa.select(functions.c.withdrawn >= version.number).where(functions.c.name == version.name)
    return bool(connection.scalar(query))


# Reading for several functions at once. `VersionCache` is the way to use these.

_NAMES: sa.BindParameter[Any] = sa.bindparam("names", expanding=True)
_OWN_VERSIONS = sa.select(sa.func.max(versions.c.number)).where(versions.c.name == functions.c.name)
_SELECT_STATES = sa.select(
    functions.c.name,
    _OWN_VERSIONS.scalar_subquery(),
    _OWN_VERSIONS.where(versions.c.active).scalar_subquery(),
    functions.c.retired,
    functions.c.withdrawn,
    functions.c.paused_by,
    functions.c.paused_at,
).where(functions.c.name.in_(_NAMES))
_SELECT_DRAFTS = sa.select(versions.c.name, versions.c.number).where(_IS_DRAFT, versions.c.name.in_(_NAMES))
_SELECT_ACTIVE = _SELECT.where(versions.c.name.in_(_NAMES), versions.c.active)
_COUNT_LISTENERS = (
    sa.select(triggers.c.source, sa.func.count())
    .join(versions, versions.c.id == triggers.c.version_id)
    .where(_FOLLOWS_A_FUNCTION, triggers.c.source.in_(_NAMES), versions.c.active)
    .group_by(triggers.c.source)
)


def function_states(connection: Connection, names: Sequence[str]) -> dict[str, FunctionState]:
    """Return the state of each of the functions that exists."""
    drafts = defaultdict(list)
    for name, number in connection.execute(_SELECT_DRAFTS, {"names": names}):
        drafts[name].append(number)
    states = {}
    rows = connection.execute(_SELECT_STATES, {"names": names}).all()
    for name, newest, active, retired, withdrawn, paused_by, paused_at in rows:
        pause = Pause(paused_by, paused_at) if paused_at else None
        states[name] = FunctionState(
            name, newest, active, tuple(sorted(drafts[name])), retired, withdrawn, pause
        )
    return states


def active_by_name(connection: Connection, names: Sequence[str]) -> dict[str, StoredVersion]:
    """Return the active version of each of the functions that has one."""
    found = map(_from_row, connection.execute(_SELECT_ACTIVE, {"names": names}).all())
    return {version.name: version for version in found}


def by_reference(connection: Connection, references: Sequence[Reference]) -> dict[Reference, StoredVersion]:
    """Return those of the numbered versions that exist."""
    names_by_number = defaultdict(list)
    for reference in references:
        names_by_number[reference.version].append(reference.name)
    found = []
    for number, names in names_by_number.items():
        found += _read_all(connection, _SELECT.where(versions.c.name.in_(names), versions.c.number == number))
    return {version.reference: version for version in found}


def all_by_name(connection: Connection, names: Sequence[str]) -> dict[str, list[StoredVersion]]:
    """Return every version of each of the functions that exists, oldest first."""
    query = _SELECT.where(versions.c.name.in_(names)).order_by(versions.c.name, versions.c.number)
    found = defaultdict(list)
    for version in _read_all(connection, query):
        found[version.name].append(version)
    return found


def approved_dependents(connection: Connection, names: Sequence[str]) -> dict[str, list[Dependent]]:
    """Return the approved versions that depend directly on each of the functions, oldest first."""
    query = (
        sa.select(
            dependencies.c.name, versions.c.name, versions.c.number, versions.c.status, dependencies.c.pin
        )
        .join(versions, versions.c.id == dependencies.c.version_id)
        .where(dependencies.c.name.in_(names))
        .order_by(dependencies.c.version_id)
    )
    dependents = defaultdict(list)
    for needed_name, name, number, status, pin in connection.execute(query):
        # In the query, this condition could make the database go through every approved version.
        if status == VersionStatus.APPROVED:
            dependents[needed_name].append(Dependent(Reference(name, number), pin))
    return dependents


def listener_counts(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    """Return how many `after` and `after_failure` triggers of active versions name each function, if any do."""
    return dict(connection.execute(_COUNT_LISTENERS, {"names": names}).all())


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
    return all_by_name(connection, [name]).get(name, [])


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


def listeners(connection: Connection, kind: str | None, source: str | None) -> list[StoredVersion]:
    """Return the active versions that have such a trigger.

    Without `kind`, `after` and `after_failure` both match. Without `source`, any source does.
    """
    query = _select_listeners(kind, by_source=bool(source))
    return [_from_row(row) for row in connection.execute(query, {"source": source}).all()]


@cache
def _select_listeners(kind: str | None, by_source: bool) -> sa.Select[Any]:
    """Return the query for `listeners`, which runs for every event. To build it takes longer than to run it."""
    has_kind = triggers.c.kind == kind if kind else _FOLLOWS_A_FUNCTION
    listener_ids = sa.select(triggers.c.version_id).where(has_kind)
    if by_source:
        listener_ids = listener_ids.where(triggers.c.source == sa.bindparam("source"))
    return _SELECT.where(versions.c.id.in_(listener_ids), versions.c.active).order_by(versions.c.name)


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


def clear_note(connection: Connection, version_id: int) -> None:
    """Erase the reviewer's note on a version."""
    connection.execute(versions.update().where(versions.c.id == version_id).values(note=None))


def publish_change(connection: Connection, name: str) -> None:
    """Give a function a new revision, so that caches see a change to it. Call it within `Database.change`."""
    revision = next_revision(connection)
    connection.execute(functions.update().where(functions.c.name == name).values(revision=revision))


# Rows


def _from_row(row: sa.Row[Any]) -> StoredVersion:
    return StoredVersion(
        id=row.id,
        number=row.number,
        definition=Definition.from_json(row.definition),
        origin=Origin(**row.origin),
        status=VersionStatus(row.status),
        active=row.active,
        created_by=row.created_by,
        created_at=row.created_at,
        decided_by=row.decided_by,
        decided_token_id=row.decided_token_id,
        decided_at=row.decided_at,
        note=row.note,
    )


def _read_all(connection: Connection, query: sa.Select[Any]) -> list[StoredVersion]:
    return [_from_row(row) for row in connection.execute(query).all()]


def _read_first(connection: Connection, query: sa.Select[Any]) -> StoredVersion | None:
    found = _read_all(connection, query.limit(1))
    return found[0] if found else None


def _read_page(connection: Connection, query: sa.Select[Any], limit: int) -> Batch[StoredVersion]:
    return read_batch(connection, query, [versions.c.definition], limit, partial(_read_all, connection))
