"""Backs a whole library up into one file, and restores it."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from functionz._version import __version__
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.audit.audit_log import AuditLog
from functionz.errors import Conflict, InvalidInput, Unavailable
from functionz.jobs.recovery import abandon_all
from functionz.records.transfer import Backup
from functionz.settings import Settings
from functionz.store import disk, schema, table_copy
from functionz.store.database import Database
from functionz.transfer.backup_format import DAMAGE, FORMAT, Reader, Writer
from functionz.values.ids import now


class Backups:
    """Writes and restores backups of one library."""

    def __init__(self, settings: Settings, database: Database, keys: Keys, audit_log: AuditLog):
        self._settings = settings
        self._database = database
        self._keys = keys
        self._audit_log = audit_log

    def backup(self, caller: Caller, file: str | os.PathLike[str] | None, with_key: bool) -> Backup:
        """Write one snapshot, so that calls go on meanwhile. The file gets its name once it has passed its checks."""
        path = _new_path(Path(file or ".").absolute())
        self._keys.check()
        self._audit_log.catch_up()
        with _drafting(path) as draft:
            self._write(draft, with_key)
            with _reading_back(draft) as archive:
                self._check_keys_of_new_backup(archive)
                made = _summary(path, archive)
        try:
            with self._database.write() as connection:
                caller.record(connection, "backed_up", "library", with_key=made.has_key)
        except Unavailable as error:
            made.warnings.append(f"The backup is whole, but the audit log has no record of it. {error}")
        return made

    def _write(self, draft: Path, with_key: bool) -> None:
        manifest = {
            "format": FORMAT,
            "functionz": __version__,
            "schema": schema.HEAD,
            "made_at": now().isoformat(),
        }
        with draft.open("wb") as file, closing(Writer(file)) as archive:
            with self._database.snapshot() as connection:
                rows = archive.add_tables(connection)
            # After the rows, since a rotation meanwhile only adds a key. A variable's keys are the operator's to keep.
            if with_key and self._keys.source.is_file:
                archive.add_keys(self._keys.source.read_or_nothing())
            archive.add_workspace(self._settings.home, leave_out=draft)
            archive.add_manifest({**manifest, "rows": rows})

    def _check_keys_of_new_backup(self, archive: Reader) -> None:
        """The keys in the file must open what a restore needs. If it has none, this process's keys must."""
        keys = archive.keys() or self._keys.source.read()
        unreadable = [f"the secret {name}" for name in archive.unreadable_secrets(keys)]
        if not all(archive.signing_keys_opened(keys)[:1]):
            unreadable.append("the audit chain's signing key")
        if unreadable:
            raise Conflict(
                f"No backup was made, because it could not be restored: {self._keys.source.name} does not open "
                f"{', '.join(unreadable)}. Add the key that does, or if that is lost for good, "
                "see `functionz secret forget-key`."
            )

    def restore(self, caller: Caller, file: str | os.PathLike[str], replace: bool) -> Backup:
        """Swap the library in one transaction, so that a running server sees the old one and then the new."""
        path = Path(file).absolute()
        try:
            with zipfile.ZipFile(path) as archive:
                return self._restore(caller, path, Reader(archive), replace)
        except OSError as error:
            raise InvalidInput(f"{error.filename or path} cannot be used: {error.strerror}.") from None
        except (*DAMAGE, table_copy.BAD_ROW) as error:
            raise InvalidInput(
                f"{path} is not a backup, or is damaged ({_first_line(error)}). Nothing was changed."
            ) from None

    def _restore(self, caller: Caller, path: Path, archive: Reader, replace: bool) -> Backup:
        manifest = archive.manifest
        if manifest["format"] > FORMAT:
            raise Conflict(
                f"{path} was written by a newer functionz ({manifest['functionz']}). Upgrade functionz."
            )
        schema.check_known(manifest["schema"], str(path))
        archive.check_whole()
        with self._database.connect() as connection:
            was_empty = table_copy.is_empty(connection)
        if not (was_empty or replace):
            raise Conflict(
                f"The library at {self._database.label} is not empty. To replace it, say so (--replace)."
            )
        self._database.check_room()
        has_first_key = self._check_keys_for_restore(archive)
        source = self._keys.source
        new_keys = []
        if source.is_file and archive.has_key:
            new_keys = source.append(archive.keys())
        restored = _summary(path, archive)
        if not was_empty:
            restored.warnings.extend(self._keep_replaced())
        with self._database.change() as connection:
            if was_empty and not table_copy.is_empty(connection):
                raise Conflict("The library came into use while it was being restored. Try again.")
            table_copy.replace_all(connection, manifest["schema"], archive.rows, str(path))
            ended = abandon_all(connection)
            if has_first_key:
                caller.record(connection, "restored", "library", made_at=manifest["made_at"])
        if new_keys:
            source.put_first(new_keys)
        if ended:
            restored.warnings.append(
                f"{ended} calls or requests were unfinished then, and may since have run. They are ended."
            )
        if not has_first_key:
            restored.warnings.append(f"The backup was made under a stray key. {self._keys.fault()}")
        restored.warnings.extend(archive.unpack_workspace(self._settings.home))
        return restored

    def _check_keys_for_restore(self, archive: Reader) -> bool:
        """Raise Conflict unless the backup's keys and this process's together open what the backup holds.

        Return False for a backup that an earlier release made under a stray key, without the library's own.
        """
        source = self._keys.source
        keys = source.read_or_nothing()
        if source.is_file:
            keys += archive.keys()
        opened = archive.signing_keys_opened(keys)
        if archive.unreadable_secrets(keys) or (opened and not any(opened)):
            remedy = "Put that key there, first."
            if archive.has_key and not source.is_file:
                remedy = "Unset it to use the key that is in the backup."
            raise Conflict(
                f"Nothing was changed, because {source.name} does not hold the key of the library that was "
                f"backed up. {remedy}"
            )
        return all(opened[:1])

    def _keep_replaced(self) -> list[str]:
        """Back up the library that is about to be replaced, even if its key is gone. Return notes on that."""
        path = _new_path(self._settings.home)
        self._audit_log.catch_up()
        with _drafting(path) as draft:
            self._write(draft, with_key=True)
            with _reading_back(draft):
                notes = [f"What it replaced is kept in {path}."]
        if self._keys.fault():
            notes.append("That file lacks the replaced library's key, and cannot be restored without it.")
        return notes


