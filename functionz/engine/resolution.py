"""Decides whether a caller may run a function, and finds the version and dependencies that will run."""

from functionz.access import tokens
from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secrets import Vault
from functionz.catalog.dependencies import Node, Rerun, Resolver, Trial
from functionz.catalog.lookup import look_up, look_up_draft
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.engine.runnable import Runnable
from functionz.errors import NotApproved
from functionz.records.statuses import VersionStatus
from functionz.store import versions
from functionz.store.database import Connection, Database, revision
from functionz.store.versions import StoredVersion

# Past this the cache starts again, which costs each function in use one more look-up.
_CACHED_FUNCTIONS = 4096


class CatalogState:
    """A cache of what holds at one revision of the catalog. Any change to the catalog raises the revision."""

    def __init__(self, at_revision: int, vault: Vault):
        self.revision = at_revision
        self.vault = vault
        self.runnables: dict[Reference, Runnable] = {}
        """The approved functions that have been resolved."""
        self.unrevoked_tokens: set[int | None] = {None}
        """The tokens that have been checked. None stands for the local user."""


class Resolution:
    """Turns the target of a call into a `Runnable`, from the cache where it can."""

    def __init__(self, database: Database, keys: Keys, has_hooks: bool):
        self._database = database
        self._keys = keys
        self._has_hooks = has_hooks
        self._state: CatalogState | None = None

    def catalog_state(self) -> CatalogState:
        """Return the cache for the catalog's present revision. That takes one query if nothing has changed."""
        state = self._state
        # A key that was missing may have been put in place, which changes no revision.
        if state and state.revision == self._database.revision() and state.vault.whole:
            return state
        with self._database.snapshot() as connection:
            state = CatalogState(revision(connection), Vault(connection, self._keys))
        self._state = state
        return state

    def resolve(
        self, state: CatalogState, caller: Caller, target: Reference | Trial | Rerun, mode: Mode
    ) -> Runnable:
        """Return the target with its dependencies, or raise if the caller may not run it in this mode."""
        caller.require("call")
        tokens.check_unexpired(caller)
        if isinstance(target, Reference):
            caller.require_name(target.name)
            cached = _from_cache(state, caller, target, mode)
            if cached:
                return cached
        with self._database.snapshot() as connection:
            tokens.check_unrevoked(connection, caller)
            if isinstance(target, Trial):
                return self._authorise(caller, Resolver(connection).trial(target))
            if isinstance(target, Rerun):
                return self._resolve_rerun(connection, caller, target)
            runnable = self._resolve_stored(connection, caller, target, mode)
            if runnable.approved and revision(connection) == state.revision:
                _add_to_cache(state, caller, target, runnable)
            return runnable

    def _resolve_rerun(self, connection: Connection, caller: Caller, target: Rerun) -> Runnable:
        version = look_up(connection, caller, target.reference)
        runnable = self._authorise(caller, Resolver(connection).rerun(version, target.dependencies))
        if not runnable.approved:
            caller.require("preview")
        return runnable

    def _resolve_stored(
        self, connection: Connection, caller: Caller, target: Reference, mode: Mode
    ) -> Runnable:
        if mode.may_run_drafts:
            version = look_up_draft(connection, caller, target)
        else:
            version = look_up(connection, caller, target)
        _check_status(connection, version, mode)
        if version.status == VersionStatus.DRAFT and mode is Mode.PREVIEW:
            caller.require("preview")
        return self._authorise(caller, Resolver(connection).stored(version))

    def _authorise(self, caller: Caller, root: Node) -> Runnable:
        """Check the dependencies of unapproved code against the caller's rights. Approval covers the others."""
        for node in root.closure():
            if self._has_hooks:
                node.has_listeners = True
            if node.approved:
                continue
            for name, dependency in node.dependencies.items():
                if dependency.number is not None:
                    caller.require_name(name)
        return Runnable(root)


def _from_cache(state: CatalogState, caller: Caller, target: Reference, mode: Mode) -> Runnable | None:
    if caller.token_id not in state.unrevoked_tokens:
        return None
    if target.version is None and mode.may_run_drafts:
        # The name may mean a draft, and the cache holds the active version.
        return None
    return state.runnables.get(target)


def _add_to_cache(state: CatalogState, caller: Caller, target: Reference, runnable: Runnable) -> None:
    if len(state.runnables) >= _CACHED_FUNCTIONS:
        state.runnables.clear()
    state.runnables[target] = runnable
    state.unrevoked_tokens.add(caller.token_id)


def _check_status(connection: Connection, version: StoredVersion, mode: Mode) -> None:
    """Raise NotApproved for a version that was rejected or retired, or is a draft that may not be run."""
    reference = version.reference
    if version.active:
        return
    if version.status == VersionStatus.DRAFT:
        if mode.may_run_drafts:
            return
        raise NotApproved(
            f"{reference} is a draft. Approve it with `functionz approve {reference}`, or preview it."
        )
    if versions.is_withdrawn(connection, version):
        raise NotApproved(f"{reference} is retired. Activating an approved version brings it back.")
    if version.status == VersionStatus.REJECTED:
        raise NotApproved(f"{reference} was rejected by {version.decided_by}, and cannot be run.")
