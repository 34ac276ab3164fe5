"""Files that a caller hands in."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from functionz import limits
from functionz.errors import InvalidArguments, TooLarge
from functionz.values.display import brief
from functionz.values.json_form import Json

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


@dataclass(frozen=True, slots=True)
class Call:
    arguments: Any = None
    args: Sequence[Any] = ()
    files: Mapping[str, Upload] = field(default_factory=dict)
    """For each of some parameters, a file. The parameter gets its path."""

    def packed(self) -> list[Json]:
        """The call as JSON, for the queue. The arguments are already in their JSON form."""
        files = {key: [name, base64.b64encode(data).decode()] for key, (name, data) in self.files.items()}
        return [self.arguments, list(self.args), files]

    @classmethod
    def unpack(cls, packed: list[Json]) -> Self:
        arguments, args, files = packed[:3]
        return cls(
            arguments, args, {key: (name, base64.b64decode(data)) for key, (name, data) in files.items()}
        )
