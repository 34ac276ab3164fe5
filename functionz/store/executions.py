"""Stores executions, the records of what ran, and the files that they handed back.

Identifiers sort by start time, so "newest first" is descending order of identifier. One row may be a
block of several executions. Reading expands those, except in the functions that say that they give stored records.
"""

import datetime as dt
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from functionz.records.executions import Execution, File
from functionz.records.pages import Batch
from functionz.records.statuses import ExecutionStatus
from functionz.store import blocks
from functionz.store.batches import read_batch
from functionz.store.blocks import Block
from functionz.store.compiled_statements import CompiledStatement
from functionz.store.database import Connection, Database
from functionz.store.tables import executions, files
from functionz.values.ids import first_id
from functionz.values.json_form import Unparsed, dumps, to_json
from functionz.values.stored_json import excerpt_length, parsed, read_excerpt, read_lazily, read_whole

PAYLOADS = (
    "arguments",
    "result",
    "error",
    "traceback",
    "output",
    "notes",
    "files",
    "files_in",
    "sources",
    "headers",
)
"""The fields that hold users' data. They are blank in a record whose payloads are withheld or erased."""

_LARGE_PAYLOADS = ("arguments", "result", "output")
_BLANK_PAYLOADS: dict[str, Any] = dict.fromkeys(PAYLOADS) | {"output": ""}
_FIELDS = [field.name for field in fields(Execution)]
_field_values = attrgetter(*_FIELDS)
_COLUMNS = [*_FIELDS, "row_count"]
# The arguments stay as they were at the start.
_FIELDS_AT_END = [name for name in _FIELDS if name not in ("id", "arguments")]
# The fields that change when an execution succeeds.
_SUCCESS_FIELDS = [
    "status",
    "result",
    "output",
    "finished_at",
    "duration_ms",
    "expires_at",
    "notes",
    "unlisted_calls",
]

_SELECT = sa.select(*(executions.c[name] for name in _COLUMNS))
_SELECT_ONE = _SELECT.where(executions.c.id == sa.bindparam("key"))
# For subqueries on this same table.
_STORED_ID = executions.alias().c.id
_INSERT = executions.insert()
_FINISH = executions.update().where(
    executions.c.id == sa.bindparam("key"), executions.c.status == ExecutionStatus.STARTED
)
_COMPILED_INSERT = CompiledStatement(_INSERT)
_COMPILED_FINISH = CompiledStatement(_FINISH)
_COMPILED_DELETE_STARTED = CompiledStatement(
    executions.delete().where(
        executions.c.id == sa.bindparam("key"), executions.c.status == ExecutionStatus.STARTED
    )
)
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


# Writing


def add(connection: Connection, execution: Execution, **control: Any) -> None:
    """Store a new execution. `control` holds the columns that users never see, such as the owner."""
    connection.execute(_INSERT, _new_row(execution, control))


def insert_and_commit(database: Database, execution: Execution, **control: Any) -> None:
    """Store a new execution and commit it. This is the fast form of `add`, for the path of a call."""
    database.execute(_COMPILED_INSERT, _new_row(execution, control))


def finish(
    connection: Connection, execution: Execution, children: Sequence[Execution], contents: Mapping[str, bytes]
) -> bool:
    """Store the end of an execution, with its linked calls and the contents of its files.

    Return False, with nothing written, if the execution is no longer `started`.
    """
    updated = connection.execute(_FINISH, _finish_row(execution, _FIELDS_AT_END))
    if not updated.rowcount:
        return False
    if children:
        connection.execute(_INSERT, [_to_row(child, _FIELDS) for child in children])
    if execution.payloads == "kept":
        for name, content in contents.items():
            connection.execute(files.insert().values(execution_id=execution.id, name=name, content=content))
    return True


def finish_and_commit(database: Database, execution: Execution, children: Sequence[Execution]) -> None:
    """Store and commit the end of an execution that has succeeded without files. This is `finish`'s fast form."""
    row = _finish_row(execution, _SUCCESS_FIELDS)
    child_rows = [_new_row(child, {}) for child in children]
    # One statement can insert only rows that have the same columns, and `tuple` gives a row's column names.
    inserts = [(_COMPILED_INSERT, list(rows)) for _, rows in groupby(child_rows, key=tuple)]
    database.execute(_COMPILED_FINISH, row, *inserts)


def store_rows(
    database: Database,
    replaced_id: str | None,
    records: Sequence[Execution],
    owner: str,
    batch_key: str | None,
) -> bool:
    """Commit records for rows of a batch: one new one, or several in place of the started record `replaced_id`.

    Return False, with nothing written, if that record is no longer `started`.
    """
    rows = []
    for record in records:
        control: dict[str, Any] = {"owner": owner}
        if isinstance(record, Block):
            control["row_count"] = record.row_count
        if batch_key:
            # The column is unique, and its index also finds all the keys that begin alike.
            control["idempotency_key"] = batch_key + record.id
        rows.append(_new_row(record, control))
    if replaced_id is None:
        return database.execute(_COMPILED_INSERT, rows[0])
    inserts = [(_COMPILED_INSERT, [row]) for row in rows]
    return database.execute(_COMPILED_DELETE_STARTED, {"key": replaced_id}, *inserts)


