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
from functionz.values.rows import Row, read_uploaded_arguments


def run_table(visit: Visit, version: Version) -> Response:
    """Return a CSV file, which is sent while the rows run. What would stop every row is raised instead."""
    rows = _read_rows(visit, version)
    arguments = readable_arguments(rows)
    key = run_form.idempotency_key(visit.form)
    items = visit.library.imap(version_label(version), arguments, idempotency_key=key)
    items = one_for_each_row(items, len(arguments), error_text)
    # Once the download has begun, an error can only be written into the rows.
    first = list(islice(items, 1))
    parameters = list(dict.fromkeys(chain.from_iterable(row.value for row in rows)))
    lines = _lines(parameters, outcomes_of(rows, chain(first, items)))
    return download_response(lines, f"{version.name}-results", "csv", for_spreadsheet=True)


def _read_rows(visit: Visit, version: Version) -> list[Row]:
    if not visit.form.files:
        raise InvalidInput("Choose a table, with a column for each parameter.")
    _, (name, data) = visit.form.files[0]
    rows = read_uploaded_arguments(name, data, version.input_schema).items
    if not rows:
        raise InvalidInput(f"{name} has no rows below its titles.")
    if len(rows) > limits.UPLOADED_ROWS:
        raise TooLarge(f"{name} has more than {limits.UPLOADED_ROWS:,} rows. Nothing was run.")
    return rows


def _lines(parameters: list[str], outcomes: Iterator[RowOutcome]) -> Iterator[str]:
    yield log_export.table_row(["row", *parameters, "result", "error", "execution"])
    for outcome in outcomes:
        assert isinstance(outcome.arguments, dict)
        arguments = [outcome.arguments.get(parameter) for parameter in parameters]
        ending = [outcome.result, outcome.error, outcome.execution_id]
        yield log_export.table_row([outcome.row, *arguments, *ending])
