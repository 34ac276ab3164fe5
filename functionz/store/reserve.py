"""Keeps some disk space aside, in a file of zeros beside the SQLite database.

Deleting rows takes space before it gives any back. So pruning borrows this space while it works.
"""

import fcntl
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from functionz import limits

# What waits in SQLite's log must fit into the database. That is 4 MiB, and at worst one call's largest payloads.
_MAX_RESERVE_BYTES = 64 * limits.MIB
# The reserve never takes more than this fraction of the disk: a sixth.
_DISK_SHARE_DIVISOR = 6
# On a larger disk, a library keeps no more aside than its own size. A small one may fill before that has grown.
_SMALL_DISK_BYTES = 1024 * limits.MIB
_LEFT_FREE_BYTES = 256 * limits.KIB
# The threads of this process that have borrowed a reserve.
_BORROWING_THREADS: set[int] = set()


def largest_reserve(folder: Path) -> int:
    """Return the most that is kept aside on a folder's disk, in bytes."""
    total = shutil.disk_usage(folder).total
    if total == 0:
        # Some file systems report no size.
        return _MAX_RESERVE_BYTES
    return min(_MAX_RESERVE_BYTES, total // _DISK_SHARE_DIVISOR)


def is_short_of_room(database_file: Path | None) -> bool:
    """Return whether the disk has little more free than a reserve would give it."""
    if database_file is None:
        return False
    folder = database_file.parent
    return shutil.disk_usage(folder).free < 2 * largest_reserve(folder)


def size_with_log(database_file: Path) -> int:
    """Return the bytes that a SQLite database takes together with its write-ahead log."""
    size = database_file.stat().st_size
    with suppress(FileNotFoundError):
        size += Path(f"{database_file}-wal").stat().st_size
    return size


def replenish(database_file: Path | None) -> None:
    """Bring the reserve up to its size, as far as there is room and unless it is borrowed."""
    if database_file is None:
        return
    with suppress(OSError), _locked(database_file, fcntl.LOCK_SH | fcntl.LOCK_NB) as descriptor:
        _grow(database_file, descriptor, former_size=0)


@contextmanager
def borrowed(database_file: Path | None) -> Iterator[None]:
    """Free the reserve for the block. No process takes the space again meanwhile."""
    with ExitStack() as stack:
        if database_file is not None:
            # The block may succeed without a reserve.
            with suppress(OSError):
                _borrow(database_file, stack)
        yield


def _borrow(database_file: Path, stack: ExitStack) -> None:
    """Lock and empty the reserve. Closing `stack` fills and unlocks it again."""
    descriptor = stack.enter_context(_locked(database_file, fcntl.LOCK_EX))
    former_size = os.fstat(descriptor).st_size
    stack.callback(_grow, database_file, descriptor, former_size)
    thread_id = threading.get_ident()
    _BORROWING_THREADS.add(thread_id)
    stack.callback(_BORROWING_THREADS.discard, thread_id)
    os.ftruncate(descriptor, 0)


def is_needed_by_another(database_file: Path) -> bool:
    """Return whether the only room on the disk is what another thread or process has borrowed."""
    if threading.get_ident() in _BORROWING_THREADS or not is_short_of_room(database_file):
        return False
    try:
        with _locked(database_file, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
    except OSError:
        return False


@contextmanager
def _locked(database_file: Path, lock: int) -> Iterator[int]:
    """Give the reserve's file descriptor, under an `flock`. A borrower's lock is exclusive."""
    descriptor = os.open(database_file.with_suffix(".reserve"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, lock)
        try:
            yield descriptor
        finally:
            # Closing is not enough if the process has forked meanwhile.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def _grow(database_file: Path, descriptor: int, former_size: int) -> None:
    """Take up to half of the free space, or as much as the reserve had before it was borrowed."""
    with suppress(OSError):
        current_size = os.fstat(descriptor).st_size
        usage = shutil.disk_usage(database_file.parent)
        available = current_size + usage.free
        size = largest_reserve(database_file.parent)
        if usage.total > _SMALL_DISK_BYTES:
            size = min(size, size_with_log(database_file))
        fair_share = max(available // 2, former_size)
        size = min(size, fair_share, available - _LEFT_FREE_BYTES)
        if size > current_size:
            os.posix_fallocate(descriptor, 0, size)
