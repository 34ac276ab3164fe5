"""Runs several rows of a batch in one worker, with one write before them and one after.

A row is *plain* if it returns a result and leaves nothing else: no error, output, file or call. Plain rows are
stored together as a block. Any other row is split off into a record of its own, and ends as every call does.
"""

import datetime as dt
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from functionz import telemetry
from functionz.access import visibility
from functionz.definitions.arguments import EncodedArguments
from functionz.engine.executor import Executor, NeedsHost
from functionz.engine.host_services import CallNested
from functionz.engine.ledger import telemetry_fields
from functionz.engine.row_calls import failed_item
from functionz.engine.runs import Run
from functionz.errors import Cancelled, FunctionzError, Interrupted, Unavailable
from functionz.jobs import execution_states
from functionz.records.executions import Execution, MapItem
from functionz.sandbox.answers import Outcome
from functionz.store import blocks, processes
from functionz.store.database import Database
from functionz.values.calls import Call
from functionz.values.ids import now
from functionz.values.json_form import Json


@dataclass(slots=True)
class CheckedRow:
    """The arguments of one row, which fit the function."""

    given: EncodedArguments
    """As they go on record."""
    checked: EncodedArguments
    """As the function gets them."""


class BlockCalls:
    """The calls for some rows of a batch, from their stored start to their stored end."""

    def __init__(
        self, database: Database, executor: Executor, call_nested: CallNested, run: Run, batch_key: str | None
    ):
        """`run` has been admitted without arguments. Every row's record is a copy of its record."""
        self._database = database
        self._executor = executor
        self._call_nested = call_nested
        self._run = run
        self._batch_key = batch_key
        self._attending = ExitStack()
        # The rows that have not ended, and their identifiers.
        self._rows: Sequence[CheckedRow] = ()
        self._ids: list[str] = []
        self.split_count = 0
        """How many rows have needed a record of their own."""

    def run(self, rows: Sequence[CheckedRow]) -> Generator[MapItem, None, None]:
        """Store the rows as started, run them in order, and yield each one's item once its end is stored."""
        self._rows = rows
        self._ids = blocks.consecutive_ids(blocks.new_first_id(now()), len(rows))
        with self._attending:
            self._store(None, [self._started(0, len(rows))])
            try:
                while self._rows:
                    yield from self._run_while_plain()
            except FunctionzError as error:
                self._end_unfinished(error)
                raise

    def _run_while_plain(self) -> Iterator[MapItem]:
        """Run the rows up to and including the first that is not plain."""
        run = replace(self._run, record=self._record_at(0))
        results: list[Json] = []
        try:
            outcome = self._executor.run_rows(run, [row.checked for row in self._rows], results)
        except FunctionzError:
            yield from self._end_plain_rows(run.record, results)
            raise
        if isinstance(outcome.error, Cancelled | Interrupted):
            yield from self._end_plain_rows(run.record, results)
            stopped = type(outcome.error)(f"{run.runnable.node.label} failed: {outcome.error}")
            for execution_id in self._end_unfinished(stopped):
                yield replace(failed_item(stopped), execution_id=execution_id)
        elif _is_plain(outcome):
            results.append(outcome.result)
            yield from self._end_plain_rows(run.record, results)
        else:
            yield from self._split(run, results, outcome)

    def _split(self, run: Run, results: list[Json], outcome: Outcome) -> Iterator[MapItem]:
        """End the plain rows, and then the one after them, whose outcome is given, in a record of its own."""
        self.split_count += 1
        position = len(results)
        row = self._rows[position]
        single = self._started(position, position + 1)
        single.started_at -= dt.timedelta(seconds=run.clock.seconds_used)
        if len(self._rows) > 1:
            yield from self._end_plain_rows(run.record, results, single)
        self._drop(1)
        yield self._finish_single(replace(self._run, record=single, call=Call(row.given.values)), outcome)

    def _finish_single(self, run: Run, outcome: Outcome) -> MapItem:
        try:
            if isinstance(outcome.error, NeedsHost):
                # Nothing has left the worker so far, so the row can begin again as an ordinary call.
                self._executor.execute(run, self._call_nested)
            else:
                self._executor.finish(run, outcome)
        except FunctionzError as error:
            visibility.hide_in_error(run.caller, error, run.record)
            return failed_item(error)
        finally:
            if not isinstance(outcome.error, NeedsHost):
                _report_ended(run.record)
        return MapItem(run.record.result, None, None, run.record.id)

    def _end_unfinished(self, error: FunctionzError) -> list[str]:
        """End the rows that are left with the error that has stopped them, and return their identifiers."""
        if not self._rows:
            return []
        stopped = self._started(0, len(self._rows))
        own_execution_id = error.execution_id
        execution_states.mark_refused(stopped, error)
        error.execution_id = own_execution_id or stopped.id
        stopped_ids = self._drop(len(self._rows))
        # Recovery ends what cannot be written now.
        with suppress(Unavailable):
            self._store(stopped.id, [stopped])
        _report_ended(stopped)
        return stopped_ids

    def _end_plain_rows(
        self, stored: Execution, results: list[Json], single: Execution | None = None
    ) -> list[MapItem]:
        """Replace the stored record with the first rows, ended, and the rest, still started. Return the items.

        `single` is the record of the row after the ended ones, if that is split off from the rest.
        """
        ended = None
        if results:
            ended = _record_of(stored, self._rows[: len(results)], results)
            execution_states.mark_succeeded(ended)
            ended.duration_ms = (ended.duration_ms or 0) / len(results)
        rest_start = len(results) + 1 if single else len(results)
        self._store(stored.id, [ended, single, self._rest_after(rest_start)])
        if ended:
            _report_ended(ended)
        ended_ids = self._drop(len(results))
        return [
            MapItem(result, None, None, execution_id)
            for result, execution_id in zip(results, ended_ids, strict=True)
        ]

    def _store(self, replaced_id: str | None, records: list[Execution | None]) -> None:
        present = [record for record in records if record]
        for record in present:
            self._attending.enter_context(processes.Attending(record.id))
        execution_states.store_rows(self._database, replaced_id, present, self._batch_key)

    def _drop(self, count: int) -> list[str]:
        """Forget the first rows, and return their identifiers."""
        dropped_ids = self._ids[:count]
        self._ids = self._ids[count:]
        self._rows = self._rows[count:]
        return dropped_ids

    def _rest_after(self, count: int) -> Execution | None:
        """Return the started record of the rows after the first `count`, if there are any."""
        if count == len(self._rows):
            return None
        return self._started(count, len(self._rows))

    def _started(self, start: int, stop: int) -> Execution:
        record = _record_of(self._record_at(start), self._rows[start:stop])
        timeout = self._run.runnable.node.definition.timeout
        record.expires_at = execution_states.deadline_after(timeout * (stop - start))
        return record

    def _record_at(self, position: int) -> Execution:
        return replace(self._run.record, id=self._ids[position], started_at=now())


def _record_of(first: Execution, rows: Sequence[CheckedRow], results: list[Json] | None = None) -> Execution:
    """Return the record to store for rows whose executions are like `first`. A single one is stored as usual."""
    if len(rows) > 1:
        return blocks.build(first, [row.given.text for row in rows], results)
    result = results[0] if results else None
    return replace(first, arguments=rows[0].given.values, result=result)


def _is_plain(outcome: Outcome) -> bool:
    return not (outcome.error or outcome.output or outcome.files or outcome.linked)


def _report_ended(record: Execution) -> None:
    """Count each of a stored record's executions in the metrics and the log."""
    if not telemetry.is_observed():
        return
    seconds = (record.duration_ms or 0) / 1000
    fields = telemetry_fields(record)
    for execution_id in blocks.consecutive_ids(record.id, blocks.size_of(record)):
        telemetry.ended("execution", seconds, fields | {"id": execution_id})
