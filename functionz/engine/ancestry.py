"""Carries an execution's ancestry into what the host begins for it, other than by a nested call.

A function that adds a draft, or makes a request, could otherwise set itself off again without end.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from functionz.records.executions import Execution

_CAUSE: ContextVar[Execution | None] = ContextVar("cause", default=None)


@contextmanager
def caused_by(record: Execution) -> Iterator[None]:
    token = _CAUSE.set(record)
    try:
        yield
    finally:
        _CAUSE.reset(token)


def lineage() -> list[str] | None:
    cause = _CAUSE.get()
    return [*(cause.ancestry or ()), cause.function] if cause else None
