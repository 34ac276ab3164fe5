"""Lets a reviewer tell search which requests a function serves."""

from functionz.access.callers import Caller
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.errors import NotFound
from functionz.store import phrasings
from functionz.store.database import Database
from functionz.values import inputs
from functionz.values.display import brief


def teach(database: Database, caller: Caller, name: str, text: str | None, forget: bool) -> list[str]:
    """Add or remove a phrasing, and give those that the function then has."""
    with database.change() as connection:
        name = look_up(connection, caller, Reference.parse(name)).name
        if text is not None or forget:
            text = inputs.words(text, "request")
            if not forget:
                phrasings.add(connection, name, text)
            elif not phrasings.remove(connection, name, text):
                raise NotFound(f"{name} was never taught {brief(text)}. See `functionz teach {name}`.")
            caller.record(connection, "untaught" if forget else "taught", name)
        return phrasings.of(connection, name)
