"""Recognises a full disk, and says what to do about it."""

import errno
import os
import tempfile
from pathlib import Path

from functionz import limits
from functionz.errors import DiskFull

REMEDY = (
    "Free some space on it, or remove old executions with `functionz prune --before 30d`. "
    "Reading and `functionz backup` to another disk still work."
)
# With less than this free, the record of one call may not fit.
_LEAST_ROOM = 64 * limits.KIB


def full(path: Path) -> DiskFull:
    return DiskFull(f"The disk that holds {path} is full. {REMEDY}")


def is_full_error(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_full(folder: Path) -> bool:
    """Find out by taking a little space for a moment. Unlike the count of free blocks, that respects quotas."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, _LEAST_ROOM)
    except OSError as error:
        return is_full_error(error)
    return False


def sync(path: Path) -> None:
    """Wait until a file's contents, or a folder's names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
