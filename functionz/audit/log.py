"""What may be done with the log as a whole, and by whom."""

import datetime as dt
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from functionz.audit.chain import Chain
from functionz.audit.pruning import Pruning, prune
from functionz.audit.sealing import Later, Sealer
from functionz.audit.verifying import Verification, Verifier, read_head
from functionz.catalog import inputs
from functionz.catalog.access import Caller
from functionz.catalog.keys import Keys
from functionz.engine.queue import Queue
from functionz.errors import Conflict, InvalidInput
from functionz.settings import Settings
from functionz.store import chain
from functionz.store.database import Connection, Database
from functionz.store.ids import now

if TYPE_CHECKING:
    from functionz.audit.erasing import Erasure

_RETENTION = Caller("(retention)", "admin")
_PRUNING_SECONDS = 3600


class Log:
    def __init__(self, database: Database, keys: Keys, settings: Settings):
        self._database = database
        self._settings = settings
        self._chain = Chain(keys)
        self._sealer = Sealer(database, self._chain)
        self._pruned_at: float | None = None
        self.upkeep = Later(self._keep_up)
        database.seal = self._chain.seal_changes

    def _keep_up(self, go_on: Callable[[], bool]) -> None:
        self._sealer.seal(go_on)
        days, due = self._settings.retention_days, time.monotonic() - _PRUNING_SECONDS
        if days and go_on() and (self._pruned_at is None or self._pruned_at < due):
            self._pruned_at = time.monotonic()
            prune(self._database, self._chain, _RETENTION, now() - dt.timedelta(days=days), False, go_on)

    def catch_up(self) -> None:
        """One batch, so that a figure that is read now has the latest calls in it."""
        self._sealer.seal(lambda: False)

    def can_sign(self, connection: Connection) -> bool:
        return not chain.last(connection)[0] or bool(self._chain.held_keys(connection))

    def key_fault(self) -> str | None:
        try:
            with self._database.connect() as connection:
                if self.can_sign(connection):
                    return None
        except InvalidInput as error:
            return str(error)
        return (
            f"{self._chain.key_source} does not hold this library's key. Set FUNCTIONZ_SECRET_KEY to it. "
            "If it is lost for good, any change, such as making a token, begins to sign with a new one."
        )

    def check_key(self) -> None:
        """A server without it would refuse the others' jobs, and sign links that they cannot verify."""
        with self._database.write() as connection:
            # The first server of a new library settles which key that is.
            self._chain.extend(connection)
        if fault := self.key_fault():
            raise Conflict(fault)

    def verify(self, caller: Caller, head: str | None) -> Verification:
        caller.require_whole("audit")
        saved = None if head is None else read_head(head)
        with self._database.write() as connection:
            # Without the key nothing is sealed: a check must not leave links that the real key cannot verify.
            if can_sign := self.can_sign(connection):
                self._chain.extend(connection)
        if can_sign:
            self._sealer.seal()
        with self._database.snapshot() as connection:
            return Verifier(connection, self._chain, saved).verify()

    def prune(self, caller: Caller, before: inputs.When, dry_run: bool) -> Pruning:
        caller.require_whole("administer")
        if (moment := inputs.moment(before)) is None:
            raise InvalidInput("Say before when executions are to be pruned, as in 90d or 2026-03-01.")
        self._sealer.seal()
        return prune(self._database, self._chain, caller, moment, dry_run)

    def erase(self, caller: Caller, queue: Queue, text: str, dry_run: bool) -> "Erasure":
        from functionz.audit.erasing import Eraser

        caller.require_whole("administer")
        return Eraser(self._database, self._chain, self._sealer, queue, text).erase(caller, dry_run)
