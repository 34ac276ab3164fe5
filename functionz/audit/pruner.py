"""Removes old executions, and gives their space back. A link says which went, so the chain still verifies."""

import datetime as dt
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from functionz.access.callers import Caller
from functionz.audit.chain import Chain
from functionz.audit.sealer import Sealer, terms_of
from functionz.errors import Conflict, DiskFull
from functionz.records.audit import Pruning
from functionz.store import chain_links, executions, reserve, search_terms, vacuum
from functionz.store.database import Database, lock_chain
from functionz.store.working_copy import working_copy
from functionz.values.ids import first_id, now

# Executions in one transaction. The smaller sizes are for a disk that has no room for the larger.
_BATCHES = (200, 20, 4, 1)
# Sealing makes the database grow. A batch that fits into SQLite's log must fit into the file as well.
_SEALED_AT_ONCE = 20


class Pruner:
    """One pruning, of the executions that began before a time and have ended."""

    def __init__(self, database: Database, signer: Chain, caller: Caller, before: dt.datetime):
        self._database = database
        self._signer = signer
        self._caller = caller
        self._before = min(before, now())
        self._bound = first_id(self._before)

    def dry_run(self) -> Pruning:
        return Pruning(self._before, self._count(), dry_run=True)

    def prune(self) -> Pruning:
        """Remove the executions and shrink the file. Raises DiskFull if no way finds the room to remove them."""
        count = self._count()
        warnings = []
        if count or vacuum.has_unused_pages(self._database):
            with reserve.borrowed(self._database.file):
                warnings = self._remove_and_shrink()
        return Pruning(self._before, max(count - self._count(), 0), False, warnings)

    def expire(self, go_on: Callable[[], bool]) -> None:
        """Remove the executions in the background, while `go_on` says so. The file is never rewritten whole."""
        if not self._count():
            return
        with reserve.borrowed(self._database.file):
            self._remove(go_on)
            if go_on() and vacuum.can_shrink_in_steps(self._database):
                vacuum.shrink(self._database)

    def _count(self) -> int:
        with self._database.connect() as connection:
            return executions.count(connection, executions.ended_before(self._bound))

    def _remove_and_shrink(self) -> list[str]:
        """Work in place if there is room, and otherwise on a copy. Return the warnings."""
        file = self._database.file
        try:
            self._remove()
            if vacuum.shrink(self._database):
                return []
            return ["The file cannot shrink while another process is reading it. It will do so afterwards."]
        except DiskFull:
            if file is None:
                raise
        try:
            self._prune_a_copy(file)
            return []
        except Conflict:
            remedy = "stop the other processes that use the library"
        except (OSError, DiskFull):
            remedy = "set TMPDIR to a folder on another disk, with three times the database's size free"
        remedy = f"Free some space on it, or {remedy}, and prune again."
        if self._count():
            raise DiskFull(f"The disk that holds {file} is too full to prune in place. {remedy}")
        return [
            f"The disk that holds {file} has no room to shrink it, so new records reuse its space. {remedy}"
        ]

    def _prune_a_copy(self, file: Path) -> None:
        self._database.close()
        seal = self._signer.seal_changes
        with (
            working_copy(file) as path,
            closing(Database(sa.URL.create("sqlite", database=str(path)), seal=seal)) as copy,
        ):
            Pruner(copy, self._signer, self._caller, self._before)._remove()
            vacuum.shrink(copy)

    def _remove(self, go_on: Callable[[], bool] = lambda: True) -> None:
        for batch in _BATCHES[:-1]:
            with suppress(DiskFull):
                return self._remove_in_batches(batch, go_on)
        return self._remove_in_batches(_BATCHES[-1], go_on)

    def _remove_in_batches(self, batch: int, go_on: Callable[[], bool]) -> None:
        """Only a sealed execution can go, and sealing takes space. So those that are sealed already go first."""
        sealer = Sealer(self._database, self._signer)
        vacuum.free_log(self._database)
        self._remove_sealed(batch, go_on)
        more = True
        while more and go_on() and self._count():
            more = sealer.seal_batch("execution", min(batch, _SEALED_AT_ONCE))
            self._remove_sealed(batch, go_on)

    def _remove_sealed(self, batch: int, go_on: Callable[[], bool]) -> None:
        """The link comes first, so that stopping half way does no harm."""
        with self._database.connect() as connection:
            count = executions.count(connection, executions.sealed_before(self._bound))
        if not count:
            return
        before = self._before.isoformat()
        with self._database.write() as connection:
            self._signer.extend(connection)
            link = self._signer.append(connection, "pruning", {"before": before}, self._bound)
            self._caller.record(connection, "pruned", "executions", before=before, executions=count)
        while go_on():
            if reserve.is_short_of_room(self._database.file):
                # So that the log is empty, and can be cut back if this batch proves too large.
                vacuum.free_log(self._database)
            with self._database.write() as connection:
                lock_chain(connection)
                removed = executions.remove(
                    connection, executions.sealed_before(self._bound, link.number), batch
                )
                search_terms.remove(connection, terms_of(connection, removed.items))
                if not removed.more:
                    chain_links.drop_entries(connection, link)
                    return
