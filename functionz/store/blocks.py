"""Blocks: consecutive executions of a batch that differ only in arguments and result, stored as one table row.

A block has the identifier of its first execution, and the others count up from that. So no other record sorts
between them, and a list that is ordered by identifier needs only to expand each block where it stands.
"""

import copy
import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any

from functionz.records.executions import Execution
from functionz.values.ids import new_id
from functionz.values.json_form import Json, Unparsed

# The last digits of an identifier number the rows that were started together.
_NUMBER_DIGITS = 3
_SHARED_FIELDS = [field.name for field in fields(Execution)]


@dataclass(slots=True)
class Block(Execution):
    """Several executions. `arguments` is a list with an item for each, and so is `result` once they have succeeded.

    The arguments of an erased execution are None. `duration_ms` is the mean.
    """

    row_count: int = 0


def new_first_id(moment: dt.datetime) -> str:
    """Return the identifier for the first of some rows that start together."""
    return lowest_id_of_block(new_id(moment))


def lowest_id_of_block(execution_id: str) -> str:
    """Return the lowest identifier that a block can have if it holds this execution."""
    return execution_id[:-_NUMBER_DIGITS] + "0" * _NUMBER_DIGITS


def consecutive_ids(first_id: str, count: int) -> list[str]:
    """Return `count` identifiers, of which the first is given."""
    prefix = first_id[:-_NUMBER_DIGITS]
    first_number = int(first_id[-_NUMBER_DIGITS:], 16)
    return [f"{prefix}{number:03x}" for number in range(first_number, first_number + count)]


def size_of(record: Execution) -> int:
    """Return how many executions a stored record stands for."""
    return record.row_count if isinstance(record, Block) else 1


def build(first: Execution, arguments_texts: Sequence[str], results: Sequence[Json] | None) -> Block:
    """Return the block to store for executions that are like `first`, from their arguments as JSON text."""
    shared = {name: getattr(first, name) for name in _SHARED_FIELDS}
    shared["arguments"] = Unparsed("[" + ",".join(arguments_texts) + "]")
    shared["result"] = results
    return Block(**shared, row_count=len(arguments_texts))


def expand(record: Execution, only_ids: Collection[str] | None = None) -> list[Execution]:
    """Return the executions that a stored record stands for, newest first. A block's payloads must be parsed."""
    if not isinstance(record, Block):
        is_wanted = only_ids is None or record.id in only_ids
        return [record] if is_wanted else []
    shared = {name: getattr(record, name) for name in _SHARED_FIELDS}
    expanded = []
    for position, execution_id in enumerate(consecutive_ids(record.id, record.row_count)):
        if only_ids is None or execution_id in only_ids:
            expanded.append(_execution_at(record, position, Execution(**shared), execution_id))
    return expanded[::-1]


def _execution_at(record: Block, position: int, execution: Execution, execution_id: str) -> Execution:
    """Fill in what one execution does not share with the others of its block."""
    execution.id = execution_id
    execution.arguments = _item_at(record.arguments, position)
    execution.result = _item_at(record.result, position)
    execution.files = []
    execution.notes = []
    if record.arguments is not None and execution.arguments is None:
        execution.payloads = "erased"
        execution.on_behalf_of = None
    return execution


def _item_at(items: Json, position: int) -> Json:
    """Return a list's item. A block that was damaged may hold anything, and `verify` reports that."""
    if isinstance(items, list) and position < len(items):
        item: Json = items[position]
        return item
    return None


def with_erased(record: Block, execution_ids: Collection[str]) -> Block | None:
    """Return the block without the payloads of some executions, or None if no payload is left."""
    erased: Any = copy.deepcopy(record)
    for position, execution_id in enumerate(consecutive_ids(record.id, record.row_count)):
        if execution_id in execution_ids:
            erased.arguments[position] = None
            if erased.result:
                erased.result[position] = None
    has_payloads = any(arguments is not None for arguments in erased.arguments)
    return erased if has_payloads else None
