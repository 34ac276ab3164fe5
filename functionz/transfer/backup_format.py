"""The backup's format: a zip file with `backup.json`, JSON lines for each table, the key and the workspace."""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from functionz import packs
from functionz.access.key_source import parse_keys
from functionz.access.keys import opens
from functionz.store import table_copy, tables
from functionz.store.database import Connection
from functionz.values.json_form import Json, dumps

FORMAT = 1
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError)
"""What reading a damaged archive may raise."""

_MANIFEST = "backup.json"
_KEY = "secret.key"
_WORKSPACE = "workspace/"


def _member(table: str) -> str:
    return f"tables/{table}.jsonl"


class Writer:
    def __init__(self, file: IO[bytes]):
        self._zip = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False)

    def add_tables(self, connection: Connection) -> dict[str, int]:
        """Write every row of a snapshot, and return the number in each table."""
        counts = {}
        for table, rows in table_copy.rows_by_table(connection):
            counts[table] = 0
            with self._zip.open(_member(table), "w", force_zip64=True) as member:
                for row in rows:
                    member.write(dumps(row).encode() + b"\n")
                    counts[table] += 1
        return counts

    def add_keys(self, keys: list[str]) -> None:
        if keys:
            self._zip.writestr(_KEY, "".join(f"{key}\n" for key in keys))

    def add_workspace(self, home: Path, leave_out: Path) -> None:
        workspace = packs.usual_workspace(home)
        for parent, _, names in os.walk(workspace):
            for name in sorted(names):
                path = Path(parent, name)
                if path.is_file() and not path.is_symlink() and path != leave_out:
                    self._zip.write(path, _WORKSPACE + path.relative_to(workspace).as_posix())

    def add_manifest(self, manifest: Json) -> None:
        self._zip.writestr(_MANIFEST, json.dumps(manifest, indent=2))

    def close(self) -> None:
        self._zip.close()


class Reader:
    def __init__(self, archive: zipfile.ZipFile):
        self._zip = archive
        self.manifest: Json = json.loads(archive.read(_MANIFEST))
        self.has_key = _KEY in archive.namelist()
        self.workspace_files = [
            name for name in archive.namelist() if name.startswith(_WORKSPACE) and not name.endswith("/")
        ]

    def keys(self) -> list[str]:
        if not self.has_key:
            return []
        return parse_keys(self._zip.read(_KEY).decode())

    def rows(self, table: str) -> Iterator[dict[str, Json]]:
        with self._zip.open(_member(table)) as member:
            yield from map(json.loads, member)

    def check_whole(self) -> None:
        """Read every member back, and count the rows. Raises one of DAMAGE."""
        damaged = self._zip.testzip()
        if damaged:
            raise ValueError(f"{damaged} fails its checksum")
        for table, count in self.manifest["rows"].items():
            if sum(1 for _ in self.rows(table)) != count:
                raise ValueError(f"{table} does not have its {count} rows")

    def unreadable_secrets(self, keys: list[str]) -> list[str]:
        """Return the names of the secrets that none of the keys opens."""
        return [row["name"] for row in self.rows(tables.secrets.name) if not opens(keys, row["ciphertext"])]

    def signing_keys_opened(self, keys: list[str]) -> list[bool]:
        """Say for each of the audit chain's signing keys, oldest first, whether the keys open it."""
        if _member(tables.chain_keys.name) not in self._zip.namelist():
            # The first schema had no chain.
            return []
        return [opens(keys, row["wrapped"]) for row in self.rows(tables.chain_keys.name)]

    def unpack_workspace(self, home: Path) -> list[str]:
        """Write the workspace's files, and return a warning for each that could not be written."""
        warnings = []
        for name in self.workspace_files:
            workspace = packs.workspace_of(home)
            # A function may have left a link there.
            target = (workspace / name.removeprefix(_WORKSPACE)).resolve()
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
