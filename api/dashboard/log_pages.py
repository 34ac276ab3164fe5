"""Executions and the audit log."""

from typing import Any, get_args

from fastapi import APIRouter, Response

from functionz import limits
from functionz.api.dashboard import waterfall
from functionz.api.dashboard.highlighter import failing_lines
from functionz.api.dashboard.pages import LISTED_CHARS, SHOWN_CHARS, go_to, page
from functionz.api.dashboard.visit import Visit, Visiting
from functionz.api.responses import answer
from functionz.api.routes import records as execution_routes
from functionz.api.routes.audit import exported
from functionz.definitions.advice import calls_by_name
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.operations import AuditFields, ExecutionFields
from functionz.records.audit import Replay, Verification
from functionz.records.executions import ExecutionKind
from functionz.records.pages import Page
from functionz.records.statuses import ExecutionStatus
from functionz.values.ids import is_id

router = APIRouter()
_LISTED = 50


def _filters(visit: Visit, known: type[ExecutionFields | AuditFields]) -> dict[str, Any]:
    """A form sends its empty fields too. A version is typed with its function, as in area@2."""
    given = visit.request.query_params
    return {
        name: text
        for name in known.model_fields
        if name != "version" and (text := given.get(name, "").strip())
    }


@router.get("/executions")
def executions(visit: Visiting, cursor: str | None = None) -> Response:
    filters, error = _filters(visit, ExecutionFields), None
    try:
        found = visit.library.executions(**filters, excerpt=LISTED_CHARS).page(_LISTED, cursor)
    except (InvalidInput, NotFound) as raised:
        found, error = Page([], None), raised
    return page(
        visit,
        "executions",
        error,
        found=found,
        filters=filters,
        statuses=tuple(ExecutionStatus),
        kinds=get_args(ExecutionKind),
    )


@router.get("/executions/export")
def export_executions(visit: Visiting, format: str = "csv") -> Response:
    return exported(visit.library.executions(**_filters(visit, ExecutionFields)), "executions", format)


def _execution(
    visit: Visit, id: str, error: FunctionzError | None = None, replay: Replay | None = None
) -> Response:
    found = visit.library.provenance(id, excerpt=SHOWN_CHARS)
    rows, whole_ms = waterfall.rows(found.family)
    return page(
        visit,
        "execution",
        error,
        run=found.execution,
        found=found,
        rows=rows,
        whole_ms=whole_ms,
        cut_short=len(rows) >= limits.FAMILY_EXECUTIONS,
        live=any(run.finished_at is None for run in found.family) and visit.request.method == "GET",
        failing=failing_lines(found.execution.traceback),
        acts=any(
            version.grants or version.dependency_grants or version.risk == "high"
            for version in found.versions
        ),
        may_act=any(calls_by_name(version.code) for version in found.versions),
        replay=replay,
    )


@router.get("/executions/{id}")
def execution(visit: Visiting, id: str) -> Response:
    return _execution(visit, id)


@router.post("/executions/{id}")
def replay(visit: Visiting, id: str) -> Response:
    try:
        again = visit.library.replay(id, today=visit.form["on"] == "today", yes=bool(visit.form["yes"]))
    except FunctionzError as error:
        return _execution(visit, id, error)
    return _execution(visit, id, replay=again)


@router.get("/executions/{id}/record")
def record(visit: Visiting, id: str) -> Response:
    """Whole, where the page shortens a payload."""
    return answer(visit.library.get_execution(id))


@router.get("/executions/{id}/files/{name:path}")
def download(visit: Visiting, id: str, name: str) -> Response:
    return execution_routes.download(visit.library, id, name)


def _decided(visit: Visit, id: str, chat: str, notice: str = "") -> Response:
    return go_to(visit.request, *(("chat", chat) if is_id(chat) else ("executions", id)), notice=notice)


@router.post("/executions/{id}/confirm")
def confirm(visit: Visiting, id: str, chat: str = "") -> Response:
    return _decided(visit, visit.library.confirm(id).id, chat, "Confirmed.")


@router.post("/executions/{id}/cancel")
def cancel(visit: Visiting, id: str, chat: str = "") -> Response:
    return _decided(visit, visit.library.cancel(id).id, chat)


def _audit(
    visit: Visit, cursor: str | None, error: FunctionzError | None = None, checked: Verification | None = None
) -> Response:
    filters = _filters(visit, AuditFields)
    try:
        found = visit.library.audit(**filters).page(_LISTED, cursor)
    except InvalidInput as raised:
        found, error = Page([], None), raised
    return page(visit, "audit", error, found=found, filters=filters, checked=checked)


@router.get("/audit")
def audit(visit: Visiting, cursor: str | None = None) -> Response:
    return _audit(visit, cursor)


@router.post("/audit")
def verify(visit: Visiting) -> Response:
    try:
        return _audit(visit, None, checked=visit.library.verify(visit.form["head"].strip() or None))
    except InvalidInput as error:
        return _audit(visit, None, error)


@router.get("/audit/export")
def export_audit(visit: Visiting, format: str = "csv") -> Response:
    return exported(visit.library.audit(**_filters(visit, AuditFields)), "audit", format)
