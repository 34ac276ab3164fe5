"""Signs the links of the audit chain. Each signature covers the one before it."""

import hashlib
import hmac
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast

from functionz.access.keys import Keys
from functionz.errors import WrongKey
from functionz.store import chain_links, sealed_records
from functionz.store.chain_links import Link
from functionz.store.database import Connection, lock_chain
from functionz.values.ids import now
from functionz.values.json_form import Json, dumps

SEALED_AT_ONCE: tuple[sealed_records.Kind, ...] = ("event", "version")


def digest_of(entries: str) -> str:
    return hashlib.sha256(entries.encode(errors="replace")).hexdigest()


def signature(key: bytes, previous: str, link: Link) -> str:
    signed = [previous, link.number, link.at, link.kind, link.bound, link.digest]
    return hmac.new(key, repr(signed).encode(), hashlib.sha256).hexdigest()


def is_signed(link: Link, previous: str, keys: Mapping[int, bytes]) -> bool:
    """Whether one of the keys signed the link, after the signature `previous`."""
    key = keys.get(link.key_id)
    if key is None:
        return False
    return hmac.compare_digest(signature(key, previous, link).encode(), str(link.mac).encode())


def entries_of(link: Link) -> Json:
    """Return a link's entries, or None where they are absent or are not those that were signed."""
    if not isinstance(link.entries, str) or digest_of(link.entries) != link.digest:
        return None
    try:
        return json.loads(link.entries)
    except ValueError:
        return None


def digest_of_links(links: Iterable[Link]) -> str:
    """Digest all that the links' signatures covered, and the signatures too."""
    digest = hashlib.sha256()
    for link in links:
        covered = [link.number, link.at, link.kind, link.bound, link.digest, link.key_id, link.mac]
        digest.update(repr(covered).encode())
    return digest.hexdigest()


def accepted_links(connection: Connection, keys: Mapping[int, bytes]) -> set[int]:
    """Return the numbers of the links whose key an operator has declared lost, if they are unchanged since."""
    accepted: set[int] = set()
    for loss in chain_links.links(connection, "key_loss"):
        entries = entries_of(loss)
        if entries is None or not is_signed(
            loss, chain_links.signature_of(connection, loss.number - 1), keys
        ):
            continue
        # The links are read twice, because their entries together may not fit in memory.
        if (
            digest_of_links(chain_links.signed_with(connection, entries["keys"], loss.number))
            == entries["digest"]
        ):
            accepted.update(
                link.number for link in chain_links.signed_with(connection, entries["keys"], loss.number)
            )
    return accepted


def salted(
    connection: Connection, kind: sealed_records.Kind, keys: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """New salts for some records, and the digests that they have with those."""
    salts = {key: sealed_records.new_salt() for key in keys}
    return salts, {
        key: digest for key, (digest, _) in sealed_records.digests(connection, kind, keys, salts).items()
    }


class Chain:
    def __init__(self, keys: Keys):
        self._keys = keys
        self.key_source = keys.source.name

    def held_keys(self, connection: Connection) -> dict[int, bytes]:
        unwrapped = (
            (number, self._keys.unwrap(text)) for number, text in chain_links.wrapped_keys(connection).items()
        )
        return {number: key for number, key in unwrapped if key}

    def lost_keys(self, connection: Connection) -> list[int]:
        """Return the numbers of the signing keys that this process cannot open."""
        held = self.held_keys(connection)
        return [number for number in chain_links.wrapped_keys(connection) if number not in held]

    def _signing_key(self, connection: Connection) -> tuple[int, bytes]:
        """Return the key to sign with, and its number. The first link makes it. Raises WrongKey."""
        self._keys.check_within(connection)
        wrapped_keys = chain_links.wrapped_keys(connection)
        if not wrapped_keys:
            new_key = os.urandom(32)
            return chain_links.add_key(connection, self._keys.wrap(connection, new_key)), new_key
        number = min(wrapped_keys)
        key = self._keys.unwrap(wrapped_keys[number])
        if key is None:
            raise WrongKey(f"{self.key_source} does not open the key that signs the audit chain.")
        return number, key

    def append(self, connection: Connection, kind: chain_links.Kind, entries: Json, bound: str = "") -> Link:
        """Within `extend`."""
        (number, previous), (key_id, key) = chain_links.last(connection), self._signing_key(connection)
        text = dumps(entries)
        link = Link(number + 1, now().isoformat(), kind, bound, digest_of(text), key_id, "", text)
        link = replace(link, mac=signature(key, previous, link))
        chain_links.add(connection, link)
        return link

    def extend(self, connection: Connection) -> bool:
        """Take the chain's lock. True if it was empty, and has now taken in what was there before it."""
        lock_chain(connection)
        if chain_links.last(connection)[0]:
            return False
        self._seal(connection, {kind: sealed_records.unsealed(connection, kind) for kind in SEALED_AT_ONCE})
        return True

    def seal_changes(self, connection: Connection, records: Mapping[str, list[str]]) -> None:
        """Events and versions are sealed in the transaction that makes them, so none can be slipped in."""
        if not self.extend(connection):
            self._seal(connection, cast("Mapping[sealed_records.Kind, list[str]]", records))

    def _seal(self, connection: Connection, records: Mapping[sealed_records.Kind, list[str]]) -> None:
        taken = {kind: salted(connection, kind, keys) for kind, keys in records.items() if keys}
        link = self.append(connection, "records", {kind: digests for kind, (_, digests) in taken.items()})
        for kind, (salts, _) in taken.items():
            sealed_records.mark(connection, kind, salts, link.number)
