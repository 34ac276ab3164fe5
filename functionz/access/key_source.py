"""Where a library's keys are kept: in `secret.key` in the home folder, or in FUNCTIONZ_SECRET_KEY."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from functionz.errors import FunctionzError, Unavailable, WrongKey
from functionz.settings import Settings
from functionz.store import disk
from functionz.tables import decode
from functionz.values.ids import now

VARIABLE = "FUNCTIONZ_SECRET_KEY"


def parse_keys(text: str) -> list[str]:
    """Split a text into keys. Raises ValueError if it holds none, or anything else."""
    from cryptography.fernet import Fernet

    keys = text.replace(",", " ").split()
    if not keys:
        raise ValueError("there is no key")
    for key in keys:
        Fernet(key)
    return keys


def new_key() -> str:
    """Return a new random key."""
    from cryptography.fernet import Fernet

    return Fernet.generate_key().decode()


class KeySource:
    """Reads and writes the keys. It does not know whether they are the right ones."""

    def __init__(self, settings: Settings):
        self.file = settings.home / "secret.key"
        self.name = str(self.file)
        self._variable: str | None = None
        if settings.secret_key:
            self._variable = settings.secret_key.get_secret_value()
            self.name = VARIABLE
        self.is_file = self._variable is None

    def stamp(self) -> tuple[int, ...]:
        """A value that changes when the keys do. It costs at most one system call."""
        if not self.is_file:
            return ()
        try:
            status = os.stat(self.name)
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mode, status.st_ctime_ns

    def read(self) -> list[str]:
        """Return the keys, newest first, or an empty list if there is no file.

        Raises WrongKey if the text is not keys, and Unavailable if the file cannot or must not be read.
        """
        try:
            if self._variable is not None:
                return parse_keys(self._variable)
            if self.file.stat().st_mode & 0o077:
                raise Unavailable(f"Others can read the key. Run: chmod 600 {self.file}")
            return parse_keys(decode(self.file.read_bytes()))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise Unavailable(f"The key in {self.file} cannot be read: {error.strerror}.") from None
        except ValueError:
            raise WrongKey(
                f"{self.name} is empty or damaged: it must hold keys of 32 bytes each, in URL-safe base64."
            ) from None

    def read_or_nothing(self) -> list[str]:
        """Return the keys, or an empty list if they cannot be read for any reason."""
        try:
            return self.read()
        except FunctionzError:
            return []

    def outranked(self) -> list[str]:
        """Return the keys in the file if the variable is used in their place, and otherwise none."""
        if self.is_file:
            return []
        try:
            return parse_keys(decode(self.file.read_bytes()))
        except (OSError, ValueError):
            return []

    def create(self) -> None:
        """Make the file with a new key, unless another process has just done so."""
        self._write([new_key()], replace=False)

    def append(self, keys: list[str]) -> list[str]:
        """Add keys to the end of the file, where they decrypt and do not encrypt. Return those that it lacked."""
        held = self._keys_to_keep()
        added = [key for key in keys if key not in held]
        if added:
            self._write([*held, *added], replace=True)
        return added

    def put_first(self, keys: list[str]) -> None:
        """Put keys at the top of the file, so that the first of them encrypts. No key is dropped."""
        others = [key for key in self._keys_to_keep() if key not in keys]
        self._write([*keys, *others], replace=True)

    def _keys_to_keep(self) -> list[str]:
        """Return the keys in a file that is about to be replaced. A damaged file is kept under another name."""
        try:
            return self.read()
        except WrongKey:
            self._keep_damaged_file()
            return []

    def _keep_damaged_file(self) -> None:
        try:
            os.link(self.file, f"{self.file}.damaged-{now():%Y%m%d-%H%M%S-%f}")
        except OSError as error:
            raise self._cannot_write(error) from None

    def _write(self, keys: list[str], replace: bool) -> None:
        """Write the file whole or not at all, and have it on the disk before anything is encrypted with it."""
        folder = self.file.parent
        try:
            descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".secret-")
            try:
                with os.fdopen(descriptor, "w") as file:
                    file.writelines(f"{key}\n" for key in keys)
                    file.flush()
                    os.fsync(descriptor)
                if replace:
                    os.replace(draft, self.file)
                else:
                    with suppress(FileExistsError):
                        os.link(draft, self.file)
            finally:
                Path(draft).unlink(missing_ok=True)
            disk.sync(folder)
        except OSError as error:
            raise self._cannot_write(error) from None

    def _cannot_write(self, error: OSError) -> Unavailable:
        if disk.is_full_error(error):
            return disk.full(self.file)
        return Unavailable(f"A key cannot be kept in {self.file}: {error.strerror}.")
