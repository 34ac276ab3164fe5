"""Decides whether one more run of a function may start, across all processes.

A function with a limit on concurrency has that many *slots*, and each of its `started` records takes one. The
count is made under the function's lock, in the transaction that starts the run. A slot so needs no releasing:
it is free once its record has ended, whether by a finish or by recovery after a crash.
"""

from functionz.store import automation, queued_executions
from functionz.store.database import Connection, lock_function
from functionz.store.queued_executions import Queued


def free_slots(connection: Connection, function: str, concurrency: int) -> int:
    """Return how many more runs may start. Within `Database.write`, the answer holds until the commit."""
    lock_function(connection, function)
    return concurrency - queued_executions.count_running(connection, function)


def has_slot(connection: Connection, queued: Queued) -> bool:
    """Return whether a queued execution may start, if it need not wait for the ones before it."""
    if queued.concurrency is None:
        return True
    return free_slots(connection, queued.function, queued.concurrency) > 0


def is_next(connection: Connection, queued: Queued) -> bool:
    """Return whether a server may start a queued execution: it is not paused, and its turn for a slot has come."""
    if queued.trigger is None and queued.concurrency is None:
        return True
    is_paused = automation.pause_of(connection, queued.function) is not None
    if is_paused and queued.trigger:
        return False
    if queued.concurrency is None:
        return True
    free = free_slots(connection, queued.function, queued.concurrency)
    return free > 0 and queued_executions.count_ahead(connection, queued, is_paused, free) < free
