"""Sets secrets, and reads them for the engine."""

from collections.abc import Sequence

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secret_limits import SecretLimits
from functionz.definitions.grants import check_secret_name
from functionz.definitions.names import check_pattern
from functionz.errors import Conflict, FunctionzError, InvalidInput, MissingSecret, NotFound
from functionz.records.admin import Secret
from functionz.records.pages import Items, bad_cursor
from functionz.store import chain_links, secrets
from functionz.store.database import Connection, Database
from functionz.values import inputs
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
        self.limits = SecretLimits(connection)
        self.whole = not self._faults
        self._maskers: dict[frozenset[tuple[str, str]], Masker] = {}

    def masker(self, secrets: frozenset[tuple[str, str]]) -> Masker:
        """Return a masker for these names and values. It is built once, since its pattern is slow to compile."""
        if secrets not in self._maskers:
            self._maskers[secrets] = Masker(secrets)
        return self._maskers[secrets]

    def granted_to(self, label: str, function: str, names: list[str]) -> dict[str, str]:
        """Return the named secrets for a run of a function. Raises GrantRefused or MissingSecret."""
        self.limits.check(label, function, names)
        return self.values_for(label, names)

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

    def set(
        self,
        caller: Caller,
        name: str,
        value: str,
        allow: Sequence[str] | None,
        unchanged_since: inputs.When | None,
    ) -> Secret:
        """Store a secret, in place of any of that name. Without `allow`, it keeps that one's patterns."""
        check_secret(name, value)
        patterns = [] if allow is None else _checked_patterns(allow)
        with self._database.change() as connection:
            previous = secrets.find(connection, name)
            _check_unchanged(previous, unchanged_since)
            if previous and allow is None:
                patterns = previous.allow
            caller.record(connection, "secret_set", name, allow=patterns)
            return secrets.put(connection, name, self._keys.encrypt(value), caller.name, patterns)

    def delete(self, caller: Caller, name: str, unchanged_since: inputs.When | None) -> None:
        """Delete a secret, or raise NotFound."""
        check_secret_name(name)
        with self._database.change() as connection:
            _check_unchanged(secrets.find(connection, name), unchanged_since)
            if not secrets.delete(connection, name):
                raise NotFound(f"There is no secret named {name}.")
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


def _checked_patterns(allow: Sequence[str]) -> list[str]:
    """Return the patterns of a secret, which are none if they allow every function. Raises InvalidInput."""
    given = [allow] if isinstance(allow, str) else allow
    patterns = [check_pattern(pattern) for pattern in given]
    return [] if "*" in patterns else patterns


def _check_unchanged(secret: Secret | None, since: inputs.When | None) -> None:
    """Raise Conflict if the secret was set after a given time."""
    moment = inputs.moment(since)
    if secret and moment and secret.set_at > moment:
        raise Conflict(f"{secret.set_by} has set the secret {secret.name} meanwhile, so nothing was changed.")
