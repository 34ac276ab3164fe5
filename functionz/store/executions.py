"""The record of what ran."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from functionz.records.executions import Execution, File
from functionz.records.pages import Batch
from functionz.records.statuses import ExecutionStatus
from functionz.store.batches import read_batch
from functionz.store.compiled_statements import Direct
from functionz.store.database import Connection, Database
from functionz.store.tables import executions, files
from functionz.values.ids import first_id
from functionz.values.json_form import Json, Unparsed, to_json
from functionz.values.stored_json import excerpt_length, parsed, read_excerpt, read_lazily


@dataclass(frozen=True, slots=True)
class Excerpt:
    """How much of an execution's long payloads is read."""

    chars: int
    whole_output: bool


@dataclass(frozen=True, slots=True)
class Filter:
    equal: Mapping[str, object]
    since: dt.datetime | None = None
    until: dt.datetime | None = None
    label: str | None = None
    text: str | None = None
    """Folded."""
    excerpt: Excerpt | None = None

    def range(self, key: sa.ColumnElement[str], before: str | None) -> list[sa.ColumnElement[bool]]:
        """Identifiers sort by start time, so an index of them serves the time filters too."""
        ends = [end for end in (before, self.until and first_id(self.until)) if end]
        return [*([key >= first_id(self.since)] if self.since else []), *([key < min(ends)] if ends else [])]


_e = executions.c
_ALL = [item.name for item in fields(Execution)]
_OUTCOME = [
    "status",
    "result",
    "output",
    "finished_at",
    "duration_ms",
    "expires_at",
    "notes",
    "unlisted_calls",
]
PAYLOADS = ("arguments", "result", "error", "traceback", "output", "notes", "files", "files_in", "sources")
_LARGE = ("arguments", "result", "output")
_BLANK: dict[str, Any] = dict.fromkeys(PAYLOADS) | {"output": ""}
_SELECT = sa.select(*(_e[name] for name in _ALL))
_INSERT = executions.insert()
_FINISH = executions.update().where(_e.id == sa.bindparam("key"), _e.status == ExecutionStatus.STARTED)
_DIRECT_INSERT, _DIRECT_FINISH = Direct(_INSERT), Direct(_FINISH)


def _row(execution: Execution, names: list[str] = _ALL) -> dict[str, Any]:
    row = {name: getattr(execution, name) for name in names}
    if execution.payloads != "kept":
        return row | _BLANK
    return row | {
        "notes": execution.notes or None,
        "files": to_json(execution.files) or None,
        "payloads": None,
    }


def _new_row(execution: Execution, control: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (_row(execution) | dict(control)).items() if value is not None}


def _read(row: Any) -> Execution:
    """Its columns are in the order of the fields."""
    run = Execution(*row)
    run.status = ExecutionStatus(run.status)
    run.payloads, run.notes = run.payloads or "kept", run.notes or []
    run.files = [File(**item) for item in row.files or ()]
    return run


def add(connection: Connection, execution: Execution, **control: Any) -> None:
    """`control` holds the columns that users never see, such as the owner."""
    connection.execute(_INSERT, _new_row(execution, control))


def add_alone(database: Database, execution: Execution, **control: Any) -> None:
    database.execute(_DIRECT_INSERT, _new_row(execution, control))


def finish_alone(database: Database, execution: Execution, children: Sequence[Execution]) -> None:
    """For one that has succeeded."""
    row = {"key": execution.id, "inputs": None, **_row(execution, _OUTCOME)}
    alike = groupby((_new_row(child, {}) for child in children), tuple)
    database.execute(_DIRECT_FINISH, row, *((_DIRECT_INSERT, list(rows)) for _, rows in alike))


def finish(
    connection: Connection, execution: Execution, children: Sequence[Execution], contents: Mapping[str, bytes]
) -> bool:
    """False, with nothing written, if the execution is no longer `started`."""
    if not connection.execute(
        _FINISH, {"key": execution.id, "inputs": None, **_row(execution, _ALL[1:])}
    ).rowcount:
        return False
    if children:
        connection.execute(_INSERT, [_row(child) for child in children])
    for name, content in contents.items() if execution.payloads == "kept" else ():
        connection.execute(files.insert().values(execution_id=execution.id, name=name, content=content))
    return True


def get(connection: Connection, key: str) -> Execution:
    return _read(connection.execute(_SELECT.where(_e.id == key)).one())


def file_content(connection: Connection, key: str, name: str) -> bytes:
    query = sa.select(files.c.content).where(files.c.execution_id == key, files.c.name == name)
    return bytes(connection.execute(query).scalar_one())


def last_called(connection: Connection, function: str) -> dt.datetime | None:
    called = sa.select(_e.started_at).where(
        _e.function == function, _e.kind == "call", _e.status != ExecutionStatus.REFUSED
    )
    last: dt.datetime | None = connection.scalar(called.order_by(_e.id.desc()).limit(1))
    return last


def triggered_in(connection: Connection, chain_id: str) -> int:
    query = sa.select(sa.func.count(_e.id)).where(_e.chain_id == chain_id, _e.triggered_by.is_not(None))
    return connection.scalar(query) or 0


def page(connection: Connection, wanted: Filter, before: str | None, limit: int) -> Batch[Execution]:
    """Newest first, and as `listed` gives them. It takes no account of a label or a text."""
    equal = [_e[name] == value for name, value in wanted.equal.items()]
    return listed(connection, [*equal, *wanted.range(_e.id, before)], limit, wanted.excerpt)


