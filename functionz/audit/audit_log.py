"""What may be done with the log as a whole, and by whom."""

import datetime as dt
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.audit.chain import Chain
from functionz.audit.key_loss import forget_lost_key
from functionz.audit.pruner import Pruner
from functionz.audit.sealer import BackgroundTask, Sealer
from functionz.audit.verifier import Verifier, read_head
from functionz.errors import Conflict, DiskFull, InvalidInput, WrongKey
from functionz.jobs.queue import Queue
from functionz.records.audit import KeyLoss, Pruning, Verification
from functionz.settings import Settings
from functionz.store import reserve
from functionz.store.database import Database
from functionz.values import inputs
from functionz.values.ids import now

if TYPE_CHECKING:
    from functionz.records.audit import Erasure

_RETENTION = Caller("(retention)", "admin")
_PRUNING_SECONDS = 3600


class AuditLog:
    def __init__(self, settings: Settings, database: Database, keys: Keys, chain: Chain, queue: Queue):
        self._database = database
        self._keys = keys
        self._settings = settings
        self._chain = chain
        self._queue = queue
        self._sealer = Sealer(database, self._chain)
        self._pruned_at: float | None = None
        self.upkeep = BackgroundTask(self._keep_up)

    def _keep_up(self, go_on: Callable[[], bool]) -> None:
        reserve.keep(self._database.file)
        self._keys.check()
        try:
            self._sealer.seal(go_on)
        finally:
            # Also when a full disk has stopped the sealing, since pruning may be the remedy.
            self._apply_retention(go_on)

    def _apply_retention(self, go_on: Callable[[], bool]) -> None:
        days = self._settings.retention_days
        if not days or not go_on():
            return
        if self._pruned_at is not None and time.monotonic() - self._pruned_at < _PRUNING_SECONDS:
            return
        self._pruned_at = time.monotonic()
        Pruner(self._database, self._chain, _RETENTION, now() - dt.timedelta(days=days)).expire(go_on)

    def catch_up(self) -> None:
        """Seal one batch, if the library can be written, so that a figure that is read now has the latest calls."""
        if self._keys.fault() is None:
            with suppress(DiskFull):
                self._sealer.seal(lambda: False)

    def key_faults(self) -> list[str]:
        """Say what is wrong with the key, for `doctor`."""
        fault = self._keys.fault()
        if fault:
            return [fault]
        with self._database.connect() as connection:
            if not self._chain.lost_keys(connection):
                return []
        return [
            f"Some records were signed under a stray key, which {self._chain.key_source} does not hold. "
            "Add that key after the library's own, or if it is gone, see `functionz secret forget-key`."
        ]

    def check_key(self) -> None:
        """Raise Conflict unless this process has the key. The first server of a new library settles which it is."""
        try:
            with self._database.write() as connection:
                self._chain.extend(connection)
            self._keys.check()
        except WrongKey as error:
            raise Conflict(str(error)) from None

    def forget_key(self, caller: Caller, dry_run: bool) -> KeyLoss:
        return forget_lost_key(self._database, self._keys, self._chain, caller, dry_run)

    def verify(self, head: str | None) -> Verification:
        """Seal what is waiting, if the library can be written, and check all that is sealed."""
        saved = None if head is None else read_head(head)
        if self._keys.fault() is None:
            with suppress(DiskFull):
                with self._database.write() as connection:
                    self._chain.extend(connection)
                self._sealer.seal()
        with self._database.snapshot() as connection:
            return Verifier(connection, self._chain, saved).verify()

    def prune(self, caller: Caller, before: inputs.When, dry_run: bool) -> Pruning:
        moment = inputs.moment(before)
        if moment is None:
            raise InvalidInput("Say before when executions are to be pruned, as in 90d or 2026-03-01.")
        pruner = Pruner(self._database, self._chain, caller, moment)
        if dry_run:
            return pruner.dry_run()
        self._keys.check()
        with suppress(DiskFull):
            self._sealer.seal()
        return pruner.prune()

    def erase(self, caller: Caller, text: str, dry_run: bool) -> "Erasure":
        from functionz.audit.erasure import Eraser

        self._keys.check()
        return Eraser(self._database, self._chain, self._sealer, self._queue, text).erase(caller, dry_run)
