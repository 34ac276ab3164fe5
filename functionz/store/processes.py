"""Which process is responsible for unfinished work, and whether it still exists."""

import datetime as dt
import functools
import hashlib
import os
import socket
from pathlib import Path

import sqlalchemy as sa

from functionz.store.database import Connection
from functionz.store.tables import processes
from functionz.values.ids import now

# A server reports every few seconds. This much silence means that it is gone, wherever it ran.
SILENCE = dt.timedelta(seconds=30)
_p = processes.c


@functools.cache
def _machine() -> str:
    """Names the set of processes whose ids can be looked up from here."""
    try:
        name = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    except OSError:
        name = socket.gethostname()
    return hashlib.sha256(name.encode()).hexdigest()[:12]


def _start_time(pid: int) -> str | None:
    """What tells a process from a later one with its id, or None if there is no such process."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        return None if state == "Z" else fields[18]
    except OSError:
        pass
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    return "unknown"


@functools.cache
def _identity(pid: int) -> str:
    return f"{_machine()}-{pid}-{_start_time(pid)}"


def me() -> str:
    return _identity(os.getpid())


class Attending:
    """Around the work on a record. One that names this process, and is not attended, has lost its end to an outage."""

    def __init__(self, key: str):
        self._key = key

    def __enter__(self) -> None:
        _ATTENDED[self] = self._key

    def __exit__(self, *error: object) -> None:
        del _ATTENDED[self]


_ATTENDED: dict[Attending, str] = {}


def attended() -> set[str]:
    return set(_ATTENDED.copy().values())


def has_ended(owner: str) -> bool:
    """True only where it is certain, which it is for a process on this machine."""
    machine, pid, started = owner.split("-")
    return machine == _machine() and _start_time(int(pid)) not in (started, "unknown")


def report_alive(connection: Connection, port: int | None) -> None:
    if not connection.execute(processes.update().where(_p.id == me()).values(seen_at=now())).rowcount:
        connection.execute(processes.insert().values(id=me(), port=port, seen_at=now()))


def write_and_take_back(connection: Connection) -> None:
    """Within `Database.write`: make a real write that leaves nothing behind and waits for no row."""
    trial = f"trial-{os.urandom(8).hex()}"
    connection.execute(processes.insert().values(id=trial, seen_at=now()))
    forget(connection, trial)


def forget(connection: Connection, owner: str) -> None:
    connection.execute(processes.delete().where(_p.id == owner))


def servers(connection: Connection) -> dict[str, bool]:
    """Every `serve` and `worker` on record, and whether it is alive."""
    rows = connection.execute(sa.select(_p.id, _p.seen_at)).all()
    silent = {row.id for row in rows if now() - row.seen_at >= SILENCE}
    # Nobody could report while the database was down.
    just_back = sa.select(sa.func.now() - sa.func.pg_postmaster_start_time() < SILENCE)
    if silent and connection.dialect.name == "postgresql" and connection.scalar(just_back):
        silent = set()
    return {row.id: row.id not in silent and not has_ended(row.id) for row in rows}


def ports(connection: Connection) -> set[int]:
    return set(connection.scalars(sa.select(_p.port).where(_p.port.is_not(None))))
