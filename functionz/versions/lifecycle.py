"""Every change of a version's status, each with its audit event.

A version begins as a draft, and is then approved or rejected. Of a function's approved versions at most one is
active. A `Changeset` works changes out and then writes them together. Nothing here checks rights.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from functionz.access.callers import Caller
from functionz.catalog.decisions import EDITED_NOTE, SUPERSEDED_NOTE, superseded_by
from functionz.catalog.dependencies import transitive_dependents
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.triggers import Trigger
from functionz.errors import Conflict
from functionz.jobs import request_states
from functionz.records.statuses import RequestStatus, VersionStatus
from functionz.store import audit_events, automation, phrasings, requests
from functionz.store.audit_events import NewEvent
from functionz.store.database import Connection
from functionz.store.version_cache import Catalog, VersionCache, cached
from functionz.store.version_writes import VersionWrites
from functionz.store.versions import FunctionState, Origin, Past, StoredVersion
from functionz.values.ids import now
from functionz.values.json_form import Json

_RETIRED_NOTE = "The function was retired."
_NAMED_DEPENDENTS = 10


class Changeset:
    """Changes to any number of versions, which are worked out first and need the write lock only to be stored.

    Its `cache` shows the catalog as it will be afterwards.
    """

    def __init__(self, cache: VersionCache, caller: Caller):
        self.cache = cache
        self._caller = caller
        self._events: list[NewEvent] = []
        self._before: dict[Reference, StoredVersion | None] = {}
        """The versions that change, as they are stored. A new one has None."""
        self._decisions: list[tuple[Reference, int | None]] = []
        """The decided versions, each with the number of another whose waiting requests it takes over."""
        self._changed_names: dict[str, None] = {}
        self._reused_names: list[str] = []
        self._newly_scheduled: list[str] = []
        self._written_for_requests: list[StoredVersion] = []

    # Working changes out

    def draft(
        self, definition: Definition, origin: Origin, past: Past | None = None, author: str | None = None
    ) -> StoredVersion:
        """Add a definition as its function's next version, a draft, and return that.

        `past` gives an imported version's number and date. `author` is whoever wrote it, if that is not the caller.
        """
        past = past or Past()
        state = self.cache.function(definition.name)
        if state.newest and not state.active and not state.drafts:
            # The name was free, and may now mean something else.
            self._reused_names.append(state.name)
        version = StoredVersion(
            id=0,
            number=max(state.newest + 1, past.number),
            definition=definition,
            origin=origin,
            status=VersionStatus.DRAFT,
            active=False,
            created_by=author or self._caller.name,
            created_at=past.created_at or now(),
        )
        self._set_version(None, version)
        self._set_function(replace(state, newest=version.number, drafts=(*state.drafts, version.number)))
        self._record(
            "added", version.reference, content_hash=definition.content_hash, request_id=origin.request_id
        )
        return version

    def approve(self, reference: Reference, note: str | None, forced: bool) -> None:
        """Approve a draft and make it active. The requests that waited for it are queued."""
        approved = self._decide(reference, VersionStatus.APPROVED, note)
        content_hash = approved.definition.content_hash
        self._record("approved", reference, content_hash=content_hash, note=note, forced=forced)
        self._set_active(reference)
        self._decisions.append((reference, approved.origin.based_on))
        original = self._reject_edited_drafts(approved)
        if original and original.origin.request_id:
            self._written_for_requests.append(original)

    def _reject_edited_drafts(self, approved: StoredVersion) -> StoredVersion | None:
        """Reject the drafts that a person edited into the approved version, and pass their requests on to it.

        Returns the version that the edits began with, or None if they began with one that was approved before.
        """
        version = approved
        while version.origin.is_edit:
            base = self.cache.find(Reference(version.name, version.origin.based_on))
            if base is None or base.status == VersionStatus.APPROVED:
                return None
            if base.status == VersionStatus.DRAFT:
                self._decisions.append((approved.reference, base.number))
                self.reject(base.reference, f"{EDITED_NOTE} {approved.reference}.")
            version = base
        return version

    def reject(self, reference: Reference, note: str | None) -> None:
        """Reject a draft. The requests that waited for it are queued, so that they end."""
        self._decide(reference, VersionStatus.REJECTED, note)
        self._record("rejected", reference, note=note)
        self._decisions.append((reference, None))

    def activate(self, reference: Reference, note: str | None, forced: bool) -> None:
        """Make an approved version the active one."""
        self._record("activated", reference, note=note, forced=forced)
        self._set_active(reference)

    def retire(self, names: Collection[str], note: str | None) -> None:
        """Leave functions without an active version, and reject their drafts. Raises Conflict if another needs one."""
        self.cache.load_functions(names)
        self.cache.load_dependents(names)
        retiring = set(names)
        for name in names:
            dependents = transitive_dependents(self.cache, name, pinned_too=True)
            users = sorted(user.name for user in dependents if user.name not in retiring)
            if users:
                shown = ", ".join(
                    user if self._caller.sees(user) else "another" for user in users[:_NAMED_DEPENDENTS]
                )
                raise Conflict(f"{name} cannot be retired while active functions depend on it: {shown}.")
        for name in names:
            self._retire_one(name, note)

    def _retire_one(self, name: str, note: str | None) -> None:
        state = self.cache.function(name)
        if state.retired and not state.drafts:
            return
        for number in state.drafts:
            self.reject(Reference(name, number), _RETIRED_NOTE)
        self._record("retired", name, note=note)
        self._set_active(Reference(name))

    def _decide(self, reference: Reference, status: VersionStatus, note: str | None) -> StoredVersion:
        draft = self.cache.get(reference)
        decided = replace(
            draft,
            status=status,
            decided_by=self._caller.name,
            decided_token_id=self._caller.token_id,
            decided_at=now(),
            note=note,
        )
        self._set_version(draft, decided)
        state = self.cache.function(reference.name)
        other_drafts = tuple(number for number in state.drafts if number != draft.number)
        self._set_function(replace(state, drafts=other_drafts))
        return decided

    def _set_active(self, reference: Reference) -> None:
        """Make a numbered version the active one or, for a bare name, retire the function."""
        former = self.cache.find(Reference(reference.name))
        if former:
            self._set_version(former, replace(former, active=False))

        state = self.cache.function(reference.name)
        if reference.version is None:
            self._set_function(replace(state, active=None, retired=True, withdrawn=state.newest))
        else:
            version = self.cache.get(reference)
            self._set_version(version, replace(version, active=True))
            # Activating a withdrawn version brings all of the withdrawn versions back.
            withdrawn = 0 if version.number <= state.withdrawn else state.withdrawn
            self._set_function(replace(state, active=version.number, retired=False, withdrawn=withdrawn))

        current = self.cache.find(Reference(reference.name))
        self._note_triggers(reference, before=_triggers_of(former), after=_triggers_of(current))

    def _note_triggers(self, reference: Reference, before: set[Trigger], after: set[Trigger]) -> None:
        if after != before:
            added = sorted(map(str, after - before))
            removed = sorted(map(str, before - after))
            self._record("triggers_changed", reference, added=added, removed=removed)
        if any(trigger.kind == "cron" for trigger in after - before):
            self._newly_scheduled.append(reference.name)

    def _set_version(self, before: StoredVersion | None, after: StoredVersion) -> None:
        self._before.setdefault(after.reference, before)
        was_draft = before is not None and before.status == VersionStatus.DRAFT
        self.cache.assume_version(
            after, is_newly_approved=was_draft and after.status == VersionStatus.APPROVED
        )

    def _set_function(self, state: FunctionState) -> None:
        self._changed_names[state.name] = None
        self.cache.assume_function(state)

    def _record(self, action: str, subject: object, **details: Json) -> None:
        self._events.append(self._caller.event(action, subject, **details))

    # Storing them

    def finish(self) -> Callable[[Connection], None]:
        """Return the function that stores the changes. Call that in a `Database.change` at the cache's revision."""
        new = []
        changed = []
        for reference, before in self._before.items():
            after = self.cache.get(reference)
            if before is None:
                new.append(after)
            else:
                changed.append((before, after))
        rows = VersionWrites(map(self.cache.function, self._changed_names), new, changed)
        return partial(self._write, rows)

    def _write(self, rows: VersionWrites, connection: Connection) -> None:
        rows.store(connection)
        audit_events.add(connection, self._events)
        self._resume_requests(connection)
        phrasings.clear(connection, self._reused_names)
        for version in self._written_for_requests:
            _learn_phrasing(connection, version)
        for name in self._newly_scheduled:
            # A new schedule has missed nothing.
            automation.set_scheduled_until(connection, name, now())

    def _resume_requests(self, connection: Connection) -> None:
        awaited_names = requests.functions_with_status(connection, RequestStatus.AWAITING_APPROVAL)
        for decided, instead_of in self._decisions:
            if decided.name in awaited_names:
                request_states.resume_after_decision(connection, decided, instead_of)


