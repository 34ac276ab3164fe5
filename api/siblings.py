"""Lets one of the processes of `serve --processes` ask the others for a report.

Each process has a mailbox, which is a socket that the supervisor has made. A request is one end of a new
connection, sent to that mailbox. So there is no address at which anyone else could ask.
"""

import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from functionz.sandbox.worker import wire
from functionz.values.json_form import Document

_ANSWER_SECONDS = 2


class Siblings:
    """One process's links to the others. They are numbered from 1."""

    def __init__(self, number: int, own_mailbox: socket.socket, mail_slots: Sequence[socket.socket]):
        """What is sent to each of `mail_slots` arrives in the mailbox of the process with that number."""
        self.number = number
        self._own_mailbox = own_mailbox
        self._mail_slots = dict(enumerate(mail_slots, start=1))
        del self._mail_slots[number]
        for slot in self._mail_slots.values():
            # The mailbox of a process that is stuck fills up.
            slot.setblocking(False)

    def answer_with(self, report: Callable[[], Document]) -> None:
        """Answer the others from now on, on a thread of its own."""
        threading.Thread(target=self._answer, args=[report], name="functionz-siblings", daemon=True).start()

    def reports(self) -> dict[int, Document]:
        """Return the others' reports by their numbers. A process that does not answer soon is left out."""
        with ExitStack() as stack:
            connections = {}
            for number, slot in self._mail_slots.items():
                own_end, their_end = socket.socketpair()
                stack.enter_context(own_end)
                with their_end, suppress(OSError):
                    socket.send_fds(slot, [b"?"], [their_end.fileno()])
                    connections[number] = own_end

            give_up_at = time.monotonic() + _ANSWER_SECONDS
            reports = {}
            for number, connection in connections.items():
                connection.settimeout(max(0, give_up_at - time.monotonic()))
                with suppress(OSError, EOFError):
                    reports[number] = wire.receive(connection)
            return reports

    def _answer(self, report: Callable[[], Document]) -> None:
        while True:
            _, descriptors, _, _ = socket.recv_fds(self._own_mailbox, bufsize=1, maxfds=1)
            for descriptor in descriptors:
                # Whoever asked may have given up.
                with socket.socket(fileno=descriptor) as connection, suppress(OSError):
                    connection.settimeout(_ANSWER_SECONDS)
                    wire.send(connection, report())
