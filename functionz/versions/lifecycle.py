"""Every change of a version's status, each with its audit event.

A version begins as a draft, and is then approved or rejected. Of a function's approved versions at most one is
active. All of these functions belong inside `Database.change`, and check no rights.
"""

from collections.abc import Collection, Mapping

from functionz.access.callers import Caller
from functionz.catalog.decisions import EDITED_NOTE, SUPERSEDED_NOTE, superseded_by
from functionz.catalog.dependencies import transitive_dependents
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.triggers import Trigger
from functionz.errors import Conflict
from functionz.jobs import request_states
from functionz.records.statuses import VersionStatus
from functionz.store import automation, phrasings, requests, versions
from functionz.store.database import Connection
from functionz.store.versions import Origin, Past, StoredVersion
from functionz.values.ids import now

_RETIRED_NOTE = "The function was retired."
_NAMED_DEPENDENTS = 10


def unchanged(connection: Connection, definition: Definition) -> StoredVersion | None:
    """Return the version that adding this definition would merely repeat: the active one or the newest.

    The newest counts, so that running a script again does not undo a rollback.
    """
    active = versions.find(connection, Reference(definition.name))
    newest = versions.latest(connection, definition.name)
    for version in (active, newest):
        if version is None or version.definition.content_hash != definition.content_hash:
            continue
        if version.live:
            return version
        if version.status == VersionStatus.APPROVED and not versions.is_withdrawn(connection, version):
            return version
    return None


def tested_with(definition: Definition, drafts: Mapping[str, int]) -> dict[str, int]:
    """Return those of the drafts, by name and number, that the definition depends on."""
    return {needed.name: drafts[needed.name] for needed in definition.dependencies if needed.name in drafts}


def draft(
    connection: Connection,
    caller: Caller,
    definition: Definition,
    origin: Origin,
    past: Past | None = None,
    author: str | None = None,
) -> int:
    """Store a definition as a draft, and return its number.

    `past` gives an imported version's number and date. `author` is whoever wrote it, if that is not the caller.
    """
    previous = versions.shown(connection, definition.name)
    if previous and not previous.live:
        # The name was free, and may now mean something else.
        phrasings.clear(connection, definition.name)
    number = versions.insert_draft(connection, definition, origin, author or caller.name, past)
    reference = Reference(definition.name, number)
    caller.record(
        connection, "added", reference, content_hash=definition.content_hash, request_id=origin.request_id
    )
    return number


def approve(
    connection: Connection,
    caller: Caller,
    definition: Definition,
    number: int,
    note: str | None,
    forced: bool,
) -> None:
    """Approve a draft and make it active. The requests that waited for it are queued."""
    reference = Reference(definition.name, number)
    versions.decide(connection, reference, VersionStatus.APPROVED, caller.name, caller.token_id, note)
    caller.record(
        connection, "approved", reference, content_hash=definition.content_hash, note=note, forced=forced
    )
    _set_active(connection, caller, definition.name, number)

    approved = versions.find(connection, reference)
    assert approved is not None
    request_states.resume_after_decision(connection, reference, approved.origin.based_on)
    original = _reject_edited_drafts(connection, caller, approved)
    if original:
        _learn_phrasing(connection, original)


def _reject_edited_drafts(
    connection: Connection, caller: Caller, approved: StoredVersion
) -> StoredVersion | None:
    """Reject the drafts that a person edited into the approved version, and pass their requests on to it.

    Returns the version that the edits began with, or None if they began with one that was approved before.
    """
    version = approved
    while version.origin.is_edit:
        base = versions.find(connection, Reference(version.name, version.origin.based_on))
        if base is None or base.status == VersionStatus.APPROVED:
            return None
        if base.status == VersionStatus.DRAFT:
            request_states.resume_after_decision(connection, approved.reference, base.number)
            reject(connection, caller, base.reference, f"{EDITED_NOTE} {approved.reference}.")
        version = base
    return version


def _learn_phrasing(connection: Connection, version: StoredVersion) -> None:
    """Teach search the words of the request that a version was written for, if there was one."""
    if not version.origin.request_id:
        return
    request = requests.find(connection, version.origin.request_id)
    # After a correction in words, the first words no longer say what the function does.
    if request is None or request.erased or request.corrections:
        return
    if request.kind == "request" and request.function == version.name:
        phrasings.add(connection, version.name, request.text)


def reject(connection: Connection, caller: Caller, reference: Reference, note: str | None) -> None:
    """Reject a draft. The requests that waited for it are queued, so that they end."""
    versions.decide(connection, reference, VersionStatus.REJECTED, caller.name, caller.token_id, note)
    caller.record(connection, "rejected", reference, note=note)
    request_states.resume_after_decision(connection, reference)


def supersede(connection: Connection, caller: Caller, old: Reference, new: Reference) -> None:
    """Reject a draft because its requester has had it revised, so that only the revision waits for review."""
    reject(connection, caller, old, f"{SUPERSEDED_NOTE} {new}.")


def take_place_of(connection: Connection, caller: Caller, old: Reference, new: Reference) -> None:
    """Supersede a draft after a reviewer's try. The requests that waited for it wait for the new one."""
    request_states.pass_on_waiting(connection, old, new)
    supersede(connection, caller, old, new)


def reviewers_note(version: StoredVersion) -> str | None:
    """Return what a reviewer has said about a version. The notes that the library writes itself do not count."""
    if not version.note or version.note == _RETIRED_NOTE or superseded_by(version):
        return None
    return version.note


def activate(
    connection: Connection, caller: Caller, reference: Reference, note: str | None, forced: bool
) -> None:
    """Make an approved version the active one."""
    caller.record(connection, "activated", reference, note=note, forced=forced)
    _set_active(connection, caller, reference.name, reference.version)


def retire(connection: Connection, caller: Caller, names: Collection[str], note: str | None) -> None:
    """Leave functions without an active version, and reject their drafts. Raises Conflict if another needs one."""
    for name in names:
        dependents = transitive_dependents(connection, name, pinned_too=True)
        users = sorted(user.name for user in dependents if user.name not in names)
        if users:
            shown = ", ".join(user if caller.sees(user) else "another" for user in users[:_NAMED_DEPENDENTS])
            raise Conflict(f"{name} cannot be retired while active functions depend on it: {shown}.")
    for name in names:
        _retire_one(connection, caller, name, note)


def _retire_one(connection: Connection, caller: Caller, name: str, note: str | None) -> None:
    draft_numbers = versions.draft_numbers(connection, name)
    if versions.is_retired(connection, name) and not draft_numbers:
        return
    for number in draft_numbers:
        reject(connection, caller, Reference(name, number), _RETIRED_NOTE)
    caller.record(connection, "retired", name, note=note)
    _set_active(connection, caller, name, None)


def _set_active(connection: Connection, caller: Caller, name: str, number: int | None) -> None:
    """Make one version active, or none, and log the change that this makes to the function's triggers."""
    before = _active_triggers(connection, name)
    versions.set_active(connection, name, number)
    after = _active_triggers(connection, name)
    if after != before:
        added = sorted(map(str, after - before))
        removed = sorted(map(str, before - after))
        caller.record(connection, "triggers_changed", Reference(name, number), added=added, removed=removed)
    if any(trigger.kind == "cron" for trigger in after - before):
        # A new schedule has missed nothing.
        automation.set_scheduled_until(connection, name, now())


def _active_triggers(connection: Connection, name: str) -> set[Trigger]:
    active = versions.find(connection, Reference(name))
    if active is None:
        return set()
    return set(active.definition.triggers)
