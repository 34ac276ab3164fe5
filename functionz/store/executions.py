"""The record of what ran."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa

from functionz.spec.values import Json
from functionz.store.database import Connection, Database
from functionz.store.ids import first_id
from functionz.store.tables import executions

Kind = Literal["call", "preview", "probe", "test", "replay"]
Status = Literal[
    "queued",
    "awaiting_confirmation",
    "started",
    "succeeded",
    "failed",
    "timed_out",
    "interrupted",
    "cancelled",
    "skipped",
    "refused",
]


@dataclass(slots=True)
class Execution:
    id: str
    function: str
    kind: Kind
    status: Status
    caller: str
    started_at: dt.datetime
    version: int | None = None
    content_hash: str | None = None
    token_id: int | None = None
    arguments: Json = None
    result: Json = None
    error: str | None = None
    error_code: str | None = None
    traceback: str | None = None
    output: str = ""
    parent_id: str | None = None
    triggered_by: str | None = None
    request_id: str | None = None
    finished_at: dt.datetime | None = None
    duration_ms: float | None = None
    confinement: str | None = None
    environment: dict[str, str] | None = None
    """The versions of Python and of the packages that the code imports."""
    dependencies: list[str] | None = None
    """The whole closure, as `name@version`."""
    reported_by_worker: bool = False
    """True for a linked call, which the host knows of only from its caller's process."""
    unlisted_calls: dict[str, int] | None = None
    """Linked calls that were counted, and have no record of their own."""


@dataclass(frozen=True, slots=True)
class Filter:
    equal: Mapping[str, object]
    since: dt.datetime | None = None
    until: dt.datetime | None = None


_e = executions.c
_ALL = [field.name for field in fields(Execution)]
_OUTCOME = ["status", "result", "error", "error_code", "traceback", "output", "unlisted_calls"]
_AT_FINISH = [*_OUTCOME, "finished_at", "duration_ms"]
_INSERT = executions.insert()
_FINISH = executions.update().where(_e.id == sa.bindparam("key"))


def _row(execution: Execution, names: list[str]) -> dict[str, Any]:
    return {name: getattr(execution, name) for name in names}


def insert(database: Database, execution: Execution) -> None:
    database.execute(_INSERT, _row(execution, _ALL))


def finish(database: Database, execution: Execution, children: list[Execution]) -> None:
    values = {"key": execution.id, **_row(execution, _AT_FINISH)}
    if not children:
        database.execute(_FINISH, values)
        return
    with database.write() as connection:
        connection.execute(_FINISH, values)
        connection.execute(_INSERT, [_row(child, _ALL) for child in children])


def page(connection: Connection, wanted: Filter, before: str | None, limit: int) -> list[Execution]:
    """Newest first. Identifiers sort by start time, so the key's index serves the time filters too."""
    query = executions.select().where(*(_e[name] == value for name, value in wanted.equal.items()))
    if wanted.since:
        query = query.where(_e.id >= first_id(wanted.since))
    for bound in (before, wanted.until and first_id(wanted.until)):
        if bound:
            query = query.where(_e.id < bound)
    rows = connection.execute(query.order_by(_e.id.desc()).limit(limit)).mappings()
    return [Execution(**row) for row in rows]
