"""Says which process is responsible for unfinished work, and whether it still exists.

A process is named `<machine>-<pid>-<start time>`. That name is stored as the owner of its jobs.
"""

import datetime as dt
import functools
import hashlib
import os
import socket
from pathlib import Path

import sqlalchemy as sa

from functionz.store.database import Connection, is_postgresql
from functionz.store.tables import processes
from functionz.values.ids import now

# A server reports every few seconds. This much silence means that it is gone, wherever it ran.
_HEARTBEAT_TIMEOUT = dt.timedelta(seconds=30)
_MACHINE_DIGITS = 12
# Where the start time is in /proc/<pid>/stat, among the fields that follow the state.
_START_TIME_FIELD = 18
_ZOMBIE_STATE = "Z"
_UNKNOWN_START_TIME = "unknown"


def me() -> str:
    """Return this process's name, as it is stored in the jobs that it owns."""
    return _process_name(os.getpid())


def has_ended(owner: str) -> bool:
    """Return whether a process has certainly ended. That can be known only of one on this machine."""
    machine, pid, start_time = owner.split("-")
    if machine != _machine():
        return False
    return _start_time(int(pid)) not in (start_time, _UNKNOWN_START_TIME)


@functools.cache
def _process_name(pid: int) -> str:
    return f"{_machine()}-{pid}-{_start_time(pid)}"


@functools.cache
def _machine() -> str:
    """Return a name for the set of processes whose ids this process can look up."""
    try:
        name = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    except OSError:
        name = socket.gethostname()
    return hashlib.sha256(name.encode()).hexdigest()[:_MACHINE_DIGITS]


def _start_time(pid: int) -> str | None:
    """Return what tells a process from a later one with its id, or None if there is no such process."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return _UNKNOWN_START_TIME if _exists(pid) else None
    # The command's name is in parentheses, and may itself hold any character.
    _, _, after_command = stat.rpartition(b")")
    state, *fields = after_command.decode().split()
    if state == _ZOMBIE_STATE:
        return None
    return fields[_START_TIME_FIELD]


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        # It belongs to another user.
        return True
    return True


class Attending:
    """Marks a job as one that this process is working on, for the length of a `with` block.

    If a running job names this process and is not attended, an outage kept its end from being stored.
    """

    def __init__(self, job_id: str):
        self._job_id = job_id

    def __enter__(self) -> None:
        _ATTENDED_JOBS[self] = self._job_id

    def __exit__(self, *exc_info: object) -> None:
        del _ATTENDED_JOBS[self]


_ATTENDED_JOBS: dict[Attending, str] = {}


def attended() -> set[str]:
    """Return the identifiers of the jobs that this process is working on."""
    # A copy, because other threads change the dictionary.
    return set(_ATTENDED_JOBS.copy().values())


def report_alive(connection: Connection, port: int | None) -> None:
    """Store this server's heartbeat. The first one puts it on record, with the port that it listens on."""
    updated = connection.execute(processes.update().where(processes.c.id == me()).values(seen_at=now()))
    if not updated.rowcount:
        connection.execute(processes.insert().values(id=me(), port=port, seen_at=now()))


def probe_write(connection: Connection) -> None:
    """Make a real write that leaves nothing behind and waits for no row. Call it within `Database.write`."""
    trial_name = f"trial-{os.urandom(8).hex()}"
    connection.execute(processes.insert().values(id=trial_name, seen_at=now()))
    forget(connection, trial_name)


def forget(connection: Connection, owner: str) -> None:
    """Take a server off the record."""
    connection.execute(processes.delete().where(processes.c.id == owner))


def servers(connection: Connection) -> dict[str, bool]:
    """Return every `serve` and `worker` process on record, and whether it is alive."""
    rows = connection.execute(sa.select(processes.c.id, processes.c.seen_at)).all()
    silent = {row.id for row in rows if now() - row.seen_at >= _HEARTBEAT_TIMEOUT}
    if silent and _has_just_restarted(connection):
        # Nobody could report while the database was down.
        silent = set()
    return {row.id: row.id not in silent and not has_ended(row.id) for row in rows}


def _has_just_restarted(connection: Connection) -> bool:
    if not is_postgresql(connection):
        return False
    uptime = sa.func.now() - sa.func.pg_postmaster_start_time()
    return bool(connection.scalar(sa.select(uptime < _HEARTBEAT_TIMEOUT)))


def ports(connection: Connection) -> set[int]:
    """Return the ports that the servers on record listen on."""
    return set(connection.scalars(sa.select(processes.c.port).where(processes.c.port.is_not(None))))
