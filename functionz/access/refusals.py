"""Puts into the audit log what a caller was refused."""

from collections.abc import Mapping

from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.errors import Forbidden, InvalidInput
from functionz.store.database import Database
from functionz.values.ids import is_id

# Set on an error that has been logged, because one operation may be refused within another.
_LOGGED = "_is_logged"


def log_refusal(
    database: Database, caller: Caller, operation: str, arguments: Mapping[str, object], error: Forbidden
) -> None:
    """Log a refusal once. A refused call is not logged here, because it has an execution record of its own."""
    if error.execution_id is not None or hasattr(error, _LOGGED):
        return
    setattr(error, _LOGGED, True)
    with database.write() as connection:
        caller.record(connection, "refused", _subject(arguments), operation=operation, reason=str(error))


def _subject(arguments: Mapping[str, object]) -> str:
    """Return the identifier or the function that an operation was about. Its other arguments may be private."""
    if is_id(arguments.get("id")):
        return str(arguments["id"])
    try:
        return str(Reference.parse(arguments.get("name"), arguments.get("version")))
    except InvalidInput:
        return "library"