def _to_row(execution: Execution, field_names: list[str]) -> dict[str, Any]:
    row = {name: getattr(execution, name) for name in field_names}
    return row | _stored_forms(execution)


def _new_row(execution: Execution, control: Mapping[str, Any]) -> dict[str, Any]:
    """Return the row to insert, without the columns that are NULL."""
    # For speed, most of those are left out from the start.
    row = {
        name: value
        for name, value in zip(_FIELDS, _field_values(execution), strict=True)
        if value is not None
    }
    for name, value in chain(_stored_forms(execution).items(), control.items()):
        if value is None:
            row.pop(name, None)
        else:
            row[name] = value
    return row


def _stored_forms(execution: Execution) -> dict[str, Any]:
    """Return the columns that do not hold their field as it is. The usual values are stored as NULL."""
    background = execution.background or None
    if execution.payloads != "kept":
        return {**_BLANK_PAYLOADS, "background": background}
    return {
        "background": background,
        "notes": execution.notes or None,
        "files": to_json(execution.files) if execution.files else None,
        "payloads": None,
    }


def _finish_row(execution: Execution, field_names: list[str]) -> dict[str, Any]:
    """Return the values for `_FINISH`, which also clears the encrypted inputs."""
    return {"key": execution.id, "inputs": None, **_to_row(execution, field_names)}


# Reading


def get(connection: Connection, execution_id: str) -> Execution:
    """Return an execution that is known to exist."""
    (execution,) = among(connection, [execution_id])
    return execution


def get_stored(connection: Connection, stored_id: str) -> Execution:
    """Return a stored record that is known to exist."""
    return _from_row(connection.execute(_SELECT_ONE, {"key": stored_id}).one())


def stored_id_of(connection: Connection, execution_id: str) -> str:
    """Return the identifier of the stored record that holds an execution: that of its block, or else its own."""
    stored_id: str | None = connection.scalar(_select_stored_id(execution_id))
    return stored_id or execution_id


def _select_stored_id(execution_id: str) -> sa.Select[Any]:
    could_hold_it = _STORED_ID.between(blocks.lowest_id_of_block(execution_id), execution_id)
    return sa.select(_STORED_ID).where(could_hold_it).order_by(_STORED_ID.desc()).limit(1)


def among(connection: Connection, execution_ids: Sequence[str]) -> list[Execution]:
    """Return those of the executions that exist, newest first."""
    return _read_among(connection, _SELECT, execution_ids)


def without_payloads(connection: Connection, execution_ids: Sequence[str]) -> list[Execution]:
    """Return those of the executions that exist, newest first, with their payloads left blank."""
    columns: list[sa.ColumnElement[Any]] = []
    for name in _COLUMNS:
        if name in _BLANK_PAYLOADS:
            columns.append(sa.literal(_BLANK_PAYLOADS[name], sa.Text).label(name))
        else:
            columns.append(executions.c[name])
    return _read_among(connection, sa.select(*columns), execution_ids)


def _read_among(
    connection: Connection, select: sa.Select[Any], execution_ids: Sequence[str]
) -> list[Execution]:
    wanted_ids = set(execution_ids)
    stored = [_from_row(row) for row in connection.execute(select.where(executions.c.id.in_(wanted_ids)))]
    found = {execution.id: execution for record in stored for execution in blocks.expand(record, wanted_ids)}
    for execution_id in wanted_ids - found.keys():
        holds_it = executions.c.id == _select_stored_id(execution_id).scalar_subquery()
        for row in connection.execute(select.where(holds_it)):
            for execution in blocks.expand(_from_row(row), [execution_id]):
                found[execution_id] = execution
    return [found[execution_id] for execution_id in sorted(found, reverse=True)]


def of_batch(connection: Connection, batch_key: str, after_id: str) -> list[Execution]:
    """Return the next few executions that were stored under a batch's key, oldest first."""
    key = executions.c.idempotency_key
    # An identifier is hexadecimal, so each sorts before "g".
    query = _SELECT.where(key > batch_key + after_id, key < batch_key + "g").order_by(key)
    found: list[Execution] = []
    for row in connection.execute(query.limit(_BATCH_PAGE)):
        found += reversed(blocks.expand(_from_row(row)))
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


