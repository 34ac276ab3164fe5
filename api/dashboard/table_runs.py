"""Runs a function on each row of an uploaded table, and answers with the table and its results."""

from collections.abc import Iterator
from itertools import chain, islice

from fastapi import Response

from functionz import limits
from functionz.api.dashboard import run_form
from functionz.api.dashboard.remedies import error_text
from functionz.api.dashboard.template_filters import version_label
from functionz.api.dashboard.visit import Visit
from functionz.api.routes.audit import download_response
from functionz.engine.row_calls import one_for_each_row
from functionz.errors import InvalidInput, TooLarge
from functionz.records import log_export
from functionz.records.batches import RowOutcome, outcomes_of, readable_arguments
from functionz.records.functions import Version
from functionz.values.display import shorten
from functionz.values.json_form import to_json
from functionz.values.rows import Rows, read_uploaded_arguments


def run_table(visit: Visit, version: Version) -> Response:
    """Return a CSV file, which is sent while the rows run. What would stop every row is raised instead."""
    rows = _read_rows(visit, version)
    parameters = list(dict.fromkeys(chain.from_iterable(row.value for row in rows.items)))
    if not visit.form["use_defaults"]:
        _check_no_misnamed_column(rows, parameters, version)
    arguments = readable_arguments(rows.items)
    key = run_form.idempotency_key(visit.form)
    items = visit.library.imap(version_label(version), arguments, idempotency_key=key)
    items = one_for_each_row(items, len(arguments), error_text)
    # Once the download has begun, an error can only be written into the rows.
    first = list(islice(items, 1))
    lines = _lines(rows, parameters, outcomes_of(rows.items, chain(first, items)))
    return download_response(lines, f"{version.name}-results", "csv", for_spreadsheet=True)


def _read_rows(visit: Visit, version: Version) -> Rows:
    if not visit.form.files:
        raise InvalidInput("Choose a table, with a column for each parameter.")
    _, (name, data) = visit.form.files[0]
    rows = read_uploaded_arguments(name, data, version.input_schema)
    if not rows.items:
        raise InvalidInput(f"{name} has no rows below its titles.")
    if len(rows.items) > limits.UPLOADED_ROWS:
        raise TooLarge(f"{name} has more than {limits.UPLOADED_ROWS:,} rows. Nothing was run.")
    return rows


def _check_no_misnamed_column(rows: Rows, given: list[str], version: Version) -> None:
    """Raise InvalidInput if a column may be meant for a parameter that would get its default."""
    defaulted = [name for name in version.input_schema["properties"] if name not in given]
    if rows.ignored and defaulted:
        raise InvalidInput(
            f"Nothing was run. The table has no values for {', '.join(defaulted)}, and no parameter is named after "
            f"its columns {shorten(', '.join(rows.ignored), 200)}. If one of them is meant for a parameter, rename it. "
            "Otherwise tick “Use the defaults”, and choose the table again."
        )


def _lines(rows: Rows, parameters: list[str], outcomes: Iterator[RowOutcome]) -> Iterator[str]:
    """The table's other columns are kept, since one of them may be what identifies a row."""
    yield log_export.table_row(["row", *rows.ignored, *parameters, "result", "error", "execution"])
    for position, outcome in enumerate(outcomes):
        assert isinstance(outcome.arguments, dict)
        other_cells = [to_json(column[position]) for column in rows.ignored_cells]
        arguments = [outcome.arguments.get(parameter) for parameter in parameters]
        ending = [outcome.result, outcome.error, outcome.execution_id]
        yield log_export.table_row([outcome.row, *other_cells, *arguments, *ending])
