"""Runs several server processes on one port, replaces those that die, and stops them together.

Each process has a listening socket of its own, among which Linux spreads the connections. The supervisor keeps
those sockets open, so a connection for a process that has died waits for its replacement.

A *lifeline* joins the supervisor to each process. The process sends one byte on it when it is ready, and stops
when it closes. So it stops in the same good order whether the supervisor tells it to, or is killed. The process's
side is `api/supervised.py`.
"""

import json
import logging
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack

from functionz import limits
from functionz.api import server
from functionz.api.forwarding import checked_prefix
from functionz.errors import Unavailable
from functionz.library import Library, runtime_of

# A process that dies as it starts must not be started again at full speed.
_RESTART_SECONDS = 1
_LOG = logging.getLogger("functionz.server")


def serve(library: Library, count: int, host: str, port: int, root_path: str, note: server.Note) -> None:
    """Do as `server.serve` does, in `count` processes. They read their settings from the environment."""
    runtime = runtime_of(library)
    prefix = checked_prefix(root_path, "The root path")
    note = server.prepare(library, note)
    environment = dict(os.environ)
    if runtime.settings.memory_budget_mb is None:
        share = max(runtime.sandbox.memory_budget_mb // count, limits.LEAST_MEMORY_BUDGET_MB)
        environment["FUNCTIONZ_MEMORY_BUDGET_MB"] = str(share)

    with server.until_signalled(), ExitStack() as stack:
        listeners = [stack.enter_context(listener) for listener in _bind_all(host, port, count)]
        supervisor = _Supervisor(listeners, prefix, environment)
        stack.callback(supervisor.stop)
        supervisor.start()
        server.announce(library, host, listeners[0], prefix, note)
        # The supervisor needs neither the database nor a sandbox from now on.
        library.close()
        supervisor.replace_the_dead()


def _bind_all(host: str, port: int, count: int) -> list[socket.socket]:
    # A socket that shares its port would join another server's sockets unnoticed. This one fails if there are any.
    with server.bind(host, port) as trial:
        free_port = trial.getsockname()[1]
    return [server.bind(host, free_port, is_shared=True) for _ in range(count)]


def _python() -> list[str]:
    """Return the command for a Python that imports from the working folder only if this one does."""
    if os.getcwd() in sys.path:
        return [sys.executable]
    return [sys.executable, "-P"]


class _Supervisor:
    """The server processes, which are numbered from 1."""

    def __init__(self, listeners: Sequence[socket.socket], prefix: str, environment: dict[str, str]):
        self._listeners = listeners
        self._prefix = prefix
        self._environment = environment
        pairs = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in listeners]
        self._mailboxes = [mailbox for mailbox, _ in pairs]
        self._mail_slots = [slot for _, slot in pairs]
        self._by_lifeline: dict[socket.socket, tuple[int, subprocess.Popen[bytes]]] = {}

    def start(self) -> None:
        """Start every process, and wait until all are ready. Raises Unavailable if one ends first."""
        for number in range(1, len(self._listeners) + 1):
            self._start(number)
        for lifeline, (number, _) in self._by_lifeline.items():
            if not lifeline.recv(1):
                raise Unavailable(f"Server process {number} could not start.")

    def replace_the_dead(self) -> None:
        """Start a new process for each one that ends, until a signal arrives."""
        while True:
            readable, _, _ = select.select(list(self._by_lifeline), [], [])
            for lifeline in readable:
                is_alive = bool(lifeline.recv(1))
                if not is_alive:
                    self._replace(lifeline)

    def stop(self) -> None:
        """Have every process stop, and wait for that. A second Ctrl-C kills them."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            # While the supervisor's copies are open, connections would be taken and never answered.
            for stream in (*self._listeners, *self._by_lifeline, *self._mailboxes, *self._mail_slots):
                stream.close()
            for _, process in self._by_lifeline.values():
                process.wait()
        finally:
            for _, process in self._by_lifeline.values():
                process.kill()
                process.wait()

    def _replace(self, lifeline: socket.socket) -> None:
        number, process = self._by_lifeline[lifeline]
        exit_code = process.wait()
        del self._by_lifeline[lifeline]
        lifeline.close()
        _LOG.warning("process_replaced: server process %d ended with code %d.", number, exit_code)
        time.sleep(_RESTART_SECONDS)
        self._start(number)

    def _start(self, number: int) -> None:
        lifeline, their_end = socket.socketpair()
        with their_end:
            listener = self._listeners[number - 1].fileno()
            mailbox = self._mailboxes[number - 1].fileno()
            mail_slots = [slot.fileno() for slot in self._mail_slots]
            assignment = {
                "number": number,
                "prefix": self._prefix,
                "lifeline": their_end.fileno(),
                "listener": listener,
                "mailbox": mailbox,
                "mail_slots": mail_slots,
            }
            process = subprocess.Popen(
                [*_python(), "-m", "functionz.api.supervised", json.dumps(assignment)],
                stdin=subprocess.DEVNULL,
                env=self._environment,
                pass_fds=[their_end.fileno(), listener, mailbox, *mail_slots],
                # Ctrl-C is to reach the supervisor alone.
                start_new_session=True,
            )
        self._by_lifeline[lifeline] = (number, process)
