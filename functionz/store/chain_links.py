"""The links of the audit chain, and the keys that sign them."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from functionz.store.database import Connection
from functionz.store.tables import chain, chain_keys

Kind = Literal["records", "executions", "erasure", "pruning", "key_loss"]
_c = chain.c
_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Link:
    number: int
    at: str
    kind: Kind
    bound: str
    """Of executions, the newest identifier. Of a pruning, what every removed identifier sorts before."""
    digest: str
    """Of the entries. The signature covers this, so the entries of pruned executions can go too."""
    key_id: int
    mac: str
    entries: str | None
    """JSON: for each kind of record, each key's digest. An erasure gives the digests before and after."""


def last(connection: Connection) -> tuple[int, str]:
    """The number and the signature of the newest link; 0 and nothing for an empty chain."""
    row = connection.execute(sa.select(_c.number, _c.mac).order_by(_c.number.desc()).limit(1)).first()
    return (row.number, row.mac) if row else (0, "")


def add(connection: Connection, link: Link) -> None:
    connection.execute(chain.insert(), asdict(link))


def links(connection: Connection, *kinds: Kind) -> Iterator[Link]:
    """Oldest first."""
    query = (
        chain.select().where(_c.kind.in_(kinds) if kinds else sa.true()).order_by(_c.number).limit(_AT_ONCE)
    )
    after: sa.ColumnElement[bool] = sa.true()
    while rows := connection.execute(query.where(after)).mappings().all():
        yield from (Link(**row) for row in rows)
        after = _c.number > rows[-1]["number"]


def signed_with(connection: Connection, key_ids: list[int], before: int) -> Iterator[Link]:
    """The links below a number that name one of the keys. Oldest first."""
    return (link for link in links(connection) if link.key_id in key_ids and link.number < before)


def drop_entries(connection: Connection, pruning: Link) -> None:
    """Of the links whose executions have all been pruned."""
    pruned = (_c.kind == "executions", _c.bound < pruning.bound, _c.number < pruning.number)
    connection.execute(chain.update().where(*pruned, _c.entries.is_not(None)).values(entries=None))


def wrapped_keys(connection: Connection) -> dict[int, str]:
    return {row.id: row.wrapped for row in connection.execute(chain_keys.select().order_by(chain_keys.c.id))}


def add_key(connection: Connection, wrapped: str) -> int:
    """Store a signing key, under the chain's lock. It never gets the number of a lost one, which links still name."""
    stored = connection.scalar(sa.select(sa.func.max(chain_keys.c.id))) or 0
    named = connection.scalar(sa.select(sa.func.max(_c.key_id))) or 0
    key_id: int = max(stored, named) + 1
    connection.execute(chain_keys.insert().values(id=key_id, wrapped=wrapped))
    return key_id


def remove_keys(connection: Connection, key_ids: list[int]) -> None:
    connection.execute(chain_keys.delete().where(chain_keys.c.id.in_(key_ids)))


def rewrap_keys(connection: Connection, rewrap: Callable[[str], str]) -> None:
    for key, wrapped in wrapped_keys(connection).items():
        connection.execute(chain_keys.update().where(chain_keys.c.id == key).values(wrapped=rewrap(wrapped)))


def find(connection: Connection, number: int) -> Link | None:
    row = connection.execute(chain.select().where(_c.number == number)).mappings().first()
    return Link(**row) if row else None


def signature_of(connection: Connection, number: int) -> str:
    return connection.scalar(sa.select(_c.mac).where(_c.number == number)) or ""
