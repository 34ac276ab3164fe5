"""Reads Python files from a folder, and writes an export to one. A client does this on its own machine."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from functionz import limits
from functionz.errors import Conflict, InvalidInput, TooLarge
from functionz.transfer.export_folders import export_folder
from functionz.values.display import brief

Sources = str | os.PathLike[str] | Mapping[str, str | bytes]
"""The path of a file or of a folder, or the contents of files by their paths."""

EXPORT_MARK = "# Exported by functionz, format "
# This is more than a source may be, because an exported file holds a function's examples and responses too.
MAX_FILE_BYTES = 8 * limits.MIB

# The mark is still found if an editor has put a few lines above it.
_MARK_SEARCH_LENGTH = 400
_IGNORED_FOLDERS = {"__pycache__", "site-packages", "node_modules", "build", "dist"}


def read_sources(given: Sources) -> dict[str, str | bytes]:
    """Return the contents of each Python file by its relative path, with slashes.

    The paths in a package begin with the package's own name, as its imports do.
    """
    if isinstance(given, Mapping):
        files = dict(given)
    else:
        files = _read_path(Path(given))
    for path, data in files.items():
        if not isinstance(path, str) or not isinstance(data, str | bytes):
            raise InvalidInput("Give a file, a folder, or a dictionary of paths and their sources.")
    _check_size(len(files), total_bytes=sum(map(len, files.values())))
    if not files:
        raise InvalidInput(f"There is no Python file in {given or 'what was given'}.")
    return files


def is_exported(data: str | bytes) -> bool:
    """Tell whether a file begins with the mark of an export."""
    start = data[:_MARK_SEARCH_LENGTH]
    if isinstance(start, bytes):
        # The mark is ASCII, so this finds it in any encoding, and in a file that is cut within a character.
        start = start.replace(b"\0", b"").decode("ascii", "ignore")
    return any(line.startswith(EXPORT_MARK) for line in start.lstrip("\ufeff").splitlines())


def write_export(folder: str | os.PathLike[str], files: Mapping[str, str]) -> list[str]:
    """Write an export's files, remove those left from an earlier export, and return the names of the removed.

    A file that no export wrote is never touched. Raises Conflict if such a file is in the way.
    """
    for name in files:
        if not re.fullmatch(r"\w+\.py", name, re.ASCII):
            raise InvalidInput(f"{brief(name)} cannot be the name of an exported file.")
    with export_folder(folder) as root:
        return _replace_export(root, files)


def _replace_export(root: Path, files: Mapping[str, str]) -> list[str]:
    existing: dict[str, bytes] = {}
    exported_earlier: set[str] = set()
    for path in root.glob("*.py"):
        existing[path.name] = _read_file(path) if path.is_file() else b""
        if is_exported(existing[path.name]) and not path.is_symlink():
            exported_earlier.add(path.name)

    in_the_way = files.keys() & (existing.keys() - exported_earlier)
    if in_the_way:
        raise Conflict(
            f"{root / min(in_the_way)} was not written by an export. Move it, or export to another folder."
        )

    stale = sorted(exported_earlier - files.keys())
    for name in stale:
        (root / name).unlink()
    for name, source in files.items():
        data = source.encode()
        if existing.get(name) != data:
            (root / name).write_bytes(data)
    return stale


def _read_path(path: Path) -> dict[str, str | bytes]:
    try:
        if path.is_dir():
            return _read_folder(path)
        return {path.name: _read_file(path)}
    except OSError as error:
        raise InvalidInput(f"{error.filename or path} cannot be read: {error.strerror}.") from None


def _read_folder(root: Path) -> dict[str, str | bytes]:
    is_package = (root / "__init__.py").exists()
    prefix = Path(root.resolve().name) if is_package else Path()
    files: dict[str, str | bytes] = {}
    total_bytes = 0
    for path in _python_files_in(root):
        data = _read_file(path)
        files[(prefix / path.relative_to(root)).as_posix()] = data
        total_bytes += len(data)
        _check_size(len(files), total_bytes)
    return files


def _python_files_in(root: Path) -> Iterator[Path]:
    """Yield the Python files below a folder, except hidden ones and those of tools and virtual environments."""
    for folder, subfolders, names in os.walk(root, onerror=_raise):
        # Changing this list in place tells `os.walk` where to go on.
        subfolders[:] = sorted(name for name in subfolders if not _is_ignored_folder(Path(folder, name)))
        for name in sorted(names):
            path = Path(folder, name)
            if not name.startswith(".") and name.endswith(".py") and path.is_file():
                yield path


def _is_ignored_folder(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _IGNORED_FOLDERS or (path / "pyvenv.cfg").exists()


def _raise(error: OSError) -> None:
    raise error


def _read_file(path: Path) -> bytes:
    """Return a file's bytes. One that is too large is cut just past the limit, so that it is refused later."""
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _check_size(file_count: int, total_bytes: int) -> None:
    if file_count > limits.FOLDER_FILES or total_bytes > limits.FOLDER_BYTES:
        most = f"{limits.FOLDER_FILES:,} Python files or {limits.FOLDER_BYTES // limits.MIB} MiB"
        raise TooLarge(f"There are more than {most}. Add a part at a time.")
