"""Tells other processes that this server is alive, and forgets the servers that are not."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from functionz.background.periodic import repeating
from functionz.errors import Unavailable
from functionz.store import processes, unfinished
from functionz.store.database import Connection, Database

# Far less than the silence after which a server counts as dead.
_REPORT_SECONDS = 3.0


@contextmanager
def reporting_alive(database: Database, port: int | None) -> Iterator[None]:
    """Report every few seconds while the block lasts. `port` is where this process serves HTTP, if it does.

    The reports have a thread of their own: however long other upkeep takes, nobody takes this process for dead.
    """

    def report() -> None:
        with database.write() as connection:
            processes.report_alive(connection, port)

    report()
    try:
        with repeating("heartbeat", report, _REPORT_SECONDS, threading.Event()):
            yield
    finally:
        with suppress(Unavailable), database.write() as connection:
            processes.forget(connection, processes.me())


def forget_dead(database: Database, servers: dict[str, bool]) -> None:
    """Remove the rows of dead servers. `servers` says of each whether it is alive.

    A row stays until the server's last jobs have been recovered, because recovery finds them by it.
    """
    for server, is_alive in servers.items():
        if is_alive:
            continue
        with database.write() as connection:
            if not _owns_jobs(connection, server):
                processes.forget(connection, server)


def _owns_jobs(connection: Connection, server: str) -> bool:
    jobs = unfinished.outside_the_queue(connection, "execution")
    jobs += unfinished.outside_the_queue(connection, "request")
    return any(job.owner == server for job in jobs)
