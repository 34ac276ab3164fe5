"""Reads a function's queued and running executions, for deciding whether one more may start.

A queued execution whose column `dispatched` is false is *held*: it was not allowed to start, and DBOS no longer has it.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from functionz.records.statuses import ExecutionStatus
from functionz.store.database import Connection
from functionz.store.tables import executions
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


def find(connection: Connection, execution_id: str) -> Queued | None:
    """Return an execution if it is queued."""
    row = connection.execute(_SELECT.where(executions.c.id == execution_id, _IS_QUEUED)).first()
    return Queued(*row) if row else None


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
    is_due = executions.c.not_before.is_(None) | (executions.c.not_before <= now())
    query = _select_queued(queued.function, is_paused).where(executions.c.id < queued.id, is_due)
    return len(connection.execute(query.limit(most)).all())


def oldest_held(connection: Connection, function: str, is_paused: bool, limit: int) -> list[Queued]:
    """Return a function's oldest held executions. Of a paused function, only those that no trigger began."""
    query = _select_queued(function, is_paused).where(_IS_HELD).order_by(executions.c.id).limit(limit)
    return [Queued(*row) for row in connection.execute(query)]


def functions_with_held(connection: Connection) -> list[str]:
    """Return the names of the functions that have a held execution."""
    query = sa.select(executions.c.function).where(_IS_QUEUED, _IS_HELD).distinct()
    return list(connection.scalars(query))


def _select_queued(function: str, is_paused: bool) -> sa.Select[str, str, str | None, int | None]:
    query = _SELECT.where(executions.c.function == function, _IS_QUEUED)
    if is_paused:
        return query.where(executions.c.trigger.is_(None))
    return query
