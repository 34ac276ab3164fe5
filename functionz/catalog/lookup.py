"""Looks functions and versions up, and shows them as far as the caller may see them."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from functionz.access.callers import Caller
from functionz.access.visibility import shown_by_label
from functionz.catalog.decisions import superseded_by
from functionz.catalog.dependencies import Resolver
from functionz.definitions.grants import Grants
from functionz.definitions.names import Reference, sole_draft
from functionz.errors import Conflict, InvalidInput, NotFound
from functionz.records.functions import Function, Version
from functionz.records.pages import Batch, Items, bad_cursor, number_cursor
from functionz.store import answers, automation, versions
from functionz.store.database import Connection, Database
from functionz.store.version_cache import Catalog, VersionCache, cached
from functionz.store.versions import StoredVersion

T = TypeVar("T")

# Comparing a misspelt name with more than this many would make a refusal slow.
_NAMES_COMPARED = 1000
# A list keeps the versions that it has read, because later pages share dependencies, but no more than this many.
_MAX_CACHED_VERSIONS = 10_000


class Functions:
    """Reads and lists the functions of a library."""

    def __init__(self, database: Database):
        self._database = database

    def get(self, caller: Caller, reference: Reference) -> Function:
        """Return a function, with the version that `look_up` finds. Its examples include requesters' answers."""
        with self._database.snapshot() as connection:
            stored = look_up(connection, caller, reference)
            function = function_view(connection, caller, stored)
            return replace(function, examples=answers.with_own_examples(connection, stored))

    def all(self, caller: Caller, include_retired: bool) -> Items[Function]:
        """List by name the functions that are active or have a draft, and optionally the others too."""
        cache: VersionCache | None = None

        def fetch(cursor: str | None, size: int) -> Batch[Function]:
            nonlocal cache
            with self._database.snapshot() as connection:
                after = reference_cursor(cursor).name
                batch = versions.page_of_functions(connection, after, size, include_retired)
                if cache and cache.size() < _MAX_CACHED_VERSIONS:
                    cache = cache.continued_in(connection)
                else:
                    cache = VersionCache(connection)
                return _view_all(cache, caller, batch, function_view)

        return Items(
            fetch,
            cursor_of=lambda function: function.name,
            visible=lambda function: caller.sees(function.name),
        )

    def versions(self, caller: Caller, name: str) -> Items[Version]:
        """List the versions of one function."""
        name = self.get(caller, Reference.parse(name)).name

        def fetch(cursor: str | None, size: int) -> Batch[Version]:
            with self._database.snapshot() as connection:
                batch = versions.page_of_versions(connection, name, number_cursor(cursor), size)
                return _view_all(VersionCache(connection), caller, batch, version_view)

        return Items(fetch, cursor_of=lambda version: str(version.version))

    def drafts(self, caller: Caller) -> Items[Version]:
        """List the drafts of all functions."""

        def fetch(cursor: str | None, size: int) -> Batch[Version]:
            with self._database.snapshot() as connection:
                batch = versions.page_of_drafts(connection, reference_cursor(cursor), size)
                return _view_all(VersionCache(connection), caller, batch, version_view)

        return Items(
            fetch,
            cursor_of=lambda draft: f"{draft.name}@{draft.version}",
            visible=lambda draft: caller.sees(draft.name),
        )


def _view_all(
    cache: VersionCache,
    caller: Caller,
    batch: Batch[StoredVersion],
    view: Callable[[Catalog, Caller, StoredVersion], T],
) -> Batch[T]:
    """Return a view of each version in a batch, after reading together all that those need."""
    cache.remember(batch.items)
    cache.load_functions([version.name for version in batch.items])
    cache.load_dependencies(version.definition for version in batch.items)
    return batch.map(lambda version: view(cache, caller, version))


def reference_cursor(cursor: str | None) -> Reference:
    """Read the cursor of a list that is ordered by name. With none, return what sorts before every name."""
    if not cursor:
        return Reference("")
    try:
        return Reference.parse(cursor)
    except InvalidInput:
        raise bad_cursor(cursor) from None


def look_up(connection: Connection, caller: Caller, reference: Reference) -> StoredVersion:
    """Return the numbered version or, for a bare name, the active or else the newest one.

    Raises Forbidden if the caller may not see the name, and NotFound with a hint if there is no such version.
    """
    name = reference.name
    caller.require_name(name)
    if reference.version:
        numbered = versions.find(connection, reference)
        if numbered:
            return numbered
    current = versions.shown(connection, name)
    if current is None:
        raise NotFound(f"There is no function named {name}. {_hint(connection, caller, name)}")
    if reference.version:
        raise NotFound(f"{name} has no version {reference.version}. See `functionz versions {name}`.")
    return current


