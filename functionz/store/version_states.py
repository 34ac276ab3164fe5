"""Reads the state of every version, and the events that should explain it, for the verifier to compare.

Any value here may have been tampered with, so none is trusted to decode. The record's digest shows such damage.
"""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from functionz.store.database import Connection
from functionz.store.sealed_records import undecoded
from functionz.store.tables import audit, dependencies, functions, triggers, versions

_LIFECYCLE_ACTIONS = ("added", "approved", "rejected", "activated", "retired")

_Wiring = set[tuple[object, object]]
"""A version's triggers as (kind, source), and its dependencies as (name, pin)."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What was decided about a version, as an event or the version's own row tells it."""

    outcome: str
    """An event's action, or a version's status."""
    actor: str | None = None
    token_id: int | None = None
    note: object = None
    at: dt.datetime | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class VersionState:
    """What decides whether, and when, a version runs."""

    name: str
    number: int
    decision: Decision
    is_active: bool
    is_withdrawn: bool
    is_wired_as_declared: bool
    """Whether the tables of triggers and dependencies hold what its definition says."""


def lifecycle_events(connection: Connection) -> Iterator[tuple[str, Decision]]:
    """Yield the events in the life of versions, each with its subject, oldest first."""
    query = (
        sa.select(
            audit.c.subject,
            audit.c.action,
            audit.c.actor,
            audit.c.token_id,
            undecoded(audit.c.details),
            undecoded(audit.c.at),
        )
        .where(audit.c.action.in_(_LIFECYCLE_ACTIONS))
        .order_by(audit.c.id)
    )
    for row in connection.execute(query):
        details = _json_or_none(row.details)
        note = details.get("note") if isinstance(details, dict) else None
        decision = Decision(
            outcome=row.action, actor=row.actor, token_id=row.token_id, note=note, at=_time_or_min(row.at)
        )
        yield row.subject, decision


def stored_states(connection: Connection) -> Iterator[VersionState]:
    """Yield the state of every version, in the order in which they were added."""
    wiring = _stored_wiring(connection)
    withdrawn_up_to = dict(connection.execute(sa.select(functions.c.name, functions.c.withdrawn)).all())
    for row in connection.execute(sa.select(*map(undecoded, versions.c)).order_by(versions.c.id)):
        yield VersionState(
            name=row.name,
            number=row.number,
            decision=_stored_decision(row),
            is_active=bool(row.active),
            is_withdrawn=row.number <= withdrawn_up_to.get(row.name, 0),
            is_wired_as_declared=_declares(row.definition, wiring[row.id]),
        )


def _stored_decision(row: sa.Row[Any]) -> Decision:
    decided_at = row.decided_at
    if decided_at:
        decided_at = _time_or_min(decided_at)
    return Decision(
        outcome=row.status,
        actor=row.decided_by,
        token_id=row.decided_token_id,
        note=_json_or_none(row.note),
        at=decided_at,
    )


def _stored_wiring(connection: Connection) -> defaultdict[int, _Wiring]:
    """Return what the tables of triggers and dependencies hold, by version identifier."""
    queries = (
        sa.select(triggers.c.version_id, triggers.c.kind, triggers.c.source),
        sa.select(dependencies.c.version_id, dependencies.c.name, dependencies.c.pin),
    )
    wiring: defaultdict[int, _Wiring] = defaultdict(set)
    for query in queries:
        for version_id, *pair in connection.execute(query):
            wiring[version_id].add(tuple(pair))
    return wiring


def _declares(stored_definition: object, wiring: _Wiring) -> bool:
    definition = _json_or_none(stored_definition)
    try:
        declared = {(trigger["kind"], trigger["source"]) for trigger in definition["triggers"]}
        declared |= {(dependency["name"], dependency["version"]) for dependency in definition["dependencies"]}
    except (TypeError, KeyError):
        # The definition is damaged, which its digest reports already.
        return True
    return declared == wiring


def _json_or_none(stored: object) -> Any:
    if not isinstance(stored, str):
        return None
    try:
        return json.loads(stored)
    except ValueError:
        return None


def _time_or_min(stored: object) -> dt.datetime:
    try:
        return dt.datetime.fromisoformat(str(stored)).replace(tzinfo=dt.UTC)
    except ValueError:
        return dt.datetime.min.replace(tzinfo=dt.UTC)
