"""Pages that list executions, and show, replay, rerun, confirm and cancel one."""

from typing import Any, Literal, get_args

from fastapi import APIRouter, Response

from functionz import limits
from functionz.api.dashboard import log_filters, waterfall
from functionz.api.dashboard.highlighter import failing_lines
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.result_tables import as_table
from functionz.api.dashboard.template_filters import LISTED_CHARS, SHOWN_CHARS
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.api.responses import answer
from functionz.api.routes import records as record_routes
from functionz.api.routes.audit import download_response, export_response
from functionz.audit.replays import recorded_replay
from functionz.definitions.advice import calls_by_name
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.library import runtime_of
from functionz.operation_inputs import ExecutionFields
from functionz.records.audit import Replay
from functionz.records.executions import Execution, ExecutionKind
from functionz.records.functions import Version
from functionz.records.pages import Items, Page, newest_first
from functionz.records.statuses import ExecutionStatus
from functionz.values.ids import is_id
from functionz.values.json_form import Json, dumps

router = APIRouter()

_PAGE_SIZE = 50
_FAILED = (ExecutionStatus.FAILED, ExecutionStatus.TIMED_OUT, ExecutionStatus.INTERRUPTED)


@router.get("/executions")
def executions(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """List the executions that match the filters. A wrong filter is reported above an empty list."""
    filters = log_filters.read(visit, ExecutionFields)
    error = None
    try:
        listing = _matching(visit, **filters.meant, excerpt=LISTED_CHARS).page(_PAGE_SIZE, cursor)
    except (InvalidInput, NotFound) as filter_error:
        listing = Page([], None)
        error = filter_error
    return page(
        visit,
        "executions",
        error,
        listing=listing,
        filters=filters.typed,
        statuses=tuple(ExecutionStatus),
        kinds=get_args(ExecutionKind),
    )


@router.get("/executions/export")
def export_executions(visit: CurrentVisit, format: str = "csv") -> Response:
    """Download every execution that matches the filters."""
    filters = log_filters.read(visit, ExecutionFields)
    return export_response(_matching(visit, **filters.meant), "executions", format)


def _matching(visit: Visit, status: str | None = None, **filters: Any) -> Items[Execution]:
    """Here `failed` means what the charts count as a failure, so time-outs and interruptions too."""
    if status != ExecutionStatus.FAILED:
        return visit.library.executions(status=status, **filters)
    return newest_first([visit.library.executions(status=one.value, **filters) for one in _FAILED])


@router.get("/executions/{id}")
def execution(visit: CurrentVisit, id: str, replay: str | None = None) -> Response:
    """Show an execution, with the calls around it, the code that ran, and what its `replay` has found."""
    if replay is None:
        return _execution_page(visit, id)
    runtime = runtime_of(visit.library)
    found = recorded_replay(runtime.database, runtime.history, visit.caller, replay)
    return _execution_page(visit, found.original.id, replay=found)


@router.post("/executions/{id}")
def replay(visit: CurrentVisit, id: str) -> Response:
    """Replay an execution, and go to its page with what differs."""
    form = visit.form
    try:
        found = visit.library.replay(id, today=form["on"] == "today", yes=bool(form["yes"]))
    except FunctionzError as error:
        return _execution_page(visit, id, error)
    if found.execution.payloads != "kept":
        return _execution_page(visit, id, replay=found)
    return redirect(visit.request, "executions", id, anchor="replay", replay=found.execution.id)


@router.post("/executions/{id}/rerun")
def rerun(visit: CurrentVisit, id: str) -> Response:
    """Queue a call again that has not succeeded, and go to the new execution."""
    try:
        queued = visit.library.rerun(id, wait=False)
    except FunctionzError as error:
        return _execution_page(visit, id, error)
    return redirect(visit.request, "executions", queued.id)


@router.get("/executions/{id}/result.{format}")
def result(visit: CurrentVisit, id: str, format: Literal["csv", "json"]) -> Response:
    """Download an execution's whole result."""
    record = visit.library.get_execution(id)
    if record.status != ExecutionStatus.SUCCEEDED or record.payloads != "kept":
        raise NotFound("That execution has no result on record.")
    if format == "json":
        return answer(record.result)
    table = as_table(record.result)
    if table is None:
        raise NotFound("That result is not a table.")
    return download_response(table.csv_lines(), f"{record.function}-{record.id}", "csv", for_spreadsheet=True)


@router.get("/executions/{id}/record")
def record(visit: CurrentVisit, id: str) -> Response:
    """Return the whole record as JSON, with the payloads that the page shortens."""
    return answer(visit.library.get_execution(id))


@router.get("/executions/{id}/files/{name:path}")
def download(visit: CurrentVisit, id: str, name: str) -> Response:
    """Download a file that an execution made."""
    return record_routes.download(visit.library, id, name)


@router.post("/executions/{id}/confirm")
def confirm(visit: CurrentVisit, id: str, chat: str = "") -> Response:
    """Let a high-risk call run."""
    confirmed = visit.library.confirm(id)
    return _redirect_after_decision(visit, confirmed.id, chat_id=chat, notice="Confirmed.")


@router.post("/executions/{id}/cancel")
def cancel(visit: CurrentVisit, id: str, chat: str = "") -> Response:
    """Cancel an execution, or decline a high-risk call."""
    cancelled = visit.library.cancel(id)
    return _redirect_after_decision(visit, cancelled.id, chat_id=chat)


def _redirect_after_decision(visit: Visit, execution_id: str, chat_id: str, notice: str = "") -> Response:
    """Go back to the chat in which the decision was made, or else to the execution."""
    if is_id(chat_id):
        return redirect(visit.request, "chat", chat_id, notice=notice)
    return redirect(visit.request, "executions", execution_id, notice=notice)


def _execution_page(
    visit: Visit, execution_id: str, error: FunctionzError | None = None, replay: Replay | None = None
) -> Response:
    provenance = visit.library.provenance(execution_id, excerpt=SHOWN_CHARS)
    rows, total_ms = waterfall.lay_out(provenance.family)
    is_unfinished = any(member.finished_at is None for member in provenance.family)
    return page(
        visit,
        "execution",
        error,
        run=provenance.execution,
        result=_whole_result(visit, provenance.execution),
        can_rerun=_has_ended_without_result(provenance.execution),
        provenance=provenance,
        rows=rows,
        total_ms=total_ms,
        is_cut_short=len(rows) >= limits.FAMILY_EXECUTIONS,
        # Refreshing the answer to a form would lose what the replay found.
        is_live=is_unfinished and visit.request.method == "GET",
        failing=failing_lines(provenance.execution.traceback),
        has_effects=any(_has_effects(version) for version in provenance.versions),
        may_have_effects=any(calls_by_name(version.code) for version in provenance.versions),
        replay=replay,
    )


def _whole_result(visit: Visit, excerpt: Execution) -> Json:
    """Return the result. One that may have been cut short is read again, so that a table has all of its rows."""
    if len(dumps(excerpt.result)) >= SHOWN_CHARS:
        return visit.library.get_execution(excerpt.id).result
    return excerpt.result


def _has_ended_without_result(record: Execution) -> bool:
    is_own_call = record.kind == "call" and record.parent_id is None
    return is_own_call and record.finished_at is not None and record.status != ExecutionStatus.SUCCEEDED


def _has_effects(version: Version) -> bool:
    """Whether a replay of the version could act on the outside, and so needs an explicit yes."""
    return bool(version.grants or version.dependency_grants or version.risk == "high")
