"""The operations on the audit log as a whole: verifying, pruning, erasing, and its upkeep in the background."""

import datetime as dt
import time
from collections.abc import Callable
from contextlib import suppress

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.audit.chain import Chain
from functionz.audit.key_loss import forget_lost_key
from functionz.audit.pruner import Pruner
from functionz.audit.sealer import BackgroundTask, Sealer
from functionz.audit.verifier import Verifier, parse_head
from functionz.errors import Conflict, DiskFull, InvalidInput, WrongKey
from functionz.jobs.queue import Queue
from functionz.records.audit import Erasure, KeyLoss, Pruning, Verification
from functionz.settings import Settings
from functionz.store import reserve
from functionz.store.database import Database
from functionz.values import inputs
from functionz.values.ids import now

_RETENTION_CALLER = Caller("(retention)", "admin")
_RETENTION_INTERVAL_SECONDS = 3600


class AuditLog:
    """A library's audit log. Whoever calls a method has checked the caller's right to it."""

    def __init__(self, settings: Settings, database: Database, keys: Keys, chain: Chain, queue: Queue):
        self._settings = settings
        self._database = database
        self._keys = keys
        self._chain = chain
        self._queue = queue
        self._sealer = Sealer(database, chain)
        self._last_retention_at: float | None = None
        self.upkeep = BackgroundTask(self._do_upkeep)
        """Seals what has ended, and prunes what is past the retention period."""

    def verify(self, head: str | None) -> Verification:
        """Seal what is waiting, if the library can be written, and check all that is sealed.

        `head` is one that an earlier check gave. The chain must still hold it.
        """
        saved_head = None if head is None else parse_head(head)
        if self._keys.fault() is None:
            with suppress(DiskFull):
                self._start_chain()
                self._sealer.seal()
        with self._database.snapshot() as connection:
            return Verifier(connection, self._chain, saved_head).verify()

    def prune(self, caller: Caller, before: inputs.When, dry_run: bool) -> Pruning:
        """Remove the executions that began before a time and have ended. A dry run only counts them."""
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

    def erase(self, caller: Caller, text: str, dry_run: bool) -> Erasure:
        """Erase the records that hold a text. A dry run only reports them."""
        from functionz.audit.erasure import Eraser

        self._keys.check()
        eraser = Eraser(self._database, self._chain, self._sealer, self._queue, text)
        return eraser.erase(caller, dry_run)

    def forget_key(self, caller: Caller, dry_run: bool) -> KeyLoss:
        """Give up whatever needs a key that is lost for good. A dry run only reports it."""
        return forget_lost_key(self._database, self._keys, self._chain, caller, dry_run)

    def catch_up(self) -> None:
        """Seal one batch, if the library can be written, so that a figure that is read next has the latest calls."""
        if self._keys.fault() is None:
            with suppress(DiskFull):
                self._sealer.seal(should_continue=lambda: False)

    def key_faults(self) -> list[str]:
        """Return what is wrong with the key, for `doctor`."""
        fault = self._keys.fault()
        if fault:
            return [fault]
        with self._database.connect() as connection:
            lost_key_ids = self._chain.lost_key_ids(connection)
        if not lost_key_ids:
            return []
        return [
            f"Some records were signed under a stray key, which {self._chain.key_source} does not hold. "
            "Add that key after the library's own, or if it is gone, see `functionz secret forget-key`."
        ]

    def check_key(self) -> None:
        """Raise Conflict unless this process has the key. The first server of a new library settles which it is."""
        try:
            self._start_chain()
            self._keys.check()
        except WrongKey as error:
            raise Conflict(str(error)) from None

    def _start_chain(self) -> None:
        """Give the chain its first link, unless it has one."""
        with self._database.write() as connection:
            self._chain.lock_and_start(connection)

    def _do_upkeep(self, should_continue: Callable[[], bool]) -> None:
        reserve.replenish(self._database.file)
        self._keys.check()
        try:
            self._sealer.seal(should_continue)
        finally:
            # Also when a full disk has stopped the sealing, since pruning may be the remedy.
            self._apply_retention(should_continue)

    def _apply_retention(self, should_continue: Callable[[], bool]) -> None:
        days = self._settings.retention_days
        if not days or not should_continue() or not self._is_retention_due():
            return
        self._last_retention_at = time.monotonic()
        before = now() - dt.timedelta(days=days)
        Pruner(self._database, self._chain, _RETENTION_CALLER, before).expire(should_continue)

    def _is_retention_due(self) -> bool:
        if self._last_retention_at is None:
            return True
        return time.monotonic() - self._last_retention_at >= _RETENTION_INTERVAL_SECONDS
