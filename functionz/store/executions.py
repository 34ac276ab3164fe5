"""Reads executions, the records of what ran, and the files that they handed back.

Identifiers sort by start time, so "newest first" is descending order of identifier. One row may be a
block of several executions. Reading expands those, except in the functions that say that they give stored records.
"""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import sqlalchemy as sa

from functionz.records.executions import Execution
from functionz.records.pages import Batch
from functionz.records.statuses import ExecutionStatus
from functionz.store import blocks
from functionz.store.batches import read_batch
from functionz.store.blocks import Block
from functionz.store.database import Connection
from functionz.store.execution_rows import BLANK_PAYLOADS, COLUMNS, LARGE_PAYLOADS, SELECT, from_row
from functionz.store.tables import executions, files
from functionz.values.ids import first_id
from functionz.values.json_form import Unparsed, dumps
from functionz.values.stored_json import excerpt_length, parsed, read_excerpt, read_lazily, read_whole

_SELECT_ONE = SELECT.where(executions.c.id == sa.bindparam("key"))
_SELECT_ONE_WITH_INPUTS = _SELECT_ONE.add_columns(executions.c.inputs)
# For subqueries on this same table.
_STORED_ID = executions.alias().c.id
# How many stored records of a batch are read at once.
_BATCH_PAGE = 100

_PayloadReader = Callable[[Any], Any]
"""Turns a payload's stored text into its value, or into `Unparsed`."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    """How much of an execution's long payloads is read."""

    chars: int
    whole_output: bool


@dataclass(frozen=True, slots=True)
class Filter:
    """Which executions to list, and how much of each to read."""

    equal: Mapping[str, object]
    """The values that columns must have, by column name."""
    since: dt.datetime | None = None
    until: dt.datetime | None = None
    label: str | None = None
    text: str | None = None
    """Text to search for, already folded."""
    excerpt: Excerpt | None = None

    def id_range(self, id_column: sa.ColumnElement[str], before: str | None) -> list[sa.ColumnElement[bool]]:
        """Return the time filters and the cursor as conditions on identifiers, so that their index serves both."""
        upper_bounds = []
        if before:
            upper_bounds.append(before)
        if self.until:
            upper_bounds.append(first_id(self.until))

        conditions = []
        if self.since:
            conditions.append(id_column >= first_id(self.since))
        if upper_bounds:
            conditions.append(id_column < min(upper_bounds))
        return conditions


# Reading


def get(connection: Connection, execution_id: str) -> Execution:
    """Return an execution that is known to exist."""
    (execution,) = among(connection, [execution_id])
    return execution


def get_stored(connection: Connection, stored_id: str) -> Execution:
    """Return a stored record that is known to exist."""
    return from_row(connection.execute(_SELECT_ONE, {"key": stored_id}).one())


def get_with_inputs(connection: Connection, execution_id: str) -> tuple[Execution, str]:
    """Return an unfinished execution that was queued, and its encrypted inputs."""
    *columns, inputs = connection.execute(_SELECT_ONE_WITH_INPUTS, {"key": execution_id}).one()
    return from_row(columns), inputs


def stored_id_of(connection: Connection, execution_id: str) -> str:
    """Return the identifier of the stored record that holds an execution: that of its block, or else its own."""
    stored_id: str | None = connection.scalar(_select_stored_id(execution_id))
    return stored_id or execution_id


def _select_stored_id(execution_id: str) -> sa.Select[Any]:
    could_hold_it = _STORED_ID.between(blocks.lowest_id_of_block(execution_id), execution_id)
    return sa.select(_STORED_ID).where(could_hold_it).order_by(_STORED_ID.desc()).limit(1)


def among(connection: Connection, execution_ids: Sequence[str]) -> list[Execution]:
    """Return those of the executions that exist, newest first."""
    return _read_among(connection, SELECT, execution_ids)


def without_payloads(connection: Connection, execution_ids: Sequence[str]) -> list[Execution]:
    """Return those of the executions that exist, newest first, with their payloads left blank."""
    columns: list[sa.ColumnElement[Any]] = []
    for name in COLUMNS:
        if name in BLANK_PAYLOADS:
            columns.append(sa.literal(BLANK_PAYLOADS[name], sa.Text).label(name))
        else:
            columns.append(executions.c[name])
    return _read_among(connection, sa.select(*columns), execution_ids)


