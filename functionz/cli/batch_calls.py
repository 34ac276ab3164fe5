"""`call --each`: one call for each row of a file."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from functionz.cli.console import emit, note, value_text
from functionz.errors import (
    AwaitingConfirmation,
    ExecutionError,
    FunctionzError,
    InvalidInput,
    MissingDependency,
    MissingImport,
    MissingSecret,
)
from functionz.records.log_export import lines
from functionz.values.display import printable
from functionz.values.json_form import Json, dumps
from functionz.values.rows import Row, Rows

# The next row would meet these too.
_NOT_THE_ROWS_FAULT = (MissingDependency, MissingImport, MissingSecret)


@dataclass(frozen=True, slots=True)
class Outcome:
    row: int
    arguments: Json
    result: Json = None
    error: str | None = None
    execution_id: str | None = None


def _outcome(row: Row, call: Callable[[Row], Json]) -> Outcome:
    if row.error:
        return Outcome(row.number, row.value, error=row.error)
    try:
        answer = call(row)
    except (ExecutionError, InvalidInput, AwaitingConfirmation) as error:
        if isinstance(error, _NOT_THE_ROWS_FAULT):
            raise
        return Outcome(row.number, row.value, error=str(error), execution_id=error.execution_id)
    return Outcome(row.number, row.value, answer["result"], None, answer.get("execution_id") or answer["id"])


def with_arguments(
    rows: Rows, common: dict[str, Json], key: str | None
) -> Callable[[Row], tuple[Json, str | None]]:
    """Gives a row's whole arguments, and its idempotency key. That holds wherever in the file the row stands."""
    if twice := common.keys() & {name for row in rows.items for name in row.value}:
        raise InvalidInput(f"{min(twice)} is given both in the file and on the command line.")
    seen = Counter[str]()

    def of(row: Row) -> tuple[Json, str | None]:
        digest = hashlib.sha256(dumps(sorted(row.value.items())).encode()).hexdigest()[:32]
        seen[digest] += 1
        return common | row.value, key and f"{key}:{digest}:{seen[digest]}"

    return of


def _line(outcome: Outcome, queued: bool) -> str:
    said = (
        f"Error: {outcome.error}"
        if outcome.error
        else outcome.execution_id
        if queued
        else value_text(outcome.result)
    )
    return printable(f"row {outcome.row}: {' '.join(str(said).splitlines())}\n")


def call_each(
    rows: Rows, call: Callable[[Row], Json], format: str | None, as_json: bool, queued: bool
) -> None:
    """What has been done is printed even if the rest cannot be."""
    from tqdm import tqdm

    if rows.ignored:
        note(f"No parameter is named after these columns, which are left out: {', '.join(rows.ignored)}.")
    done: list[Outcome] = []
    bar = tqdm(rows.items, unit="row", file=sys.stderr, disable=None, leave=False)

    def outcomes() -> Iterator[Outcome]:
        for row in bar:
            done.append(_outcome(row, call))
            yield done[-1]

    try:
        for text in (
            lines(outcomes(), Outcome, format) if format else (_line(one, queued) for one in outcomes())
        ):
            if not as_json:
                tqdm.write(text, end="")
    finally:
        bar.close()
        if as_json:
            emit({"items": done, "next": None}, True, print)
    if failed := [str(outcome.row) for outcome in done if outcome.error]:
        listed = ", ".join(failed[:10]) + ", …" * (len(failed) > 10)
        raise FunctionzError(f"{len(failed)} of {len(done)} rows gave no result: {listed}.")
    note(f"{len(done)} rows are {'queued' if queued else 'done'}.")
