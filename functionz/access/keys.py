"""Encrypts secrets, queued inputs and the audit chain's signing key, and refuses to do so under a wrong key."""

from functionz.access.key_source import VARIABLE, KeySource, new_key
from functionz.errors import InvalidInput, MissingSecret, Unavailable, WrongKey
from functionz.settings import Settings
from functionz.store import chain_links, secrets
from functionz.store.database import Connection, Database, DatabaseAway

# No text is encoded with this byte. So neither a secret nor an input can pass for a wrapped key, nor the reverse.
_WRAPPED = b"\xff"
_REMEDY = (
    f"Nothing is run or changed without this library's key. Put it in secret.key or in {VARIABLE}, "
    "or restore a backup that holds it. If it is lost for good, see `functionz secret forget-key`."
)


def _decrypt(keys: list[str], ciphertext: str) -> bytes | None:
    """Return the plaintext, or None if none of the keys encrypted it."""
    from cryptography.fernet import Fernet, InvalidToken, MultiFernet

    if not keys:
        return None
    try:
        return MultiFernet(map(Fernet, keys)).decrypt(ciphertext.encode())
    except InvalidToken:
        return None


def opens(keys: list[str], ciphertext: str) -> bool:
    """Whether one of the keys decrypts the ciphertext."""
    return _decrypt(keys, ciphertext) is not None


def _samples(connection: Connection) -> list[str]:
    """Return values that identify the library's key, which opens at least one. A new library has none.

    That is the oldest signing key. Any later one was made by a process that lacked the library's key.
    """
    signing_keys = list(chain_links.wrapped_keys(connection).values())
    if signing_keys:
        return signing_keys[:1]
    return [value.ciphertext for value in secrets.encrypted_values(connection)]


class Keys:
    """Encrypts with the newest key. The keys are read for each use, since another process may have rotated them."""

    def __init__(self, settings: Settings, database: Database):
        self.source = KeySource(settings)
        self._database = database
        self._right_keys: list[str] = []
        self._checked_at: tuple[tuple[int, ...], int] | None = None

    def check(self, revision: int | None = None) -> None:
        """Raise WrongKey unless this process has the library's key, or the library has none yet.

        The answer is kept until the keys or the catalog change. Pass the catalog's revision to spare a query.
        """
        if revision is None:
            revision = self._database.revision()
        state = (self.source.stamp(), revision)
        if state == self._checked_at:
            return
        with self._database.connect() as connection:
            is_settled = self.check_within(connection)
        if is_settled:
            self._checked_at = state

    def check_within(self, connection: Connection) -> bool:
        """Check the key as `check` does, but anew and in a transaction. Return whether the library has one."""
        # The samples are read first: a key is always in the file before anything is encrypted with it.
        samples = _samples(connection)
        try:
            keys = self.source.read()
        except WrongKey as error:
            if not samples:
                raise
            raise WrongKey(f"{error} {_REMEDY}") from None
        if not samples:
            return False
        if not keys:
            raise WrongKey(f"{self.source.name} is missing. {_REMEDY}")
        if not any(opens(keys, sample) for sample in samples):
            if any(opens(self.source.outranked(), sample) for sample in samples):
                raise WrongKey(
                    f"{VARIABLE} does not hold this library's key, but {self.source.file} does. Unset the variable."
                )
            raise WrongKey(f"{self.source.name} does not hold this library's key. {_REMEDY}")
        self._right_keys = keys
        return True

    def fault(self) -> str | None:
        """Return what is wrong with the key, if anything."""
        try:
            self.check()
        except DatabaseAway:
            raise
        except Unavailable as error:
            return str(error)
        return None

    def _newest_key(self, connection: Connection | None = None) -> str:
        """Return the key to encrypt with. Only a library in which nothing is encrypted yet gets a new one."""
        keys = self.source.read_or_nothing()
        if keys and keys == self._right_keys:
            return keys[0]
        if connection is None:
            with self._database.connect() as own:
                return self._newest_key(own)
        if self.check_within(connection):
            return self._right_keys[0]
        if not self.source.read():
            self.source.create()
        return self.source.read()[0]

    def _encrypt(self, data: bytes, connection: Connection | None = None) -> str:
        from cryptography.fernet import Fernet

        return Fernet(self._newest_key(connection)).encrypt(data).decode()

    def encrypt(self, text: str) -> str:
        """Encrypt a secret's value, or the inputs of queued work."""
        return self._encrypt(text.encode())

    def decrypt(self, ciphertext: str) -> str:
        """Return what `encrypt` was given, or raise MissingSecret if no key opens it."""
        data = _decrypt(self.source.read(), ciphertext)
        if data is None or data.startswith(_WRAPPED):
            raise MissingSecret(f"{self.source.name} does not hold the key that it was encrypted with")
        return data.decode()

    def wrap(self, connection: Connection, signing_key: bytes) -> str:
        """Encrypt a signing key, within the transaction that stores it."""
        return self._encrypt(_WRAPPED + signing_key, connection)

    def unwrap(self, wrapped: str) -> bytes | None:
        """Return a signing key, or None unless one of these keys wrapped it."""
        data = _decrypt(self.source.read_or_nothing(), wrapped)
        if data is None or not data.startswith(_WRAPPED):
            return None
        return data.removeprefix(_WRAPPED)

    def rewrap(self, wrapped: str) -> str:
        """Encrypt a signing key under the newest key. One that cannot be opened stays as it is."""
        signing_key = self.unwrap(wrapped)
        if signing_key is None:
            return wrapped
        return self._encrypt(_WRAPPED + signing_key)

    def add_key(self) -> None:
        """Put a new key first. Where the keys come from a variable, the operator has done that."""
        self.check()
        if self.source.is_file:
            # Older ones stay, so that backups and an interrupted rotation can still be read.
            self.source.put_first([new_key()])
        elif len(self.source.read()) < 2:
            raise InvalidInput(f"To rotate, set {VARIABLE} to <new key>,<old key> everywhere first.")
