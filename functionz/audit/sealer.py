"""Seals ended executions and requests into the chain, in batches and on a thread that is off the path of a call."""

import functools
import logging
import math
import os
import threading
import time
from collections.abc import Callable

from functionz.audit.chain import Chain, salt_and_digest
from functionz.errors import FunctionzError
from functionz.records.executions import Execution
from functionz.store import execution_rows, sealed_records, search_terms, usage, versions
from functionz.store.chain_links import LinkKind
from functionz.store.compiled_statements import Row
from functionz.store.database import Connection, Database
from functionz.store.sealed_records import RecordKind
from functionz.store.search_terms import TermRow

_LOG = logging.getLogger("functionz.audit")
# Calls wait while a batch is written, so batches are small.
_BATCH_SIZE = 200
# How long the background work waits before it begins, and how long it may go on when the library closes.
_DELAY_SECONDS = 2.0


def terms_of(connection: Connection, ended: list[Execution]) -> list[TermRow]:
    """Return the rows that put executions into the search index."""
    labels_of = functools.cache(functools.partial(versions.labels_of, connection))
    return search_terms.rows_for(ended, labels_of)


def _undamaged_executions(rows: list[Row]) -> list[Execution]:
    """Return the records of those rows that can be decoded. A damaged one is sealed as it is, and not indexed."""
    decoded = []
    for row in rows:
        try:
            decoded.append(execution_rows.outline(row, search_terms.MAX_INDEXED_CHARS))
        except (ValueError, TypeError):
            continue
    return decoded


class Sealer:
    """Seals the records that have ended. It also indexes executions for search, and counts them as usage."""

    def __init__(self, database: Database, chain: Chain):
        self._database = database
        self._chain = chain

    def seal(self, should_continue: Callable[[], bool] = lambda: True) -> None:
        """Seal everything that has ended. After each full batch, stop unless `should_continue`."""
        while True:
            has_more_executions = self.seal_batch("execution")
            has_more_requests = self.seal_batch("request")
            if not (has_more_executions or has_more_requests) or not should_continue():
                return

    def seal_batch(self, kind: RecordKind, size: int = _BATCH_SIZE) -> bool:
        """Seal the oldest records that have ended, and return whether more may be waiting.

        The work is done before the write begins, and is thrown away if another process was quicker.
        """
        with self._database.snapshot() as connection:
            batch = sealed_records.unsealed_batch(connection, kind, size)
            record_ids = batch.items
            if not record_ids:
                return False
            rows: list[Row] = []
            salted = salt_and_digest(connection, kind, record_ids, rows.append)
            ended = _undamaged_executions(rows) if kind == "execution" else []
            term_rows = terms_of(connection, ended)

        link_kind: LinkKind = "executions" if kind == "execution" else "records"
        with self._database.write() as connection:
            self._chain.lock_and_start(connection)
            if not sealed_records.are_unsealed(connection, kind, record_ids):
                return True
            link = self._chain.append(connection, link_kind, {kind: salted.digests}, bound=max(record_ids))
            sealed_records.mark(connection, kind, salted.salts, link.number)
            search_terms.add(connection, term_rows)
            usage.add(connection, ended)
        return batch.more


class BackgroundTask:
    """Does some upkeep on a thread of its own, a moment after it is first asked for."""

    def __init__(self, work: Callable[[Callable[[], bool]], None]):
        """`work` is given a function that says whether it should continue."""
        self._work = work
        self._reset()

    def _reset(self) -> None:
        """Start afresh. A forked child must, since it has its parent's lock but not its thread."""
        self._pid = os.getpid()
        self._is_requested = False
        self._deadline = math.inf
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def soon(self) -> None:
        """Ask for the work to be done. One round of it serves all who asked before the round began."""
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            self._is_requested = True
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="functionz-sealing", daemon=True)
                self._thread.start()

    def close(self) -> None:
        """Do at once what was asked for, and wait for it. A long backlog is left to the next process."""
        thread = self._thread
        if thread is None or self._pid != os.getpid():
            return
        self._deadline = time.monotonic() + _DELAY_SECONDS
        self._closing.set()
        thread.join()
        self._closing.clear()
        self._deadline = math.inf

    def _run(self) -> None:
        last_error = None
        while self._wait_for_request():
            try:
                self._work(self._has_time_left)
                last_error = None
            except FunctionzError as error:
                # A lasting fault is logged once. A process that is ending leaves the work to the next.
                if str(error) != last_error and not self._closing.is_set():
                    _LOG.warning("sealing_postponed: %s", error)
                last_error = str(error)
            except Exception:
                _LOG.exception("sealing_failed")

    def _wait_for_request(self) -> bool:
        """Wait out the delay, and return whether work was asked for. If none was, the thread must end."""
        self._closing.wait(_DELAY_SECONDS)
        with self._lock:
            if not self._is_requested:
                self._thread = None
                return False
            self._is_requested = False
            return True

    def _has_time_left(self) -> bool:
        return time.monotonic() < self._deadline
