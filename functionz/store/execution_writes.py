"""Stores the start and the end of executions, and the files that they handed back."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store.blocks import Block
from functionz.store.compiled_statements import CompiledStatement
from functionz.store.database import Connection, Database
from functionz.store.execution_rows import FIELDS, new_row, to_row
from functionz.store.tables import executions, files
from functionz.values.json_form import Unparsed

# The arguments stay as they were at the start.
_FIELDS_AT_END = [name for name in FIELDS if name not in ("id", "arguments")]

_INSERT = executions.insert()
_IS_STILL_STARTED = sa.and_(
    executions.c.id == sa.bindparam("key"),
    executions.c.status == sa.literal_column(f"'{ExecutionStatus.STARTED}'"),
)
_FINISH = executions.update().where(_IS_STILL_STARTED)
_COMPILED_INSERT = CompiledStatement(_INSERT)
_COMPILED_SUCCEED = CompiledStatement(_FINISH.values(expires_at=sa.null(), inputs=sa.null()))
_COMPILED_DELETE_STARTED = CompiledStatement(executions.delete().where(_IS_STILL_STARTED))


def add(connection: Connection, execution: Execution, **control: Any) -> None:
    """Store a new execution. `control` holds the columns that users never see, such as the owner."""
    connection.execute(_INSERT, new_row(execution, control))


def insert_and_commit(
    database: Database, execution: Execution, arguments_text: str | None = None, **control: Any
) -> None:
    """Store a new execution and commit it. This is the fast form of `add`, for the path of a call.

    `arguments_text` is the JSON text of its arguments, if the caller has that already.
    """
    row = new_row(execution, control)
    if arguments_text and "arguments" in row:
        row["arguments"] = Unparsed(arguments_text)
    database.execute(_COMPILED_INSERT, row)


def finish(
    connection: Connection, execution: Execution, children: Sequence[Execution], contents: Mapping[str, bytes]
) -> bool:
    """Store the end of an execution, with its linked calls and the contents of its files.

    Return False, with nothing written, if the execution is no longer `started`.
    """
    row = to_row(execution, _FIELDS_AT_END)
    updated = connection.execute(_FINISH, {**row, "key": execution.id, "inputs": None})
    if not updated.rowcount:
        return False
    if children:
        connection.execute(_INSERT, [to_row(child, FIELDS) for child in children])
    if execution.payloads == "kept":
        for name, content in contents.items():
            connection.execute(files.insert().values(execution_id=execution.id, name=name, content=content))
    return True


def finish_and_commit(database: Database, execution: Execution, children: Sequence[Execution]) -> None:
    """Store and commit the end of an execution that has succeeded without files. This is `finish`'s fast form."""
    # The other columns stay as they were at the start.
    row: dict[str, Any] = {
        "key": execution.id,
        "status": execution.status,
        "finished_at": execution.finished_at,
        "duration_ms": execution.duration_ms,
    }
    if execution.unlisted_calls is not None:
        row["unlisted_calls"] = execution.unlisted_calls
    if execution.payloads == "kept":
        row["result"] = execution.result
        if execution.output:
            row["output"] = execution.output
        if execution.notes:
            row["notes"] = execution.notes

    inserts = []
    if children:
        child_rows = [new_row(child, {}) for child in children]
        # One statement can insert only rows that have the same columns, and `tuple` gives a row's column names.
        inserts = [(_COMPILED_INSERT, list(rows)) for _, rows in groupby(child_rows, key=tuple)]
    database.execute(_COMPILED_SUCCEED, row, *inserts)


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
        rows.append(new_row(record, control))
    if replaced_id is None:
        return database.execute(_COMPILED_INSERT, rows[0])
    inserts = [(_COMPILED_INSERT, [row]) for row in rows]
    return database.execute(_COMPILED_DELETE_STARTED, {"key": replaced_id}, *inserts)
