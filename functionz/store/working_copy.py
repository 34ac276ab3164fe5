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
_WAIT_FOR_COMMANDS_SECONDS = 2
_WAIT_FOR_COPY_SECONDS = 30
# Closing a descriptor would drop every lock that this process's connections have on the file.
# So one that failed to get the lock stays open, and is used for the next try.
_KEPT_OPEN: dict[Path, int] = {}


def _link(file: Path) -> Path:
    return Path(f"{file}-copy")


@contextmanager
def _alone(file: Path, seconds: float) -> Iterator[int]:
    """Keep every SQLite connection out, this process's too. Raises Conflict if one stays open."""
    descriptor = _KEPT_OPEN.pop(file, None)
    if descriptor is None:
        descriptor = os.open(file, os.O_RDWR)
    lock = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, _LOCK_START, _LOCK_BYTES, 0)
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, lock)
            break
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                _KEPT_OPEN[file] = descriptor
                raise Conflict(f"Another process is using {file}.") from None
            time.sleep(0.05)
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
    with _alone(file, _WAIT_FOR_COMMANDS_SECONDS) as descriptor:
        copy = Path(tempfile.mkdtemp(prefix="functionz-"), "copy.db")
        try:
            with open(descriptor, "rb", closefd=False) as original, copy.open("wb") as target:
                shutil.copyfileobj(original, target, limits.MIB)
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{file}-wal", f"{copy}-wal")
            yield copy
            _check_fits(copy, file)
            for path in (copy, copy.parent, copy.parent.parent):
                disk.sync(path)
            _link(file).symlink_to(copy)
        except BaseException:
            shutil.rmtree(copy.parent)
            raise
        _write_back(file, descriptor)


def _check_fits(copy: Path, file: Path) -> None:
    """The copy must be whole without a log, and fit into the space that the original and its log have."""
    size = copy.stat().st_size
    room = size_with_log(file) + shutil.disk_usage(file.parent).free
    if size_with_log(copy) > size or size > room:
        raise disk.full(file)


def _write_back(file: Path, descriptor: int) -> None:
    link = _link(file)
    copy = link.readlink()
    try:
        disk.sync(file.parent)
        with copy.open("rb") as source, open(descriptor, "r+b", closefd=False) as original:
            # Anyone may make a file of that name once the temporary folder has been emptied.
            if os.fstat(source.fileno()).st_uid != link.lstat().st_uid:
                raise Unavailable(f"{copy} is not the copy that was made of {file}. Restore a backup.")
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
    if not _link(file).is_symlink():
        return
    try:
        with _alone(file, _WAIT_FOR_COPY_SECONDS) as descriptor:
            if _link(file).is_symlink():
                _write_back(file, descriptor)
    except Conflict:
        # The process that has the file open may be the one that finished the work.
        if _link(file).is_symlink():
            raise
