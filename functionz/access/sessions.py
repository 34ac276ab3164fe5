"""Signs people in to the dashboard. A session has the rights that its token has at each request."""

import datetime as dt
import secrets

from functionz.access import tokens
from functionz.access.callers import Caller
from functionz.errors import Unauthenticated
from functionz.store import sessions
from functionz.store.database import Connection, Database

CODE_LIFETIME = dt.timedelta(minutes=30)
SESSION_LIFETIME = dt.timedelta(hours=12)

_RANDOM_BYTES = 32


class Sessions:
    """Sessions, and the one-time codes that begin them. Only a digest of each is stored."""

    def __init__(self, database: Database):
        self._database = database

    def code_for(self, caller: Caller) -> str:
        """Return a code for a sign-in link, which `redeem` turns into a session of this caller's."""
        with self._database.write() as connection:
            return _issue(connection, "code", caller, CODE_LIFETIME)

    def redeem(self, code: str) -> str:
        """Begin a session in exchange for a code, and return its secret. A code works once."""
        code_digest = tokens.digest(code)
        with self._database.write() as connection:
            holder = sessions.holder(connection, "code", code_digest)
            if holder is None or not sessions.remove(connection, code_digest):
                raise Unauthenticated(
                    "That sign-in link has been used, or has expired. Sign in with a token."
                )
            return _begin(connection, tokens.identity(connection, *holder))

    def begin(self, caller: Caller) -> str:
        """Begin a session for a caller who has shown a token, and return its secret."""
        with self._database.write() as connection:
            return _begin(connection, caller)

    def caller(self, session: str) -> Caller:
        """Return whom a session belongs to, or raise Unauthenticated if it or its token has ended."""
        with self._database.connect() as connection:
            holder = sessions.holder(connection, "session", tokens.digest(session))
            if holder is None:
                raise Unauthenticated("Your session has ended. Sign in again.")
            return tokens.identity(connection, *holder)

    def end(self, session: str) -> None:
        """Sign out."""
        with self._database.write() as connection:
            sessions.remove(connection, tokens.digest(session))


def _begin(connection: Connection, caller: Caller) -> str:
    session = _issue(connection, "session", caller, SESSION_LIFETIME)
    caller.record(connection, "signed_in", "dashboard")
    return session


def _issue(connection: Connection, kind: sessions.Kind, caller: Caller, lifetime: dt.timedelta) -> str:
    secret = secrets.token_urlsafe(_RANDOM_BYTES)
    sessions.add(connection, kind, tokens.digest(secret), caller.name, caller.token_id, lifetime)
    return secret
