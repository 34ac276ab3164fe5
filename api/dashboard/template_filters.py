"""Formats values as the dashboard shows them. Templates know these functions by their names in `FILTERS`."""

import datetime as dt
import json
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from functionz.api.dashboard import highlighter, remedies
from functionz.api.dashboard.form_files import kept_files
from functionz.api.dashboard.result_tables import as_table
from functionz.records.functions import Change, Version
from functionz.records.phrases import automation_text, grants_text
from functionz.values.display import shorten, well_formed
from functionz.values.json_form import record_to_json

SHOWN_CHARS = 20_000
"""How much of a payload a page shows."""
LISTED_CHARS = 100
"""How much of a payload is read for a row of a table."""
_ONE_LINE_CHARS = 80


def duration(ms: float | None) -> str:
    """Return milliseconds as text, such as `0.42 ms`, `37 ms` or `1.5 s`."""
    if ms is None:
        return ""
    if ms >= 1000:
        return f"{ms / 1000:,.1f} s"
    if ms >= 10:
        return f"{ms:.0f} ms"
    return f"{ms:.2g} ms"


def money(dollars: float | None) -> str:
    """Return a price as text. One below ten cents gets four decimals."""
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.1:
        return f"${dollars:.4f}"
    return f"${dollars:,.2f}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 call` or `1,200 calls`."""
    plural_ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural_ending}"


def version_label(version: Version | Change) -> str:
    """Return the reference to a version, such as `area@2`."""
    return f"{version.name}@{version.version}"


def _json_text(value: object, width: int | None = None) -> str:
    """Return a value as JSON: on one line of up to `width` characters, or else indented if it is long."""
    json_value = record_to_json(value)
    text = json.dumps(json_value, ensure_ascii=False)
    if width is None and _ONE_LINE_CHARS < len(text) <= SHOWN_CHARS:
        text = json.dumps(json_value, ensure_ascii=False, indent=2)
    return shorten(text, width or SHOWN_CHARS)


def _verbatim(text: str) -> Markup:
    """Escape only HTML, for a field that is sent back. Spelling out its control characters would change it."""
    return escape(well_formed(text))


def _time_element(moment: dt.datetime | str | None) -> Markup:
    if moment is None:
        return Markup()
    if isinstance(moment, str):
        moment = dt.datetime.fromisoformat(moment)
    moment = moment.astimezone(dt.UTC)
    text = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat(), text)


def _shortened(text: str | None, width: int = SHOWN_CHARS) -> str:
    return shorten(text or "", width)


def _grant_phrases(grants: object) -> list[str]:
    return grants_text(record_to_json(grants))


def _automation_phrases(version: Version) -> list[str]:
    return automation_text(record_to_json(version))


FILTERS: dict[str, Callable[..., Any]] = {
    "value": _json_text,
    "kept_files": kept_files,
    "table": as_table,
    "remedies": remedies.reworded,
    "error_text": remedies.error_text,
    "verbatim": _verbatim,
    "when": _time_element,
    "duration": duration,
    "money": money,
    "shorten": _shortened,
    "counted": counted,
    "ref": version_label,
    "grants": _grant_phrases,
    "automation": _automation_phrases,
    "code_lines": highlighter.code_lines,
    "diff_lines": highlighter.diff_lines,
}
