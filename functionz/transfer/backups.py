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
from functionz.store import disk, schema, staging, table_copy
from functionz.store.database import Database
from functionz.transfer.backup_format import DAMAGE_ERRORS, FORMAT, Manifest, Reader, Writer
from functionz.values.ids import now


class Backups:
    """Writes and restores backups of one library."""

    def __init__(self, settings: Settings, database: Database, keys: Keys, audit_log: AuditLog):
        self._settings = settings
        self._database = database
        self._keys = keys
        self._audit_log = audit_log

    # Backing up

    def backup(self, caller: Caller, file: str | os.PathLike[str] | None, with_key: bool) -> Backup:
        """Write a backup to a new file, or into a folder. It is of one snapshot, so calls go on meanwhile.

        The file gets its name only once it has been read back and found restorable.
        """
        path = _new_backup_path(Path(file or ".").absolute())
        self._keys.check()
        self._audit_log.catch_up()
        with _partial_file(path) as partial:
            self._write(partial, with_key)
            with _read_back(partial) as archive:
                self._check_keys_of_new_backup(archive)
                summary = _summary(path, archive)
        try:
            with self._database.write() as connection:
                caller.record(connection, "backed_up", "library", with_key=summary.has_key)
        except Unavailable as error:
            summary.warnings.append(f"The backup is whole, but the audit log has no record of it. {error}")
        return summary

    def _write(self, path: Path, with_key: bool) -> None:
        made_at = now().isoformat()
        with path.open("wb") as file, closing(Writer(file)) as archive:
            with self._database.snapshot() as connection:
                row_counts = archive.add_tables(connection)
            # The keys are read after the rows, since a rotation meanwhile only adds a key.
            # Keys that come from an environment variable are the operator's to keep.
            if with_key and self._keys.source.is_file:
                archive.add_keys(self._keys.source.read_or_nothing())
            archive.add_workspace(self._settings.home, leave_out=path)
            archive.add_manifest(
                Manifest(
                    format=FORMAT, functionz=__version__, schema=schema.HEAD, made_at=made_at, rows=row_counts
                )
            )

    def _check_keys_of_new_backup(self, archive: Reader) -> None:
        """Raise Conflict unless the backup's keys, or this process's if it has none, open what a restore needs."""
        keys = archive.keys() or self._keys.source.read()
        unreadable = [f"the secret {name}" for name in archive.unreadable_secrets(keys)]
        if _lacks_first_signing_key(archive.signing_keys_opened(keys)):
            unreadable.append("the audit chain's signing key")
        if unreadable:
            raise Conflict(
                f"No backup was made, because it could not be restored: {self._keys.source.name} does not open "
                f"{', '.join(unreadable)}. Add the key that does, or if that is lost for good, "
                "see `functionz secret forget-key`."
            )

    # Restoring

    def restore(self, caller: Caller, file: str | os.PathLike[str], replace: bool) -> Backup:
        """Restore a backup. A library that is not empty needs `replace`, and is itself backed up first.

        The tables are built first, and then swapped in by one transaction. So a running server sees the old library
        and then the new.
        """
        path = Path(file).absolute()
        try:
            with zipfile.ZipFile(path) as zip_file:
                return self._restore(caller, path, Reader(zip_file), replace)
        except OSError as error:
            raise InvalidInput(f"{error.filename or path} cannot be used: {error.strerror}.") from None
        except (*DAMAGE_ERRORS, table_copy.BAD_ROW) as error:
            raise InvalidInput(
                f"{path} is not a backup, or is damaged ({_first_line(error)}). Nothing was changed."
            ) from None

    def _restore(self, caller: Caller, path: Path, archive: Reader, replace: bool) -> Backup:
        _check_readable(path, archive)
        with self._database.connect() as connection:
            was_empty = table_copy.is_empty(connection)
        if not was_empty and not replace:
            raise Conflict(
                f"The library at {self._database.label} is not empty. To replace it, say so (--replace)."
            )
        self._database.check_room()
        has_library_key = self._check_keys_for_restore(archive)

        # The backup's keys go last in the file until the tables are swapped, so that a failure harms nothing.
        key_source = self._keys.source
        new_keys = []
        if key_source.is_file and archive.has_key:
            new_keys = key_source.append(archive.keys())
        summary = _summary(path, archive)
        with staging.staged(self._database, archive.manifest["schema"], archive.rows) as swap:
            # This comes last, because what is recorded between it and the swap is in neither library.
            if not was_empty:
                summary.warnings.extend(self._back_up_replaced_library())
            with self._database.change() as connection:
                if was_empty and not table_copy.is_empty(connection):
                    raise Conflict("The library came into use while it was being restored. Try again.")
                swap(connection)
                abandoned_count = abandon_all(connection)
                if has_library_key:
                    caller.record(connection, "restored", "library", made_at=archive.manifest["made_at"])
        if new_keys:
            key_source.put_first(new_keys)

        if abandoned_count:
            summary.warnings.append(
                f"{abandoned_count} calls or requests were unfinished then, and may since have run. They are ended."
            )
        if not has_library_key:
            summary.warnings.append(f"The backup was made under a stray key. {self._keys.fault()}")
        summary.warnings.extend(archive.unpack_workspace(self._settings.home))
        return summary

    def _check_keys_for_restore(self, archive: Reader) -> bool:
        """Raise Conflict unless the backup's keys and this process's together open what the backup holds.

        Returns False for a backup that an earlier release made under a stray key, without the library's own.
        """
        key_source = self._keys.source
        keys = key_source.read_or_nothing()
        if key_source.is_file:
            keys += archive.keys()
        opened = archive.signing_keys_opened(keys)
        opens_no_signing_key = bool(opened) and not any(opened)
        if archive.unreadable_secrets(keys) or opens_no_signing_key:
            if archive.has_key and not key_source.is_file:
                remedy = "Unset it to use the key that is in the backup."
            else:
                remedy = "Put that key there, first."
            raise Conflict(
                f"Nothing was changed, because {key_source.name} does not hold the key of the library that was "
                f"backed up. {remedy}"
            )
        return not _lacks_first_signing_key(opened)

    def _back_up_replaced_library(self) -> list[str]:
        """Back up the library that is about to be replaced, even if its key is gone. Return notes on that."""
        path = _new_backup_path(self._settings.home)
        self._audit_log.catch_up()
        with _partial_file(path) as partial:
            self._write(partial, with_key=True)
            with _read_back(partial):
                notes = [f"What it replaced is kept in {path}."]
        if self._keys.fault():
            notes.append("That file lacks the replaced library's key, and cannot be restored without it.")
        return notes