def _read_among(
    connection: Connection, select: sa.Select[Any], execution_ids: Sequence[str]
) -> list[Execution]:
    wanted_ids = set(execution_ids)
    stored = [from_row(row) for row in connection.execute(select.where(executions.c.id.in_(wanted_ids)))]
    found = {execution.id: execution for record in stored for execution in blocks.expand(record, wanted_ids)}
    for execution_id in wanted_ids - found.keys():
        holds_it = executions.c.id == _select_stored_id(execution_id).scalar_subquery()
        for row in connection.execute(select.where(holds_it)):
            for execution in blocks.expand(from_row(row), [execution_id]):
                found[execution_id] = execution
    return [found[execution_id] for execution_id in sorted(found, reverse=True)]


def of_batch(connection: Connection, batch_key: str, after_id: str) -> list[Execution]:
    """Return the next few executions that were stored under a batch's key, oldest first."""
    key = executions.c.idempotency_key
    # An identifier is hexadecimal, so each sorts before "g".
    query = SELECT.where(key > batch_key + after_id, key < batch_key + "g").order_by(key)
    found: list[Execution] = []
    for row in connection.execute(query.limit(_BATCH_PAGE)):
        found += reversed(blocks.expand(from_row(row)))
    return found


def file_content(connection: Connection, execution_id: str, name: str) -> bytes:
    """Return the content of a file that an execution is known to have handed back."""
    query = sa.select(files.c.content).where(files.c.execution_id == execution_id, files.c.name == name)
    return bytes(connection.execute(query).scalar_one())


def last_called(connection: Connection, function: str) -> dt.datetime | None:
    """Return when the function's newest call on record began. A refused call does not count."""
    query = sa.select(executions.c.started_at).where(
        executions.c.function == function,
        executions.c.kind == "call",
        executions.c.status != ExecutionStatus.REFUSED,
    )
    started_at: dt.datetime | None = connection.scalar(query.order_by(executions.c.id.desc()).limit(1))
    return started_at


def last_scheduled(connection: Connection, function: str) -> Execution | None:
    """Return the newest run of a function's schedule that was not skipped, without its payloads."""
    return _last_not_skipped(connection, _select_scheduled(function))


def last_triggered(connection: Connection, function: str) -> Execution | None:
    """Do as `last_scheduled` does, for triggers of every kind."""
    return _last_not_skipped(connection, _select_triggered(function))


def _last_not_skipped(connection: Connection, ids: sa.Select[str]) -> Execution | None:
    query = ids.where(executions.c.status != ExecutionStatus.SKIPPED)
    execution_id = connection.scalar(query.order_by(executions.c.id.desc()).limit(1))
    if execution_id is None:
        return None
    return next(iter(without_payloads(connection, [execution_id])), None)


def count_scheduled_after(connection: Connection, function: str, execution_id: str) -> int:
    """Return how many records a function's schedule has made after the one with this identifier."""
    later = _select_scheduled(function).where(executions.c.id > execution_id)
    return connection.scalar(sa.select(sa.func.count()).select_from(later.subquery())) or 0


def _select_scheduled(function: str) -> sa.Select[str]:
    return _select_triggered(function).where(executions.c.trigger.startswith("cron "))


def _select_triggered(function: str) -> sa.Select[str]:
    return sa.select(executions.c.id).where(
        executions.c.function == function, executions.c.trigger.is_not(None)
    )


def _newest_retry_of(connection: Connection, execution_id: str) -> Execution | None:
    """Return the execution that tried this one again, without its payloads."""
    retry_ids = connection.scalars(sa.select(executions.c.id).where(executions.c.retry_of == execution_id))
    return next(iter(without_payloads(connection, list(retry_ids))), None)


def last_try_of(connection: Connection, record: Execution) -> Execution:
    """Follow an execution's retries to the last, and return that. Without any, return the execution itself."""
    while True:
        retry = _newest_retry_of(connection, record.id)
        if retry is None:
            return record
        record = retry


def count_triggered(connection: Connection, chain_id: str) -> int:
    """Return how many executions triggers have started in one chain of calls."""
    query = sa.select(sa.func.count(executions.c.id)).where(
        executions.c.chain_id == chain_id, executions.c.triggered_by.is_not(None)
    )
    return connection.scalar(query) or 0


