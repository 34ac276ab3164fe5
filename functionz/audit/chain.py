"""Signs the links of the audit chain. Each signature covers the one before it."""

import hashlib
import hmac
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from functionz.catalog.keys import Keys
from functionz.spec.values import Json, dumps
from functionz.store import chain, sealed
from functionz.store.chain import Link
from functionz.store.database import Connection, lock_chain
from functionz.store.ids import now

SEALED_AT_ONCE: tuple[sealed.Kind, ...] = ("event", "version")


def digest_of(entries: str) -> str:
    return hashlib.sha256(entries.encode(errors="replace")).hexdigest()


def signature(key: bytes, previous: str, link: Link) -> str:
    signed = [previous, link.number, link.at, link.kind, link.bound, link.digest]
    return hmac.new(key, repr(signed).encode(), hashlib.sha256).hexdigest()


def salted(
    connection: Connection, kind: sealed.Kind, keys: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """New salts for some records, and the digests that they have with those."""
    salts = {key: sealed.new_salt() for key in keys}
    return salts, {key: digest for key, (digest, _) in sealed.digests(connection, kind, keys, salts).items()}


class Chain:
    def __init__(self, keys: Keys):
        self._keys = keys
        self.key_source = keys.source

    def held_keys(self, connection: Connection) -> dict[int, bytes]:
        unwrapped = (
            (number, self._keys.unwrap(text)) for number, text in chain.wrapped_keys(connection).items()
        )
        return {number: key for number, key in unwrapped if key}

    def _signing_key(self, connection: Connection) -> tuple[int, bytes]:
        """A process that holds none of the chain's keys signs with a new one, and `verify` says what it lacks."""
        if held := self.held_keys(connection):
            return min(held.items())
        key = os.urandom(32)
        return chain.add_key(connection, self._keys.wrap(key)), key

    def append(self, connection: Connection, kind: chain.Kind, entries: Json, bound: str = "") -> Link:
        """Within `extend`."""
        (number, previous), (key_id, key) = chain.last(connection), self._signing_key(connection)
        text = dumps(entries)
        link = Link(number + 1, now().isoformat(), kind, bound, digest_of(text), key_id, "", text)
        link = replace(link, mac=signature(key, previous, link))
        chain.add(connection, link)
        return link

    def extend(self, connection: Connection) -> bool:
        """Take the chain's lock. True if it was empty, and has now taken in what was there before it."""
        lock_chain(connection)
        if chain.last(connection)[0]:
            return False
        self._seal(connection, {kind: sealed.unsealed(connection, kind) for kind in SEALED_AT_ONCE})
        return True

    def seal_changes(self, connection: Connection, records: Mapping[str, list[str]]) -> None:
        """Events and versions are sealed in the transaction that makes them, so none can be slipped in."""
        if not self.extend(connection):
            self._seal(connection, cast("Mapping[sealed.Kind, list[str]]", records))

    def _seal(self, connection: Connection, records: Mapping[sealed.Kind, list[str]]) -> None:
        taken = {kind: salted(connection, kind, keys) for kind, keys in records.items() if keys}
        link = self.append(connection, "records", {kind: digests for kind, (_, digests) in taken.items()})
        for kind, (salts, _) in taken.items():
            sealed.mark(connection, kind, salts, link.number)
