"""Holds the workers that are not in use, with the fork server that started them."""

import os
from collections.abc import Sequence

from functionz import limits
from functionz.sandbox.forkserver import ForkServer
from functionz.sandbox.process import Worker
from functionz.sandbox.program import Program


class WorkerProcesses:
    """One fork server, and those of its workers that are not in use."""

    def __init__(self, extensions: Sequence[str]) -> None:
        self.owner_pid = os.getpid()
        self.server = ForkServer(extensions)
        self.idle: list[tuple[Program, Worker]] = []
        """The warm workers, least recently used first."""
        self.spare: Worker | None = None
        """A worker that is confined, and has not been given any code."""

    def pop_idle(self, program: Program) -> Worker | None:
        """Remove and return the program's most recently used idle worker, if it has one."""
        for position in reversed(range(len(self.idle))):
            idle_program, worker = self.idle[position]
            if idle_program is program or idle_program == program:
                del self.idle[position]
                return worker
        return None

    def pop_surplus(self, stale_before: float) -> Worker | None:
        """Remove and return the least recently used idle worker, if it is stale or there are too many."""
        if not self.idle:
            return None
        _, oldest = self.idle[0]
        if len(self.idle) <= limits.IDLE_WORKERS and oldest.idle_since > stale_before:
            return None
        del self.idle[0]
        return oldest

    def close(self) -> None:
        """End the fork server and all of its workers."""
        # A forked copy of the host must leave its parent's processes alone.
        if self.owner_pid != os.getpid():
            return
        self.server.close()
        while self.idle:
            _, worker = self.idle.pop()
            worker.close()
        spare = self.spare
        if spare:
            self.spare = None
            spare.close()
