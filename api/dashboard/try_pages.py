"""The forms on the review page that run a draft: as a preview, or once with its grants."""

from fastapi import APIRouter, Response

from functionz.api.dashboard import known_arguments, run_form
from functionz.api.dashboard.pages import redirect
from functionz.api.dashboard.review_pages import show_review
from functionz.api.dashboard.template_filters import version_label
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.definitions.names import Reference
from functionz.errors import FunctionzError
from functionz.records.reviews import Try

router = APIRouter()


@router.post("/review/{name}")
def preview(visit: CurrentVisit, name: str) -> Response:
    """Preview a draft with the form's arguments, and go to its review with the outcome."""
    version = visit.library.get(name)
    outcome = run_form.run(visit, version, preview=True)
    execution_id = run_form.id_to_show(visit.library, outcome)
    if execution_id:
        return _redirect_to_outcome(visit, version_label(version), execution_id)
    response = show_review(visit, name, outcome=outcome)
    return run_form.with_refusal_status(response, outcome)


@router.post("/review/{name}/try")
def try_with_grants(visit: CurrentVisit, name: str) -> Response:
    """Run a draft once with its grants. Its version must be named, so that what runs is what was on the screen."""
    form = visit.form
    try:
        label = str(Reference.parse(name).numbered())
        arguments = known_arguments.read(form, visit.library.get(label), known={})
        report = visit.library.try_draft(
            label, arguments, keep=bool(form["keep"]), repair=bool(form["repair"]), on_step=lambda step: None
        )
    except FunctionzError as error:
        return show_review(visit, name, error)
    visit.request.app.state.recent_tries.add(report)
    return _redirect_to_outcome(visit, _draft_to_review(report), report.execution_id)


def _draft_to_review(report: Try) -> str:
    """Return the draft that has taken the tried one's place, or else the tried one."""
    repaired_version = report.repair.version if report.repair else None
    return f"{report.function}@{report.kept_version or repaired_version or report.version}"


def _redirect_to_outcome(visit: Visit, label: str, execution_id: str) -> Response:
    return redirect(visit.request, "review", label, anchor="outcome", ran=execution_id)
