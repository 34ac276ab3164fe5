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
from functionz.store import chain_links, execution_removal, reserve, search_terms, vacuum
from functionz.store.chain_links import Link
from functionz.store.database import Database, lock_chain
from functionz.store.pacer import Pacer
from functionz.store.working_copy import working_copy
from functionz.values.ids import first_id, now

# Executions in one transaction. The smaller sizes are for a disk that has no room for the larger.
_BATCH_SIZES = (200, 20, 4, 1)
# Sealing makes the database grow. A batch that fits into SQLite's log must fit into the file as well.
_MAX_SEALING_BATCH = 20


class Pruner:
    """One pruning, of the executions that began before a time and have ended."""

    def __init__(self, database: Database, chain: Chain, caller: Caller, before: dt.datetime):
        self._database = database
        self._chain = chain
        self._caller = caller
        self._before = min(before, now())
        # Identifiers sort by start time, so the executions to remove are those that sort before this.
        self._bound = first_id(self._before)
        self._pacer = Pacer(database)

    def dry_run(self) -> Pruning:
        """Return how many executions would be removed."""
        return Pruning(self._before, self._count_remaining(), dry_run=True)

    def prune(self) -> Pruning:
        """Remove the executions and shrink the file. Raises DiskFull if no way finds the room to remove them."""
        count = self._count_remaining()
        warnings = []
        if count or vacuum.has_unused_pages(self._database):
            with reserve.borrowed(self._database.file):
                warnings = self._remove_and_shrink()
        removed_count = max(count - self._count_remaining(), 0)
        return Pruning(self._before, removed_count, dry_run=False, warnings=warnings)

    def expire(self, should_continue: Callable[[], bool]) -> None:
        """Remove the executions in the background, while `should_continue`. The file is never rewritten whole."""
        if not self._count_remaining():
            return
        with reserve.borrowed(self._database.file):
            self._remove(should_continue)
            if should_continue() and vacuum.can_shrink_in_steps(self._database):
                vacuum.shrink(self._database)

    def _count_remaining(self) -> int:
        with self._database.connect() as connection:
            return execution_removal.count(connection, execution_removal.ended_before(self._bound))

    def _remove_and_shrink(self) -> list[str]:
        """Work in place if there is room, and otherwise on a copy. Return the warnings."""
        file = self._database.file
        try:
            return self._prune_in_place()
        except DiskFull:
            if file is None:
                raise
        return self._prune_on_full_disk(file)

    def _prune_in_place(self) -> list[str]:
        self._remove()
        if vacuum.shrink(self._database):
            return []
        return ["The file cannot shrink while another process is reading it. It will do so afterwards."]

    def _prune_on_full_disk(self, file: Path) -> list[str]:
        """Prune a copy. If that fails, raise DiskFull, or only warn if no execution is left to remove."""
        try:
            self._prune_a_copy(file)
            return []
        except Conflict:
            alternative = "stop the other processes that use the library"
        except (OSError, DiskFull):
            alternative = "set TMPDIR to a folder on another disk, with three times the database's size free"
        remedy = f"Free some space on it, or {alternative}, and prune again."
        if self._count_remaining():
            raise DiskFull(f"The disk that holds {file} is too full to prune in place. {remedy}")
        return [
            f"The disk that holds {file} has no room to shrink it, so new records reuse its space. {remedy}"
        ]

    def _prune_a_copy(self, file: Path) -> None:
        self._database.close()
        with working_copy(file) as copy_file:
            url = sa.URL.create("sqlite", database=str(copy_file))
            with closing(Database(url, seal=self._chain.seal_changes)) as copy:
                Pruner(copy, self._chain, self._caller, self._before)._remove()
                vacuum.shrink(copy)

    def _remove(self, should_continue: Callable[[], bool] = lambda: True) -> None:
        """Remove the executions, in smaller batches each time that the disk proves too full."""
        *larger_sizes, smallest_size = _BATCH_SIZES
        for batch_size in larger_sizes:
            with suppress(DiskFull):
                self._remove_in_batches(batch_size, should_continue)
                return
        self._remove_in_batches(smallest_size, should_continue)

    def _remove_in_batches(self, batch_size: int, should_continue: Callable[[], bool]) -> None:
        # Only a sealed execution can go, and sealing takes space. So those that are sealed already go first.
        sealer = Sealer(self._database, self._chain)
        vacuum.free_log(self._database)
        self._remove_sealed(batch_size, should_continue)
        has_more_to_seal = True
        while has_more_to_seal and should_continue() and self._count_remaining():
            has_more_to_seal = sealer.seal_batch("execution", min(batch_size, _MAX_SEALING_BATCH))
            self._remove_sealed(batch_size, should_continue)

    def _remove_sealed(self, batch_size: int, should_continue: Callable[[], bool]) -> None:
        with self._database.connect() as connection:
            count = execution_removal.count(connection, execution_removal.sealed_before(self._bound))
        if not count:
            return
        # The link comes first, so that stopping half way does no harm.
        link = self._record_pruning(count)
        has_more = True
        while has_more and should_continue():
            has_more = self._remove_batch(link, batch_size)
            self._pacer.pause_if_due()

    def _record_pruning(self, count: int) -> Link:
        """Store the link that allows the executions to be missing, and the event that says who pruned them."""
        before = self._before.isoformat()
        with self._database.write() as connection:
            self._chain.lock_and_start(connection)
            link = self._chain.append(connection, "pruning", {"before": before}, self._bound)
            self._caller.record(connection, "pruned", "executions", before=before, executions=count)
        return link

    def _remove_batch(self, link: Link, batch_size: int) -> bool:
        """Remove some of the executions that a pruning's link covers, and return whether more may be left."""
        if reserve.is_short_of_room(self._database.file):
            # So that the log is empty, and can be cut back if this batch proves too large.
            vacuum.free_log(self._database)
        with self._database.write() as connection:
            lock_chain(connection)
            is_covered = execution_removal.sealed_before(self._bound, link.number)
            removed = execution_removal.remove(connection, is_covered, batch_size)
            search_terms.remove(connection, terms_of(connection, removed.items))
            if not removed.more:
                chain_links.drop_entries(connection, link)
        return removed.more
