"""Checks the folders that a grant opens to a worker, and collects the files from its working folder."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from functionz import limits
from functionz.errors import GrantRefused
from functionz.sandbox import policy
from functionz.sandbox.worker.scratch import too_many_files
from functionz.values.calls import is_file_name

_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")


def granted(
    folders: Mapping[str, str], private: Iterable[Path], environments: Path
) -> tuple[tuple[str, bool], ...]:
    """Return each granted folder's real path, and whether it may be written.

    `private` lists the library's own folders, and `environments` holds packages.
    Raises GrantRefused for a folder that is unsafe to open.
    """
    checked = []
    for folder, access in folders.items():
        path = Path(folder).resolve()
        is_writable = access == "write"
        private_paths = [private_folder.resolve() for private_folder in private]
        reason = _reason_to_refuse(path, is_writable, private_paths, environments)
        if reason:
            raise GrantRefused(f"The folder {folder} cannot be granted: {reason}.")
        checked.append((str(path), is_writable))
    return tuple(checked)


def _reason_to_refuse(
    path: Path, is_writable: bool, private_paths: list[Path], environments: Path
) -> str | None:
    if not path.is_dir():
        return "it does not exist, or is not a folder"
    for private_path in private_paths:
        if private_path.is_relative_to(path) and private_path != path:
            return f"it holds the library's own {private_path}"
    if Path(tempfile.gettempdir()).resolve().is_relative_to(path):
        return "it holds other functions' scratch folders. Grant a folder within it"
    if any(path.is_relative_to(folder) for folder in _KERNEL_FOLDERS):
        return "it would expose other processes and devices"
    if is_writable:
        for code_path in _trusted_code_paths():
            if path.is_relative_to(code_path) or Path(code_path).is_relative_to(path):
                return f"writing to {code_path} would change code that runs outside the sandbox"
        holds_environments = environments.is_relative_to(path) and path not in private_paths
        if holds_environments or path.is_relative_to(environments):
            return f"writing to {environments} would change other functions' packages"
    return None


def _trusted_code_paths() -> list[str]:
    """Return the real paths of Python, of the system's programs and of functionz itself."""
    package_folder = str(Path(__file__).parents[1])
    paths = [*policy.readable_paths(), *policy.program_paths(), package_folder]
    return [os.path.realpath(path) for path in paths]


def collect_files(folder: Path, input_files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files that a function made or changed in its working folder.

    Its process must have ended, or it could change them between the checks and the reading.
    """
    files: dict[str, bytes] = {}
    bytes_left = limits.FILE_BYTES + sum(map(len, input_files.values()))
    for path in _readable_files(folder):
        bytes_left -= path.stat().st_size
        if bytes_left < 0 or len(files) >= limits.FILES:
            raise too_many_files()
        name = str(path.relative_to(folder))
        data = path.read_bytes()
        if data != input_files.get(name):
            files[name] = data
    return files


def _readable_files(folder: Path) -> Iterator[Path]:
    """Yield the regular files that have acceptable names, in a fixed order and down to the depth limit."""
    for parent, subfolders, names in os.walk(folder):
        # `os.walk` enters only the subfolders that are left in its list.
        depth = len(Path(parent).relative_to(folder).parts)
        if depth < limits.FILE_DEPTH:
            subfolders[:] = sorted(filter(is_file_name, subfolders))
        else:
            subfolders.clear()
        for name in sorted(filter(is_file_name, names)):
            path = Path(parent, name)
            if not path.is_symlink() and path.is_file() and os.access(path, os.R_OK):
                yield path
