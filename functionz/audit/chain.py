"""Signs the links of the audit chain, and checks their signatures. Each signature covers the one before it."""

import hashlib
import hmac
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import cast

from functionz.access.keys import Keys
from functionz.errors import WrongKey
from functionz.store import chain_links, sealed_records
from functionz.store.chain_links import Link, LinkKind
from functionz.store.compiled_statements import Row
from functionz.store.database import Connection, lock_chain
from functionz.store.sealed_records import RecordKind
from functionz.values.ids import now
from functionz.values.json_form import Document, dumps

SEALED_AT_COMMIT: tuple[RecordKind, ...] = ("event", "version")
"""The kinds of record that are sealed in the transaction that makes them."""

_SIGNING_KEY_BYTES = 32


@dataclass(frozen=True, slots=True)
class SaltedDigests:
    """New salts for some records, and the digests that they have with those, both by record identifier."""

    salts: dict[str, str]
    digests: dict[str, str]


class Chain:
    """Adds signed links to a library's audit chain."""

    def __init__(self, keys: Keys):
        self._keys = keys
        self.key_source = keys.source.name
        """The name of the file or variable that holds the library's key, for messages."""

    def held_keys(self, connection: Connection) -> dict[int, bytes]:
        """Return the signing keys that this process can decrypt, by identifier."""
        held = {}
        for key_id, wrapped in chain_links.wrapped_keys(connection).items():
            key = self._keys.unwrap(wrapped)
            if key:
                held[key_id] = key
        return held

    def lost_key_ids(self, connection: Connection) -> list[int]:
        """Return the identifiers of the signing keys that this process cannot decrypt."""
        held = self.held_keys(connection)
        return [key_id for key_id in chain_links.wrapped_keys(connection) if key_id not in held]

    def lock_and_start(self, connection: Connection) -> bool:
        """Take the chain's lock. If the chain is empty, seal every event and version so far, and return True."""
        lock_chain(connection)
        last_number, _ = chain_links.head(connection)
        if last_number:
            return False
        unsealed = {kind: sealed_records.unsealed(connection, kind) for kind in SEALED_AT_COMMIT}
        self._seal(connection, unsealed)
        return True

    def append(self, connection: Connection, kind: LinkKind, entries: Document, bound: str = "") -> Link:
        """Sign and store a new link, and return it. The transaction must hold the chain's lock."""
        last_number, previous_signature = chain_links.head(connection)
        key_id, key = self._signing_key(connection)
        entries_text = dumps(entries)
        unsigned = Link(
            number=last_number + 1,
            at=now().isoformat(),
            kind=kind,
            bound=bound,
            digest=_digest_of_entries(entries_text),
            key_id=key_id,
            mac="",
            entries=entries_text,
        )
        link = replace(unsigned, mac=_signature(key, previous_signature, unsigned))
        chain_links.add(connection, link)
        return link

    def seal_changes(self, connection: Connection, records: Mapping[str, list[str]]) -> None:
        """Seal events and versions in the transaction that makes them, so that none can be slipped in."""
        has_sealed_everything = self.lock_and_start(connection)
        if not has_sealed_everything:
            self._seal(connection, cast("Mapping[RecordKind, list[str]]", records))

    def _seal(self, connection: Connection, records: Mapping[RecordKind, list[str]]) -> None:
        salted_by_kind: dict[RecordKind, SaltedDigests] = {}
        entries: Document = {}
        for kind, record_ids in records.items():
            if record_ids:
                salted_by_kind[kind] = salt_and_digest(connection, kind, record_ids)
                entries[kind] = salted_by_kind[kind].digests
        link = self.append(connection, "records", entries)
        for kind, salted in salted_by_kind.items():
            sealed_records.mark(connection, kind, salted.salts, link.number)

    def _signing_key(self, connection: Connection) -> tuple[int, bytes]:
        """Return the identifier of the key to sign with, and the key. The first link makes it. Raises WrongKey."""
        self._keys.check_within(connection)
        wrapped_keys = chain_links.wrapped_keys(connection)
        if not wrapped_keys:
            new_key = os.urandom(_SIGNING_KEY_BYTES)
            key_id = chain_links.add_key(connection, self._keys.wrap(connection, new_key))
            return key_id, new_key
        key_id = min(wrapped_keys)
        key = self._keys.unwrap(wrapped_keys[key_id])
        if key is None:
            raise WrongKey(f"{self.key_source} does not open the key that signs the audit chain.")
        return key_id, key


def salt_and_digest(
    connection: Connection,
    kind: RecordKind,
    record_ids: list[str],
    on_row: Callable[[Row], None] | None = None,
) -> SaltedDigests:
    """Make new salts for some records, and digest the records with those. Nothing is stored.

    `on_row` is given each record's columns, as they are digested.
    """
    salts = {record_id: sealed_records.new_salt() for record_id in record_ids}
    records = sealed_records.digests(connection, kind, record_ids, salts, on_row)
    digests = {record_id: record.digest for record_id, record in records.items()}
    return SaltedDigests(salts=salts, digests=digests)


def is_signed(link: Link, previous_signature: str, keys: Mapping[int, bytes]) -> bool:
    """Return whether one of the keys signed the link, following the link that has `previous_signature`."""
    key = keys.get(link.key_id)
    if key is None:
        return False
    expected = _signature(key, previous_signature, link)
    # A column that was tampered with may hold something other than text.
    return hmac.compare_digest(expected.encode(), str(link.mac).encode())


def entries_of(link: Link) -> Document | None:
    """Return a link's entries, or None where they are absent or are not those that were signed."""
    if not isinstance(link.entries, str) or _digest_of_entries(link.entries) != link.digest:
        return None
    try:
        entries: Document = json.loads(link.entries)
    except ValueError:
        return None
    return entries


def digest_of_links(links: Iterable[Link]) -> str:
    """Return a digest of all that the links' signatures covered, and of the signatures too."""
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
        if entries is None:
            continue
        if not is_signed(loss, chain_links.signature_before(connection, loss), keys):
            continue
        # The links are read twice, because their entries together may not fit in memory.
        lost_key_ids = entries["keys"]
        digest = digest_of_links(chain_links.signed_with(connection, lost_key_ids, before=loss.number))
        if digest == entries["digest"]:
            for link in chain_links.signed_with(connection, lost_key_ids, before=loss.number):
                accepted.add(link.number)
    return accepted


def _digest_of_entries(entries_text: str) -> str:
    return hashlib.sha256(entries_text.encode(errors="replace")).hexdigest()


def _signature(key: bytes, previous_signature: str, link: Link) -> str:
    covered = [previous_signature, link.number, link.at, link.kind, link.bound, link.digest]
    return hmac.new(key, repr(covered).encode(), hashlib.sha256).hexdigest()
