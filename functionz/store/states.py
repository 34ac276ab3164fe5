"""Stores what each function keeps in `functionz.state`, as one JSON object."""

import sqlalchemy as sa

from functionz.records.automation import State
from functionz.store.database import Connection, upsert
from functionz.store.tables import states
from functionz.values.ids import now
from functionz.values.json_form import Json


def get(connection: Connection, function: str) -> State:
    """Return a function's state. That of a function which has never kept any is empty."""
    row = connection.execute(states.select().where(states.c.name == function)).first()
    if row is None:
        return State(function, {})
    return State(function, row.content, row.changed_at, row.execution_id)


def functions_with_state(connection: Connection) -> list[str]:
    """Return the names of the functions that have kept state, in order."""
    return list(connection.scalars(sa.select(states.c.name).order_by(states.c.name)))


def put(connection: Connection, function: str, values: dict[str, Json], execution_id: str | None) -> None:
    """Replace a function's state. Hold `lock_function` from before it was read."""
    columns = {"content": values, "changed_at": now(), "execution_id": execution_id}
    insert = upsert(connection, states).values(name=function, **columns)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=columns))
