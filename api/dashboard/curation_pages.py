"""Pages that keep the library in shape: run examples, tidy, describe, grow, and teach search."""

from fastapi import APIRouter, Response

from functionz import limits
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.remedies import reworded
from functionz.api.dashboard.reports import Report, Row, redirect_to_report
from functionz.api.dashboard.template_filters import counted
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import Busy, FunctionzError, InvalidInput, NotFound
from functionz.records.example_runs import ExampleReport, ExampleRun
from functionz.records.functions import Proposal
from functionz.records.statuses import UNFINISHED

router = APIRouter()

_LISTED_DESCRIPTIONS = 50
_VERDICT_ORDER = ("failed", "skipped", "passed")


@router.get("/curate")
def curate(visit: CurrentVisit) -> Response:
    """Show the forms that work on the whole library, and the latest requests for descriptions."""
    return _curate_page(visit)


def _curate_page(visit: Visit, error: FunctionzError | None = None) -> Response:
    descriptions = visit.library.requests(kind="describe").page(_LISTED_DESCRIPTIONS).items
    return page(
        visit,
        "curate",
        error,
        descriptions=descriptions,
        unfinished_count=sum(request.status in UNFINISHED for request in descriptions),
        most_tasks=limits.GROWN_TASKS,
    )


# Examples


@router.post("/curate/test")
def test_all(visit: CurrentVisit) -> Response:
    """Run the examples of every active function, and go to the report."""
    examples = visit.library.test()
    return redirect_to_report(visit, _example_report("The examples of every function", examples))


@router.post("/functions/{name}/test")
def test_one(visit: CurrentVisit, name: str) -> Response:
    """Run the examples of one version, and go to the report."""
    examples = visit.library.test(name)
    return redirect_to_report(visit, _example_report(f"The examples of {name}", examples))


def _example_report(title: str, examples: ExampleReport) -> Report:
    runs = sorted(examples.items, key=lambda run: _VERDICT_ORDER.index(run.verdict))
    rows = [Row(run.verdict, _example_text(run), run.subject) for run in runs]
    summary = f"{examples.passed:,} passed, {examples.failed:,} failed, {examples.skipped:,} skipped."
    return Report(title, summary, rows, has_failed=not examples.ok)


def _example_text(run: ExampleRun) -> str:
    if run.verdict == "failed" and run.call:
        # It holds the call and what the function gave, which must stay as they are.
        return run.message
    return f"{run.call} {reworded(run.message)}".strip()


# Tidying


@router.post("/curate/tidy")
def tidy(visit: CurrentVisit) -> Response:
    """Look for functions to merge or retire, and go to the proposals."""
    try:
        proposals = visit.library.tidy(unused_since=visit.form["unused_since"])
    except FunctionzError as error:
        return _curate_page(visit, error)
    summary = "There is nothing to tidy."
    if proposals:
        summary = f"{counted(len(proposals), 'proposal')}. Nothing was changed."
    rows = [_proposal_row(proposal) for proposal in proposals]
    return redirect_to_report(visit, Report("What could be tidied", summary, rows))


def _proposal_row(proposal: Proposal) -> Row:
    text = proposal.reason
    if proposal.dependents:
        text += f" First make these call {proposal.into}: {', '.join(proposal.dependents)}."
    return Row(proposal.action, text, proposal.name, offers_retiring=not proposal.dependents)


# Work for the model, which is queued and then followed


@router.post("/curate/describe")
def describe_all(visit: CurrentVisit) -> Response:
    """Queue a request for each function that lacks a description."""
    try:
        requests = visit.library.describe(wait=False)
    except Busy:
        notice = "No more requests can be queued for now. Ask for the rest when those that wait have ended."
        return redirect(visit.request, "curate", notice=notice)
    if not requests:
        return redirect(visit.request, "curate", notice="Every function has a description or a draft.")
    notice = f"Asked for {counted(len(requests), 'description')}."
    return redirect(visit.request, "curate", notice=notice, anchor="descriptions")


@router.post("/functions/{name}/describe")
def describe_one(visit: CurrentVisit, name: str) -> Response:
    """Queue a request for a function's description, and go to it."""
    [request] = visit.library.describe(name, wait=False)
    return redirect(visit.request, "requests", request.id)


@router.post("/curate/grow")
def grow(visit: CurrentVisit) -> Response:
    """Queue a request for the functions that a kind of person needs, and go to it."""
    form = visit.form
    try:
        request = visit.library.grow(form["person"], form.integer("count"), wait=False)
    except FunctionzError as error:
        return _curate_page(visit, error)
    return redirect(visit.request, "requests", request.id)


# Phrasings


@router.get("/functions/{name}/phrasings")
def phrasings(visit: CurrentVisit, name: str) -> Response:
    """List the requests that search has learnt for a function."""
    return _phrasings_page(visit, name)


@router.post("/functions/{name}/phrasings")
def teach(visit: CurrentVisit, name: str) -> Response:
    """Have search learn the form's `text`, or forget its `forget`."""
    form = visit.form
    try:
        if form["forget"]:
            visit.library.teach(name, form["forget"], forget=True)
            notice = "Search has forgotten it."
        else:
            visit.library.teach(name, form["text"])
            notice = "Search has learnt it."
    except (InvalidInput, NotFound) as error:
        return _phrasings_page(visit, name, error)
    return redirect(visit.request, "functions", name, "phrasings", notice=notice)


def _phrasings_page(visit: Visit, name: str, error: FunctionzError | None = None) -> Response:
    learnt = visit.library.teach(name)
    return page(visit, "phrasings", error, name=name, phrasings=learnt, most_phrasings=limits.PHRASINGS)
