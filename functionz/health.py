"""The state of this installation, as `functionz doctor` reports it."""

import math
import platform
import sys
import time

from functionz.access.keys import Keys
from functionz.errors import DiskFull, Unavailable
from functionz.records.admin import Diagnosis
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Sandbox
from functionz.sandbox.probe import probe
from functionz.settings import Settings
from functionz.store import processes
from functionz.store.database import Database


def diagnose(sandbox: Sandbox, settings: Settings, database: Database, notes: list[str]) -> Diagnosis:
    try:
        database.check_room()
    except DiskFull as error:
        notes = [str(error), *notes]
    try:
        denied, problem = probe(sandbox)
    except OSError as error:
        denied = {}
        problem = f"the check needs room in the temporary folder (TMPDIR): {error.strerror}"
    with database.connect() as connection:
        alive = sum(processes.servers(connection).values())
    return Diagnosis(
        confined=problem is None and all(denied.values()),
        confinement=confinement().label,
        problem=problem,
        denied=denied,
        drafts_allowed=confinement().problem is None or settings.allow_unconfined,
        home=str(settings.home),
        database=database.label,
        background_processes=alive,
        model=settings.model,
        embedding_model=settings.embedding_model,
        python=f"{platform.python_version()} ({sys.executable})",
        notes=notes,
    )


# Whether this process can do its work: it has the library's key, and can write to the database.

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
            processes.write_and_take_back(connection)
        self._wrote_at = time.monotonic()
