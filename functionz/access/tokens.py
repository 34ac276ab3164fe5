"""Issues, checks and revokes tokens."""

import datetime as dt
import hashlib
import re
import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from functionz import limits
from functionz.access import people
from functionz.access.callers import DENIABLE, ROLES, Caller
from functionz.definitions.names import check_pattern
from functionz.errors import Conflict, InvalidInput, NotFound, Unauthenticated, Unavailable
from functionz.records.admin import RevokedToken, Token
from functionz.records.pages import Items, number_cursor
from functionz.store import automation, tokens, versions
from functionz.store.database import Connection, Database, revision
from functionz.store.versions import StoredVersion
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.ids import now

_NAME = re.compile(rf"\w[\w.@+-]{{0,{limits.NAME_CHARS - 1}}}")
_REFUSED = "The token is unknown, expired or revoked. An admin can make a new one."
_RANDOM_BYTES = 32


class Tokens:
    """The tokens of a library. Only a digest of each is stored."""

    def __init__(self, database: Database):
        self._database = database
        self.remembered = TokenCache(database)

    def authenticate(self, secret: str) -> Caller:
        """Return the caller that a token stands for, or raise Unauthenticated."""
        wanted = digest(secret)
        token = self.remembered.refresh(self._database.revision()).get(wanted)
        if token is None:
            # A process of an earlier release makes a token without raising the revision.
            with self._database.connect() as connection:
                token = tokens.by_digest(connection, wanted)
        return _caller_of(token)

    def last_known(self, secret: str) -> Caller:
        """Check a token against what this process last read. It is for metrics, while the database is away."""
        token = self.remembered.find(digest(secret))
        if token is None:
            raise Unavailable("The database cannot be used, so the token cannot be checked.")
        return _caller_of(token)

    def confirm(self, caller: Caller) -> Caller:
        """Return the caller, or raise Unauthenticated if its token has since expired or been revoked."""
        if caller.token_id is not None:
            check_unexpired(caller)
            with self._database.connect() as connection:
                check_unrevoked(connection, caller)
        return caller

    def create(
        self,
        caller: Caller,
        name: str,
        role: str,
        allow: Sequence[str],
        deny: Sequence[str],
        expires: inputs.When | None,
    ) -> str:
        """Make a token, and return its secret value."""
        allow = _as_list(allow)
        deny = _as_list(deny)
        expires_at = inputs.moment(expires, ahead=True)
        _check_new_token(name, role, allow, deny, expires_at)
        secret = "fz_" + secrets.token_urlsafe(_RANDOM_BYTES)
        with self._database.change() as connection:
            if tokens.by_name(connection, name):
                raise Conflict(f"There is already a token named {name}. Revoke it, or choose another name.")
            tokens.insert(
                connection,
                name=name,
                digest=digest(secret),
                role=role,
                allow=allow,
                deny=deny,
                expires_at=expires_at,
            )
            expiry = expires_at.isoformat() if expires_at else None
            caller.record(
                connection, "token_created", name, role=role, allow=allow, deny=deny, expires_at=expiry
            )
        return secret

    def revoke(self, caller: Caller, name: str, token_id: int | None) -> RevokedToken:
        """Revoke a token or a person, and return it with the triggers that ran as it."""
        is_name = _NAME.fullmatch(name) or people.NAME.fullmatch(name)
        with self._database.change() as connection:
            token = tokens.by_name(connection, name) if is_name else None
            if token is None:
                raise NotFound(f"There is no token named {brief(name)} in use.")
            if token_id not in (None, token.id):
                raise Conflict(f"The name {name} now belongs to another token, so nothing was revoked.")
            revoked_at = now()
            tokens.revoke(connection, token.id, revoked_at)
            stopped = []
            for version in _listeners_by_token(connection).get(token.id, []):
                stopped += [f"{version.reference} ({trigger})" for trigger in version.definition.triggers]
            caller.record(connection, "token_revoked", name, stopped=stopped)
        self.remembered.refresh()
        return RevokedToken(**asdict(replace(token, revoked_at=revoked_at)), stopped=stopped)

    def sponsored_functions(self) -> dict[int | None, list[str]]:
        """Return the names of the functions whose triggers run as each token, by the token's identifier."""
        with self._database.snapshot() as connection:
            listeners = _listeners_by_token(connection)
        return {token_id: [version.name for version in found] for token_id, found in listeners.items()}

    def all(self) -> Items[Token]:
        """List the tokens, oldest first."""

        def fetch(cursor: str | None, size: int) -> list[Token]:
            with self._database.connect() as connection:
                return tokens.page(connection, number_cursor(cursor), size)

        return Items(fetch, cursor_of=lambda token: str(token.id))


