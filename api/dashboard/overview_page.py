"""The dashboard's first page, with what needs a person, and then the charts."""

import datetime as dt

from fastapi import APIRouter, Response

from functionz.api.dashboard import charts
from functionz.api.dashboard.automation_pages import automations_of
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import LISTED_CHARS
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.records.requests import Request
from functionz.records.statuses import ExecutionStatus

router = APIRouter()

# More than this is shown as "99+".
_MAX_COUNT = 99
_RECENT_REQUESTS = 100


@router.get("")
def overview(visit: CurrentVisit, days: int = 30) -> Response:
    """Show how the library has grown and been used in the last `days`."""
    library = visit.library
    usage = library.usage(days=days)
    first_midnight = dt.datetime.combine(usage.total.day, dt.time.min, dt.UTC)
    stats = library.stats(since=first_midnight)
    drafts = library.drafts().page(_MAX_COUNT)
    waiting_calls = library.executions(status=ExecutionStatus.AWAITING_CONFIRMATION, excerpt=LISTED_CHARS)
    return page(
        visit,
        "overview",
        days=days,
        charts=charts.growth_charts(usage, stats) + charts.usage_charts(usage),
        drafts=drafts,
        waiting=waiting_calls.page(_MAX_COUNT),
        questions=_open_questions(visit),
        failing=[automation for automation in automations_of(visit) if automation.failing],
        is_new=not library.functions(all=True).page(1).items,
    )


def _open_questions(visit: Visit) -> list[Request]:
    """Return those of the visitor's recent requests that ask something, and have had no reply or decision."""
    recent = visit.library.requests().page(_RECENT_REQUESTS).items
    replied_to = {request.follows for request in recent}
    questions = []
    for request in recent:
        is_own = request.token_id == visit.caller.token_id
        if request.question and is_own and request.id not in replied_to and not request.decision:
            questions.append(request)
    return questions


@router.get("/")
def with_a_slash(visit: CurrentVisit) -> Response:
    """Redirect /dashboard/ to /dashboard."""
    return redirect(visit.request)
