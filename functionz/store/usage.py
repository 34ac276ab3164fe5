"""Counts how often each function ran on each day, and how long it took.

Sealing adds to the counts, and pruning leaves them.
"""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store.blocks import size_of
from functionz.store.database import Connection, upsert
from functionz.store.executions import last_called
from functionz.store.tables import usage

_KEY_COLUMNS = ("function", "day", "nested", "failed", "bucket")
# A call with any other status is not counted.
_COUNTED_STATUSES = (
    ExecutionStatus.SUCCEEDED,
    ExecutionStatus.FAILED,
    ExecutionStatus.TIMED_OUT,
    ExecutionStatus.INTERRUPTED,
)
# Durations are counted in buckets. With this many to each doubling, a percentile is right to within 9%.
_BUCKETS_PER_DOUBLING = 4
_SHORTEST_MS = 0.001
_UNTIMED_BUCKET = -1000


@dataclass(frozen=True, slots=True)
class CallTally:
    """A function's calls on one day that ended alike and took about as long."""

    function: str
    day: dt.date
    failed: bool
    duration_ms: float | None
    calls: int


def add(connection: Connection, ended: Iterable[Execution]) -> None:
    """Count the calls that ran, among executions that are being sealed."""
    counts: Counter[tuple[object, ...]] = Counter()
    for execution in ended:
        if execution.kind == "call" and execution.status in _COUNTED_STATUSES:
            counts[_key_of(execution)] += size_of(execution)
    if not counts:
        return
    insert = upsert(connection, usage)
    statement = insert.on_conflict_do_update(
        index_elements=_KEY_COLUMNS, set_={"calls": usage.c.calls + insert.excluded.calls}
    )
    rows = [dict(zip(_KEY_COLUMNS, key, strict=True), calls=calls) for key, calls in counts.items()]
    connection.execute(statement, rows)


def tallies(connection: Connection, since: dt.date, function: str | None) -> list[CallTally]:
    """Return the tallies of one function or, with None, of all the calls that no other function made."""
    is_wanted = usage.c.function == function if function else ~usage.c.nested
    query = sa.select(usage.c.function, usage.c.day, usage.c.failed, usage.c.bucket, usage.c.calls).where(
        usage.c.day >= since, is_wanted
    )
    return [
        CallTally(name, day, failed, _duration_of(bucket), calls)
        for name, day, failed, bucket, calls in connection.execute(query)
    ]


def total(connection: Connection, function: str) -> tuple[int, dt.datetime | None]:
    """Return how often a function has run, and when it last did. For a pruned call, that is the end of its day."""
    total_calls = sa.func.coalesce(sa.func.sum(usage.c.calls), 0)
    query = sa.select(total_calls, sa.func.max(usage.c.day)).where(usage.c.function == function)
    calls, last_day = connection.execute(query).one()
    called_at = last_called(connection, function)
    if called_at is None and last_day is not None:
        called_at = dt.datetime.combine(last_day, dt.time.max, dt.UTC)
    return int(calls), called_at


def _key_of(execution: Execution) -> tuple[object, ...]:
    """Return the execution's values for `_KEY_COLUMNS`."""
    day = execution.started_at.date()
    is_nested = bool(execution.parent_id)
    has_failed = execution.status != ExecutionStatus.SUCCEEDED
    return execution.function, day, is_nested, has_failed, _bucket_of(execution.duration_ms)


def _bucket_of(duration_ms: float | None) -> int:
    if duration_ms is None:
        return _UNTIMED_BUCKET
    return round(_BUCKETS_PER_DOUBLING * math.log2(max(duration_ms, _SHORTEST_MS)))


def _duration_of(bucket: int) -> float | None:
    if bucket == _UNTIMED_BUCKET:
        return None
    return 2 ** (bucket / _BUCKETS_PER_DOUBLING)
