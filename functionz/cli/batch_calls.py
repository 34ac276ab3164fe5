"""`call --each`: calls a function once for each row of a file."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from functionz.cli.console import note, print_json, value_text
from functionz.cli.pages import as_page
from functionz.errors import (
    AwaitingConfirmation,
    ExecutionError,
    FunctionzError,
    InvalidInput,
    MissingDependency,
    MissingImport,
    MissingSecret,
)
from functionz.records import log_export
from functionz.values.display import printable
from functionz.values.json_form import Document, Json, dumps, record_to_json
from functionz.values.rows import Row, Rows

SendCall = Callable[[dict[str, Json], str | None], Document]
"""Runs or queues one call, given its arguments and its idempotency key, and returns the answer."""

_DIGEST_DIGITS = 32
_LISTED_FAILURES = 10


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of one row. Its fields are the columns that `--format` and `--json` print."""

    row: int
    arguments: Json
    result: Json = None
    error: str | None = None
    execution_id: str | None = None


class BatchCall:
    """The calls for the rows of one file."""

    def __init__(
        self, rows: Rows, common_arguments: dict[str, Json], idempotency_key: str | None, send: SendCall
    ):
        """`common_arguments` go to every call. Raises InvalidInput if a row has one of them too."""
        _check_no_argument_twice(rows, common_arguments)
        self._rows = rows
        self._common_arguments = common_arguments
        self._idempotency_key = idempotency_key
        self._send = send
        self._digest_counts: Counter[str] = Counter()

    def run(self, *, format: str | None, as_json: bool, is_queued: bool) -> None:
        """Make the calls and print their outcomes. Raise at the end if any row gave no result.

        What has been done is printed even if an error stops the rest.
        """
        from tqdm import tqdm

        if self._rows.ignored:
            ignored = ", ".join(self._rows.ignored)
            note(f"No parameter is named after these columns, which are left out: {ignored}.")
        outcomes: list[Outcome] = []
        progress_bar = tqdm(self._rows.items, unit="row", file=sys.stderr, disable=None, leave=False)

        def call_rows() -> Iterator[Outcome]:
            for row in progress_bar:
                outcome = self._call_row(row)
                outcomes.append(outcome)
                yield outcome

        try:
            # Both are lazy, so each line is printed as soon as its call has ended.
            if format:
                lines = log_export.lines(call_rows(), Outcome, format)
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

    def _call_row(self, row: Row) -> Outcome:
        if row.error:
            return Outcome(row.number, row.value, error=row.error)
        arguments = _arguments_of(row)
        try:
            answer = self._send(self._common_arguments | arguments, self._next_idempotency_key(arguments))
        except (MissingDependency, MissingImport, MissingSecret):
            # These are not the row's fault, and the next row would meet them too.
            raise
        except (ExecutionError, InvalidInput, AwaitingConfirmation) as error:
            return Outcome(row.number, row.value, error=str(error), execution_id=error.execution_id)
        # A call answers with its result, and a queued call with its execution's record.
        execution_id = answer.get("execution_id") or answer["id"]
        return Outcome(row.number, row.value, result=answer["result"], execution_id=execution_id)

    def _next_idempotency_key(self, arguments: dict[str, Json]) -> str | None:
        """Return a row's own key, which holds wherever in the file the row stands. Equal rows are numbered."""
        canonical = dumps(sorted(arguments.items()))
        digest = hashlib.sha256(canonical.encode()).hexdigest()[:_DIGEST_DIGITS]
        self._digest_counts[digest] += 1
        if not self._idempotency_key:
            return self._idempotency_key
        return f"{self._idempotency_key}:{digest}:{self._digest_counts[digest]}"


def _arguments_of(row: Row) -> dict[str, Json]:
    # `read_arguments_by_row` gives every row a dictionary, even one that has an error.
    assert isinstance(row.value, dict)
    return row.value


def _check_no_argument_twice(rows: Rows, common_arguments: dict[str, Json]) -> None:
    names_in_file: set[str] = set()
    for row in rows.items:
        names_in_file.update(_arguments_of(row))
    given_twice = common_arguments.keys() & names_in_file
    if given_twice:
        raise InvalidInput(f"{min(given_twice)} is given both in the file and on the command line.")


def _outcome_line(outcome: Outcome, is_queued: bool) -> str:
    if outcome.error:
        text = f"Error: {outcome.error}"
    elif is_queued:
        text = str(outcome.execution_id)
    else:
        text = value_text(outcome.result)
    on_one_line = " ".join(text.splitlines())
    return printable(f"row {outcome.row}: {on_one_line}\n")


def _check_no_row_failed(outcomes: list[Outcome]) -> None:
    failed_rows = [str(outcome.row) for outcome in outcomes if outcome.error]
    if not failed_rows:
        return
    listed = ", ".join(failed_rows[:_LISTED_FAILURES])
    if len(failed_rows) > _LISTED_FAILURES:
        listed += ", …"
    raise FunctionzError(f"{len(failed_rows)} of {len(outcomes)} rows gave no result: {listed}.")