def _summary(path: Path, archive: Reader) -> Backup:
    manifest = archive.manifest
    files = len(archive.workspace_files)
    return Backup(str(path), manifest["made_at"], manifest["rows"], files, archive.has_key, [])


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _new_path(path: Path) -> Path:
    if path.is_dir():
        path = path / f"functionz-{now():%Y%m%d-%H%M%S-%f}.zip"
    if path.exists():
        raise Conflict(f"{path} exists already, and a backup overwrites nothing.")
    return path


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """Give a private, hidden file beside `path`. It becomes `path` if the block succeeds, and is removed if not."""
    try:
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".functionz-", suffix=".partial")
        os.close(descriptor)
        draft = Path(name)
        try:
            yield draft
            disk.sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        message = f"The backup cannot be written to {path}: {error.strerror}."
        if disk.is_full_error(error):
            message += " That disk is full. Free some space on it, or use another disk."
        raise InvalidInput(message) from None


@contextmanager
def _reading_back(draft: Path) -> Iterator[Reader]:
    try:
        with zipfile.ZipFile(draft) as file:
            archive = Reader(file)
            archive.check_whole()
            yield archive
    except DAMAGE as error:
        raise Unavailable(
            f"No backup was made, because it does not read back ({_first_line(error)})."
        ) from None
