"""Tells running calls that they have been cancelled, with one query for all of them."""

import math
import threading
import time
from contextlib import suppress

from functionz.errors import Cancelled, Unavailable
from functionz.store import unfinished
from functionz.store.database import Database

_FRESH_SECONDS = 0.1


class Cancellations:
    """The running executions that someone has asked to stop, as they were a moment ago."""

    def __init__(self, database: Database):
        self._database = database
        self._lock = threading.Lock()
        self._read_at = -math.inf
        self._cancelled_by: dict[str, str] = {}

    def check(self, execution_id: str) -> None:
        """Raise Cancelled if someone has cancelled the execution."""
        is_stale = time.monotonic() - self._read_at > _FRESH_SECONDS
        # While one thread reads, the others use the last answer, so that a slow database holds up only that one.
        if is_stale and self._lock.acquire(blocking=False):
            try:
                self._read()
            finally:
                self._lock.release()
        who = self._cancelled_by.get(execution_id)
        if who:
            raise Cancelled(f"{who} cancelled it")

    def _read(self) -> None:
        # A database that is briefly away is no reason to stop a function.
        with suppress(Unavailable), self._database.connect() as connection:
            self._cancelled_by = unfinished.cancelled_while_running(connection)
        self._read_at = time.monotonic()
