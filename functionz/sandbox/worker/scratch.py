"""Removes scratch folders, whatever a function left in them. The host and the fork server share this module."""

import os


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
