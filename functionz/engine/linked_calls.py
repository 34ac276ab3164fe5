"""Makes execution records from a worker's report of its linked calls.

The report comes from untrusted code. It chooses only among the functions that the host linked, and supplies
only the payloads and times. Identity, version and caller come from the host.
"""

import datetime as dt
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from functionz import limits
from functionz.catalog.dependencies import Node
from functionz.definitions.arguments import by_name
from functionz.engine.runs import ancestry_below
from functionz.errors import ExecutionError, InvalidArguments
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.values.ids import MICROSECOND, new_id
from functionz.values.json_form import Json, NoJsonForm, to_json
from functionz.values.masks import Masker


def read_report(
    root: Execution, linked: list[Node], report: Any, masker: Masker
) -> tuple[list[Execution], dict[str, int] | None]:
    """Return the records of the calls, and for each function how many more calls were only counted.

    `root` is the execution whose worker it was. Whatever is malformed in the report is passed over.
    """
    try:
        # This refuses a report that is nested too deeply.
        checked: Any = to_json(report)
        calls = checked["calls"]
        counts = checked["counts"]
    except (KeyError, TypeError, NoJsonForm):
        return [], None

    helpers = dict(enumerate(linked[:-1]))
    records: dict[int, Execution] = {}
    listed = Counter[int]()
    began = root.started_at
    for call in _as_list(calls):
        match call:
            case {
                "number": int(number),
                "unit": int(unit),
                "parent": int() | None as parent_number,
                "start": float(start),
            }:
                if unit not in helpers or listed[unit] >= limits.LISTED_CALLS:
                    continue
                listed[unit] += 1
                # Always later than the one before, so that identifiers keep the order of the calls.
                began = max(began + MICROSECOND, root.started_at + _clamped(start, root))
                masked = {name: masker.value(value) for name, value in call.items()}
                parent = root if parent_number is None else records.get(parent_number, root)
                records[number] = _record_of_call(root, parent.id, helpers[unit], masked, began)

    unlisted = {}
    for count in _as_list(counts):
        match count:
            case [int(unit), int(total)] if unit in helpers and total > listed[unit]:
                unlisted[helpers[unit].label] = total - listed[unit]
    return list(records.values()), unlisted or None


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _clamped(seconds: object, root: Execution) -> dt.timedelta:
    """Return a reported time, kept between zero and the root's duration. Anything else counts as the whole of that."""
    longest = (root.duration_ms or 0) / 1000
    if not isinstance(seconds, float):
        return dt.timedelta(seconds=longest)
    return dt.timedelta(seconds=min(max(seconds, 0), longest))


def _named_arguments(node: Node, call: dict[str, Json]) -> Json:
    """Return the arguments by name or, if they do not fit the function, as they were reported."""
    args = call.get("args")
    kwargs = call.get("kwargs")
    if isinstance(args, list) and isinstance(kwargs, dict):
        with suppress(InvalidArguments):
            return by_name(node.definition, args, kwargs)
    return {"args": args, "kwargs": kwargs}


def _record_of_call(
    root: Execution, parent_id: str, node: Node, call: dict[str, Json], began: dt.datetime
) -> Execution:
    """Return the record of one linked call. It has the root's caller, kind and request."""
    if "result" in call:
        status = ExecutionStatus.SUCCEEDED.value
        error = None
    else:
        status = ExecutionStatus.FAILED.value
        cause = call.get("error", "it was still running when its caller returned")
        error = f"{node.label} failed: {cause}"
    duration = _clamped(call.get("seconds"), root)
    return replace(
        root,
        id=new_id(began),
        function=node.definition.name,
        version=node.number,
        content_hash=node.definition.content_hash,
        status=status,
        arguments=_named_arguments(node, call),
        result=call.get("result"),
        error=error,
        error_code=ExecutionError.code if error else None,
        traceback=None,
        output="",
        parent_id=parent_id,
        started_at=began,
        finished_at=began + duration,
        duration_ms=duration.total_seconds() * 1000,
        dependencies=None,
        reported_by_worker=True,
        chain_id=root.chain_id or root.id,
        ancestry=ancestry_below(root),
        trigger=None,
        triggered_by=None,
        retry_of=None,
        background=False,
        headers=None,
        not_before=None,
        replay_of=None,
        sources=None,
        confirmed_by=None,
        files=[],
        notes=[],
    )
