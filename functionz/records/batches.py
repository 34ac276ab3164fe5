"""What came of the rows of a file that were run through a function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from functionz.records.executions import MapItem
from functionz.values.json_form import Json
from functionz.values.rows import Row


@dataclass(frozen=True, slots=True)
class RowOutcome:
    """What came of one row. Its fields are the columns that `call --each` prints with `--format` and `--json`."""

    row: int
    arguments: Json
    result: Json = None
    error: str | None = None
    execution_id: str | None = None


def readable_arguments(rows: Iterable[Row]) -> list[dict[str, Json]]:
    """Return the arguments of the rows that could be read. Only those are run."""
    return [row.value for row in rows if not row.error]


def outcomes_of(rows: Iterable[Row], items: Iterator[MapItem]) -> Iterator[RowOutcome]:
    """Yield each row's outcome, given the items of the rows that could be read."""
    for row in rows:
        if row.error:
            yield RowOutcome(row.number, row.value, error=row.error)
        else:
            item = next(items)
            yield RowOutcome(row.number, row.value, item.result, item.error, item.execution_id)
