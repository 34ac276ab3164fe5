"""Step one of an execution: may this caller run this, and what exactly is it?"""

from functionz.access import tokens
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secrets import Vault
from functionz.catalog.dependencies import Node, Rerun, Resolver, Trial
from functionz.catalog.lookup import look_up, look_up_draft
from functionz.definitions.names import Reference
from functionz.engine.runnable import Runnable
from functionz.errors import NotApproved
from functionz.records.executions import ExecutionKind
from functionz.store import versions
from functionz.store.database import Connection, Database, revision
from functionz.store.versions import StoredVersion

# Past this the cache starts again, which costs each function in use one more look-up.
_CACHED = 4096


class CatalogState:
    """What is known to hold at one revision of the catalog."""

    def __init__(self, at: int, vault: Vault):
        self.revision = at
        self.vault = vault
        self.runnables: dict[Reference, Runnable] = {}
        self.unrevoked: set[int | None] = {None}


class Targets:
    def __init__(self, database: Database, keys: Keys, hooked: bool):
        self._hooked = hooked
        self._database = database
        self._keys = keys
        self._state: CatalogState | None = None

    def state(self) -> CatalogState:
        """One query, when nothing has changed."""
        state = self._state
        # A key that was missing may have been put in place, which changes no revision.
        if state and state.revision == self._database.revision() and state.vault.whole:
            return state
        with self._database.snapshot() as connection:
            self._state = CatalogState(revision(connection), Vault(connection, self._keys))
            return self._state

    def resolve(
        self,
        state: CatalogState,
        caller: Caller,
        target: Reference | Trial | Rerun,
        kind: ExecutionKind,
        drafts_allowed: bool,
    ) -> Runnable:
        caller.require("call")
        tokens.check_unexpired(caller)
        if isinstance(target, Reference):
            caller.require_name(target.name)
            known = state.runnables.get(target)
            if known and caller.token_id in state.unrevoked and (target.version or not drafts_allowed):
                return known
        with self._database.snapshot() as connection:
            tokens.check_unrevoked(connection, caller)
            if isinstance(target, Trial):
                return self._authorised(caller, Resolver(connection).trial(target))
            if isinstance(target, Rerun):
                root = Resolver(connection).rerun(
                    look_up(connection, caller, target.reference), target.dependencies
                )
                if not (runnable := self._authorised(caller, root)).approved:
                    caller.require("preview")
                return runnable
            version = (look_up_draft if drafts_allowed else look_up)(connection, caller, target)
            _check_status(connection, version, drafts_allowed)
            if version.status == "draft" and kind == "preview":
                caller.require("preview")
            runnable = self._authorised(caller, Resolver(connection).stored(version))
            if runnable.approved and revision(connection) == state.revision:
                if len(state.runnables) >= _CACHED:
                    state.runnables.clear()
                state.runnables[target] = runnable
                state.unrevoked.add(caller.token_id)
            return runnable

    def _authorised(self, caller: Caller, root: Node) -> Runnable:
        """Approval covers a version's dependencies. Unapproved code gets only the caller's own rights."""
        for node in root.closure():
            node.heard |= self._hooked
            for name, dependency in () if node.approved else node.dependencies.items():
                if dependency.number is not None:
                    caller.require_name(name)
        return Runnable(root)


def _check_status(connection: Connection, version: StoredVersion, drafts_allowed: bool) -> None:
    reference = version.reference
    if version.active or (version.status == "draft" and drafts_allowed):
        return
    if version.status == "draft":
        raise NotApproved(
            f"{reference} is a draft. Approve it with `functionz approve {reference}`, or preview it."
        )
    if versions.is_withdrawn(connection, version):
        raise NotApproved(f"{reference} is retired. Activating an approved version brings it back.")
    if version.status == "rejected":
        raise NotApproved(f"{reference} was rejected by {version.decided_by}, and cannot be run.")
