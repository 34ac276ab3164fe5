"""Python files in a folder, read or written by whoever is calling."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from functionz import limits
from functionz.errors import Conflict, InvalidInput, TooLarge
from functionz.values.display import brief

Sources = str | os.PathLike[str] | Mapping[str, str | bytes]
MARK = "# Exported by functionz, format "
# An exported file holds a function's examples and responses too.
FILE_BYTES = 8 * limits.MIB
_NOT_OURS = {"__pycache__", "site-packages", "node_modules", "build", "dist"}


def read_sources(given: Sources) -> dict[str, str | bytes]:
    """By path, with slashes. The paths in a package begin with its own name, as its imports do."""
    files = dict(given) if isinstance(given, Mapping) else _read(Path(given))
    if not all(isinstance(path, str) and isinstance(data, str | bytes) for path, data in files.items()):
        raise InvalidInput("Give a file, a folder, or a dictionary of paths and their sources.")
    _check_size(len(files), sum(map(len, files.values())))
    if not files:
        raise InvalidInput(f"There is no Python file in {given or 'what was given'}.")
    return files


def _check_size(count: int, size: int) -> None:
    if count > limits.FOLDER_FILES or size > limits.FOLDER_BYTES:
        most = f"{limits.FOLDER_FILES:,} Python files or {limits.FOLDER_BYTES // limits.MIB} MiB"
        raise TooLarge(f"There are more than {most}. Add a part at a time.")


def _refuse(error: OSError) -> None:
    raise error


def _read(path: Path) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    try:
        if not path.is_dir():
            return {path.name: _start_of(path)}
        prefix, size = Path(path.resolve().name if (path / "__init__.py").exists() else ""), 0
        for parent, folders, names in os.walk(path, onerror=_refuse):
            others = (
                f for f in folders if f[0] == "." or f in _NOT_OURS or Path(parent, f, "pyvenv.cfg").exists()
            )
            folders[:] = sorted(set(folders) - set(others))
            for file in (
                Path(parent, name) for name in sorted(names) if name[0] != "." and name.endswith(".py")
            ):
                if file.is_file():
                    files[(prefix / file.relative_to(path)).as_posix()] = data = _start_of(file)
                    _check_size(len(files), size := size + len(data))
    except OSError as error:
        raise InvalidInput(f"{error.filename or path} cannot be read: {error.strerror}.") from None
    return files


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(FILE_BYTES + 1)


def is_exported(data: str | bytes) -> bool:
    """Tell whether a file begins with the mark of an export."""
    start = data[:400]
    if isinstance(start, bytes):
        # The mark is ASCII, so this finds it in any encoding, and in a file that is cut within a character.
        start = start.replace(b"\0", b"").decode("ascii", "ignore")
    return any(line.startswith(MARK) for line in start.lstrip("\ufeff").splitlines())


def write_export(folder: str | os.PathLike[str], files: Mapping[str, str]) -> list[str]:
    """Gives the files that it removed. It touches none that an export did not write."""
    if odd := [name for name in files if not re.fullmatch(r"\w+\.py", name, re.ASCII)]:
        raise InvalidInput(f"{brief(odd[0])} cannot be the name of an exported file.")
    root = Path(folder)
    try:
        root.mkdir(parents=True, exist_ok=True)
        present = {file.name: _start_of(file) if file.is_file() else b"" for file in root.glob("*.py")}
        ours = {
            name for name, data in present.items() if is_exported(data) and not (root / name).is_symlink()
        }
        if foreign := sorted(files.keys() & present.keys() - ours):
            raise Conflict(
                f"{root / foreign[0]} was not written by an export. Move it, or export to another folder."
            )
        for name in (stale := sorted(ours - files.keys())):
            (root / name).unlink()
        for name, source in files.items():
            if present.get(name) != (data := source.encode()):
                (root / name).write_bytes(data)
    except OSError as error:
        raise InvalidInput(f"{error.filename or root} cannot be written: {error.strerror}.") from None
    return stale
