"""Looks functions up, as far as the caller may see them."""

import difflib

from functionz.catalog.access import Caller
from functionz.catalog.paging import Items, bad_cursor, number_cursor
from functionz.catalog.views import Function, Version, version_fields
from functionz.errors import InvalidInput, NotFound
from functionz.spec.names import Reference, sole_draft
from functionz.store import versions
from functionz.store.batches import Batch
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
