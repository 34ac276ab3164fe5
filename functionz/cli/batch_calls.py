"""`call --each`: calls a function once for each row of a file."""

import sys
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

from functionz.cli.console import note, print_json, value_text
from functionz.cli.pages import as_page
from functionz.errors import FunctionzError, InvalidInput
from functionz.records import log_export
from functionz.records.batches import RowOutcome, outcomes_of, readable_arguments
from functionz.records.executions import MapItem
from functionz.values.display import printable
from functionz.values.json_form import Json, record_to_json
from functionz.values.rows import Rows

CallEach = Callable[[list[dict[str, Json]]], Generator[MapItem, None, None]]
"""Makes a call with each of the arguments, and yields what came of it."""

_LISTED_FAILURES = 10


class BatchCall:
    """The calls for the rows of one file."""

    def __init__(self, rows: Rows, common_arguments: dict[str, Json], call_each: CallEach):
        """`common_arguments` go to every call. Raises InvalidInput if a row has one of them too."""
        _check_no_argument_twice(rows, common_arguments)
        self._rows = rows
        self._call_each = call_each

    def run(self, *, format: str | None, as_json: bool, is_queued: bool) -> None:
        """Make the calls and print their outcomes. Raise at the end if any row gave no result.

        What has been done is printed even if an error stops the rest.
        """
        from tqdm import tqdm

        if self._rows.ignored:
            ignored = ", ".join(self._rows.ignored)
            note(f"No parameter is named after these columns, which are left out: {ignored}.")
        rows = self._rows.items
        kept_for_json: list[RowOutcome] = []
        failed_rows: list[int] = []
        progress_bar = tqdm(rows, unit="row", file=sys.stderr, disable=None, leave=False)

        def call_rows() -> Generator[RowOutcome, None, None]:
            with closing(self._call_each(readable_arguments(rows))) as items:
                for outcome in outcomes_of(progress_bar, items):
                    if as_json:
                        kept_for_json.append(outcome)
                    if outcome.error:
                        failed_rows.append(outcome.row)
                    yield outcome

        # Clearing the bar for each line is slow, and is needed only where both go to one screen.
        write = partial(tqdm.write, end="") if sys.stdout.isatty() else sys.stdout.write
        try:
            with closing(call_rows()) as outcomes:
                # Both are lazy, so each line is printed as soon as its call has ended.
                if format:
                    lines = log_export.lines(outcomes, RowOutcome, format)
                else:
                    lines = (_outcome_line(outcome, is_queued) for outcome in outcomes)
                for line in lines:
                    if not as_json:
                        write(line)
        finally:
            progress_bar.close()
            if as_json:
                print_json(record_to_json(as_page(kept_for_json)))

        _check_no_row_failed(failed_rows, len(rows))
        state = "queued" if is_queued else "done"
        note(f"{len(rows)} rows are {state}.")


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


def _check_no_row_failed(failed_rows: list[int], row_count: int) -> None:
    if not failed_rows:
        return
    listed = ", ".join(map(str, failed_rows[:_LISTED_FAILURES]))
    if len(failed_rows) > _LISTED_FAILURES:
        listed += ", …"
    raise FunctionzError(f"{len(failed_rows)} of {row_count} rows gave no result: {listed}.")
