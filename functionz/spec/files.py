"""Files that a caller hands in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from functionz import limits
from functionz.errors import InvalidArguments, TooLarge
from functionz.spec.values import brief

Upload = tuple[str, bytes]
"""A file's name and contents."""

Given = Mapping[str, str | os.PathLike[str] | Upload]
_FILE_NAME_BYTES = 200


def is_file_name(name: str) -> bool:
    plain = name.isprintable() and not re.search(r"[/\\]", name) and name.strip(".") != ""
    return plain and len(name.encode()) <= _FILE_NAME_BYTES


def read_files(given: Given | None) -> dict[str, Upload]:
    """For each parameter, its file. A path is read here, by whoever is calling."""
    files: dict[str, Upload] = {}
    room = limits.FILE_BYTES
    for parameter, file in (given or {}).items():
        name, data = file if isinstance(file, tuple) else (Path(file).name, _read(Path(file), room + 1))
        if not is_file_name(name):
            raise InvalidArguments(f"{brief(name)} cannot be a file's name. Give a name without a folder.")
        room -= len(data)
        if room < 0 or len(files) >= limits.FILES:
            raise TooLarge(
                f"A call takes up to {limits.FILES} files, of {limits.FILE_BYTES // limits.MIB} MiB in all."
            )
        while any(name == other for other, _ in files.values()):
            name = f"{len(files)}-{name}"
        files[parameter] = (name, data)
    return files


def _read(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(most)
    except OSError as error:
        raise InvalidArguments(f"{path} cannot be read: {error.strerror}.") from None
