"""The dashboard's first page, with its charts and the counts of what waits for a person."""

import datetime as dt

from fastapi import APIRouter, Response

from functionz.api.dashboard import charts
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import LISTED_CHARS
from functionz.api.dashboard.visit import CurrentVisit
from functionz.records.statuses import ExecutionStatus

router = APIRouter()

# More than this is shown as "99+".
_MAX_COUNT = 99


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
        is_new=not library.functions(all=True).page(1).items,
    )


@router.get("/")
def with_a_slash(visit: CurrentVisit) -> Response:
    """Redirect /dashboard/ to /dashboard."""
    return redirect(visit.request)
