"""The first page."""

import datetime as dt

from fastapi import APIRouter, Response

from functionz.api.dashboard import charts
from functionz.api.dashboard.pages import LISTED_CHARS, go_to, page
from functionz.api.dashboard.visit import Visiting
from functionz.records.statuses import ExecutionStatus

router = APIRouter()
_COUNTED = 99


@router.get("")
def overview(visit: Visiting, days: int = 30) -> Response:
    library = visit.library
    usage = library.usage(days=days)
    stats = library.stats(since=dt.datetime.combine(usage.total.day, dt.time.min, dt.UTC))
    return page(
        visit,
        "overview",
        days=days,
        charts=[*charts.of_growth(usage, stats), *charts.of_usage(usage)],
        drafts=library.drafts().page(_COUNTED),
        waiting=library.executions(status=ExecutionStatus.AWAITING_CONFIRMATION, excerpt=LISTED_CHARS).page(
            _COUNTED
        ),
        is_new=not library.functions(all=True).page(1).items,
    )


@router.get("/")
def with_a_slash(visit: Visiting) -> Response:
    return go_to(visit.request)
