"""Reads what a server needs for choosing its next job: each token's oldest ready job, and what is running.

A job is *ready* if it is queued, no process has reserved it, and it is not held.
"""

import datetime as dt
from collections import Counter
from typing import Literal, NamedTuple

import sqlalchemy as sa

from functionz.records.statuses import ExecutionStatus, RequestStatus
from functionz.store.database import Connection
from functionz.store.tables import IS_READY, UtcDateTime, executions, requests

Lane = Literal["execution", "request", "agent"]
"""Each lane has places of its own. An agent may wait an hour for a person, and must not keep a request's place."""


class ReadyJob(NamedTuple):
    """A job that a server may take. The local user's jobs have no token."""

    id: str
    token_id: int | None
    not_before: dt.datetime | None
    has_others: bool
    """Whether the lane has any other ready job."""


# This steps from token to token in the index of ready executions, so it never reads the rest of a long queue.
# It has no join and no min(), for which PostgreSQL would at times read every row.
_READY_IDS = f"SELECT id FROM fz_executions WHERE {IS_READY}"
_OLDEST_EXECUTIONS = sa.text(f"""
    WITH RECURSIVE of_tokens(id) AS (
        SELECT ({_READY_IDS} AND token_id IS NOT NULL ORDER BY token_id, id LIMIT 1)
        UNION ALL
        SELECT (
            {_READY_IDS} AND token_id > (SELECT token_id FROM fz_executions WHERE id = of_tokens.id)
            ORDER BY token_id, id LIMIT 1
        )
        FROM of_tokens WHERE of_tokens.id IS NOT NULL
    ),
    of_local_user(id) AS ({_READY_IDS} AND token_id IS NULL ORDER BY token_id, id LIMIT 1),
    oldest(id) AS (SELECT id FROM of_tokens WHERE id IS NOT NULL UNION ALL SELECT id FROM of_local_user)
    SELECT
        id,
        (SELECT token_id FROM fz_executions WHERE id = oldest.id) AS token_id,
        (SELECT not_before FROM fz_executions WHERE id = oldest.id) AS not_before,
        ({_READY_IDS} ORDER BY token_id, id LIMIT 1 OFFSET 1) IS NOT NULL AS has_others
    FROM oldest
""").columns(not_before=UtcDateTime, has_others=sa.Boolean)

_READY_REQUESTS = sa.func.sum(sa.func.count()).over()
_OLDEST_REQUESTS = (
    sa.select(sa.func.min(requests.c.id), requests.c.token_id, sa.null(), _READY_REQUESTS > 1)
    .where(requests.c.status == RequestStatus.QUEUED)
    .group_by(requests.c.token_id)
)
_RUNNING_REQUESTS = sa.select(requests.c.token_id).where(requests.c.status == RequestStatus.RUNNING)
_IS_AGENT = requests.c.kind == "agent"

_SELECT_OLDEST: dict[Lane, sa.Executable] = {
    "execution": _OLDEST_EXECUTIONS,
    "request": _OLDEST_REQUESTS.where(~_IS_AGENT),
    "agent": _OLDEST_REQUESTS.where(_IS_AGENT),
}
_SELECT_RUNNING: dict[Lane, sa.Executable] = {
    "execution": sa.select(executions.c.token_id).where(
        executions.c.status == ExecutionStatus.STARTED, executions.c.background
    ),
    "request": _RUNNING_REQUESTS.where(~_IS_AGENT),
    "agent": _RUNNING_REQUESTS.where(_IS_AGENT),
}


def oldest_of_each_token(connection: Connection, lane: Lane) -> list[ReadyJob]:
    """Return one job for each token that has a ready one."""
    return [ReadyJob(*row) for row in connection.execute(_SELECT_OLDEST[lane]).all()]


def count_running(connection: Connection, lane: Lane) -> Counter[int | None]:
    """Return how many jobs each token has running, in all processes."""
    return Counter(connection.scalars(_SELECT_RUNNING[lane]))
