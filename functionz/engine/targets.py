"""Step one of an execution: may this caller run this, and what exactly is it?"""

from functionz.catalog import tokens
from functionz.catalog.access import Caller
from functionz.catalog.closure import Node, Resolver, Trial
from functionz.catalog.functions import look_up, look_up_draft
from functionz.engine.runnable import Runnable
from functionz.errors import NotApproved
from functionz.spec.names import Reference
from functionz.store import versions
from functionz.store.database import Connection, Database, revision
from functionz.store.executions import Kind
from functionz.store.versions import StoredVersion

# Past this the cache starts again, which costs each function in use one more look-up.
_CACHED = 4096


class _Cache:
    """What is known to hold at one revision of the catalog."""

    def __init__(self, at: int):
        self.revision = at
        self.runnables: dict[Reference, Runnable] = {}
        self.unrevoked: set[int | None] = {None}


class Targets:
    def __init__(self, database: Database):
        self._database = database
        self._cache = _Cache(-1)

    def resolve(
        self, caller: Caller, target: Reference | Trial, kind: Kind, drafts_allowed: bool
    ) -> Runnable:
        caller.require("call")
        tokens.check_unexpired(caller)
        if isinstance(target, Reference):
            caller.require_name(target.name)
            cache = self._cache
            known = cache.runnables.get(target)
            if known and caller.token_id in cache.unrevoked and (target.version or not drafts_allowed):
                with self._database.connect() as connection:
                    if revision(connection) == cache.revision:
                        return known
        with self._database.snapshot() as connection:
            tokens.check_unrevoked(connection, caller)
            if isinstance(target, Trial):
                return _authorised(caller, Resolver(connection).trial(target))
            version = (look_up_draft if drafts_allowed else look_up)(connection, caller, target)
            _check_status(connection, version, drafts_allowed)
            if version.status == "draft" and kind == "preview":
                caller.require("preview")
            runnable = _authorised(caller, Resolver(connection).stored(version))
            if runnable.approved:
                self._remember(revision(connection), caller, target, runnable)
            return runnable

    def _remember(self, at: int, caller: Caller, target: Reference, runnable: Runnable) -> None:
        cache = self._cache
        if cache.revision != at or len(cache.runnables) >= _CACHED:
            cache = self._cache = _Cache(at)
        cache.runnables[target] = runnable
        cache.unrevoked.add(caller.token_id)


def _check_status(connection: Connection, version: StoredVersion, drafts_allowed: bool) -> None:
    reference = version.reference
    if version.active or (version.status == "draft" and drafts_allowed):
        return
    if version.status == "draft":
        raise NotApproved(
            f"{reference} is a draft. Approve it with `functionz approve {reference}`, or preview it."
        )
    if versions.is_retired(connection, version.name):
        raise NotApproved(f"{version.name} is retired. Activating an approved version brings it back.")
    if version.status == "rejected":
        raise NotApproved(f"{reference} was rejected by {version.decided_by}, and cannot be run.")


def _authorised(caller: Caller, root: Node) -> Runnable:
    """Approval covers a version's dependencies. Unapproved code gets only the caller's own rights."""
    runnable = Runnable(root)
    for node in runnable.closure:
        if not node.approved:
            for name, dependency in node.dependencies.items():
                if dependency.number is not None:
                    caller.require_name(name)
    return runnable
