"""The keys that encrypt secrets, queued inputs and the audit chain's key. They are kept outside the database."""

import os
import tempfile
from typing import TYPE_CHECKING

from functionz.errors import InvalidInput, MissingSecret, Unavailable
from functionz.settings import Settings
from functionz.tables import decode

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

# No text is encoded with this byte. So neither a secret nor an input can pass for a wrapped key, nor the reverse.
_WRAPPED = b"\xff"


class Keys:
    """Read anew each time, since another process may have rotated them. The first key encrypts."""

    def __init__(self, settings: Settings):
        self._file = settings.home / "secret.key"
        self._given = settings.secret_key.get_secret_value() if settings.secret_key else None
        self.source = "FUNCTIONZ_SECRET_KEY" if self._given else str(self._file)

    def _keys(self) -> list[str]:
        try:
            if self._given is None and self._file.stat().st_mode & 0o077:
                raise Unavailable(f"Others can read the key. Run: chmod 600 {self._file}")
            text = self._given or decode(self._file.read_bytes())
        except FileNotFoundError:
            return []
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "it is not text")
            raise Unavailable(f"The key in {self._file} cannot be read: {cause}.") from None
        return text.replace(",", " ").split()

    def _cipher(self) -> "MultiFernet":
        from cryptography.fernet import Fernet, MultiFernet

        try:
            return MultiFernet([Fernet(key) for key in self._keys()])
        except ValueError:
            raise InvalidInput(
                f"{self.source} must hold keys of 32 bytes each, in URL-safe base64."
            ) from None

    def _save_new_key(self, kept: list[str]) -> None:
        from cryptography.fernet import Fernet

        self._save([Fernet.generate_key().decode(), *kept], replacing=bool(kept))

    def in_the_file(self) -> list[str]:
        """Those that come from a variable are the operator's to keep."""
        return [] if self._given else self._keys()

    def adopt(self, keys: list[str]) -> None:
        """Hold another library's keys too. Raises ValueError for what is no key."""
        from cryptography.fernet import Fernet

        list(map(Fernet, keys))
        if self._given is None and not set(keys) <= set(held := self._keys()):
            self._save(list(dict.fromkeys([*held, *keys])), replacing=self._file.exists())

    def _save(self, keys: list[str], replacing: bool) -> None:
        """Whole or not at all, and on the disk before anything is encrypted with it."""
        with tempfile.NamedTemporaryFile("w", dir=self._file.parent) as draft:
            draft.write("\n".join([*keys, ""]))
            draft.flush()
            os.fsync(draft.fileno())
            if replacing:
                os.link(draft.name, spare := f"{draft.name}.new")
                os.replace(spare, self._file)
            else:
                try:
                    os.link(draft.name, self._file)
                except FileExistsError:
                    return
        folder = os.open(self._file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)

    def _encrypt(self, data: bytes) -> str:
        if self._given is None and not self._file.exists():
            try:
                self._save_new_key([])
            except OSError as error:
                raise Unavailable(f"A key cannot be kept in {self._file}: {error.strerror}.") from None
        return self._cipher().encrypt(data).decode()

    def _decrypt(self, ciphertext: str) -> bytes | None:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher().decrypt(ciphertext.encode()) if self._keys() else None
        except InvalidToken:
            return None

    def encrypt(self, text: str) -> str:
        return self._encrypt(text.encode())

    def decrypt(self, ciphertext: str) -> str:
        data = self._decrypt(ciphertext)
        if data is None or data.startswith(_WRAPPED):
            raise MissingSecret(f"{self.source} does not hold the key that it was encrypted with")
        return data.decode()

    def wrap(self, key: bytes) -> str:
        return self._encrypt(_WRAPPED + key)

    def unwrap(self, wrapped: str) -> bytes | None:
        """None unless one of these keys wrapped it."""
        data = self._decrypt(wrapped)
        return data.removeprefix(_WRAPPED) if data and data.startswith(_WRAPPED) else None

    def rewrap(self, wrapped: str) -> str:
        return self.wrap(key) if (key := self.unwrap(wrapped)) else wrapped

    def add_key(self) -> None:
        """Put a new key first. Where the keys come from a variable, the operator has done that."""
        if self._given is None:
            # Older ones stay, so that backups and an interrupted rotation can still be read.
            self._save_new_key(self._keys())
        elif len(self._keys()) < 2:
            raise InvalidInput("To rotate, set FUNCTIONZ_SECRET_KEY to <new key>,<old key> everywhere first.")
