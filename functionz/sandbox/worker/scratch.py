"""Deals with what a function has left in its scratch folders. The host and the workers' side share this module."""

import os

from functionz import limits
from functionz.errors import LimitExceeded

# A time in 2001. Any change to a folder sets its time to the present, and a confined worker cannot set it back.
_UNTOUCHED_AT = 1_000_000_000


def too_many_files() -> LimitExceeded:
    """Return the error for a function that hands back more than it may."""
    return LimitExceeded(
        f"it left more than {limits.FILES} files, or {limits.FILE_BYTES // limits.MIB} MiB, in its "
        "working folder. Use `tempfile` for those that are not results"
    )


def make(path: str | os.PathLike[str]) -> None:
    """Make an empty folder for a worker, dated so that `holds_anything` can see that it is untouched."""
    os.mkdir(path)
    os.utime(path, (_UNTOUCHED_AT, _UNTOUCHED_AT))


def holds_anything(path: str) -> bool:
    """Return whether a folder from `make` is not empty. Its time is looked at first, as that is much quicker."""
    return os.stat(path).st_mtime != _UNTOUCHED_AT and bool(os.listdir(path))


class WorkingFolder:
    """The folder from `make` that a worker is in, and goes back to after each call."""

    def __init__(self, path: str):
        self.path = path
        self._status = os.stat(path)

    def reenter(self) -> bool:
        """Make it the current folder again, and return whether it is empty. That usually takes one system call."""
        try:
            current = os.stat(".")
            if current.st_mtime == _UNTOUCHED_AT and os.path.samestat(current, self._status):
                return True
        except OSError:
            pass
        os.chdir(self.path)
        return not holds_anything(self.path)


def remove(path: str) -> None:
    """Remove a folder with all that it holds, if it exists."""
    try:
        os.rmdir(path)
    except FileNotFoundError:
        return
    except OSError:
        _remove_tree(path)


def _remove_tree(path: str) -> None:
    # Imported late, so that the fork server starts without these modules.
    import shutil

    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Folders without permissions, or nested deeper than Python recurses. Neither tool follows links.
        import subprocess

        for command in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
            subprocess.run(command, check=False, stderr=subprocess.DEVNULL, env={"PATH": os.defpath})
