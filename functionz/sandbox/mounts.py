"""Explains the failures that come from 9p mounts, such as WSL's Windows drives.

Landlock ties a rule to a folder's inode, and 9p can make a new inode at each lookup. A worker is then denied
even what it was granted. That depends on the mount's cache and on what is open, so nothing is refused in advance.
"""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from functionz.errors import FunctionzError, MissingImport
from functionz.sandbox import policy
from functionz.sandbox.program import Program

_MOUNT_TABLE = Path("/proc/self/mounts")
# The table writes a space, a tab, a newline or a backslash in octal, as in \040.
_ESCAPE = re.compile(r"\\([0-7]{3})")
# How a denial shows in a function's error. To an import, a folder that cannot be read looks empty.
_SIGNS_OF_DENIAL = re.compile("Permission denied|PermissionError|ImportError|No usable temporary directory")


def explain(error: FunctionzError, program: Program) -> None:
    """Add to a function's error when a 9p mount is its likely cause."""
    if isinstance(error, MissingImport) or _SIGNS_OF_DENIAL.search(str(error)):
        found = problems(folder for folder, _ in program.folders)
        if found:
            message = str(error).removesuffix(".")
            error.args = (" ".join([f"{message}.", *found]),)


def problems(granted_folders: Iterable[str]) -> list[str]:
    """Say, with the remedy, if Python, the temporary folder or any of the granted folders lies on a 9p mount."""
    if policy.confinement().problem:
        return []
    mounts = _read_mounts()
    found = []
    python_paths = [path for path in policy.module_paths() if _is_on_9p(path, mounts)]
    if python_paths:
        remedy = "Install Python and the virtual environment"
        found.append(_describe(f"Python's folder {python_paths[0]}", remedy))
    temporary_folder = tempfile.gettempdir()
    if _is_on_9p(temporary_folder, mounts):
        found.append(_describe(f"The temporary folder {temporary_folder}", "Set TMPDIR to a folder"))
    for folder in granted_folders:
        if _is_on_9p(folder, mounts):
            found.append(_describe(f"The granted folder {folder}", "Grant a folder"))
    return found


def _describe(subject: str, remedy: str) -> str:
    return (
        f"{subject} is on a 9p mount, such as a Windows drive in WSL, where Landlock can deny functions "
        f"all access. {remedy} on a Linux file system, such as under /home."
    )


def _read_mounts() -> dict[Path, str]:
    """Return the type of file system at each mount point. Of two mounts at one point, the later hides the earlier."""
    try:
        table = os.fsdecode(_MOUNT_TABLE.read_bytes())
    except OSError:
        return {}
    mounts = {}
    for line in filter(None, table.split("\n")):
        _, escaped_point, file_system, *_ = line.split(" ")
        point = _ESCAPE.sub(lambda match: chr(int(match[1], 8)), escaped_point)
        mounts[Path(point)] = file_system
    return mounts


def _is_on_9p(path: str, mounts: dict[Path, str]) -> bool:
    real_path = Path(os.path.realpath(path))
    for folder in (real_path, *real_path.parents):
        if folder in mounts:
            return mounts[folder] == "9p"
    return False
