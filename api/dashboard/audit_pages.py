"""Pages that list, verify and export the audit log."""

from fastapi import APIRouter, Response

from functionz.api.dashboard import log_filters
from functionz.api.dashboard.pages import page
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.api.routes.audit import export_response
from functionz.errors import FunctionzError, InvalidInput
from functionz.operation_inputs import AuditFields
from functionz.records.audit import Verification
from functionz.records.pages import Page

router = APIRouter()

_PAGE_SIZE = 50


@router.get("/audit")
def audit(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """List the audit events that match the filters."""
    return _audit_page(visit, cursor=cursor)


@router.post("/audit")
def verify(visit: CurrentVisit) -> Response:
    """Verify the audit chain, and show the result above the list."""
    saved_head = visit.form["head"].strip() or None
    try:
        verification = visit.library.verify(saved_head)
    except InvalidInput as error:
        return _audit_page(visit, error=error)
    return _audit_page(visit, verification=verification)


@router.get("/audit/export")
def export_audit(visit: CurrentVisit, format: str = "csv") -> Response:
    """Download every audit event that matches the filters."""
    filters = log_filters.read(visit, AuditFields)
    return export_response(visit.library.audit(**filters.meant), "audit", format)


def _audit_page(
    visit: Visit,
    cursor: str | None = None,
    error: FunctionzError | None = None,
    verification: Verification | None = None,
) -> Response:
    filters = log_filters.read(visit, AuditFields)
    try:
        listing = visit.library.audit(**filters.meant).page(_PAGE_SIZE, cursor)
    except InvalidInput as filter_error:
        listing = Page([], None)
        error = filter_error
    return page(visit, "audit", error, listing=listing, filters=filters.typed, verification=verification)
