"""Lists how functions are connected: by calls and by triggers."""

from functionz.access.callers import Caller
from functionz.definitions.names import is_pattern
from functionz.records.functions import Edge
from functionz.store import versions
from functionz.store.database import Database


def graph(database: Database, caller: Caller) -> list[Edge]:
    """Return the calls and triggers among the visible functions that are active or have a draft.

    A pattern in `after_failure` gives no edge, because `*` would connect every function.
    """
    with database.snapshot() as connection:
        edges = [Edge(*row) for row in sorted(versions.edges(connection))]
    named = [edge for edge in edges if not is_pattern(edge.source)]
    return [edge for edge in named if caller.sees(edge.source) and caller.sees(edge.target)]