def listed(
    connection: Connection, which: Sequence[sa.ColumnElement[bool]], limit: int, excerpt: Excerpt | None
) -> Batch[Execution]:
    """The newest that match, with long arguments and results left `Unparsed` until `with_payloads` reads them.

    With `excerpt`, only the start of long arguments, results and output is read, and nothing is left unparsed.
    """
    select, payloads = _select_as_text(excerpt)
    read_payload: Callable[[str | None], Json] = read_lazily
    if excerpt:
        read_payload = partial(read_excerpt, length=excerpt_length(excerpt.chars))
    query = select.where(*which).order_by(_e.id.desc())
    return read_batch(connection, query, payloads, limit, partial(_read_with, connection, read_payload))


@lru_cache(maxsize=16)
def _select_as_text(excerpt: Excerpt | None) -> tuple[sa.Select[Any], list[sa.ColumnElement[Any]]]:
    """A query that reads the large payloads as stored text, and the columns that make a row of it large."""
    stored: dict[str, sa.ColumnElement[Any]] = {name: sa.type_coerce(_e[name], sa.Text) for name in _LARGE}
    if excerpt:
        for name in ("arguments", "result") if excerpt.whole_output else _LARGE:
            stored[name] = sa.func.substr(stored[name], 1, excerpt_length(excerpt.chars))
    select = sa.select(*(stored.get(name, _e[name]).label(name) for name in _ALL))
    return select, [*stored.values(), _e.traceback, _e.sources]


def _read_with(
    connection: Connection, read_payload: Callable[[str | None], Json], query: sa.Select[Any]
) -> list[Execution]:
    """Run a query from `_select_as_text`, and turn the stored text of its payloads into values."""
    runs = [_read(row) for row in connection.execute(query).all()]
    for run in runs:
        run.arguments = read_payload(run.arguments)
        run.result = read_payload(run.result)
        run.output = parsed(read_payload(run.output))
    return runs


def is_unparsed(execution: Execution) -> bool:
    return isinstance(execution.arguments, Unparsed) or isinstance(execution.result, Unparsed)


def with_payloads(execution: Execution) -> Execution:
    """An execution from `listed`, with its arguments and its result as values."""
    if not is_unparsed(execution):
        return execution
    return replace(execution, arguments=parsed(execution.arguments), result=parsed(execution.result))


def _all(connection: Connection, query: sa.Select[Any]) -> list[Execution]:
    return list(map(_read, connection.execute(query.order_by(_e.id.desc())).all()))


def among(connection: Connection, keys: Sequence[str]) -> list[Execution]:
    """Those that exist, newest first."""
    return _all(connection, _SELECT.where(_e.id.in_(keys)))


def readable_among(connection: Connection, keys: Sequence[str], parsed_chars: int) -> list[Execution]:
    """As `among`, without any that have been damaged. A payload of over `parsed_chars` is left `Unparsed`."""
    query = _select_as_text(None)[0].where(_e.id.in_(keys))
    try:
        return _read_with(connection, partial(read_lazily, parsed_chars=parsed_chars), query)
    except (ValueError, TypeError):
        if len(keys) == 1:
            return []
        return [run for key in keys for run in readable_among(connection, [key], parsed_chars)]


def outlines(connection: Connection, keys: Sequence[str]) -> list[Execution]:
    """As `among`, but with the payloads left unread."""
    columns = (sa.literal(_BLANK[name], sa.Text).label(name) if name in _BLANK else _e[name] for name in _ALL)
    return _all(connection, sa.select(*columns).where(_e.id.in_(keys)))


def family(connection: Connection, root: str, limit: int) -> list[str]:
    """An execution with those that it called and triggered, and so on: the nearest `limit` of them."""
    triggered = sa.select(_e.id).where(_e.chain_id == root, _e.triggered_by.is_not(None))
    found = generation = [root, *connection.scalars(triggered.order_by(_e.id).limit(limit - 1))]
    while generation and len(found) < limit:
        called = sa.select(_e.id).where(_e.parent_id.in_(generation)).limit(limit - len(found))
        generation = list(connection.scalars(called.order_by(_e.parent_id, _e.id)))
        found = found + generation
    return found


def erase(connection: Connection, key: str, function: str) -> None:
    """Leave a tombstone. A repeat under its idempotency key is refused from now on, and runs nothing."""
    connection.execute(files.delete().where(files.c.execution_id == key))
    gone = {"on_behalf_of": None, "idempotency_digest": None, "payloads": "erased", "function": function}
    connection.execute(executions.update().where(_e.id == key).values(_BLANK | gone))


def ended_before(bound: str) -> sa.ColumnElement[bool]:
    return (_e.id < bound) & _e.finished_at.is_not(None)


def sealed_before(bound: str, link: int | None = None) -> sa.ColumnElement[bool]:
    return (_e.id < bound) & (_e.seal < link if link else _e.seal.is_not(None))


def count(connection: Connection, which: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(which)) or 0


def remove(connection: Connection, which: sa.ColumnElement[bool], limit: int) -> Batch[Execution]:
    """Delete a batch of the oldest of them, and give those."""
    query = _SELECT.where(which).order_by(_e.id)
    removed = read_batch(
        connection,
        query,
        [_e[name] for name in _LARGE],
        limit,
        lambda some: list(map(_read, connection.execute(some))),
    )
    keys = [run.id for run in removed.items]
    connection.execute(files.delete().where(files.c.execution_id.in_(keys)))
    connection.execute(executions.delete().where(_e.id.in_(keys)))
    return removed
