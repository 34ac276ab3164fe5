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
_LARGEST = 64 * limits.MIB
_SHARE_OF_A_SMALL_DISK = 6
# On a larger disk, a library keeps no more aside than its own size. A small one may fill before that has grown.
_SMALL_DISK = 1024 * limits.MIB
_LEFT_FREE = 256 * limits.KIB
# The threads of this process that have borrowed a reserve.
_BORROWERS: set[int] = set()


def largest_reserve(folder: Path) -> int:
    """Return the most that is kept aside on a folder's disk, in bytes."""
    total = shutil.disk_usage(folder).total
    if total == 0:
        # Some file systems report no size.
        return _LARGEST
    return min(_LARGEST, total // _SHARE_OF_A_SMALL_DISK)


def is_short_of_room(database_file: Path | None) -> bool:
    """Whether the disk has little more free than a reserve would give it."""
    if database_file is None:
        return False
    folder = database_file.parent
    return shutil.disk_usage(folder).free < 2 * largest_reserve(folder)


def size_with_log(database_file: Path) -> int:
    size = database_file.stat().st_size
    with suppress(FileNotFoundError):
        size += Path(f"{database_file}-wal").stat().st_size
    return size


def keep(database_file: Path | None) -> None:
    """Bring the reserve up to its size, as far as there is room and unless it is borrowed."""
    if database_file is None:
        return
    with suppress(OSError), _locked(database_file, fcntl.LOCK_SH | fcntl.LOCK_NB) as descriptor:
        _grow(database_file, descriptor, 0)


@contextmanager
def borrowed(database_file: Path | None) -> Iterator[None]:
    """Free the reserve for the block. No process takes the space again meanwhile."""
    with ExitStack() as stack:
        if database_file is not None:
            # The block may succeed without a reserve.
            with suppress(OSError):
                descriptor = stack.enter_context(_locked(database_file, fcntl.LOCK_EX))
                stack.callback(_grow, database_file, descriptor, os.fstat(descriptor).st_size)
                _BORROWERS.add(threading.get_ident())
                stack.callback(_BORROWERS.discard, threading.get_ident())
                os.ftruncate(descriptor, 0)
        yield


def is_needed_by_another(database_file: Path) -> bool:
    """Whether the only room on the disk is what another thread or process has borrowed."""
    if threading.get_ident() in _BORROWERS or not is_short_of_room(database_file):
        return False
    try:
        with _locked(database_file, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _locked(database_file: Path, lock: int) -> Iterator[int]:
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
        present = os.fstat(descriptor).st_size
        usage = shutil.disk_usage(database_file.parent)
        available = present + usage.free
        size = largest_reserve(database_file.parent)
        if usage.total > _SMALL_DISK:
            size = min(size, size_with_log(database_file))
        size = min(size, max(available // 2, former_size), available - _LEFT_FREE)
        if size > present:
            os.posix_fallocate(descriptor, 0, size)
