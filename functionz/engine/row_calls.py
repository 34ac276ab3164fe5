"""The rules for the rows of a batch: which errors fail one row alone, and which key each row is called under."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from functionz.errors import (
    AwaitingConfirmation,
    ExecutionError,
    FunctionzError,
    InvalidInput,
    MissingDependency,
    MissingImport,
    MissingSecret,
)
from functionz.records.executions import MapItem
from functionz.values.json_form import NoJsonForm, dumps, to_json

SendCall = Callable[[Any, str | None], MapItem]
"""Runs or queues one call, given its arguments and its idempotency key."""

_DIGEST_DIGITS = 32


def call_in_turn(
    rows: Iterable[Any], common: Mapping[str, Any], idempotency_key: str | None, send: SendCall
) -> Iterator[MapItem]:
    """Make a call for each row, one after another. The arguments `common` go to every call."""
    keys = RowKeys(idempotency_key)
    for row in rows:
        yield call_row(with_common(row, common), keys.next_for(row), send)


def call_row(arguments: Any, idempotency_key: str | None, send: SendCall) -> MapItem:
    """Make one row's call, and return its item."""
    try:
        return send(arguments, idempotency_key)
    except FunctionzError as error:
        return failed_item(error)


def with_common(row: Any, common: Mapping[str, Any]) -> Any:
    """Return a row's arguments with the common ones. What is no row is left for its call to refuse."""
    if common and isinstance(row, Mapping):
        return {**common, **row}
    return row


def fails_alone(error_class: type[FunctionzError]) -> bool:
    """Return whether an error is one row's own. Any other would meet the next row too, and so stops the batch."""
    if issubclass(error_class, MissingDependency | MissingImport | MissingSecret):
        return False
    return issubclass(error_class, ExecutionError | InvalidInput | AwaitingConfirmation)


def failed_item(error: FunctionzError) -> MapItem:
    """Return the item of a row that failed, or raise the error if it stops the batch."""
    if not fails_alone(type(error)):
        raise error
    return MapItem(None, str(error), error.code, error.execution_id)


def one_for_each_row(
    items: Iterator[MapItem], row_count: int, describe: Callable[[FunctionzError], str] = str
) -> Iterator[MapItem]:
    """Yield the items. An error that stops the batch after its first row is put into each row that is left."""
    done = 0
    try:
        for item in items:
            yield item
            done += 1
    except FunctionzError as error:
        if not done:
            raise
        unfinished = MapItem(None, f"The batch stopped before this row. {describe(error)}", error.code, None)
        for _ in range(row_count - done):
            yield unfinished


class RowKeys:
    """Gives each row of a batch an idempotency key that holds wherever the row stands. Equal rows are numbered."""

    def __init__(self, batch_key: str | None):
        self._batch_key = batch_key
        self._digest_counts: Counter[str] = Counter()

    def next_for(self, row: Any) -> str | None:
        """Return the key of the batch's next row, or None if the batch has none or the row is no arguments."""
        if not self._batch_key:
            return self._batch_key
        digest = digest_of_row(row)
        if digest is None:
            return None
        self._digest_counts[digest] += 1
        return f"{self._batch_key}:{digest}:{self._digest_counts[digest]}"


def digest_of_row(row: Any) -> str | None:
    """Return a digest of a row's arguments in any order, or None for anything but arguments with a JSON form."""
    with suppress(NoJsonForm):
        arguments = to_json(row)
        if isinstance(arguments, dict):
            canonical = dumps(sorted(arguments.items()))
            return hashlib.sha256(canonical.encode()).hexdigest()[:_DIGEST_DIGITS]
    return None
