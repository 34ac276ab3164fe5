"""Lets calls write between the transactions of a long job on SQLite.

SQLite keeps no queue for its write lock: whoever waits sleeps, and tries again. So a job that begins each
transaction as soon as the last has ended would keep the lock to itself.
"""

import time

from functionz.store.database import Database

_WORK_SECONDS = 0.15
# SQLite sleeps for at most 0.1 seconds between two tries, so every writer that waits wakes within this.
_PAUSE_SECONDS = 0.11


class Pacer:
    """Pauses one job at intervals. On PostgreSQL, where calls do not wait for it, it does nothing."""

    def __init__(self, database: Database):
        self._is_needed = database.file is not None
        self._resumed_at = time.monotonic()

    def pause_if_due(self) -> None:
        """Pause if the job has worked for long enough. Call it between two transactions."""
        if self._is_needed and time.monotonic() - self._resumed_at >= _WORK_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._resumed_at = time.monotonic()
