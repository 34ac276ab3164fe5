"""Deals with what a function has left in its scratch folders. The host and the workers' side share this module."""

import os

from functionz import limits
from functionz.errors import LimitExceeded


def too_many_files() -> LimitExceeded:
    """Return the error for a function that hands back more than it may."""
    return LimitExceeded(
        f"it left more than {limits.FILES} files, or {limits.FILE_BYTES // limits.MIB} MiB, in its "
        "working folder. Use `tempfile` for those that are not results"
    )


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
