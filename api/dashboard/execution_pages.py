"""Pages that list executions, and show, replay, confirm and cancel one."""

from typing import get_args

from fastapi import APIRouter, Response

from functionz import limits
from functionz.api.dashboard import waterfall
from functionz.api.dashboard.highlighter import failing_lines
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import LISTED_CHARS, SHOWN_CHARS
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.api.responses import answer
from functionz.api.routes import records as record_routes
from functionz.api.routes.audit import export_response
from functionz.definitions.advice import calls_by_name
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.operations import ExecutionFields
from functionz.records.audit import Replay
from functionz.records.executions import ExecutionKind
from functionz.records.functions import Version
from functionz.records.pages import Page
from functionz.records.statuses import ExecutionStatus
from functionz.values.ids import is_id

router = APIRouter()

_PAGE_SIZE = 50


@router.get("/executions")
def executions(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """List the executions that match the filters. A wrong filter is reported above an empty list."""
    filters = visit.query_filters(ExecutionFields)
    error = None
    try:
        listing = visit.library.executions(**filters, excerpt=LISTED_CHARS).page(_PAGE_SIZE, cursor)
    except (InvalidInput, NotFound) as filter_error:
        listing = Page([], None)
        error = filter_error
    return page(
        visit,
        "executions",
        error,
        listing=listing,
        filters=filters,
        statuses=tuple(ExecutionStatus),
        kinds=get_args(ExecutionKind),
    )


@router.get("/executions/export")
def export_executions(visit: CurrentVisit, format: str = "csv") -> Response:
    """Download every execution that matches the filters."""
    filters = visit.query_filters(ExecutionFields)
    return export_response(visit.library.executions(**filters), "executions", format)


@router.get("/executions/{id}")
def execution(visit: CurrentVisit, id: str) -> Response:
    """Show an execution, with the calls around it and the code that ran."""
    return _execution_page(visit, id)


@router.post("/executions/{id}")
def replay(visit: CurrentVisit, id: str) -> Response:
    """Run an execution again, and show its page with what differs."""
    form = visit.form
    try:
        replay_report = visit.library.replay(id, today=form["on"] == "today", yes=bool(form["yes"]))
    except FunctionzError as error:
        return _execution_page(visit, id, error)
    return _execution_page(visit, id, replay=replay_report)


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


def _has_effects(version: Version) -> bool:
    """Whether a replay of the version could act on the outside, and so needs an explicit yes."""
    return bool(version.grants or version.dependency_grants or version.risk == "high")
