"""Changes a SQLite file whose disk has no room for its log, by working on a copy in the temporary folder.

The copy is then written over the original, which needs no new space. A link beside the original points to the
copy for as long as that takes, so the next process to open the library finishes what a crash has interrupted.
"""

import fcntl
import os
import shutil
import struct
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from functionz import limits
from functionz.errors import Conflict, Unavailable
from functionz.store import disk
from functionz.store.reserve import size_with_log

# SQLite locks these bytes of the file, and in WAL mode every open connection holds a lock there.
_LOCK_START = 2**30
_LOCK_BYTES = 512
# C's `struct flock`: type, whence, start, length and pid.
_FLOCK_FORMAT = "hhqqi4x"
_LOCK_POLL_SECONDS = 0.05
_WAIT_FOR_COMMANDS_SECONDS = 2
_WAIT_FOR_COPY_SECONDS = 30
# Closing a descriptor would drop every lock that this process's connections have on the file.
# So one that failed to get the lock stays open, and is used for the next try.
_OPEN_DESCRIPTORS: dict[Path, int] = {}


def _link_to_copy(file: Path) -> Path:
    """Return the path of the symbolic link that points to the copy while it is written back."""
    return Path(f"{file}-copy")


@contextmanager
def _exclusive_access(file: Path, seconds: float) -> Iterator[int]:
    """Give a descriptor of the file, and keep every SQLite connection out, this process's too.

    Raises Conflict if a connection stays open for `seconds`.
    """
    descriptor = _OPEN_DESCRIPTORS.pop(file, None)
    if descriptor is None:
        descriptor = os.open(file, os.O_RDWR)
    lock = struct.pack(_FLOCK_FORMAT, fcntl.F_WRLCK, os.SEEK_SET, _LOCK_START, _LOCK_BYTES, 0)
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, lock)
            break
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                _OPEN_DESCRIPTORS[file] = descriptor
                raise Conflict(f"Another process is using {file}.") from None
            time.sleep(_LOCK_POLL_SECONDS)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def working_copy(file: Path) -> Iterator[Path]:
    """Give a copy of the database. If the block succeeds, the copy replaces the original.

    Close all connections to the original before the block, and to the copy within it.
    Raises Conflict if the original is in use, and OSError if there is no room for the copy.
    """
    with _exclusive_access(file, _WAIT_FOR_COMMANDS_SECONDS) as descriptor:
        copy = Path(tempfile.mkdtemp(prefix="functionz-"), "copy.db")
        try:
            _copy_with_log(file, descriptor, copy)
            yield copy
            _check_fits(copy, file)
            for path in (copy, copy.parent, copy.parent.parent):
                disk.sync(path)
            _link_to_copy(file).symlink_to(copy)
        except BaseException:
            shutil.rmtree(copy.parent)
            raise
        _write_back(file, descriptor)


def _copy_with_log(file: Path, descriptor: int, copy: Path) -> None:
    with open(descriptor, "rb", closefd=False) as original, copy.open("wb") as target:
        shutil.copyfileobj(original, target, limits.MIB)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{file}-wal", f"{copy}-wal")


def _check_fits(copy: Path, file: Path) -> None:
    """Raise DiskFull unless the copy is whole without a log, and fits where the original and its log are."""
    size = copy.stat().st_size
    room = size_with_log(file) + shutil.disk_usage(file.parent).free
    has_log = size_with_log(copy) > size
    if has_log or size > room:
        raise disk.full(file)


def _write_back(file: Path, descriptor: int) -> None:
    """Write the linked copy over the original, and then remove the link and the copy."""
    link = _link_to_copy(file)
    copy = link.readlink()
    try:
        disk.sync(file.parent)
        with copy.open("rb") as source, open(descriptor, "r+b", closefd=False) as original:
            # Anyone may make a file of that name once the temporary folder has been emptied.
            if os.fstat(source.fileno()).st_uid != link.lstat().st_uid:
                raise Unavailable(f"{copy} is not the copy that was made of {file}. Restore a backup.")
            # Empty the log, whose changes are in the copy already.
            with open(f"{file}-wal", "wb") as log:
                os.fsync(log.fileno())
            original.seek(0)
            shutil.copyfileobj(source, original, limits.MIB)
            original.truncate()
        os.fsync(descriptor)
        link.unlink()
        disk.sync(file.parent)
    except OSError as error:
        raise Unavailable(
            f"Pruning has not finished writing {copy} over {file}: {error.strerror}. Keep that copy: the next "
            "command tries again. If it is gone, restore a backup into a new home."
        ) from None
    shutil.rmtree(copy.parent, ignore_errors=True)


def finish_writing_back(file: Path) -> None:
    """Finish replacing the file with its copy, if a process ended half way through that."""
    if not _link_to_copy(file).is_symlink():
        return
    try:
        with _exclusive_access(file, _WAIT_FOR_COPY_SECONDS) as descriptor:
            if _link_to_copy(file).is_symlink():
                _write_back(file, descriptor)
    except Conflict:
        # The process that has the file open may be the one that finished the work.
        if _link_to_copy(file).is_symlink():
            raise
