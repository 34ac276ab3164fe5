"""Seals ended executions and requests into the chain, in batches and off the path of a call."""

import functools
import logging
import math
import os
import threading
import time
from collections.abc import Callable

from functionz.audit.chain import Chain, salted
from functionz.errors import FunctionzError
from functionz.records.executions import Execution
from functionz.store import executions, sealed_records, search_terms, usage, versions
from functionz.store.database import Connection, Database

_LOG = logging.getLogger("functionz.audit")
# Calls wait while a batch is written, so batches are small.
_BATCH = 200
_DELAY_SECONDS = 2.0


def terms_of(connection: Connection, ended: list[Execution]) -> list[dict[str, object]]:
    labels = functools.cache(functools.partial(versions.labels_of, connection))
    return [row for run in ended for row in search_terms.of(run, labels(run.function, run.version))]


class Sealer:
    def __init__(self, database: Database, chain: Chain):
        self._database = database
        self._chain = chain

    def seal(self, go_on: Callable[[], bool] = lambda: True) -> None:
        """Everything that has ended. After each full batch, it stops unless told to go on."""
        while True:
            more_executions = self.seal_batch("execution")
            more_requests = self.seal_batch("request")
            if not (more_executions or more_requests) or not go_on():
                return

    def seal_batch(self, kind: sealed_records.Kind, size: int = _BATCH) -> bool:
        """Seal the oldest records that have ended, and return whether more may be waiting.

        The work is done before the write begins, and is thrown away if another process was quicker.
        """
        with self._database.snapshot() as connection:
            batch = sealed_records.unsealed_batch(connection, kind, size)
            keys = batch.items
            if not keys:
                return False
            salts, digests = salted(connection, kind, keys)
            ended = (
                executions.readable_among(connection, keys, search_terms.FILED_CHARS)
                if kind == "execution"
                else []
            )
            filed = terms_of(connection, ended)
        with self._database.write() as connection:
            self._chain.extend(connection)
            if not sealed_records.are_unsealed(connection, kind, keys):
                return True
            link = self._chain.append(
                connection, "executions" if kind == "execution" else "records", {kind: digests}, max(keys)
            )
            sealed_records.mark(connection, kind, salts, link.number)
            search_terms.add(connection, filed)
            usage.add(connection, ended)
        return batch.more


class BackgroundTask:
    """Does some upkeep on a thread of its own, a moment after it is first asked for."""

    def __init__(self, work: Callable[[Callable[[], bool]], None]):
        self._work = work
        self._reset()

    def _reset(self) -> None:
        self._pid, self._asked, self._deadline = os.getpid(), False, math.inf
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def soon(self) -> None:
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            self._asked = True
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="functionz-sealing", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        reported = None
        while True:
            self._closing.wait(_DELAY_SECONDS)
            with self._lock:
                if not self._asked:
                    self._thread = None
                    return
                self._asked = False
            try:
                self._work(lambda: time.monotonic() < self._deadline)
                reported = None
            except FunctionzError as error:
                # A lasting fault is logged once. A process that is ending leaves the work to the next.
                if str(error) != reported and not self._closing.is_set():
                    _LOG.warning("sealing_postponed: %s", error)
                reported = str(error)
            except Exception:
                _LOG.exception("sealing_failed")

    def close(self) -> None:
        """What was asked for is done now. A long backlog is left to the next process."""
        if self._pid == os.getpid() and (thread := self._thread):
            self._deadline = time.monotonic() + _DELAY_SECONDS
            self._closing.set()
            thread.join()
            self._closing.clear()
            self._deadline = math.inf
