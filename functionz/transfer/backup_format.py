"""Writes and reads a backup file: a zip with `backup.json`, JSON lines for each table, the key and the workspace."""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypedDict

from functionz import packs
from functionz.access.key_source import parse_keys
from functionz.access.keys import opens
from functionz.store import table_copy, tables
from functionz.store.database import Connection
from functionz.values.json_form import Document, dumps

FORMAT = 1
DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError)
"""What reading a damaged archive may raise."""

_MANIFEST_MEMBER = "backup.json"
_KEY_MEMBER = "secret.key"
_WORKSPACE_PREFIX = "workspace/"


class Manifest(TypedDict):
    """The contents of `backup.json`. Nothing checks them on reading: a wrong one raises one of DAMAGE_ERRORS."""

    format: int
    functionz: str
    """The release that wrote the backup."""
    schema: str
    """The migration that the tables were at."""
    made_at: str
    rows: dict[str, int]
    """The number of rows in each table."""


class Writer:
    """Writes the members of a backup to an open file."""

    def __init__(self, file: IO[bytes]):
        self._zip = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False)

    def add_tables(self, connection: Connection) -> dict[str, int]:
        """Write every row of a snapshot, and return the number in each table."""
        counts = {}
        for table, rows in table_copy.rows_by_table(connection):
            counts[table] = 0
            with self._zip.open(_table_member(table), "w", force_zip64=True) as member:
                for row in rows:
                    member.write(dumps(row).encode() + b"\n")
                    counts[table] += 1
        return counts

    def add_keys(self, keys: list[str]) -> None:
        """Write the encryption keys, if there are any."""
        if keys:
            self._zip.writestr(_KEY_MEMBER, "".join(f"{key}\n" for key in keys))

    def add_workspace(self, home: Path, leave_out: Path) -> None:
        """Write the workspace's files, without links. `leave_out` is the backup itself, which may be among them."""
        workspace = packs.default_workspace(home)
        for folder, _, names in os.walk(workspace):
            for name in sorted(names):
                path = Path(folder, name)
                if path.is_file() and not path.is_symlink() and path != leave_out:
                    self._zip.write(path, _WORKSPACE_PREFIX + path.relative_to(workspace).as_posix())

    def add_manifest(self, manifest: Manifest) -> None:
        """Write `backup.json`."""
        self._zip.writestr(_MANIFEST_MEMBER, json.dumps(manifest, indent=2))

    def close(self) -> None:
        """Finish the archive. The file itself stays open."""
        self._zip.close()


class Reader:
    """Reads the members of a backup. If it is damaged, any method may raise one of DAMAGE_ERRORS."""

    def __init__(self, archive: zipfile.ZipFile):
        self._zip = archive
        self.manifest: Manifest = json.loads(archive.read(_MANIFEST_MEMBER))
        members = archive.namelist()
        self.has_key = _KEY_MEMBER in members
        self.workspace_files = [
            name for name in members if name.startswith(_WORKSPACE_PREFIX) and not name.endswith("/")
        ]

    def keys(self) -> list[str]:
        """Return the encryption keys that the backup holds, if any."""
        if not self.has_key:
            return []
        return parse_keys(self._zip.read(_KEY_MEMBER).decode())

    def rows(self, table: str) -> Iterator[Document]:
        """Yield the rows of a table."""
        with self._zip.open(_table_member(table)) as member:
            yield from map(json.loads, member)

    def verify(self) -> None:
        """Raise unless every member passes its checksum, and every table has as many rows as the manifest says."""
        damaged_member = self._zip.testzip()
        if damaged_member:
            raise ValueError(f"{damaged_member} fails its checksum")
        for table, expected_count in self.manifest["rows"].items():
            if sum(1 for _ in self.rows(table)) != expected_count:
                raise ValueError(f"{table} does not have its {expected_count} rows")

    def unreadable_secrets(self, keys: list[str]) -> list[str]:
        """Return the names of the secrets that none of the keys opens."""
        return [row["name"] for row in self.rows(tables.secrets.name) if not opens(keys, row["ciphertext"])]

    def signing_keys_opened(self, keys: list[str]) -> list[bool]:
        """Say for each of the audit chain's signing keys, oldest first, whether the keys open it."""
        if _table_member(tables.chain_keys.name) not in self._zip.namelist():
            # The first schema had no chain.
            return []
        return [opens(keys, row["wrapped"]) for row in self.rows(tables.chain_keys.name)]

    def unpack_workspace(self, home: Path) -> list[str]:
        """Write the workspace's files, and return a warning for each that could not be written."""
        warnings = []
        for name in self.workspace_files:
            workspace = packs.ensure_workspace(home)
            # A function may have left a link there.
            target = (workspace / name.removeprefix(_WORKSPACE_PREFIX)).resolve()
            if not target.is_relative_to(workspace):
                warnings.append(f"{name} was not restored: it leads outside the workspace.")
                continue
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with self._zip.open(name) as member, target.open("wb") as file:
                    shutil.copyfileobj(member, file)
            except OSError as error:
                warnings.append(f"{name} was not restored: {error.strerror}.")
        return warnings


def _table_member(table: str) -> str:
    return f"tables/{table}.jsonl"
