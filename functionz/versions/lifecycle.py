"""The steps of a version's life, each with its audit event. They belong inside `Database.change`."""

from collections.abc import Iterable, Mapping

from functionz.access.callers import Caller
from functionz.catalog.dependencies import dependents
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import Conflict, Forbidden
from functionz.jobs import request_states
from functionz.records.statuses import VersionStatus
from functionz.store import phrasings, requests, versions
from functionz.store.database import Connection
from functionz.store.versions import Origin, Past, StoredVersion

RETIRED_NOTE = "The function was retired."


def unchanged(connection: Connection, definition: Definition) -> StoredVersion | None:
    """The version that adding this content would merely repeat: the active one or the newest.

    The newest counts, so that running a script again does not undo a rollback.
    """
    name = definition.name
    for known in (versions.find(connection, Reference(name)), versions.latest(connection, name)):
        if known and known.definition.content_hash == definition.content_hash:
            superseded = known.status == VersionStatus.APPROVED and not versions.is_withdrawn(
                connection, known
            )
            if known.live or superseded:
                return known
    return None


def in_dependency_order(definitions: Iterable[Definition]) -> list[Definition]:
    waiting, ordered = {definition.name: definition for definition in definitions}, []

    def take(name: str) -> None:
        if definition := waiting.pop(name, None):
            for dependency in definition.dependencies:
                take(dependency.name)
            ordered.append(definition)

    for name in list(waiting):
        take(name)
    return ordered


def tested_with(definition: Definition, drafts: Mapping[str, int]) -> dict[str, int]:
    return {needed.name: drafts[needed.name] for needed in definition.dependencies if needed.name in drafts}


def check_may_vouch(caller: Caller, definition: Definition) -> None:
    """Approval covers what a version calls and listens to, so the approver must have the right to those."""
    sources = (trigger.source for trigger in definition.triggers if trigger.kind.startswith("after"))
    for name in (*(needed.name for needed in definition.dependencies), *sources):
        caller.require_name(name)
    if caller.allow and (definition.grants or any(trigger.kind == "on" for trigger in definition.triggers)):
        raise Forbidden(
            f"{caller.name} is limited to some names, and so may not approve grants or event triggers."
        )


def check_not_own(connection: Connection, caller: Caller, draft: StoredVersion) -> None:
    """It is also the work of whoever wrote, or asked for, any unapproved version that it was made from."""
    version: StoredVersion | None = draft
    while version and version.status != VersionStatus.APPROVED:
        if caller.name in {version.created_by, *requests.requesters(connection, version.reference)}:
            raise Forbidden(
                f"{caller.name} wrote or asked for {draft.reference}, so someone else must approve it "
                "(FUNCTIONZ_SELF_APPROVAL is off)."
            )
        base = version.origin.based_on
        version = versions.find(connection, Reference(draft.name, base)) if base else None


def _switch(connection: Connection, caller: Caller, name: str, number: int | None) -> None:
    """Make one version active, or none. That is what changes a function's triggers."""

    def triggers() -> set[str]:
        active = versions.find(connection, Reference(name))
        return set(map(str, active.definition.triggers)) if active else set()

    before = triggers()
    versions.set_active(connection, name, number)
    if (after := triggers()) != before:
        added, removed = sorted(after - before), sorted(before - after)
        caller.record(connection, "triggers_changed", Reference(name, number), added=added, removed=removed)


def draft(
    connection: Connection, caller: Caller, definition: Definition, origin: Origin, past: Past | None = None
) -> int:
    if (shown := versions.shown(connection, definition.name)) and not shown.live:
        # The name was free, and may now mean something else.
        phrasings.clear(connection, definition.name)
    number = versions.insert_draft(connection, definition, origin, caller.name, past)
    details = {"content_hash": definition.content_hash, "request_id": origin.request_id}
    caller.record(connection, "added", Reference(definition.name, number), **details)
    return number


def approve(
    connection: Connection,
    caller: Caller,
    definition: Definition,
    number: int,
    note: str | None,
    forced: bool,
) -> None:
    reference = Reference(definition.name, number)
    versions.decide(connection, reference, VersionStatus.APPROVED, caller.name, caller.token_id, note)
    caller.record(
        connection, "approved", reference, content_hash=definition.content_hash, note=note, forced=forced
    )
    _switch(connection, caller, definition.name, number)
    stored = versions.find(connection, reference)
    request_states.resume_after_decision(connection, reference, stored.origin.based_on if stored else None)
    while stored and stored.origin.is_edit:
        stored = versions.find(connection, Reference(stored.name, stored.origin.based_on))
        if stored and stored.status == VersionStatus.DRAFT:
            request_states.resume_after_decision(connection, reference, stored.number)
            reject(connection, caller, stored.reference, f"It was edited into {reference}.")
        elif stored and stored.status == VersionStatus.APPROVED:
            return
    request = requests.find(connection, key) if stored and (key := stored.origin.request_id) else None
    if request and request.kind == "request" and request.function == definition.name and not request.erased:
        phrasings.add(connection, definition.name, request.text)


def reject(connection: Connection, caller: Caller, reference: Reference, note: str | None) -> None:
    versions.decide(connection, reference, VersionStatus.REJECTED, caller.name, caller.token_id, note)
    caller.record(connection, "rejected", reference, note=note)
    request_states.resume_after_decision(connection, reference)


def activate(
    connection: Connection, caller: Caller, reference: Reference, note: str | None, forced: bool
) -> None:
    caller.record(connection, "activated", reference, note=note, forced=forced)
    _switch(connection, caller, reference.name, reference.version)


def retire(connection: Connection, caller: Caller, name: str, note: str | None) -> None:
    if users := sorted(user.name for user in dependents(connection, name, pinned_too=True)):
        named = ", ".join(user if caller.sees(user) else "another" for user in users[:10])
        raise Conflict(f"{name} cannot be retired while active functions depend on it: {named}.")
    pending = versions.draft_numbers(connection, name)
    if versions.is_retired(connection, name) and not pending:
        return
    for number in pending:
        reject(connection, caller, Reference(name, number), RETIRED_NOTE)
    caller.record(connection, "retired", name, note=note)
    _switch(connection, caller, name, None)