def _check_readable(path: Path, archive: Reader) -> None:
    """Raise unless this release knows the backup's format and schema, and the backup is undamaged."""
    manifest = archive.manifest
    if manifest["format"] > FORMAT:
        raise Conflict(
            f"{path} was written by a newer functionz ({manifest['functionz']}). Upgrade functionz."
        )
    schema.check_known(manifest["schema"], str(path))
    archive.verify()


def _lacks_first_signing_key(opened: list[bool]) -> bool:
    """Tell whether there is an audit chain whose oldest signing key could not be opened."""
    return bool(opened) and not opened[0]


def _summary(path: Path, archive: Reader) -> Backup:
    return Backup(
        file=str(path),
        made_at=archive.manifest["made_at"],
        rows=archive.manifest["rows"],
        workspace_files=len(archive.workspace_files),
        has_key=archive.has_key,
        warnings=[],
    )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _new_backup_path(path: Path) -> Path:
    """Return the path, or a dated name within it if it is a folder. Raise Conflict if that file exists."""
    if path.is_dir():
        path = path / f"functionz-{now():%Y%m%d-%H%M%S-%f}.zip"
    if path.exists():
        raise Conflict(f"{path} exists already, and a backup overwrites nothing.")
    return path


@contextmanager
def _partial_file(path: Path) -> Iterator[Path]:
    """Yield a private, hidden file beside `path`. It becomes `path` if the block succeeds, and is removed if not."""
    try:
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".functionz-", suffix=".partial")
        os.close(descriptor)
        partial = Path(name)
        try:
            yield partial
            disk.sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        message = f"The backup cannot be written to {path}: {error.strerror}."
        if disk.is_full_error(error):
            message += " That disk is full. Free some space on it, or use another disk."
        raise InvalidInput(message) from None


@contextmanager
def _read_back(path: Path) -> Iterator[Reader]:
    """Open and verify a backup that has just been written. Raise Unavailable if it is damaged."""
    try:
        with zipfile.ZipFile(path) as zip_file:
            archive = Reader(zip_file)
            archive.verify()
            yield archive
    except DAMAGE_ERRORS as error:
        raise Unavailable(
            f"No backup was made, because it does not read back ({_first_line(error)})."
        ) from None
