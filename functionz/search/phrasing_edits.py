"""Lets a reviewer tell search which requests a function serves."""

from functionz.access.callers import Caller
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.errors import NotFound
from functionz.store import phrasings
from functionz.store.database import Connection, Database
from functionz.values import inputs
from functionz.values.display import brief


def teach(database: Database, caller: Caller, name: str, text: str | None, forget: bool) -> list[str]:
    """Add a phrasing to a function, or with `forget` remove it, and return those that it then has.

    With neither `text` nor `forget`, nothing is changed.
    """
    with database.change() as connection:
        name = look_up(connection, caller, Reference.parse(name)).name
        if forget:
            _remove_phrasing(connection, caller, name, inputs.words(text, "request"))
        elif text is not None:
            phrasings.add(connection, name, inputs.words(text, "request"))
            caller.record(connection, "taught", name)
        return phrasings.of(connection, name)


def _remove_phrasing(connection: Connection, caller: Caller, name: str, text: str) -> None:
    was_removed = phrasings.remove(connection, name, text)
    if not was_removed:
        raise NotFound(f"{name} was never taught {brief(text)}. See `functionz teach {name}`.")
    caller.record(connection, "untaught", name)
