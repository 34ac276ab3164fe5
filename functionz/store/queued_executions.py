"""Reads a function's queued and running executions, for deciding whether one more may start.

A queued execution whose column `dispatched` is false is *held*: it was not allowed to start, and servers pass over it.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from functionz.records.statuses import ExecutionStatus
from functionz.store.compiled_statements import CompiledStatement
from functionz.store.database import Connection, Database
from functionz.store.tables import IS_WAITING, executions
from functionz.values.ids import now

# Written out, because a database uses a partial index only if it sees the index's own condition.
_IS_QUEUED = sa.text("status = 'queued'")
_IS_HELD = executions.c.dispatched.is_(False)
_KINDS_WITH_GRANTS = ("call", "try", "replay")


@dataclass(frozen=True, slots=True)
class Queued:
    """What decides whether a queued execution may start."""

    id: str
    function: str
    trigger: str | None
    concurrency: int | None


_SELECT = sa.select(executions.c.id, executions.c.function, executions.c.trigger, executions.c.concurrency)
_FIND = _SELECT.where(executions.c.id == sa.bindparam("key"), _IS_QUEUED)
_UPDATE_UNRESTRICTED = CompiledStatement(
    executions.update().where(
        executions.c.id == sa.bindparam("key"),
        _IS_QUEUED,
        executions.c.trigger.is_(None),
        executions.c.concurrency.is_(None),
    )
)


def find(connection: Connection, execution_id: str) -> Queued | None:
    """Return an execution if it is queued."""
    row = connection.execute(_FIND, {"key": execution_id}).first()
    return Queued(*row) if row else None


def update_if_unrestricted(database: Database, execution_id: str, **values: Any) -> bool:
    """Change and commit a queued execution that no pause and no limit can hold back. Return whether it is one."""
    return database.execute(_UPDATE_UNRESTRICTED, {"key": execution_id, **values})


def count_waiting(connection: Connection, token_id: int | None) -> int:
    """Return how many executions of a token, or of the local user, are queued or await a confirmation."""
    query = sa.select(sa.func.count()).where(sa.text(IS_WAITING), executions.c.token_id == token_id)
    return connection.scalar(query) or 0


def count_running(connection: Connection, function: str) -> int:
    """Return how many runs of a function that may have its grants are under way, in all processes."""
    # Few executions are running, and a function may have millions. So only the status is given to the database.
    query = sa.select(executions.c.function, executions.c.kind).where(
        executions.c.status == ExecutionStatus.STARTED
    )
    running = connection.execute(query).all()
    return sum(row.function == function and row.kind in _KINDS_WITH_GRANTS for row in running)


def count_ahead(connection: Connection, queued: Queued, is_paused: bool, most: int) -> int:
    """Count, up to `most`, the older queued executions of the same function that are ready to start."""
    query = _select_due(queued.function, is_paused).where(executions.c.id < queued.id)
    return len(connection.execute(query.limit(most)).all())


def oldest_held(connection: Connection, function: str, is_paused: bool, limit: int) -> list[Queued]:
    """Return a function's oldest held executions that wait for nothing but a slot."""
    query = _select_due(function, is_paused).where(_IS_HELD).order_by(executions.c.id).limit(limit)
    return [Queued(*row) for row in connection.execute(query)]


def functions_with_held(connection: Connection) -> list[str]:
    """Return the names of the functions that have a held execution."""
    query = sa.select(executions.c.function).where(_IS_QUEUED, _IS_HELD).distinct()
    return list(connection.scalars(query))


def _select_due(function: str, is_paused: bool) -> sa.Select[str, str, str | None, int | None]:
    """Select a function's queued executions, except retries in their backoff and what a pause stops."""
    is_due = executions.c.not_before.is_(None) | (executions.c.not_before <= now())
    query = _SELECT.where(executions.c.function == function, _IS_QUEUED, is_due)
    if is_paused:
        return query.where(executions.c.trigger.is_(None))
    return query
