"""How often each function ran on each day, and how long it took. Sealing adds to it, and pruning leaves it."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store.database import Connection, upsert
from functionz.store.executions import last_called
from functionz.store.tables import usage

_u = usage.c
_KEY = ("function", "day", "nested", "failed", "bucket")
_RAN = ("succeeded", "failed", "timed_out", "interrupted")
# Durations are counted in buckets, this many to each doubling: a percentile is then right to within 9%.
_BUCKETS = 4
_SHORTEST_MS = 0.001
_UNTIMED = -1000


@dataclass(frozen=True, slots=True)
class CallTally:
    function: str
    day: dt.date
    failed: bool
    duration_ms: float | None
    calls: int


def _bucket(duration_ms: float | None) -> int:
    return _UNTIMED if duration_ms is None else round(_BUCKETS * math.log2(max(duration_ms, _SHORTEST_MS)))


def add(connection: Connection, ended: Iterable[Execution]) -> None:
    counts = Counter(
        (
            e.function,
            e.started_at.date(),
            bool(e.parent_id),
            e.status != ExecutionStatus.SUCCEEDED,
            _bucket(e.duration_ms),
        )
        for e in ended
        if e.kind == "call" and e.status in _RAN
    )
    if counts:
        insert = upsert(connection, usage)
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=_KEY, set_={"calls": _u.calls + insert.excluded.calls}
            ),
            [dict(zip(_KEY, key, strict=True), calls=calls) for key, calls in counts.items()],
        )


def tallies(connection: Connection, since: dt.date, function: str | None) -> list[CallTally]:
    """Of one function, or else of the calls that no other function made."""
    query = sa.select(_u.function, _u.day, _u.failed, _u.bucket, _u.calls)
    query = query.where(_u.day >= since, _u.function == function if function else ~_u.nested)
    return [
        CallTally(name, day, failed, None if bucket == _UNTIMED else 2 ** (bucket / _BUCKETS), calls)
        for name, day, failed, bucket, calls in connection.execute(query)
    ]


def total(connection: Connection, function: str) -> tuple[int, dt.datetime | None]:
    """How often it has run, and when last: if that record has been pruned, the end of its day."""
    query = sa.select(sa.func.coalesce(sa.func.sum(_u.calls), 0), sa.func.max(_u.day))
    calls, day = connection.execute(query.where(_u.function == function)).one()
    pruned = day and dt.datetime.combine(day, dt.time.max, dt.UTC)
    return int(calls), last_called(connection, function) or pruned
