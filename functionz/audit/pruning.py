"""Removes old executions. A link says which, so the chain still verifies."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

from functionz.audit.chain import Chain
from functionz.audit.sealing import terms_of
from functionz.catalog.access import Caller
from functionz.store import chain, executions, terms
from functionz.store.database import Database, lock_chain
from functionz.store.ids import first_id, now

_BATCH = 200


@dataclass(frozen=True, slots=True)
class Pruning:
    before: dt.datetime
    executions: int
    dry_run: bool


def prune(
    database: Database,
    signer: Chain,
    caller: Caller,
    before: dt.datetime,
    dry_run: bool,
    go_on: Callable[[], bool] = lambda: True,
) -> Pruning:
    """Only what is sealed, and so has ended. The link comes first, so that stopping half way does no harm."""
    before = min(before, now())
    bound = first_id(before)
    with database.connect() as connection:
        count = executions.count(connection, executions.sealed_before(bound))
    if dry_run or not count:
        return Pruning(before, count, dry_run)
    with database.write() as connection:
        signer.extend(connection)
        link = signer.append(connection, "pruning", {"before": before.isoformat()}, bound)
        caller.record(connection, "pruned", "executions", before=before.isoformat(), executions=count)
    count = 0
    while go_on():
        with database.write() as connection:
            lock_chain(connection)
            removed = executions.remove(connection, executions.sealed_before(bound, link.number), _BATCH)
            terms.remove(connection, terms_of(connection, removed))
            count += len(removed)
            if len(removed) < _BATCH:
                chain.drop_entries(connection, link)
                break
    return Pruning(before, count, False)
