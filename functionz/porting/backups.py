"""A whole library in one zip file: `backup.json`, a file of JSON lines for each table, the key and the workspace."""

import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from functionz import __version__, packs
from functionz.catalog.access import Caller
from functionz.catalog.secrets import Vault
from functionz.engine.recovery import give_up_unfinished
from functionz.errors import Conflict, InvalidInput
from functionz.parts import Parts
from functionz.spec.values import Json, dumps
from functionz.store import copying, schema
from functionz.store.ids import now

_FORMAT = 1
_MANIFEST, _KEY, _WORKSPACE = "backup.json", "secret.key", "workspace/"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError)


@dataclass(frozen=True, slots=True)
class Backup:
    file: str
    made_at: str
    rows: dict[str, int]
    workspace_files: int
    has_key: bool
    warnings: list[str]


def _summary(path: Path, manifest: Json, names: list[str], warnings: list[str]) -> Backup:
    workspace = sum(name.startswith(_WORKSPACE) for name in names)
    return Backup(str(path), manifest["made_at"], manifest["rows"], workspace, _KEY in names, warnings)


def backup(parts: Parts, caller: Caller, file: str | os.PathLike[str] | None, with_key: bool) -> Backup:
    """From one snapshot, so calls go on meanwhile. The file appears whole or not at all."""
    caller.require_whole("administer")
    path = Path(file or ".").absolute()
    path = path / f"functionz-{now():%Y%m%d-%H%M%S-%f}.zip" if path.is_dir() else path
    if path.exists():
        raise Conflict(f"{path} exists already, and a backup overwrites nothing.")
    parts.log.catch_up()
    rows: dict[str, int] = {}
    manifest = {
        "format": _FORMAT,
        "functionz": __version__,
        "schema": schema.HEAD,
        "made_at": now().isoformat(),
    }
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".functionz-") as draft:
            with zipfile.ZipFile(
                draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
            ) as archive:
                with parts.database.snapshot() as connection:
                    for table, found in copying.rows_by_table(connection):
                        with archive.open(f"tables/{table}.jsonl", "w", force_zip64=True) as member:
                            rows[table] = sum(
                                bool(member.write(dumps(row).encode() + b"\n")) for row in found
                            )
                # After the rows, since a rotation meanwhile only adds a key.
                if with_key and (keys := parts.keys.in_the_file()):
                    archive.writestr(_KEY, "\n".join([*keys, ""]))
                workspace = packs.usual_workspace(parts.settings.home)
                for parent, _, names in os.walk(workspace):
                    for one in (Path(parent, name) for name in sorted(names)):
                        if one.is_file() and not one.is_symlink() and one != Path(draft.name):
                            archive.write(one, _WORKSPACE + one.relative_to(workspace).as_posix())
                archive.writestr(_MANIFEST, json.dumps(manifest | {"rows": rows}, indent=2))
            draft.flush()
            os.fsync(draft.fileno())
            os.replace(draft.name, path)
            Path(draft.name).touch()
    except OSError as error:
        raise InvalidInput(f"The backup cannot be written to {path}: {error.strerror}.") from None
    with parts.database.write() as connection:
        caller.record(connection, "backed_up", "library", with_key=_KEY in archive.namelist())
    return _summary(path, manifest | {"rows": rows}, archive.namelist(), [])


def restore(parts: Parts, caller: Caller, file: str | os.PathLike[str], replace: bool) -> Backup:
    """In one transaction, so a running server sees the old library and then the new."""
    caller.require_whole("administer")
    path = Path(file).absolute()
    try:
        with zipfile.ZipFile(path) as archive:
            return _restore(parts, caller, path, archive, replace)
    except OSError as error:
        raise InvalidInput(f"{error.filename or path} cannot be used: {error.strerror}.") from None
    except (*_DAMAGE, copying.BAD_ROW) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInput(f"{path} is not a backup, or is damaged ({cause}). Nothing was changed.") from None


def _restore(parts: Parts, caller: Caller, path: Path, archive: zipfile.ZipFile, replace: bool) -> Backup:
    manifest, names, warnings = json.loads(archive.read(_MANIFEST)), archive.namelist(), []
    if manifest["format"] > _FORMAT:
        raise Conflict(
            f"{path} was written by a newer functionz ({manifest['functionz']}). Upgrade functionz."
        )
    schema.check_known(manifest["schema"], str(path))
    if damaged := archive.testzip():
        raise ValueError(f"{damaged} fails its checksum")
    with parts.database.connect() as connection:
        was_empty = copying.is_empty(connection)
    if not (was_empty or replace):
        raise Conflict(
            f"The library at {parts.database.label} is not empty. To replace it, say so (--replace)."
        )
    if not was_empty:
        warnings.append(
            f"What it replaced is kept in {backup(parts, caller, parts.settings.home, True).file}."
        )
    if _KEY in names:
        parts.keys.adopt(archive.read(_KEY).decode().split())

    def rows_of(table: str) -> Iterator[dict[str, Json]]:
        with archive.open(f"tables/{table}.jsonl") as member:
            yield from map(json.loads, member)

    with parts.database.change() as connection:
        if was_empty and not copying.is_empty(connection):
            raise Conflict("The library came into use while it was being restored. Try again.")
        copying.replace_all(connection, manifest["schema"], rows_of, str(path))
        if not (Vault(connection, parts.keys).whole and parts.log.can_sign(connection)):
            raise Conflict(
                f"Nothing was changed, because {parts.keys.source} does not hold the key of the library that was "
                "backed up. Put that key there, first."
            )
        if ended := give_up_unfinished(connection):
            warnings.append(
                f"{ended} calls or requests were unfinished then, and may since have run. They are ended."
            )
        caller.record(connection, "restored", "library", made_at=manifest["made_at"])
    warnings += _unpack_workspace(archive, parts.settings.home)
    return _summary(path, manifest, names, warnings)


def _unpack_workspace(archive: zipfile.ZipFile, home: Path) -> Iterator[str]:
    """The library has been swapped by now, so what goes wrong is a warning."""
    for name in (name for name in archive.namelist() if name.startswith(_WORKSPACE) and name[-1] != "/"):
        workspace = packs.workspace_of(home)
        # A function may have left a link there.
        if (target := (workspace / name.removeprefix(_WORKSPACE)).resolve()).is_relative_to(workspace):
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(name) as member, target.open("wb") as file:
                    shutil.copyfileobj(member, file)
            except OSError as error:
                yield f"{name} was not restored: {error.strerror}."
        else:
            yield f"{name} was not restored: it leads outside the workspace."