def _hint(connection: Connection, caller: Caller, unknown_name: str) -> str:
    names = [
        name for name in versions.names_near(connection, unknown_name, _NAMES_COMPARED) if caller.sees(name)
    ]
    closest = difflib.get_close_matches(unknown_name, names, n=1)
    if closest:
        return f"Did you mean {closest[0]}?"
    return "Find one with `functionz search`, or ask with `functionz request`."


def look_up_draft(connection: Connection, caller: Caller, reference: Reference) -> StoredVersion:
    """Do as `look_up` does, except that a bare name means the function's pending draft if it has one."""
    caller.require_name(reference.name)
    if reference.version is None:
        reference = sole_draft(reference.name, versions.draft_numbers(connection, reference.name))
    return look_up(connection, caller, reference)


def version_view(catalog: Catalog, caller: Caller, stored: StoredVersion) -> Version:
    """Return a stored version as users see it."""
    return Version(**version_fields(catalog, caller, stored))


def function_view(catalog: Catalog, caller: Caller, stored: StoredVersion) -> Function:
    """Return a stored version as users see it, with the state of its function."""
    cache = cached(catalog)
    state = cache.function(stored.name)
    active = stored if stored.active else cache.find(Reference(stored.name))
    runs_as = None
    if active and active.definition.triggers:
        runs_as = automation.sponsor_of(cache.connection, active).name
    return Function(
        **version_fields(cache, caller, stored),
        active_version=active.number if active else None,
        drafts=list(state.drafts),
        retired=active is None and state.retired,
        paused=state.pause,
        runs_as=runs_as,
    )


def version_fields(catalog: Catalog, caller: Caller, stored: StoredVersion) -> dict[str, Any]:
    """Return the fields of a `Version`, for making one or a subclass of it."""
    definition = stored.definition
    origin = stored.origin
    return {
        "name": definition.name,
        "version": stored.number,
        "status": stored.status.value,
        "active": stored.active,
        "signature": definition.signature,
        "description": definition.description,
        "code": definition.source,
        "input_schema": definition.input_schema,
        "output_schema": definition.output_schema,
        "imports": list(definition.imports),
        "dependencies": [str(dependency) for dependency in definition.dependencies],
        "examples": list(definition.examples),
        "timeout": definition.timeout,
        "memory_mb": definition.memory_mb,
        "fresh": definition.fresh,
        "labels": list(definition.labels),
        "idempotent": definition.idempotent,
        "risk": definition.risk,
        "keep_payloads": definition.keep_payloads,
        "remote": definition.remote,
        "grants": definition.grants,
        "dependency_grants": shown_by_label(caller, _dependency_grants(cached(catalog), stored)),
        "responses": definition.responses,
        "triggers": list(definition.triggers),
        "content_hash": definition.content_hash,
        "created_by": stored.created_by,
        "created_at": stored.created_at,
        "request_id": origin.request_id,
        "model": origin.model,
        "evidence": origin.evidence,
        "tested_with": [f"{name}@{number}" for name, number in origin.tested_with.items()],
        "based_on": origin.based_on,
        "decided_by": stored.decided_by,
        "decided_at": stored.decided_at,
        "note": stored.note,
        "superseded_by": superseded_by(stored),
        "webhook": definition.webhook,
        "retries": definition.retries,
        "concurrency": definition.concurrency,
        "overlap": definition.overlap,
        "requirements": list(definition.requirements),
        "uses_state": definition.uses_state,
    }


def _dependency_grants(cache: VersionCache, stored: StoredVersion) -> dict[str, Grants]:
    """Return the grants of each version that this one reaches, by label.

    Most functions reach none. Noting that spares a list from resolving the same dependencies again and again.
    """
    definition = stored.definition
    grants = {}
    if not (stored.active and cache.without_grants.issuperset(definition.dependencies)):
        try:
            dependencies = Resolver(cache).stored(stored).closure()[:-1]
        except Conflict:
            # An old version or a draft that would now close a cycle. It cannot run, but can still be read.
            return {}
        grants = {node.label: node.definition.grants for node in dependencies if node.definition.grants}
    # A draft's dependencies may be other drafts, so only an active version says anything about the others.
    if stored.active and not grants:
        cache.without_grants.update(definition.dependencies)
        if not definition.grants:
            cache.without_grants.add(Reference(stored.name))
    return grants
