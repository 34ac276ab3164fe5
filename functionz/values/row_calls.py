"""Calls a function for each row of a file. A row that is wrong, or whose call fails, fails alone."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from functionz.errors import (
    AwaitingConfirmation,
    ExecutionError,
    InvalidInput,
    MissingDependency,
    MissingImport,
    MissingSecret,
)
from functionz.values.json_form import Document, Json, dumps
from functionz.values.rows import Row

SendCall = Callable[[dict[str, Json], str | None], Document]
"""Runs or queues one call, given its arguments and its idempotency key, and returns the answer."""

_DIGEST_DIGITS = 32


@dataclass(frozen=True, slots=True)
class RowOutcome:
    """What came of one row. Its fields are the columns that `--format` and `--json` print."""

    row: int
    arguments: Json
    result: Json = None
    error: str | None = None
    execution_id: str | None = None


class RowCalls:
    """The calls for the rows of one file."""

    def __init__(self, common_arguments: dict[str, Json], idempotency_key: str | None, send: SendCall):
        """`common_arguments` go to every call."""
        self._common_arguments = common_arguments
        self._idempotency_key = idempotency_key
        self._send = send
        self._digest_counts: Counter[str] = Counter()

    def call(self, row: Row) -> RowOutcome:
        """Make one row's call. Raises an error that is not the row's fault, since the next row would meet it too."""
        if row.error:
            return RowOutcome(row.number, row.value, error=row.error)
        try:
            answer = self._send(self._common_arguments | row.value, self._next_idempotency_key(row.value))
        except (MissingDependency, MissingImport, MissingSecret):
            raise
        except (ExecutionError, InvalidInput, AwaitingConfirmation) as error:
            return RowOutcome(row.number, row.value, error=str(error), execution_id=error.execution_id)
        # A call answers with its result, and a queued call with its execution's record.
        execution_id = answer.get("execution_id") or answer["id"]
        return RowOutcome(row.number, row.value, result=answer["result"], execution_id=execution_id)

    def _next_idempotency_key(self, arguments: dict[str, Json]) -> str | None:
        """Return a row's own key, which holds wherever in the file the row stands. Equal rows are numbered."""
        if not self._idempotency_key:
            return self._idempotency_key
        canonical = dumps(sorted(arguments.items()))
        digest = hashlib.sha256(canonical.encode()).hexdigest()[:_DIGEST_DIGITS]
        self._digest_counts[digest] += 1
        return f"{self._idempotency_key}:{digest}:{self._digest_counts[digest]}"
