"""Stores the links of the audit chain, and the keys that sign them."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from functionz.store.database import Connection
from functionz.store.tables import chain, chain_keys

LinkKind = Literal["records", "executions", "erasure", "pruning", "key_loss"]
_BATCH_SIZE = 200


@dataclass(frozen=True, slots=True)
class Link:
    """One signed step of the audit chain. Links are numbered from 1, without gaps."""

    number: int
    at: str
    kind: LinkKind
    bound: str
    """For sealed executions, the newest identifier. For a pruning, what every removed identifier sorts before."""
    digest: str
    """The digest of the entries. The signature covers only this, so pruned executions' entries can be dropped."""
    key_id: int
    mac: str
    """The signature, which also covers that of the link before."""
    entries: str | None
    """JSON: for each kind of record, each record's digest. An erasure gives the digests before and after."""


def add(connection: Connection, link: Link) -> None:
    """Store a link that has been signed."""
    connection.execute(chain.insert(), asdict(link))


def find(connection: Connection, number: int) -> Link | None:
    """Return the link with this number, if there is one."""
    row = connection.execute(chain.select().where(chain.c.number == number)).mappings().first()
    return Link(**row) if row else None


def head(connection: Connection) -> tuple[int, str]:
    """Return the number and the signature of the newest link, or (0, "") for an empty chain."""
    query = sa.select(chain.c.number, chain.c.mac).order_by(chain.c.number.desc()).limit(1)
    row = connection.execute(query).first()
    if row is None:
        return 0, ""
    return row.number, row.mac


def signature_before(connection: Connection, link: Link) -> str:
    """Return the signature of the link before this one, or "" if there is none."""
    return connection.scalar(sa.select(chain.c.mac).where(chain.c.number == link.number - 1)) or ""


def links(connection: Connection, *kinds: LinkKind) -> Iterator[Link]:
    """Yield the links of these kinds, or of every kind if none is named, oldest first."""
    is_wanted = chain.c.kind.in_(kinds) if kinds else sa.true()
    query = chain.select().where(is_wanted).order_by(chain.c.number).limit(_BATCH_SIZE)
    is_unread: sa.ColumnElement[bool] = sa.true()
    while rows := connection.execute(query.where(is_unread)).mappings().all():
        for row in rows:
            yield Link(**row)
        is_unread = chain.c.number > rows[-1]["number"]


def signed_with(connection: Connection, key_ids: list[int], before: int) -> Iterator[Link]:
    """Yield the links that are numbered below `before` and name one of the keys, oldest first."""
    for link in links(connection):
        if link.key_id in key_ids and link.number < before:
            yield link


def drop_entries(connection: Connection, pruning: Link) -> None:
    """Drop the entries of the links whose executions a pruning has all removed."""
    update = chain.update().where(
        chain.c.kind == "executions",
        chain.c.bound < pruning.bound,
        chain.c.number < pruning.number,
        chain.c.entries.is_not(None),
    )
    connection.execute(update.values(entries=None))


def wrapped_keys(connection: Connection) -> dict[int, str]:
    """Return the encrypted signing keys by identifier, oldest first."""
    rows = connection.execute(chain_keys.select().order_by(chain_keys.c.id))
    return {row.id: row.wrapped for row in rows}


def add_key(connection: Connection, wrapped: str) -> int:
    """Store an encrypted signing key, under the chain's lock, and return its identifier.

    It never gets the identifier of a lost key, which links still name.
    """
    highest_stored = connection.scalar(sa.select(sa.func.max(chain_keys.c.id))) or 0
    highest_named = connection.scalar(sa.select(sa.func.max(chain.c.key_id))) or 0
    key_id: int = max(highest_stored, highest_named) + 1
    connection.execute(chain_keys.insert().values(id=key_id, wrapped=wrapped))
    return key_id


def remove_keys(connection: Connection, key_ids: list[int]) -> None:
    """Delete signing keys. The links that they signed stay."""
    connection.execute(chain_keys.delete().where(chain_keys.c.id.in_(key_ids)))


def rewrap_keys(connection: Connection, rewrap: Callable[[str], str]) -> None:
    """Encrypt every signing key anew, when the library's key is rotated."""
    for key_id, wrapped in wrapped_keys(connection).items():
        update = chain_keys.update().where(chain_keys.c.id == key_id)
        connection.execute(update.values(wrapped=rewrap(wrapped)))
