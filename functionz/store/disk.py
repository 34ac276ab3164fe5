"""Recognises a full disk, and says what to do about it."""

import errno
import os
import tempfile
from pathlib import Path

from functionz import limits
from functionz.errors import DiskFull

_REMEDY = (
    "Free some space on it, or remove old executions with `functionz prune --before 30d`. "
    "Reading and `functionz backup` to another disk still work."
)
# With less than this free, the record of one call may not fit.
_MIN_FREE_BYTES = 64 * limits.KIB


def full(path: Path) -> DiskFull:
    """Return the error to raise when the disk that holds `path` is full."""
    return DiskFull(f"The disk that holds {path} is full. {_REMEDY}")


def is_full_error(error: OSError) -> bool:
    """Return whether an error means that the disk is full, or that a quota is used up."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_full(folder: Path) -> bool:
    """Return whether a folder's disk is full, by taking a little space for a moment.

    Unlike the count of free blocks, that respects quotas.
    """
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, _MIN_FREE_BYTES)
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
