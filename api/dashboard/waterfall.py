"""Lays a chain of executions out as rows on one time axis, each under the one that called or triggered it."""

from collections import defaultdict
from dataclasses import dataclass

from functionz.records.executions import Execution
from functionz.values.ids import now

# In per cent. Even the shortest execution gets a bar that can be seen, and that begins within the axis.
_MIN_WIDTH = 0.6
_MAX_LEFT = 99.4
# The axis is never of length zero.
_MIN_TOTAL_SECONDS = 1e-6


@dataclass(frozen=True, slots=True)
class Row:
    """An execution's bar. `left` and `width` are in per cent of the whole time."""

    execution: Execution
    depth: int
    left: float
    width: float


def lay_out(family: list[Execution]) -> tuple[list[Row], float]:
    """Return the rows in depth-first order, and the whole time in milliseconds."""
    if not family:
        return [], 0
    children = _children_by_id(family)
    end_times = {execution.id: execution.finished_at or now() for execution in family}
    first_start = min(execution.started_at for execution in family)
    last_end = max(end_times.values())
    total_seconds = max((last_end - first_start).total_seconds(), _MIN_TOTAL_SECONDS)

    rows = []
    stack = [(root, 0) for root in reversed(children[None])]
    while stack:
        execution, depth = stack.pop()
        offset = execution.started_at - first_start
        duration = end_times[execution.id] - execution.started_at
        left = offset.total_seconds() / total_seconds * 100
        width = duration.total_seconds() / total_seconds * 100
        rows.append(Row(execution, depth, left=min(left, _MAX_LEFT), width=max(width, _MIN_WIDTH)))
        for child in reversed(children[execution.id]):
            stack.append((child, depth + 1))
    return rows, total_seconds * 1000


def _children_by_id(family: list[Execution]) -> defaultdict[str | None, list[Execution]]:
    """Return what each execution called or triggered. Those with no parent in the family are under None."""
    family_ids = {execution.id for execution in family}
    children: defaultdict[str | None, list[Execution]] = defaultdict(list)
    for execution in family:
        parent_id = execution.parent_id or execution.triggered_by
        if parent_id not in family_ids:
            parent_id = None
        children[parent_id].append(execution)
    return children
