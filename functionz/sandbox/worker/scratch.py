"""Removes scratch folders, whatever a function left in them."""

import os


def remove(path: str) -> None:
    try:
        os.rmdir(path)
    except FileNotFoundError:
        return
    except OSError:
        import shutil

        try:
            shutil.rmtree(path)
        except (OSError, RecursionError):
            # Folders without permissions, or nested deeper than Python recurses. Neither tool follows links.
            import subprocess

            for command in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
                subprocess.run(command, check=False, stderr=subprocess.DEVNULL, env={"PATH": os.defpath})
