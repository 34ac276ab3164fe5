"""Remembers the tokens in use. That spares each request a query, and recognises a monitor during an outage."""

import threading
from collections.abc import Mapping

from functionz.store import tokens
from functionz.store.database import Database, revision
from functionz.store.tokens import Token


class KnownTokens:
    """The unrevoked tokens, as of the last revision of the catalog that this process has seen."""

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

    def find(self, digest: str) -> Token | None:
        return self._by_digest.get(digest)
