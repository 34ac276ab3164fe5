"""Calls a function for each row of a batch, and yields the items in order.

The rows of a function that only computes run on all cores, a chunk at a time. Any other function's rows run one
after another, as ordinary calls, because their order may matter.
"""

import contextvars
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from functionz import limits
from functionz.access.callers import Caller
from functionz.definitions.arguments import EncodedArguments, encode_arguments, json_arguments
from functionz.engine import row_calls
from functionz.engine.block_calls import CheckedRow
from functionz.engine.engine import Engine
from functionz.engine.resumption import Resumption
from functionz.engine.runs import Checking, Run, RunOptions
from functionz.errors import FunctionzError, Interrupted, InvalidInput
from functionz.records.executions import MapItem
from functionz.store.database import Database
from functionz.values.calls import Call
from functionz.values.display import brief
from functionz.values.json_form import NoJsonForm, dumps, to_json

# A chunk is sized to take about this long. That is how much work a crash can lose, and how often progress shows.
_CHUNK_SECONDS = 0.1
# With two chunks for each thread, a thread need not wait for the rows' reader.
_CHUNKS_PER_THREAD = 2

_Row = EncodedArguments | MapItem
"""A row's arguments or, if it needs no run, its item."""


@dataclass(slots=True)
class _ChunkResult:
    """The items of a chunk's rows, as far as they got."""

    items: list[MapItem] = field(default_factory=list)
    stop: FunctionzError | None = None
    """The error that stops the whole batch after these items."""
    next_size: int = 1


