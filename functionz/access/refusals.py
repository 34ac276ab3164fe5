"""Puts on record what a caller was refused. A refused call has a record of its own already."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.errors import Forbidden, InvalidInput
from functionz.store.database import Database
from functionz.values.ids import is_id

T = TypeVar("T", bound=type)


def _subject(arguments: dict[str, Any]) -> str:
    """Only a name or an identifier: the rest may be anyone's data."""
    if is_id(arguments.get("id")):
        return str(arguments["id"])
    try:
        return str(Reference.parse(arguments.get("name"), arguments.get("version")))
    except InvalidInput:
        return "library"


def record(database: Database, caller: Caller, operation: str, subject: str, reason: str) -> None:
    with database.write() as connection:
        caller.record(connection, "refused", subject, operation=operation, reason=reason)


def recording_refusals(cls: T) -> T:
    """Have every public method tell `_refused` of a Forbidden, so that no new method can forget to."""

    def wrap(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def recording(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return method(self, *args, **kwargs)
            except Forbidden as error:
                if error.execution_id is None and not hasattr(error, "recorded"):
                    vars(error)["recorded"] = True
                    arguments = inspect.signature(method).bind(self, *args, **kwargs).arguments
                    self._refused(method.__name__, _subject(arguments), str(error))
                raise

        return recording

    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, wrap(method))
    return cls
