"""Runs a function on each row of an uploaded table, and answers with the table and its results."""

from collections.abc import Iterator
from itertools import chain

from fastapi import Response

from functionz import limits
from functionz.api.dashboard import run_form
from functionz.api.dashboard.remedies import error_text
from functionz.api.dashboard.template_filters import version_label
from functionz.api.dashboard.visit import Visit
from functionz.api.routes.audit import download_response
from functionz.errors import FunctionzError, InvalidInput, TooLarge
from functionz.records import log_export
from functionz.records.functions import Version
from functionz.values.json_form import Document, Json, record_to_json
from functionz.values.row_calls import RowCalls, RowOutcome
from functionz.values.rows import Row, read_uploaded_arguments


def run_table(visit: Visit, version: Version) -> Response:
    """Return a CSV file, which is sent while the rows run. What would stop every row is raised instead."""
    rows = _read_rows(visit, version)

    def send(arguments: dict[str, Json], key: str | None) -> Document:
        result: Document = record_to_json(
            visit.library.run(version_label(version), arguments, idempotency_key=key)
        )
        return result

    calls = RowCalls({}, run_form.idempotency_key(visit.form), send)
    first = calls.call(rows[0])
    parameters = list(dict.fromkeys(chain.from_iterable(row.value for row in rows)))
    lines = _lines(parameters, chain([first], _later_outcomes(calls, rows[1:])))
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


def _later_outcomes(calls: RowCalls, rows: list[Row]) -> Iterator[RowOutcome]:
    """The download has begun by now, so an error that stops the run is written into each row that is left."""
    stop = None
    for row in rows:
        if stop is None:
            try:
                yield calls.call(row)
                continue
            except FunctionzError as error:
                stop = error_text(error)
        yield RowOutcome(row.number, row.value, error=f"It was not run. {stop}")


def _lines(parameters: list[str], outcomes: Iterator[RowOutcome]) -> Iterator[str]:
    yield log_export.table_row(["row", *parameters, "result", "error", "execution"])
    for outcome in outcomes:
        assert isinstance(outcome.arguments, dict)
        arguments = [outcome.arguments.get(parameter) for parameter in parameters]
        ending = [outcome.result, outcome.error, outcome.execution_id]
        yield log_export.table_row([outcome.row, *arguments, *ending])
