"""A chain of executions as rows on one time axis, each under the one that called or triggered it."""

from collections import defaultdict
from dataclasses import dataclass

from functionz.records.executions import Execution
from functionz.values.ids import now


@dataclass(frozen=True, slots=True)
class Row:
    execution: Execution
    depth: int
    left: float
    width: float
    """Both in per cent of the whole time."""


def rows(family: list[Execution]) -> tuple[list[Row], float]:
    """The rows, and the whole time in milliseconds."""
    if not family:
        return [], 0
    known, below = {run.id for run in family}, defaultdict(list)
    for run in family:
        above = run.parent_id or run.triggered_by
        below[above if above in known else None].append(run)
    ends = {run.id: run.finished_at or now() for run in family}
    began = min(run.started_at for run in family)
    seconds = max((max(ends.values()) - began).total_seconds(), 1e-6)
    found, waiting = [], [(run, 0) for run in reversed(below[None])]
    while waiting:
        run, depth = waiting.pop()
        left, width = (
            (span.total_seconds() / seconds) * 100
            for span in (run.started_at - began, ends[run.id] - run.started_at)
        )
        found.append(Row(run, depth, min(left, 99.4), max(width, 0.6)))
        waiting += [(child, depth + 1) for child in reversed(below[run.id])]
    return found, seconds * 1000
