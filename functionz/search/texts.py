"""The texts that search embeds, and the hashes under which their vectors are kept."""

import hashlib

from functionz.search.words import spaced
from functionz.spec.values import printable
from functionz.store import phrasings, versions
from functionz.store.database import Connection
from functionz.store.versions import Listing


def own_text(listing: Listing) -> str:
    return f"{spaced(listing.name)}: {listing.summary}"


def text_hash(text: str) -> str:
    return hashlib.sha256(printable(text).encode()).hexdigest()


def hashes_in_use(connection: Connection) -> set[str]:
    learnt = (text for texts in phrasings.changed_since(connection, -1).values() for text in texts)
    return set(map(text_hash, (*map(own_text, versions.changed_since(connection, -1)), *learnt)))
