"""What a caller sends with a call: its arguments and its files."""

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

GivenFiles = Mapping[str, str | os.PathLike[str] | Upload]
"""A call's files by parameter, each as a path or as an upload."""

_MAX_FILE_NAME_BYTES = 200


@dataclass(slots=True)
class Call:
    """The inputs of one call: arguments by name, arguments by position, and files."""

    arguments: Any = None
    args: Sequence[Any] = ()
    files: Mapping[str, Upload] = field(default_factory=dict)
    """The files by parameter. The function gets each one as a path."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers of a webhook's delivery, by their names in lower case."""

    def packed(self) -> list[Json]:
        """Return the call as JSON, for the queue. The arguments must already be in their JSON form."""
        files = {}
        for parameter, (name, data) in self.files.items():
            files[parameter] = [name, base64.b64encode(data).decode()]
        packed: list[Json] = [self.arguments, list(self.args), files]
        if self.headers:
            packed.append({"headers": self.headers})
        return packed

    @classmethod
    def unpack(cls, packed: list[Any]) -> Self:
        """Rebuild a call from what `packed` returned. Any other object that was appended to that list is ignored."""
        arguments, args, encoded_files = packed[:3]
        files = {}
        for parameter, (name, encoded) in encoded_files.items():
            files[parameter] = (name, base64.b64decode(encoded))
        headers = {}
        for appended in packed[3:]:
            headers.update(appended.get("headers", {}))
        return cls(arguments, args, files, headers)


def is_file_name(name: str) -> bool:
    """Return whether the name is safe for a file: printable, short, and without a folder."""
    if not name.isprintable() or re.search(r"[/\\]", name):
        return False
    if not name.strip("."):
        return False
    return len(name.encode()) <= _MAX_FILE_NAME_BYTES


def read_files(given: GivenFiles | None) -> dict[str, Upload]:
    """Return each parameter's file, under a name that no other file of the call has.

    A path is read here, so that it is read with the rights of the process that makes the call.
    """
    files: dict[str, Upload] = {}
    bytes_left = limits.FILE_BYTES
    for parameter, file in (given or {}).items():
        if isinstance(file, tuple):
            name, data = file
        else:
            path = Path(file)
            name = path.name
            # One byte over the limit is enough to show that the file is too large.
            data = _read_start(path, bytes_left + 1)

        if not is_file_name(name):
            raise InvalidArguments(f"{brief(name)} cannot be a file's name. Give a name without a folder.")
        bytes_left -= len(data)
        if bytes_left < 0 or len(files) >= limits.FILES:
            raise TooLarge(
                f"A call takes up to {limits.FILES} files, of {limits.FILE_BYTES // limits.MIB} MiB in all."
            )
        files[parameter] = (_unique_name(name, files), data)
    return files


def _read_start(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(max_bytes)
    except OSError as error:
        raise InvalidArguments(f"{path} cannot be read: {error.strerror}.") from None


def _unique_name(name: str, files: Mapping[str, Upload]) -> str:
    used_names = {used_name for used_name, _ in files.values()}
    while name in used_names:
        name = f"{len(files)}-{name}"
    return name
