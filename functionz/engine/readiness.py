"""Whether this process can do its work: it has the library's key, and can write to the database."""

import math
import time

from functionz.catalog.keys import Keys
from functionz.errors import DiskFull, Unavailable
from functionz.store import owners
from functionz.store.database import Database

# Anyone may ask, so a trial write that has succeeded stands for this long.
_TRIAL_SECONDS = 1


class Readiness:
    def __init__(self, database: Database, keys: Keys):
        self._database = database
        self._keys = keys
        self._wrote_at = -math.inf

    def check(self) -> None:
        """Raise Unavailable if the process is not ready. Anyone may read the message, so it names no path."""
        if self._keys.fault():
            raise Unavailable("The library's key cannot be used. `functionz doctor` has the cause.")
        try:
            self._database.check_room()
            self._try_a_write()
        except DiskFull:
            raise Unavailable("The library's disk is full. `functionz doctor` has the remedy.") from None

    def _try_a_write(self) -> None:
        if time.monotonic() - self._wrote_at < _TRIAL_SECONDS:
            return
        with self._database.write() as connection:
            owners.write_and_take_back(connection)
        self._wrote_at = time.monotonic()