class TokenCache:
    """The unrevoked tokens, as of the last revision of the catalog that this process has seen.

    It spares each HTTP request a query, and lets a monitor be recognised during an outage.
    """

    def __init__(self, database: Database):
        self._database = database
        self._lock = threading.Lock()
        self._revision: int | None = None
        self._by_digest: dict[str, Token] = {}

    def refresh(self, current_revision: int | None = None) -> Mapping[str, Token]:
        """Return the tokens by digest, read again unless the catalog is known to be unchanged.

        If reading fails, all are forgotten.
        """
        # One thread at a time, so that an older list never replaces a newer one.
        with self._lock:
            if current_revision is not None and current_revision == self._revision:
                return self._by_digest
            self._revision = None
            self._by_digest = {}
            with self._database.snapshot() as connection:
                self._by_digest = tokens.unrevoked(connection)
                self._revision = revision(connection)
            return self._by_digest

    def find(self, token_digest: str) -> Token | None:
        """Return a token as it was last read, without using the database."""
        return self._by_digest.get(token_digest)


def digest(secret: str) -> str:
    """Return what is stored of a token. It is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def is_jwt(secret: str) -> bool:
    """Return whether a bearer token has the form of a provider's. The library's own tokens have no dots."""
    return secret.count(".") == 2


def check_unexpired(caller: Caller) -> None:
    """Raise Unauthenticated if the caller's token has expired."""
    if caller.expires_at and caller.expires_at <= now():
        raise Unauthenticated(_REFUSED)


def check_unrevoked(connection: Connection, caller: Caller) -> None:
    """Raise Unauthenticated if the caller's token has been revoked."""
    if caller.token_id is not None and tokens.by_id(connection, caller.token_id) is None:
        raise Unauthenticated(_REFUSED)


def identity(connection: Connection, name: str, token_id: int | None) -> Caller:
    """Return whoever queued some work, approved a trigger or signed in, with the rights that they have now."""
    if token_id is None:
        return Caller(name, "admin")
    return _caller_of(tokens.by_id(connection, token_id))


def trigger_warning(connection: Connection, version: StoredVersion) -> str | None:
    """Return a warning if an active version's triggers have stopped, or will stop, with the token they run as."""
    if not version.active or not version.definition.triggers:
        return None
    sponsor = automation.sponsor_of(connection, version)
    if sponsor.token_id is None:
        return None
    token = tokens.by_id(connection, sponsor.token_id)
    if token is None:
        fate = "has been revoked, so they are refused"
    elif token.subject:
        fate = f"lapses at {token.expires_at:%Y-%m-%d %H:%M} UTC unless they sign in again, and they are then refused"
    elif token.expires_at:
        fate = f"is valid until {token.expires_at:%Y-%m-%d %H:%M} UTC, after which they are refused"
    else:
        return None
    remedy = f"An admin can take them over: functionz adopt {version.name}"
    return f"The triggers of {version.reference} run as {sponsor.name}, whose token {fate}. {remedy}"


def _listeners_by_token(connection: Connection) -> dict[int | None, list[StoredVersion]]:
    """Return the active versions that have triggers, by the token that those run as."""
    listeners: dict[int | None, list[StoredVersion]] = {}
    for version in versions.all_listeners(connection):
        token_id = automation.sponsor_of(connection, version).token_id
        listeners.setdefault(token_id, []).append(version)
    return listeners


def _caller_of(token: Token | None) -> Caller:
    if token is None:
        raise Unauthenticated(_REFUSED)
    caller = Caller(token.name, token.role, tuple(token.allow), tuple(token.deny), token.id, token.expires_at)
    check_unexpired(caller)
    return caller


def _as_list(value: Sequence[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _check_new_token(
    name: str, role: str, allow: list[str], deny: list[str], expires_at: dt.datetime | None
) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            f"A token's name has up to {limits.NAME_CHARS} letters, digits and . @ + - _; not {brief(name)}."
        )
    inputs.choice(role, tuple(ROLES), "role")
    for denied in deny:
        inputs.choice(denied, tuple(DENIABLE), "thing that a token can be denied")
    for pattern in allow:
        check_pattern(pattern)
    if expires_at and expires_at <= now():
        raise InvalidInput(f"The token would have expired already, at {expires_at:%Y-%m-%d %H:%M} UTC.")
