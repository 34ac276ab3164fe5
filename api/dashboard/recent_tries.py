"""Holds the reports of the latest tries, so that the page to which a try redirects can show its responses.

The library stores no response unless the reviewer keeps it, so these are only in this process's memory. A page
that finds no report here shows the try's execution alone.
"""

import threading
from dataclasses import replace

from functionz.api.dashboard.template_filters import SHOWN_CHARS
from functionz.records.reviews import Try
from functionz.values.display import shorten
from functionz.values.json_form import Json, dumps

_MOST_TRIES = 32
_MOST_EXCHANGES = 20


class RecentTries:
    """The latest reports, by the identifiers of their executions."""

    def __init__(self) -> None:
        self._reports: dict[str, Try] = {}
        self._lock = threading.Lock()

    def add(self, report: Try) -> None:
        """Hold as much of a report as a page shows, and drop the oldest if there are too many."""
        exchanges = [
            replace(exchange, body=_shortened(exchange.body))
            for exchange in report.exchanges[-_MOST_EXCHANGES:]
        ]
        warnings = list(report.warnings)
        if len(exchanges) < len(report.exchanges):
            warnings.append(f"Of its {len(report.exchanges)} responses, the last {len(exchanges)} are shown.")
        shown = replace(
            report, arguments={}, result=_shortened(report.result), exchanges=exchanges, warnings=warnings
        )
        with self._lock:
            self._reports[report.execution_id] = shown
            if len(self._reports) > _MOST_TRIES:
                del self._reports[next(iter(self._reports))]

    def find(self, execution_id: str) -> Try | None:
        """Return the report of a try, if it is still held. Check first that the visitor may read the execution."""
        with self._lock:
            return self._reports.get(execution_id)


def _shortened(value: Json) -> Json:
    text = value if isinstance(value, str) else dumps(value)
    return value if len(text) <= SHOWN_CHARS else shorten(text, SHOWN_CHARS)