class BatchRun:
    """One batch of one caller. Its rows are read only as they are needed, so its memory does not grow with them."""

    def __init__(
        self,
        database: Database,
        engine: Engine,
        caller: Caller,
        name: str,
        common: Mapping[str, Any] | None,
        idempotency_key: str | None,
    ):
        """The arguments `common` go to every call. Raises InvalidInput if they, or the key, cannot be used."""
        self._engine = engine
        self._caller = caller
        self._name = name
        self._common = json_arguments(common)
        self._idempotency_key = idempotency_key
        self._resumption = Resumption(database, caller, name, idempotency_key)
        self._abandoned = threading.Event()
        self._options = RunOptions(watcher=Checking(self._check_not_abandoned))

    def run(self, rows: Iterable[Any]) -> Iterator[MapItem]:
        """Return the items, which are computed as they are read. Raises now if the function may not be called."""
        remaining = iter(checked_rows(rows))
        run = self._engine.admit_batch(self._caller, self._name, self._options)
        first = list(islice(remaining, 1))
        all_rows = chain(first, remaining)
        if run.runnable.only_computes and not self._resumption.has_called_singly(first):
            return self._run_on_all_cores(all_rows)
        return row_calls.call_in_turn(all_rows, self._common, self._idempotency_key, self._call_singly)

    def _call_singly(self, arguments: Any, idempotency_key: str | None) -> MapItem:
        result = self._engine.run(self._caller, self._name, Call(arguments), self._options, idempotency_key)
        return MapItem(result.result, None, None, result.execution_id)

    def _check_not_abandoned(self) -> None:
        if self._abandoned.is_set():
            raise Interrupted("its batch was stopped")

    # On the reader's thread

    def _run_on_all_cores(self, rows: Iterator[Any]) -> Iterator[MapItem]:
        self._resumption.load()
        thread_count = _core_count()
        running: deque[Future[_ChunkResult]] = deque()
        size = 1
        reading_errors: list[Exception] = []
        rows = _until_error(rows, reading_errors)
        threads = ThreadPoolExecutor(thread_count, "functionz-batch")
        try:
            while True:
                while len(running) < _CHUNKS_PER_THREAD * thread_count:
                    chunk = self._read_chunk(rows, size)
                    if not chunk:
                        break
                    running.append(threads.submit(contextvars.copy_context().run, self._run_chunk, chunk))
                if not running:
                    break
                finished = running.popleft().result()
                yield from finished.items
                if finished.stop:
                    raise finished.stop
                size = finished.next_size
        finally:
            self._abandoned.set()
            threads.shutdown(cancel_futures=True)
        if reading_errors:
            raise reading_errors[0]

    def _read_chunk(self, rows: Iterator[Any], size: int) -> list[_Row]:
        """Read up to `size` rows, and fewer if they are large."""
        chunk: list[_Row] = []
        argument_bytes = 0
        for row in islice(rows, size):
            given = row_calls.with_common(row, self._common)
            try:
                arguments = encode_arguments(given)
            except InvalidInput:
                chunk.append(row_calls.call_row(given, None, self._call_singly))
                continue
            chunk.append(self._resumption.take(arguments.values) or arguments)
            argument_bytes += len(arguments.text)
            if argument_bytes > limits.BLOCK_BYTES:
                break
        return chunk

    # On the batch's threads

    def _run_chunk(self, chunk: list[_Row]) -> _ChunkResult:
        result = _ChunkResult()
        began = time.monotonic()
        try:
            # Each chunk is admitted anew, so a revoked token or a retired function stops the batch.
            run = self._engine.admit_batch(self._caller, self._name, self._options)
            split_count = self._run_rows(run, chunk, result.items.append)
        except FunctionzError as error:
            result.stop = error
            return result
        result.next_size = _next_size(len(chunk), time.monotonic() - began, split_count)
        return result

    def _run_rows(self, run: Run, chunk: list[_Row], add_item: Callable[[MapItem], None]) -> int:
        """Hand each row's item to `add_item`, in order. Return how many rows needed a record of their own."""
        rows = [self._check_row(run, row) for row in chunk]
        calls = self._engine.block_calls(run, self._resumption.batch_key)
        items = calls.run([row for row in rows if isinstance(row, CheckedRow)])
        try:
            for row in rows:
                add_item(next(items) if isinstance(row, CheckedRow) else row)
        finally:
            items.close()
            self._engine.run_pending(run.pending)
        return calls.split_count

    def _check_row(self, run: Run, row: _Row) -> CheckedRow | MapItem:
        """Return the row if it can run with others. Otherwise make an ordinary call, which records any refusal."""
        if isinstance(row, MapItem):
            return row
        # Another version may have become active since the batch began.
        if run.runnable.only_computes:
            try:
                checked = run.runnable.validator.check(row.values)
            except InvalidInput:
                pass
            else:
                if checked is row.values:
                    return CheckedRow(row, row)
                return CheckedRow(row, EncodedArguments(checked, dumps(checked)))
        return row_calls.call_row(row.values, None, self._call_singly)


def checked_rows(rows: Any) -> Iterable[Any]:
    """Return the rows as something to iterate over. A DataFrame gives its rows. Raises InvalidInput."""
    if hasattr(rows, "itertuples"):
        # In its JSON form, a missing value is None.
        try:
            rows = to_json(rows)
        except NoJsonForm as error:
            raise InvalidInput(f"The rows cannot be passed: {error}.") from None
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise InvalidInput(
            f'The rows must be a list of dictionaries, as in [{{"width": 2}}], not {brief(rows, 60)}.'
        )
    return rows


def _until_error(rows: Iterator[Any], errors: list[Exception]) -> Iterator[Any]:
    """Yield the rows. An exception ends them and is added to `errors`, so that the rows before it are finished."""
    try:
        yield from rows
    except Exception as error:
        errors.append(error)


def _next_size(size: int, seconds: float, split_count: int) -> int:
    """Return how many rows the next chunk should have, from how one of `size` rows went.

    The rows after one that is split off are written and sent again, so a chunk should hold few of those.
    """
    by_time = size * _CHUNK_SECONDS / max(seconds, 1e-6)
    by_splits = 2 * size / (split_count + 1)
    return max(1, int(min(by_time, by_splits, limits.BLOCK_ROWS)))


def _core_count() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
