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


def _issue(connection: Connection, kind: sessions.Kind, caller: Caller) -> str:
    secret, lifetime = secrets.token_urlsafe(32), CODE_LIFETIME if kind == "code" else SESSION_LIFETIME
    sessions.add(connection, kind, tokens.digest(secret), caller.name, caller.token_id, lifetime)
    if kind == "session":
        caller.record(connection, "signed_in", "dashboard")
    return secret


class Sessions:
    def __init__(self, database: Database):
        self._database = database

    def code_for(self, caller: Caller) -> str:
        with self._database.write() as connection:
            return _issue(connection, "code", caller)

    def begin(self, caller: Caller) -> str:
        with self._database.write() as connection:
            return _issue(connection, "session", caller)

    def redeem(self, code: str) -> str:
        """A session, the first time only."""
        with self._database.write() as connection:
            holder = sessions.holder(connection, "code", tokens.digest(code))
            if holder is None or not sessions.remove(connection, tokens.digest(code)):
                raise Unauthenticated(
                    "That sign-in link has been used, or has expired. Sign in with a token."
                )
            return _issue(connection, "session", tokens.identity(connection, *holder))

    def caller(self, session: str) -> Caller:
        with self._database.connect() as connection:
            if (holder := sessions.holder(connection, "session", tokens.digest(session))) is None:
                raise Unauthenticated("Your session has ended. Sign in again.")
            return tokens.identity(connection, *holder)

    def end(self, session: str) -> None:
        with self._database.write() as connection:
            sessions.remove(connection, tokens.digest(session))
