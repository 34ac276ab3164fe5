"""The page on which an admin erases a text or prunes old executions. Each is previewed before it is done."""

from fastapi import APIRouter, Response

from functionz.api.dashboard import log_filters
from functionz.api.dashboard.pages import page
from functionz.api.dashboard.reports import Report, Row, redirect_to_report, warning_rows
from functionz.api.dashboard.template_filters import counted
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import FunctionzError
from functionz.records.audit import Erasure

router = APIRouter()


@router.get("/erase")
def erasure_forms(visit: CurrentVisit) -> Response:
    """Show the forms that lead to the previews."""
    return _forms_page(visit)


def _forms_page(visit: Visit, error: FunctionzError | None = None) -> Response:
    visit.require("erase")
    return page(visit, "erase", error)


@router.post("/erase")
def erase(visit: CurrentVisit) -> Response:
    """Show what erasing a text would do or, once that is confirmed, erase it. The text is never put in a URL."""
    form = visit.form
    try:
        erasure = visit.library.erase(form["match"], dry_run=not form["confirmed"])
    except FunctionzError as error:
        return _forms_page(visit, error)
    amounts = _amounts(erasure)
    leftovers = _leftovers(erasure)
    if erasure.dry_run:
        return page(visit, "erase_preview", erasure=erasure, amounts=amounts, leftovers=leftovers)

    summary = f"Erased {amounts or 'nothing'}."
    if leftovers:
        summary += " The text is not gone everywhere."
    report = Report("Erasure", summary, leftovers, section="Audit", has_failed=bool(leftovers))
    return redirect_to_report(visit, report)


def _amounts(erasure: Erasure) -> str:
    """Return how much an erasure takes, such as `2 executions, 1 note`. It is empty if it takes nothing."""
    counts = {
        "execution": len(erasure.executions),
        "request": len(erasure.requests),
        "prompt": erasure.prompts,
        "learnt request": erasure.phrasings,
        "answer": erasure.answers,
        "note": erasure.notes,
        "state": len(erasure.states),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _leftovers(erasure: Erasure) -> list[Row]:
    """Return a row for each place in which the text stays."""
    rows = []
    for place in erasure.kept:
        rows.append(
            Row("kept", f"{place}. A version cannot be changed, so replace it with one that lacks the text.")
        )
    for record_id in erasure.running:
        rows.append(Row("running", f"{record_id} has not ended. Erase again when it has."))
    return rows + warning_rows(erasure.warnings)


@router.post("/prune")
def prune(visit: CurrentVisit) -> Response:
    """Count the executions from before a time or, once that is confirmed, remove them."""
    form = visit.form
    before = log_filters.in_zone(form["before"].strip(), log_filters.zone_named(form["zone"]))
    try:
        pruning = visit.library.prune(before, dry_run=not form["confirmed"])
    except FunctionzError as error:
        return _forms_page(visit, error)
    if pruning.dry_run:
        return page(visit, "prune_preview", pruning=pruning)
    summary = f"Pruned {counted(pruning.executions, 'execution')}."
    return redirect_to_report(
        visit, Report("Pruning", summary, warning_rows(pruning.warnings), section="Audit")
    )