def _triggers_of(version: StoredVersion | None) -> set[Trigger]:
    if version is None:
        return set()
    return set(version.definition.triggers)


def _learn_phrasing(connection: Connection, version: StoredVersion) -> None:
    """Teach search the words of the request that a version was written for."""
    assert version.origin.request_id is not None
    request = requests.find(connection, version.origin.request_id)
    # After a correction in words, the first words no longer say what the function does.
    if request is None or request.erased or request.corrections:
        return
    if request.kind == "request" and request.function == version.name:
        phrasings.add(connection, version.name, request.text)


# Questions about versions


def unchanged(catalog: Catalog, definition: Definition) -> StoredVersion | None:
    """Return the version that adding this definition would merely repeat: the active one or the newest.

    The newest counts, so that running a script again does not undo a rollback.
    """
    cache = cached(catalog)
    for version in (cache.find(Reference(definition.name)), cache.latest(definition.name)):
        if version is None or version.definition.content_hash != definition.content_hash:
            continue
        if version.live:
            return version
        if version.status == VersionStatus.APPROVED and not cache.is_withdrawn(version):
            return version
    return None


def tested_with(definition: Definition, drafts: Mapping[str, int]) -> dict[str, int]:
    """Return those of the drafts, by name and number, that the definition depends on."""
    return {needed.name: drafts[needed.name] for needed in definition.dependencies if needed.name in drafts}


