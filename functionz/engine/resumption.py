"""Finds the rows that an earlier batch with the same idempotency key has finished, so that they are not run again."""

from collections import defaultdict, deque
from typing import Any

from functionz.access.callers import Caller
from functionz.access.visibility import shown_execution
from functionz.engine.row_calls import RowKeys, digest_of_row, fails_alone
from functionz.errors import FunctionzError
from functionz.jobs.idempotency import IdempotencyKey
from functionz.records.executions import Execution, MapItem
from functionz.records.statuses import ExecutionStatus
from functionz.store import executions, unfinished
from functionz.store.database import Database
from functionz.values.json_form import Json


class Resumption:
    """The finished rows of a batch whose function only computes. Without a key there are none."""

    def __init__(self, database: Database, caller: Caller, name: str, idempotency_key: str | None):
        """Raises InvalidInput for a key that cannot be one."""
        self._database = database
        self._caller = caller
        self._idempotency_key = idempotency_key
        self._items_by_digest: defaultdict[str | None, deque[MapItem]] = defaultdict(deque)
        self.batch_key: str | None = None
        """What the batch's records are stored under."""
        if idempotency_key is not None:
            self.batch_key = IdempotencyKey.of(caller, idempotency_key, ["batch", str(name)], older="").digest

    def has_called_singly(self, first_rows: list[Any]) -> bool:
        """Return whether a first row was called under a key of its own, so that the batch must go on in that way."""
        for row in first_rows:
            row_key = RowKeys(self._idempotency_key).next_for(row)
            if row_key:
                scoped = IdempotencyKey.of(self._caller, row_key, None, older="")
                with self._database.connect() as connection:
                    return unfinished.by_key(connection, "execution", scoped.key) is not None
        return False

    def load(self) -> None:
        """Read what has been finished under the batch's key."""
        after = ""
        while self.batch_key:
            with self._database.connect() as connection:
                oldest_first = executions.of_batch(connection, self.batch_key, after)
            if not oldest_first:
                return
            for record in oldest_first:
                if _is_finished(record):
                    self._items_by_digest[digest_of_row(record.arguments)].append(self._item_of(record))
            after = oldest_first[-1].id

    def _item_of(self, record: Execution) -> MapItem:
        shown = shown_execution(self._caller, record)
        return MapItem(shown.result, shown.error, shown.error_code, shown.id)

    def take(self, arguments: dict[str, Json]) -> MapItem | None:
        """Return the item of a finished row with these arguments, if one is left. Each serves one row."""
        if not self._items_by_digest:
            return None
        digest = digest_of_row(arguments)
        items = self._items_by_digest.get(digest)
        if not items:
            return None
        if len(items) == 1:
            del self._items_by_digest[digest]
        return items.popleft()


def _is_finished(record: Execution) -> bool:
    """Whether a row has its answer. One that was stopped from outside has not, and loses nothing by running again."""
    if record.payloads != "kept":
        return False
    if record.status in (ExecutionStatus.FAILED, ExecutionStatus.TIMED_OUT):
        error_class = FunctionzError.for_code(record.error_code or "")
        return fails_alone(error_class) and not error_class.retryable
    return record.status == ExecutionStatus.SUCCEEDED
