"""Holds the reports of the latest operations, so that a form can redirect to its report.

The library stores no such report, so they are only in this process's memory. The summary also travels as the
redirect's notice, and so is shown even if another process answers.
"""

import secrets
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.remedies import reworded
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.records.functions import Change
from functionz.records.transfer import Remark
from functionz.values.display import shorten

router = APIRouter()

_MOST_REPORTS = 32
_MOST_ROWS = 500
_ROW_CHARS = 2000


@dataclass(frozen=True, slots=True)
class Row:
    """One finding of a report."""

    badge: str
    text: str = ""
    function: str | None = None
    """The function or the version that it is about."""
    offers_retiring: bool = False


@dataclass(frozen=True, slots=True)
class Report:
    """What an operation has done or found."""

    title: str
    summary: str
    rows: list[Row]
    section: str = "Library"
    has_failed: bool = False
    unlisted_count: int = 0


class RecentReports:
    """The latest reports. Each is found only by the token that it was made for."""

    def __init__(self) -> None:
        self._reports: dict[tuple[int | None, str], Report] = {}
        self._lock = threading.Lock()

    def add(self, token_id: int | None, report: Report) -> str:
        """Hold as much of a report as a page shows, and return its identifier. The oldest may be dropped."""
        rows = [replace(row, text=shorten(row.text, _ROW_CHARS)) for row in report.rows[:_MOST_ROWS]]
        shown = replace(report, rows=rows, unlisted_count=len(report.rows) - len(rows))
        report_id = secrets.token_hex(12)
        with self._lock:
            self._reports[token_id, report_id] = shown
            if len(self._reports) > _MOST_REPORTS:
                del self._reports[next(iter(self._reports))]
        return report_id

    def find(self, token_id: int | None, report_id: str) -> Report | None:
        """Return a report, if it is still held."""
        with self._lock:
            return self._reports.get((token_id, report_id))


def redirect_to_report(visit: Visit, report: Report) -> Response:
    """Hold a report, and redirect to its page."""
    report_id = visit.request.app.state.recent_reports.add(visit.caller.token_id, report)
    return redirect(visit.request, "reports", report_id, notice=report.summary)


@router.get("/reports/{id}")
def report_page(visit: CurrentVisit, id: str) -> Response:
    """Show a report, or say that it is no longer held."""
    report = visit.request.app.state.recent_reports.find(visit.caller.token_id, id)
    return page(visit, "report", report=report)


def warning_rows(warnings: Iterable[str]) -> list[Row]:
    """Return a row for each of the library's warnings."""
    return [Row("warning", reworded(warning)) for warning in warnings]


def skipped_rows(remarks: Iterable[Remark]) -> list[Row]:
    """Return a row for each thing that was left out."""
    return [Row("left out", f"{remark.subject}: {reworded(remark.reason)}") for remark in remarks]


def change_rows(changes: Iterable[Change]) -> list[Row]:
    """Return a row for each version that an operation has given, the new ones first."""
    rows = []
    for change in sorted(changes, key=lambda change: not change.changed):
        notes = [reworded(warning) for warning in change.warnings]
        if not change.changed:
            notes.insert(0, "It is unchanged.")
        if change.unresolved:
            notes.append(f"It cannot be called until the library has {', '.join(change.unresolved)}.")
        badge = "active" if change.active else change.status
        rows.append(Row(badge, " ".join(notes), f"{change.name}@{change.version}"))
    return rows