def _from_row(row: Any) -> Execution:
    """Return the record for a row whose columns are in the order of the record's fields."""
    execution = Block(*row) if row.row_count else Execution(*row[:-1])
    execution.payloads = execution.payloads or "kept"
    execution.notes = execution.notes or []
    execution.background = bool(execution.background)
    execution.files = [File(**file) for file in row.files or ()]
    return execution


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


def undamaged_among(
    connection: Connection, execution_ids: Sequence[str], parsed_chars: int
) -> list[Execution]:
    """Return those of the stored records that can be decoded. A payload of over `parsed_chars` is left `Unparsed`."""
    select, _ = _select_as_text(None)
    query = select.where(executions.c.id.in_(execution_ids))
    try:
        return _read_from_text(connection, partial(read_lazily, parsed_chars=parsed_chars), query)
    except (ValueError, TypeError):
        if len(execution_ids) == 1:
            return []
        undamaged = []
        for execution_id in execution_ids:
            undamaged += undamaged_among(connection, [execution_id], parsed_chars)
        return undamaged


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
        name: sa.type_coerce(executions.c[name], sa.Text) for name in _LARGE_PAYLOADS
    }
    if excerpt:
        shortened = ("arguments", "result") if excerpt.whole_output else _LARGE_PAYLOADS
        for name in shortened:
            start = sa.func.substr(text_columns[name], 1, excerpt_length(excerpt.chars))
            text_columns[name] = sa.case((executions.c.row_count.is_(None), start), else_=text_columns[name])
    columns = [text_columns.get(name, executions.c[name]).label(name) for name in _COLUMNS]
    large_columns = [*text_columns.values(), executions.c.traceback, executions.c.sources]
    return sa.select(*columns), large_columns


def _read_from_text(
    connection: Connection, read_payload: _PayloadReader, query: sa.Select[Any]
) -> list[Execution]:
    """Run a query from `_select_as_text`, and turn the stored text of its payloads into values."""
    records = [_from_row(row) for row in connection.execute(query).all()]
    for record in records:
        read: _PayloadReader = read_whole if isinstance(record, Block) else read_payload
        record.arguments = read(record.arguments)
        record.result = read(record.result)
        output: Any = parsed(read_payload(record.output))
        record.output = output
    return records


# Erasing and pruning


def erase_from_block(connection: Connection, record: Block, execution_ids: Collection[str]) -> None:
    """Erase some of a block's executions. The others keep their payloads."""
    remaining = blocks.with_erased(record, execution_ids) if record.payloads == "kept" else None
    if remaining is None:
        erase(connection, record.id, record.function)
        return
    update = executions.update().where(executions.c.id == record.id)
    connection.execute(update.values(arguments=remaining.arguments, result=remaining.result))


def erase(connection: Connection, execution_id: str, function: str) -> None:
    """Replace a stored record with a tombstone under the name `function`.

    A repeat under its idempotency key is refused from then on, and runs nothing.
    """
    connection.execute(files.delete().where(files.c.execution_id == execution_id))
    tombstone = {
        **_BLANK_PAYLOADS,
        "on_behalf_of": None,
        "idempotency_digest": None,
        "payloads": "erased",
        "function": function,
    }
    connection.execute(executions.update().where(executions.c.id == execution_id).values(tombstone))


def ended_before(bound: str) -> sa.ColumnElement[bool]:
    """Return the condition that an execution's identifier sorts before `bound`, and that it has ended."""
    return (executions.c.id < bound) & executions.c.finished_at.is_not(None)


def sealed_before(bound: str, link_number: int | None = None) -> sa.ColumnElement[bool]:
    """Return the condition that an execution's identifier sorts before `bound`, and that it is sealed.

    With `link_number`, it must be sealed in an earlier link than that.
    """
    is_sealed = executions.c.seal < link_number if link_number else executions.c.seal.is_not(None)
    return (executions.c.id < bound) & is_sealed


def count(connection: Connection, condition: sa.ColumnElement[bool]) -> int:
    """Return how many executions meet a condition."""
    return int(
        connection.scalar(
            sa.select(sa.func.sum(sa.func.coalesce(executions.c.row_count, 1))).where(condition)
        )
        or 0
    )


def remove(connection: Connection, condition: sa.ColumnElement[bool], limit: int) -> Batch[Execution]:
    """Delete a batch of the oldest stored records that meet a condition, and return them."""

    def read(query: sa.Select[Any]) -> list[Execution]:
        return [_from_row(row) for row in connection.execute(query)]

    oldest_first = _SELECT.where(condition).order_by(executions.c.id)
    large_columns = [executions.c[name] for name in _LARGE_PAYLOADS]
    removed = read_batch(connection, oldest_first, large_columns, limit, read, executions.c.row_count)
    execution_ids = [execution.id for execution in removed.items]
    connection.execute(files.delete().where(files.c.execution_id.in_(execution_ids)))
    connection.execute(executions.delete().where(executions.c.id.in_(execution_ids)))
    return removed