def reviewers_note(version: StoredVersion) -> str | None:
    """Return what a reviewer has said about a version. The notes that the library writes itself do not count."""
    if not version.note or version.note == _RETIRED_NOTE or superseded_by(version):
        return None
    return version.note


# Changes within a transaction that is open already


@contextmanager
def changing(connection: Connection, caller: Caller) -> Iterator[Changeset]:
    """Give a changeset, and store it when the block ends."""
    changeset = Changeset(VersionCache(connection), caller)
    yield changeset
    store = changeset.finish()
    store(connection)


def draft(
    connection: Connection,
    caller: Caller,
    definition: Definition,
    origin: Origin,
    past: Past | None = None,
    author: str | None = None,
) -> int:
    """Store a definition as a draft, as `Changeset.draft` does, and return its number."""
    with changing(connection, caller) as changeset:
        return changeset.draft(definition, origin, past, author).number


def supersede(connection: Connection, caller: Caller, old: Reference, new: Reference) -> None:
    """Reject a draft because its requester has had it revised, so that only the revision waits for review."""
    with changing(connection, caller) as changeset:
        changeset.reject(old, f"{SUPERSEDED_NOTE} {new}.")


def take_place_of(connection: Connection, caller: Caller, old: Reference, new: Reference) -> None:
    """Supersede a draft after a reviewer's try. The requests that waited for it wait for the new one."""
    request_states.pass_on_waiting(connection, old, new)
    supersede(connection, caller, old, new)
