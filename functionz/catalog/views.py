"""Versions and functions as users see them, on every surface."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

from functionz.catalog.access import Caller
from functionz.catalog.closure import Resolver
from functionz.catalog.visibility import shown_by_label
from functionz.errors import Conflict
from functionz.spec.definition import RemoteTool
from functionz.spec.examples import Example
from functionz.spec.grants import Grants
from functionz.spec.triggers import Trigger
from functionz.spec.values import Json, Schema
from functionz.store.database import Connection
from functionz.store.versions import Status, StoredVersion


@dataclass(frozen=True, repr=False)
class Version:
    name: str
    version: int
    status: Status
    active: bool
    signature: str
    description: str
    code: str
    input_schema: Schema
    output_schema: Schema
    imports: list[str]
    dependencies: list[str]
    examples: list[Example]
    timeout: float
    memory_mb: int
    fresh: bool
    labels: list[str]
    idempotent: bool
    risk: str
    keep_payloads: bool
    remote: RemoteTool | None
    grants: Grants
    dependency_grants: dict[str, Grants]
    """The grants of everything that it depends on, which a call of it also puts to use."""
    responses: dict[str, Json]
    triggers: list[Trigger]
    content_hash: str
    created_by: str
    created_at: dt.datetime
    request_id: str | None
    model: str | None
    evidence: str
    tested_with: list[str]
    """The drafts that it was tested with. Approving it approves those that are still needed."""
    based_on: int | None
    """The version that it repairs or describes, or that a person edited into it."""
    decided_by: str | None
    decided_at: dt.datetime | None
    note: str | None

    def __repr__(self) -> str:
        return f"<{self.name}@{self.version}, {'active' if self.active else self.status}: {self.signature}>"


@dataclass(frozen=True, repr=False)
class Function(Version):
    """A function, with the fields of one version: the one asked for, or else the active or the newest."""

    active_version: int | None
    drafts: list[int]
    retired: bool


@dataclass(frozen=True, repr=False)
class Change(Version):
    """A version, after an operation on it."""

    changed: bool
    also_approved: list[str]
    unresolved: list[str]
    """Dependencies that no active function provides yet. Calls are refused until they do."""
    warnings: list[str]


def _dependency_grants(connection: Connection, stored: StoredVersion) -> dict[str, Grants]:
    try:
        needed = Resolver(connection).stored(stored).closure()[:-1] if stored.definition.dependencies else []
    except Conflict:
        # An old version or a draft that would now close a cycle. It cannot run, but can still be read.
        return {}
    return {node.label: node.definition.grants for node in needed if node.definition.grants}


def version_fields(connection: Connection, caller: Caller, stored: StoredVersion) -> dict[str, Any]:
    definition, origin = stored.definition, stored.origin
    as_defined = (
        "name",
        "signature",
        "description",
        "input_schema",
        "output_schema",
        "timeout",
        "memory_mb",
        "fresh",
    )
    as_stored = ("status", "active", "created_by", "created_at", "decided_by", "decided_at", "note")
    return {
        **{
            name: getattr(definition, name)
            for name in (
                *as_defined,
                "idempotent",
                "risk",
                "keep_payloads",
                "remote",
                "grants",
                "responses",
                "content_hash",
            )
        },
        **{name: list(getattr(definition, name)) for name in ("imports", "examples", "labels", "triggers")},
        **{name: getattr(stored, name) for name in as_stored},
        **{name: getattr(origin, name) for name in ("request_id", "model", "evidence", "based_on")},
        "version": stored.number,
        "dependency_grants": shown_by_label(caller, _dependency_grants(connection, stored)),
        "code": definition.source,
        "dependencies": list(map(str, definition.dependencies)),
        "tested_with": [f"{name}@{number}" for name, number in origin.tested_with.items()],
    }
