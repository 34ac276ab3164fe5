"""Erases the payloads of executions, and deletes old executions."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from functionz.records.executions import Execution
from functionz.records.pages import Batch
from functionz.store import blocks
from functionz.store.batches import read_batch
from functionz.store.blocks import Block
from functionz.store.database import Connection
from functionz.store.execution_rows import BLANK_PAYLOADS, LARGE_PAYLOADS, SELECT, from_row
from functionz.store.tables import executions, files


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
        **BLANK_PAYLOADS,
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
        return [from_row(row) for row in connection.execute(query)]

    oldest_first = SELECT.where(condition).order_by(executions.c.id)
    large_columns = [executions.c[name] for name in LARGE_PAYLOADS]
    removed = read_batch(connection, oldest_first, large_columns, limit, read, executions.c.row_count)
    execution_ids = [execution.id for execution in removed.items]
    connection.execute(files.delete().where(files.c.execution_id.in_(execution_ids)))
    connection.execute(executions.delete().where(executions.c.id.in_(execution_ids)))
    return removed
