"""Child records from a worker's account of its linked calls.

The worker chooses only among the functions that the host linked, and only the payloads: identity,
version and caller come from the host.
"""

import datetime as dt
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from functionz import limits
from functionz.catalog.dependencies import Node
from functionz.definitions.arguments import by_name
from functionz.errors import ExecutionError, InvalidArguments
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.values.ids import MICROSECOND, new_id
from functionz.values.json_form import Json, NoJsonForm, to_json
from functionz.values.masks import Masker


def read_report(
    parent: Execution, linked: list[Node], report: Json, masker: Masker
) -> tuple[list[Execution], dict[str, int] | None]:
    """The records, and for each function how many more calls were only counted."""
    try:
        calls, counts = to_json(report)["calls"], report["counts"]
    except (KeyError, TypeError, NoJsonForm):
        return [], None
    helpers = dict(enumerate(linked[:-1]))
    records: dict[int, Execution] = {}
    listed = Counter[int]()
    began = parent.started_at
    for call in calls if isinstance(calls, list) else ():
        match call:
            case {
                "number": int(number),
                "unit": int(unit),
                "parent": int() | None as above,
                "start": float(start),
            }:
                if unit in helpers and listed[unit] < limits.LISTED_CALLS:
                    listed[unit] += 1
                    # Always later than the one before, so that identifiers keep the order of the calls.
                    began = max(began + MICROSECOND, parent.started_at + _within(parent, start))
                    payload = {key: masker.value(value) for key, value in call.items()}
                    owner = parent if above is None else records.get(above, parent)
                    records[number] = _record(parent, owner.id, helpers[unit], payload, began)
    unlisted = {}
    for count in counts if isinstance(counts, list) else ():
        match count:
            case [int(unit), int(total)] if unit in helpers and total > listed[unit]:
                unlisted[helpers[unit].label] = total - listed[unit]
    return list(records.values()), unlisted or None


def _within(parent: Execution, seconds: object) -> dt.timedelta:
    most = (parent.duration_ms or 0) / 1000
    return dt.timedelta(seconds=min(max(seconds, 0), most) if isinstance(seconds, float) else most)


def _record(
    root: Execution, parent_id: str, node: Node, call: dict[str, Json], began: dt.datetime
) -> Execution:
    arguments = {"args": call.get("args"), "kwargs": call.get("kwargs")}
    if isinstance(arguments["args"], list) and isinstance(arguments["kwargs"], dict):
        with suppress(InvalidArguments):
            arguments = by_name(node.definition, arguments["args"], arguments["kwargs"])
    took, failed = _within(root, call.get("seconds")), "result" not in call
    return replace(
        root,
        id=new_id(began),
        function=node.definition.name,
        version=node.number,
        content_hash=node.definition.content_hash,
        status=ExecutionStatus.FAILED if failed else ExecutionStatus.SUCCEEDED,
        arguments=arguments,
        result=call.get("result"),
        error=f"{node.label} failed: {call.get('error', 'it was still running when its caller returned')}"
        if failed
        else None,
        error_code=ExecutionError.code if failed else None,
        traceback=None,
        output="",
        parent_id=parent_id,
        started_at=began,
        finished_at=began + took,
        duration_ms=took.total_seconds() * 1000,
        dependencies=None,
        reported_by_worker=True,
        chain_id=root.chain_id or root.id,
        ancestry=[*(root.ancestry or ()), root.function],
        trigger=None,
        triggered_by=None,
        retry_of=None,
        replay_of=None,
        sources=None,
        confirmed_by=None,
        files=[],
        notes=[],
    )
