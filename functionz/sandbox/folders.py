"""A worker's scratch folder, and the folders that a grant may open to it."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from functionz import limits
from functionz.errors import GrantRefused, LimitExceeded
from functionz.sandbox import policy
from functionz.values.calls import is_file_name

_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")


def granted(folders: Mapping[str, str], private: Iterable[Path]) -> tuple[tuple[str, bool], ...]:
    """Each folder's real path, and whether it may be written. `private` are the library's own folders."""
    result = []
    for folder, access in folders.items():
        path, writes = Path(folder).resolve(), access == "write"
        if reason := _objection(path, writes, [own.resolve() for own in private]):
            raise GrantRefused(f"The folder {folder} cannot be granted: {reason}.")
        result.append((str(path), writes))
    return tuple(result)


def _objection(path: Path, writes: bool, private: list[Path]) -> str | None:
    if not path.is_dir():
        return "it does not exist, or is not a folder"
    for own in private:
        if own.is_relative_to(path) and own != path:
            return f"it holds the library's own {own}"
    if Path(tempfile.gettempdir()).resolve().is_relative_to(path):
        return "it holds other functions' scratch folders. Grant a folder within it"
    if any(path.is_relative_to(folder) for folder in _KERNEL_FOLDERS):
        return "it would expose other processes and devices"
    trusted = [*policy.readable_paths(), *policy.program_paths(), str(Path(__file__).parents[1])]
    for code in (os.path.realpath(folder) for folder in trusted):
        if writes and (path.is_relative_to(code) or Path(code).is_relative_to(path)):
            return f"writing to {code} would change code that runs outside the sandbox"
    return None


def collect(folder: Path, handed_in: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that a function made or changed in its working folder. Its process must have ended."""
    files: dict[str, bytes] = {}
    room = limits.FILE_BYTES + sum(map(len, handed_in.values()))
    for parent, subfolders, names in os.walk(folder):
        inner = Path(parent).relative_to(folder)
        subfolders[:] = (
            sorted(filter(is_file_name, subfolders)) if len(inner.parts) < limits.FILE_DEPTH else []
        )
        for name in sorted(filter(is_file_name, names)):
            path = Path(parent, name)
            if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
                continue
            room -= path.stat().st_size
            if room < 0 or len(files) >= limits.FILES:
                raise LimitExceeded(
                    f"it left more than {limits.FILES} files, or {limits.FILE_BYTES // limits.MIB} MiB, in its "
                    "working folder. Use `tempfile` for those that are not results"
                )
            if (data := path.read_bytes()) != handed_in.get(str(inner / name)):
                files[str(inner / name)] = data
    return files
