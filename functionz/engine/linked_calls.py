"""Makes execution records from a worker's report of its linked calls.

The report comes from untrusted code. It chooses only among the functions that the host linked, and supplies
only the payloads and times. Identity, version and caller come from the host.
"""

import datetime as dt
from typing import Any

from functionz import limits
from functionz.catalog.dependencies import Node
from functionz.definitions.arguments import by_name
from functionz.engine.runs import ancestry_below
from functionz.errors import ExecutionError, InvalidArguments
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.values.ids import MICROSECOND, new_id
from functionz.values.json_form import Document, Json, NoJsonForm, to_json_uncopied
from functionz.values.masks import Masker

_SUCCEEDED = ExecutionStatus.SUCCEEDED.value
_FAILED = ExecutionStatus.FAILED.value


def read_report(
    root: Execution, linked: list[Node], report: Any, masker: Masker
) -> tuple[list[Execution], dict[str, int] | None]:
    """Return the records of the calls, and for each function how many more calls were only counted.

    `root` is the execution whose worker it was. Whatever is malformed in the report is passed over.
    """
    try:
        # This refuses a report that is nested too deeply.
        checked: Any = to_json_uncopied(report)
        calls = checked["calls"]
        counts = checked["counts"]
    except (KeyError, TypeError, NoJsonForm):
        return [], None

    helpers = dict(enumerate(linked[:-1]))
    listed = dict.fromkeys(helpers, 0)
    records = _Records(root)
    for call in _as_list(calls):
        if not _is_well_formed(call):
            continue
        unit = call["unit"]
        if unit in helpers and listed[unit] < limits.LISTED_CALLS:
            listed[unit] += 1
            records.add(helpers[unit], call, masker)

    unlisted = {}
    for count in _as_list(counts):
        match count:
            case [int(unit), int(total)] if unit in helpers and total > listed[unit]:
                unlisted[helpers[unit].label] = total - listed[unit]
    return list(records.by_number.values()), unlisted or None


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_well_formed(call: object) -> bool:
    if not isinstance(call, dict) or "parent" not in call:
        return False
    return (
        isinstance(call.get("number"), int)
        and isinstance(call.get("unit"), int)
        and isinstance(call.get("start"), float)
        and (call["parent"] is None or isinstance(call["parent"], int))
    )


class _Records:
    """The records of one execution's linked calls. Each has the root's caller, kind and request."""

    def __init__(self, root: Execution):
        self.by_number: dict[int, Execution] = {}
        self._root = root
        self._root_seconds = (root.duration_ms or 0) / 1000
        self._ancestry = ancestry_below(root)
        self._last_began = root.started_at

    def add(self, node: Node, call: Document, masker: Masker) -> None:
        """Make the record of the next well-formed call."""
        root = self._root
        number = call["number"]
        parent = self.by_number.get(call["parent"], root)
        # Always later than the one before, so that identifiers keep the order of the calls.
        began = max(self._last_began + MICROSECOND, root.started_at + self._clamped(call["start"]))
        self._last_began = began
        if masker.secrets:
            call = {name: masker.value(value) for name, value in call.items()}
        duration = self._clamped(call.get("seconds"))
        status = _SUCCEEDED if "result" in call else _FAILED

        record = Execution(new_id(began), node.definition.name, root.kind, status, root.caller, began)
        record.version = node.number
        record.content_hash = node.definition.content_hash
        record.arguments = _named_arguments(node, call)
        record.result = call.get("result")
        record.parent_id = parent.id
        record.finished_at = began + duration
        record.duration_ms = duration.total_seconds() * 1000
        record.reported_by_worker = True
        record.chain_id = root.chain_id or root.id
        record.ancestry = self._ancestry
        _inherit(record, root)
        if status == _FAILED:
            cause = call.get("error", "it was still running when its caller returned")
            record.error = f"{node.label} failed: {cause}"
            record.error_code = ExecutionError.code
        self.by_number[number] = record

    def _clamped(self, seconds: object) -> dt.timedelta:
        """Return a reported time, kept between zero and the root's duration. Anything else counts as all of that."""
        if not isinstance(seconds, float) or seconds > self._root_seconds:
            return dt.timedelta(0, self._root_seconds)
        return dt.timedelta(0, max(seconds, 0))


def _inherit(record: Execution, root: Execution) -> None:
    """Copy the fields that say for whom, and in what process, the root ran."""
    record.token_id = root.token_id
    record.on_behalf_of = root.on_behalf_of
    record.request_id = root.request_id
    record.attempt = root.attempt
    record.expires_at = root.expires_at
    record.confinement = root.confinement
    record.environment = root.environment
    record.files_in = root.files_in
    record.payloads = root.payloads


def _named_arguments(node: Node, call: Document) -> Json:
    """Return the arguments by name or, if they do not fit the function, as they were reported."""
    args = call.get("args")
    kwargs = call.get("kwargs")
    if not isinstance(args, list) or not isinstance(kwargs, dict):
        return {"args": args, "kwargs": kwargs}
    try:
        return by_name(node.definition, args, kwargs)
    except InvalidArguments:
        return {"args": args, "kwargs": kwargs}
