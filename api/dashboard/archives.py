"""Packs an export into a ZIP archive, and reads the Python files of an upload. Nothing is written to disk."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.calls import Upload
from functionz.values.display import brief

# Each entry of an archive's directory begins with this. Opening the archive reads them all into memory.
_ENTRY_MARK = b"PK\x01\x02"
_MOST_ENTRIES = 5 * limits.FOLDER_FILES
# Python cannot limit how much the other methods unpack at a time.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# What `zipfile` raises for an archive that is damaged or encrypted.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError)


def pack(folder: str, files: Mapping[str, str]) -> bytes:
    """Return an archive that holds the files in one folder."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(f"{folder}/{path}", text)
    return buffer.getvalue()


def python_files(uploads: list[Upload]) -> dict[str, bytes]:
    """Return the contents of Python files by their paths. The uploads are such files, or one archive of them."""
    if len(uploads) == 1:
        name, data = uploads[0]
        if name.lower().endswith(".zip"):
            return _unpack(name, data)
    if not uploads or not all(name.endswith(".py") for name, _ in uploads):
        raise InvalidInput("Choose Python files, or one ZIP archive of them.")
    return dict(uploads)


def _unpack(name: str, data: bytes) -> dict[str, bytes]:
    if data.count(_ENTRY_MARK) > _MOST_ENTRIES:
        raise TooLarge(f"{brief(name)} holds more than {_MOST_ENTRIES:,} files.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = _read_python_files(archive)
    except _UNREADABLE:
        raise InvalidInput(f"{brief(name)} cannot be read as a ZIP archive.") from None
    if not files:
        raise InvalidInput(f"{brief(name)} holds no Python file.")
    return _without_outer_folder(files)


def _read_python_files(archive: zipfile.ZipFile) -> dict[str, bytes]:
    members = [member for member in archive.infolist() if _is_python_file(member.filename)]
    if sum(member.file_size for member in members) > limits.FOLDER_BYTES:
        raise TooLarge(f"The archive holds more than {limits.FOLDER_BYTES // limits.MIB} MiB of Python.")
    files = {}
    for member in members:
        if member.compress_type not in _METHODS:
            raise InvalidInput("The archive must be compressed with Deflate, or not at all.")
        with archive.open(member) as file:
            files[member.filename] = file.read(member.file_size)
    return files


def _is_python_file(path: str) -> bool:
    is_hidden = any(part.startswith(".") for part in PurePosixPath(path).parts)
    return path.endswith(".py") and not is_hidden


def _without_outer_folder(files: dict[str, bytes]) -> dict[str, bytes]:
    """Drop a folder that holds every file, unless it is a package, whose name is part of its imports."""
    folder, _, _ = next(iter(files)).partition("/")
    prefix = f"{folder}/"
    holds_all = all(path.startswith(prefix) for path in files)
    if not holds_all or f"{prefix}__init__.py" in files:
        return files
    return {path.removeprefix(prefix): data for path, data in files.items()}
