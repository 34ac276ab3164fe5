"""Looks functions up, as far as the caller may see them."""

import difflib
from typing import Any

from functionz.access.callers import Caller
from functionz.access.visibility import shown_by_label
from functionz.catalog.dependencies import Resolver
from functionz.definitions.grants import Grants
from functionz.definitions.names import Reference, sole_draft
from functionz.errors import Conflict, InvalidInput, NotFound
from functionz.records.functions import Function, Version
from functionz.records.pages import Batch, Items, bad_cursor, number_cursor
from functionz.store import versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion

# Comparing a misspelt name with more than this many would make a refusal slow.
_NAMES_COMPARED = 1000


def look_up(connection: Connection, caller: Caller, reference: Reference) -> StoredVersion:
    """The numbered version or, for a bare name, the one that stands for the function."""
    caller.require_name(reference.name)
    if reference.version and (numbered := versions.find(connection, reference)):
        return numbered
    shown = versions.shown(connection, reference.name)
    if shown is None:
        names = filter(caller.sees, versions.names_near(connection, reference.name, _NAMES_COMPARED))
        close = difflib.get_close_matches(reference.name, list(names), n=1)
        hint = (
            f"Did you mean {close[0]}?"
            if close
            else "Find one with `functionz search`, or ask with `functionz request`."
        )
        raise NotFound(f"There is no function named {reference.name}. {hint}")
    if reference.version:
        raise NotFound(
            f"{reference.name} has no version {reference.version}. See `functionz versions {reference.name}`."
        )
    return shown


def look_up_draft(connection: Connection, caller: Caller, reference: Reference) -> StoredVersion:
    """As `look_up`, but a bare name means its pending draft."""
    caller.require_name(reference.name)
    if reference.version is None:
        reference = sole_draft(reference.name, versions.draft_numbers(connection, reference.name))
    return look_up(connection, caller, reference)


def function_view(connection: Connection, caller: Caller, stored: StoredVersion) -> Function:
    active = stored if stored.active else versions.find(connection, Reference(stored.name))
    return Function(
        **version_fields(connection, caller, stored),
        active_version=active.number if active else None,
        drafts=versions.draft_numbers(connection, stored.name),
        retired=not active and versions.is_retired(connection, stored.name),
    )


def reference_cursor(cursor: str | None) -> Reference:
    try:
        return Reference.parse(cursor) if cursor else Reference("")
    except InvalidInput:
        raise bad_cursor(str(cursor)) from None


class Functions:
    def __init__(self, database: Database):
        self._database = database

    def get(self, caller: Caller, reference: Reference) -> Function:
        with self._database.snapshot() as connection:
            return function_view(connection, caller, look_up(connection, caller, reference))

    def all(self, caller: Caller, everything: bool) -> Items[Function]:
        def fetch(cursor: str | None, size: int) -> Batch[Function]:
            with self._database.snapshot() as connection:
                found = versions.page_of_functions(
                    connection, reference_cursor(cursor).name, size, everything
                )
                return found.map(lambda stored: function_view(connection, caller, stored))

        return Items(fetch, lambda function: function.name, lambda function: caller.sees(function.name))

    def versions(self, caller: Caller, name: str) -> Items[Version]:
        name = self.get(caller, Reference.parse(name)).name

        def fetch(cursor: str | None, size: int) -> Batch[Version]:
            with self._database.connect() as connection:
                found = versions.page_of_versions(connection, name, number_cursor(cursor), size)
                return found.map(lambda stored: Version(**version_fields(connection, caller, stored)))

        return Items(fetch, lambda version: str(version.version))

    def drafts(self, caller: Caller) -> Items[Version]:
        def fetch(cursor: str | None, size: int) -> Batch[Version]:
            with self._database.connect() as connection:
                found = versions.page_of_drafts(connection, reference_cursor(cursor), size)
                return found.map(lambda stored: Version(**version_fields(connection, caller, stored)))

        return Items(
            fetch, lambda draft: f"{draft.name}@{draft.version}", lambda draft: caller.sees(draft.name)
        )


# Versions and functions as users see them, on every surface.


def _dependency_grants(connection: Connection, stored: StoredVersion) -> dict[str, Grants]:
    try:
        needed = Resolver(connection).stored(stored).closure()[:-1] if stored.definition.dependencies else []
    except Conflict:
        # An old version or a draft that would now close a cycle. It cannot run, but can still be read.
        return {}
    return {node.label: node.definition.grants for node in needed if node.definition.grants}


def version_fields(connection: Connection, caller: Caller, stored: StoredVersion) -> dict[str, Any]:
    definition, origin = stored.definition, stored.origin
    as_defined = (
        "name",
        "signature",
        "description",
        "input_schema",
        "output_schema",
        "timeout",
        "memory_mb",
        "fresh",
    )
    as_stored = ("status", "active", "created_by", "created_at", "decided_by", "decided_at", "note")
    return {
        **{
            name: getattr(definition, name)
            for name in (
                *as_defined,
                "idempotent",
                "risk",
                "keep_payloads",
                "remote",
                "grants",
                "responses",
                "content_hash",
            )
        },
        **{name: list(getattr(definition, name)) for name in ("imports", "examples", "labels", "triggers")},
        **{name: getattr(stored, name) for name in as_stored},
        **{name: getattr(origin, name) for name in ("request_id", "model", "evidence", "based_on")},
        "version": stored.number,
        "dependency_grants": shown_by_label(caller, _dependency_grants(connection, stored)),
        "code": definition.source,
        "dependencies": list(map(str, definition.dependencies)),
        "tested_with": [f"{name}@{number}" for name, number in origin.tested_with.items()],
    }
