"""Sets secrets, and reads them for the engine."""

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.definitions.grants import check_secret_name
from functionz.errors import Conflict, FunctionzError, InvalidInput, MissingSecret, NotFound
from functionz.records.admin import Secret
from functionz.records.pages import Items, bad_cursor
from functionz.store import chain_links, secrets
from functionz.store.database import Connection, Database
from functionz.values.masks import SHORTEST_SECRET, Masker


class Vault:
    """Every secret, decrypted, as of one moment. `whole` says whether all of them could be read."""

    def __init__(self, connection: Connection, keys: Keys):
        self.values: dict[str, str] = {}
        self._faults: dict[str, str] = {}
        for name, ciphertext in secrets.ciphertexts(connection).items():
            try:
                self.values[name] = keys.decrypt(ciphertext)
            except FunctionzError as error:
                self._faults[name] = str(error).rstrip(".")
        self.whole = not self._faults
        self._maskers: dict[frozenset[tuple[str, str]], Masker] = {}

    def masker(self, secrets: frozenset[tuple[str, str]]) -> Masker:
        """Return a masker for these names and values. It is built once, since its pattern is slow to compile."""
        if secrets not in self._maskers:
            self._maskers[secrets] = Masker(secrets)
        return self._maskers[secrets]

    def values_for(self, label: str, names: list[str]) -> dict[str, str]:
        """Return the named secrets, or raise MissingSecret. `label` names what needs them, for the message."""
        for name in names:
            if name in self._faults:
                raise MissingSecret(
                    f"{label} needs the secret {name}, which cannot be read: {self._faults[name]}."
                )
            if name not in self.values:
                raise MissingSecret(
                    f"{label} needs the secret {name}. An admin sets it: functionz secret set {name}"
                )
        return {name: self.values[name] for name in names}


def check_secret(name: str, value: str) -> None:
    """Raise InvalidInput unless the name and the value are those of a secret that can be stored and masked."""
    check_secret_name(name)
    # A lone surrogate does not survive being encoded.
    is_text = isinstance(value, str) and value.encode(errors="replace").decode() == value
    if not is_text or not SHORTEST_SECRET <= len(value) <= limits.SECRET_CHARS:
        raise InvalidInput(
            f"A secret is text of {SHORTEST_SECRET} to {limits.SECRET_CHARS} characters. A shorter one "
            "could not be masked without garbling everything else."
        )


class Secrets:
    """Sets, deletes and lists the secrets of a library, and encrypts them again under a new key."""

    def __init__(self, database: Database, keys: Keys):
        self._database = database
        self._keys = keys

    def set(self, caller: Caller, name: str, value: str) -> Secret:
        """Store a secret, in place of any of that name."""
        check_secret(name, value)
        with self._database.change() as connection:
            caller.record(connection, "secret_set", name)
            return secrets.put(connection, name, self._keys.encrypt(value), caller.name)

    def delete(self, caller: Caller, name: str) -> None:
        """Delete a secret, or raise NotFound."""
        with self._database.change() as connection:
            if not secrets.delete(connection, check_secret_name(name)):
                raise NotFound(f"There is no secret named {name}. See `functionz secret list`.")
            caller.record(connection, "secret_deleted", name)

    def all(self) -> Items[Secret]:
        """List the secrets by name."""

        def fetch(cursor: str | None, size: int) -> list[Secret]:
            if cursor and not cursor.isidentifier():
                raise bad_cursor(cursor)
            with self._database.connect() as connection:
                return secrets.page(connection, cursor or "", size)

        return Items(fetch, lambda secret: secret.name)

    def rotate(self, caller: Caller) -> int:
        """Add a key, encrypt everything again under it, and return the number of values."""
        with self._database.change() as connection:
            self._keys.add_key()
            caller.record(connection, "key_rotated", "secrets")
            chain_links.rewrap_keys(connection, self._keys.rewrap)
            try:
                return secrets.reencrypt(connection, lambda old: self._keys.encrypt(self._keys.decrypt(old)))
            except MissingSecret as error:
                raise Conflict(f"Nothing was rotated, because a value cannot be read: {error}.") from None
