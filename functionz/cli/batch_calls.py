"""`call --each`: calls a function once for each row of a file."""

import sys
from collections.abc import Iterator

from functionz.cli.console import note, print_json, value_text
from functionz.cli.pages import as_page
from functionz.errors import FunctionzError, InvalidInput
from functionz.records import log_export
from functionz.values.display import printable
from functionz.values.json_form import Json, record_to_json
from functionz.values.row_calls import RowCalls, RowOutcome, SendCall
from functionz.values.rows import Rows

_LISTED_FAILURES = 10


class BatchCall:
    """The calls for the rows of one file."""

    def __init__(
        self, rows: Rows, common_arguments: dict[str, Json], idempotency_key: str | None, send: SendCall
    ):
        """`common_arguments` go to every call. Raises InvalidInput if a row has one of them too."""
        _check_no_argument_twice(rows, common_arguments)
        self._rows = rows
        self._calls = RowCalls(common_arguments, idempotency_key, send)

    def run(self, *, format: str | None, as_json: bool, is_queued: bool) -> None:
        """Make the calls and print their outcomes. Raise at the end if any row gave no result.

        What has been done is printed even if an error stops the rest.
        """
        from tqdm import tqdm

        if self._rows.ignored:
            ignored = ", ".join(self._rows.ignored)
            note(f"No parameter is named after these columns, which are left out: {ignored}.")
        outcomes: list[RowOutcome] = []
        progress_bar = tqdm(self._rows.items, unit="row", file=sys.stderr, disable=None, leave=False)

        def call_rows() -> Iterator[RowOutcome]:
            for row in progress_bar:
                outcome = self._calls.call(row)
                outcomes.append(outcome)
                yield outcome

        try:
            # Both are lazy, so each line is printed as soon as its call has ended.
            if format:
                lines = log_export.lines(call_rows(), RowOutcome, format)
            else:
                lines = (_outcome_line(outcome, is_queued) for outcome in call_rows())
            for line in lines:
                if not as_json:
                    tqdm.write(line, end="")
        finally:
            progress_bar.close()
            if as_json:
                print_json(record_to_json(as_page(outcomes)))

        _check_no_row_failed(outcomes)
        state = "queued" if is_queued else "done"
        note(f"{len(outcomes)} rows are {state}.")


def _check_no_argument_twice(rows: Rows, common_arguments: dict[str, Json]) -> None:
    names_in_file: set[str] = set()
    for row in rows.items:
        names_in_file.update(row.value)
    given_twice = common_arguments.keys() & names_in_file
    if given_twice:
        raise InvalidInput(f"{min(given_twice)} is given both in the file and on the command line.")


def _outcome_line(outcome: RowOutcome, is_queued: bool) -> str:
    if outcome.error:
        text = f"Error: {outcome.error}"
    elif is_queued:
        text = str(outcome.execution_id)
    else:
        text = value_text(outcome.result)
    on_one_line = " ".join(text.splitlines())
    return printable(f"row {outcome.row}: {on_one_line}\n")


def _check_no_row_failed(outcomes: list[RowOutcome]) -> None:
    failed_rows = [str(outcome.row) for outcome in outcomes if outcome.error]
    if not failed_rows:
        return
    listed = ", ".join(failed_rows[:_LISTED_FAILURES])
    if len(failed_rows) > _LISTED_FAILURES:
        listed += ", …"
    raise FunctionzError(f"{len(failed_rows)} of {len(outcomes)} rows gave no result: {listed}.")