def family(connection: Connection, root_id: str, limit: int) -> list[str]:
    """Return the identifiers of an execution and of all that it led to, by calls and triggers: the nearest `limit`."""
    triggered = (
        sa.select(executions.c.id)
        .where(executions.c.chain_id == root_id, executions.c.triggered_by.is_not(None))
        .order_by(executions.c.id)
        .limit(limit - 1)
    )
    generation = [root_id, *connection.scalars(triggered)]
    family_ids = list(generation)
    while generation and len(family_ids) < limit:
        called = (
            sa.select(executions.c.id)
            .where(executions.c.parent_id.in_(generation))
            .order_by(executions.c.parent_id, executions.c.id)
            .limit(limit - len(family_ids))
        )
        generation = list(connection.scalars(called))
        family_ids.extend(generation)
    return family_ids


# Listing, which leaves long payloads unparsed


def page(connection: Connection, wanted: Filter, before: str | None, limit: int) -> Batch[Execution]:
    """Return a page of executions as `newest_matching` does. The filter's label and text are ignored."""
    conditions = wanted.id_range(executions.c.id, before)
    for name, value in wanted.equal.items():
        if name == "id":
            conditions.append(executions.c.id == _select_stored_id(str(value)).scalar_subquery())
        else:
            conditions.append(executions.c[name] == value)
    return newest_matching(connection, conditions, wanted, before, limit)


def newest_matching(
    connection: Connection,
    conditions: Sequence[sa.ColumnElement[bool]],
    wanted: Filter,
    before: str | None,
    limit: int,
) -> Batch[Execution]:
    """Return the newest executions before the cursor whose stored records match: `limit`, or up to a block more.

    Long arguments and results stay `Unparsed` until `with_payloads`. With the filter's excerpt, only the start
    of long arguments, results and output is read, and nothing is left unparsed.
    """
    select, large_columns = _select_as_text(wanted.excerpt)
    read_payload: _PayloadReader = read_lazily
    if wanted.excerpt:
        read_payload = partial(read_excerpt, length=excerpt_length(wanted.excerpt.chars))
    query = select.where(*conditions).order_by(executions.c.id.desc())
    read = partial(_read_from_text, connection, read_payload)
    stored = read_batch(connection, query, large_columns, limit, read, executions.c.row_count)

    only_ids = [str(wanted.equal["id"])] if "id" in wanted.equal else None
    found = []
    for record in stored.items:
        for execution in blocks.expand(record, only_ids):
            if wanted.excerpt and isinstance(record, Block):
                _shorten_payloads(execution, excerpt_length(wanted.excerpt.chars))
            if not before or execution.id < before:
                found.append(execution)
    return Batch(found, stored.more and only_ids is None, stored.size)


def _shorten_payloads(execution: Execution, length: int) -> None:
    execution.arguments = read_excerpt(dumps(execution.arguments)[:length], length)
    execution.result = read_excerpt(dumps(execution.result)[:length], length)


def is_unparsed(execution: Execution) -> bool:
    """Return whether the execution's arguments or result are still stored text."""
    return isinstance(execution.arguments, Unparsed) or isinstance(execution.result, Unparsed)


def with_payloads(execution: Execution) -> Execution:
    """Return a listed execution with its arguments and its result as values."""
    if not is_unparsed(execution):
        return execution
    return replace(execution, arguments=parsed(execution.arguments), result=parsed(execution.result))


@lru_cache(maxsize=16)
def _select_as_text(excerpt: Excerpt | None) -> tuple[sa.Select[Any], list[sa.ColumnElement[Any]]]:
    """Return a query that reads the large payloads as stored text, and the columns that make its rows large."""
    text_columns: dict[str, sa.ColumnElement[Any]] = {
        name: sa.type_coerce(executions.c[name], sa.Text) for name in LARGE_PAYLOADS
    }
    if excerpt:
        shortened = ("arguments", "result") if excerpt.whole_output else LARGE_PAYLOADS
        for name in shortened:
            start = sa.func.substr(text_columns[name], 1, excerpt_length(excerpt.chars))
            text_columns[name] = sa.case((executions.c.row_count.is_(None), start), else_=text_columns[name])
    columns = [text_columns.get(name, executions.c[name]).label(name) for name in COLUMNS]
    large_columns = [*text_columns.values(), executions.c.traceback, executions.c.sources]
    return sa.select(*columns), large_columns


def _read_from_text(
    connection: Connection, read_payload: _PayloadReader, query: sa.Select[Any]
) -> list[Execution]:
    """Run a query from `_select_as_text`, and turn the stored text of its payloads into values."""
    records = [from_row(row) for row in connection.execute(query).all()]
    for record in records:
        read: _PayloadReader = read_whole if isinstance(record, Block) else read_payload
        record.arguments = read(record.arguments)
        record.result = read(record.result)
        output: Any = parsed(read_payload(record.output))
        record.output = output
    return records
