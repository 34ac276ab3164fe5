"""Adds, approves, rejects, activates and retires versions: everything that decides which code is active."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from functionz.access.callers import Caller
from functionz.access.secret_limits import SecretLimits
from functionz.catalog.dependencies import Resolver
from functionz.catalog.lookup import function_view, look_up, look_up_draft
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.reader import redefine
from functionz.engine.engine import Engine
from functionz.engine.preparation import Preparation
from functionz.errors import Conflict, InvalidInput, NotApproved
from functionz.records.functions import Change, Function
from functionz.records.statuses import VersionStatus
from functionz.store import answers
from functionz.store.database import Connection, Database, revision
from functionz.store.version_cache import VersionCache
from functionz.store.versions import StoredVersion
from functionz.values import inputs
from functionz.versions import approval_rules, lifecycle, regressions
from functionz.versions.additions import Addition
from functionz.versions.change_reports import ChangeReports
from functionz.versions.lifecycle import Changeset

T = TypeVar("T")

# A try is lost only when another change to the same functions wins, so the library as a whole advances.
_TRIES = 50
_PRUNED_NOTE = "The imported folder no longer has it."


class Release:
    """Changes the versions of a library. Whatever would become active is first checked for regressions."""

    def __init__(
        self,
        database: Database,
        engine: Engine,
        preparation: Preparation,
        self_approval: bool,
        on_decided: Callable[[], None],
    ):
        """`on_decided` is called after each change that may have approved or rejected a draft."""
        self._database = database
        self._engine = engine
        self._preparation = preparation
        self._self_approval = self_approval
        self._on_decided = on_decided

    def add(
        self,
        caller: Caller,
        definitions: Sequence[Definition],
        force: bool,
        base: StoredVersion | None = None,
        as_drafts: bool = False,
        number: int = 0,
        run_examples: bool = True,
        retiring: Collection[str] = (),
        silenced: Collection[str] = (),
    ) -> list[Change]:
        """Store all of the definitions or none. An admin's are approved at once, and anyone else's are drafts.

        Args:
            force: Skip the check for regressions.
            base: The version that the one definition is an edit of. An edit is always a draft.
            as_drafts: Store an admin's as drafts too.
            number: Make a new version even of unchanged content, under this number or the next that is free.
            run_examples: With False, the definitions' own examples are not run.
            retiring: Functions to retire in the same transaction. The change cannot break those.
            silenced: Functions whose `on` triggers are not told of this change.
        """
        # Imports and BabyAGI's `func` come here too, and not only the methods of Library.
        caller.require("add")
        approve = self.approves_at_once(caller) and base is None and not as_drafts
        for definition in definitions:
            caller.require_name(definition.name)
        if approve:
            self._check_may_approve(caller, definitions)

        addition = Addition(caller, definitions, approve=approve, force=force, base=base, number=number)
        with self._database.snapshot() as connection:
            changed = addition.changed_definitions(VersionCache(connection))
        if run_examples:
            addition.run_examples(self._engine, changed)
        else:
            addition.skip_examples(changed)

        def plan(changeset: Changeset, warnings: list[str]) -> list[Change]:
            changes = addition.plan(changeset, warnings)
            changeset.retire(retiring, _PRUNED_NOTE)
            return changes

        changes = self._check_and_write(
            caller, force, addition.to_activate, plan, just_tested=True, retiring=retiring, silenced=silenced
        )
        if retiring:
            self._on_decided()
        return changes

    def approves_at_once(self, caller: Caller) -> bool:
        """Return whether what the caller adds becomes active without a review."""
        return caller.can("administer") and self._self_approval

    def check(
        self, caller: Caller, definitions: Sequence[Definition], force: bool, retiring: Collection[str]
    ) -> None:
        """Raise what `add` would, as far as that can be known without running anything."""
        approve = self.approves_at_once(caller)
        addition = Addition(caller, definitions, approve=approve, force=force, base=None, number=0)
        with self._database.snapshot() as connection:
            cache = VersionCache(connection)
            incoming = {definition.name: definition for definition in addition.to_activate(cache)}
            impact = regressions.assess(cache, incoming, just_tested=True, retiring=retiring)
        self._check_may_approve(caller, incoming.values())
        if not force:
            regressions.check(self._engine, caller, replace(impact, replays=[]))

    def edit(
        self, caller: Caller, reference: Reference, source: str | bytes, options: Mapping[str, Any]
    ) -> Change:
        """Store a new draft that is made from a version, or from the function's pending draft."""
        with self._database.connect() as connection:
            base = look_up_draft(connection, caller, reference)
            known = answers.with_own_examples(connection, base)
        with_answers = replace(base.definition, examples=tuple(known))
        examples = redefine(with_answers, source, options).examples
        # An example that has only been typed again keeps the name of whoever gave it.
        examples = tuple(known[known.index(example)] if example in known else example for example in examples)
        edited = redefine(with_answers, source, {**options, "examples": examples})
        return self.add(caller, [edited], force=False, base=base)[0]

    def approve(self, caller: Caller, reference: Reference, note: str | None, force: bool) -> Change:
        """Approve a draft, with the drafts that it was tested with and still needs, and make them active."""
        note = inputs.note(note)

        def to_activate(cache: VersionCache) -> list[Definition]:
            version = look_up_draft(cache.connection, caller, reference)
            return [draft.definition for draft in self._drafts_to_approve(cache, caller, version, force)]

        def plan(changeset: Changeset, warnings: list[str]) -> Change:
            cache = changeset.cache
            version = look_up_draft(cache.connection, caller, reference)
            drafts = self._drafts_to_approve(cache, caller, version, force)
            for draft in drafts:
                changeset.approve(draft.reference, note, force)
            also_approved = [str(draft.reference) for draft in drafts[:-1]]
            return ChangeReports(cache, caller).of(version.reference, bool(drafts), warnings, also_approved)

        return self._check_and_write(caller, force, to_activate, plan)

    def _drafts_to_approve(
        self, cache: VersionCache, caller: Caller, version: StoredVersion, force: bool
    ) -> list[StoredVersion]:
        """Return the drafts that a draft needs, and then itself. The list is empty if it is active already."""
        connection = cache.connection
        if version.active:
            return []
        if version.status != VersionStatus.DRAFT:
            raise _already_decided(version)
        if not force:
            approval_rules.check_base_is_current(connection, version)

        root = Resolver(cache).stored(version)
        drafts = [look_up(connection, caller, node.reference) for node in root.closure() if not node.approved]
        if not self._self_approval:
            for draft in drafts:
                approval_rules.check_not_own(connection, caller, draft)
        for needed in root.all_unresolved():
            if any(needed.name in draft.origin.tested_with for draft in drafts):
                raise Conflict(f"{version.reference} needs {needed}, which has been rejected or retired.")
        return drafts

    def activate(self, caller: Caller, reference: Reference, note: str | None, force: bool) -> Change:
        """Make an approved version the active one."""
        note = inputs.note(note)
        reference = reference.numbered()

        def to_activate(cache: VersionCache) -> list[Definition]:
            version = look_up(cache.connection, caller, reference)
            if version.status != VersionStatus.APPROVED:
                raise NotApproved(
                    f"Only an approved version can be made active, and {reference} is {version.status}."
                )
            return [] if version.active else [version.definition]

        def plan(changeset: Changeset, warnings: list[str]) -> Change:
            is_change = bool(to_activate(changeset.cache))
            if is_change:
                changeset.activate(reference, note, force)
            return ChangeReports(changeset.cache, caller).of(reference, is_change, warnings)

        return self._check_and_write(caller, force, to_activate, plan)

    def reject(self, caller: Caller, reference: Reference, note: str | None) -> Change:
        """Reject a draft. Rejecting it again changes nothing, and warns if a new note is not stored."""
        note = inputs.note(note)
        with self._database.change() as connection, lifecycle.changing(connection, caller) as changeset:
            version = look_up_draft(connection, caller, reference)
            if version.status == VersionStatus.APPROVED:
                raise _already_decided(version)
            is_change = version.status == VersionStatus.DRAFT
            warnings = []
            if is_change:
                changeset.reject(version.reference, note)
            elif note and note != version.note:
                warnings.append(
                    f"{version.decided_by} had rejected {version.reference} already, so your note was not stored."
                )
            change = ChangeReports(changeset.cache, caller).of(version.reference, is_change, warnings)
        self._on_decided()
        return change

    def retire(self, caller: Caller, reference: Reference, note: str | None) -> Function:
        """Leave a function without an active version, and reject its drafts."""
        note = inputs.note(note)
        if reference.version is not None:
            raise InvalidInput(f"A function is retired whole. Leave the version out: {reference.name}.")
        with self._database.change() as connection:
            name = look_up(connection, caller, reference).name
            with lifecycle.changing(connection, caller) as changeset:
                changeset.retire([name], note)
            retired = function_view(connection, caller, look_up(connection, caller, reference))
        self._on_decided()
        return retired

    def _check_may_approve(self, caller: Caller, definitions: Iterable[Definition]) -> None:
        with self._database.connect() as connection:
            secret_limits = SecretLimits(connection)
        for definition in definitions:
            approval_rules.check_within_rights(caller, definition)
            secret_limits.check_definition(definition)
            # This raises for a folder that may never be granted, such as the library's own.
            self._preparation.granted_folders(definition.grants.files)

    def _check_and_write(
        self,
        caller: Caller,
        force: bool,
        to_activate: Callable[[VersionCache], list[Definition]],
        plan: Callable[[Changeset, list[str]], T],
        just_tested: bool = False,
        retiring: Collection[str] = (),
        silenced: Collection[str] = (),
    ) -> T:
        """Check a change for regressions, and then write it.

        The check runs functions, so no transaction is open meanwhile. The change is written only if what it
        affects is still the same, and is otherwise checked again. `to_activate` reads the definitions that the
        change makes active. `plan` puts the change into a changeset, and is given the warnings of the check.
        """

        def assess(cache: VersionCache) -> regressions.Impact:
            incoming = {definition.name: definition for definition in to_activate(cache)}
            return regressions.assess(cache, incoming, just_tested, retiring)

        def prepare(cache: VersionCache, warnings: list[str]) -> tuple[T, Callable[[Connection], None]]:
            changeset = Changeset(cache, caller)
            report = plan(changeset, warnings)
            return report, changeset.finish()

        for _ in range(_TRIES):
            with self._database.snapshot() as connection:
                cache = VersionCache(connection)
                impact = assess(cache)
            checked_revision = cache.revision
            self._check_may_approve(caller, impact.incoming.values())
            warnings = [] if force else regressions.check(self._engine, caller, impact)

            # On SQLite, calls wait while the catalog is locked. So the change is worked out before that.
            with self._database.snapshot() as connection:
                cache = cache.continued_in(connection)
                if cache.revision != checked_revision and assess(cache) != impact:
                    continue
                report, store = prepare(cache, warnings)

            with self._engine.catalog_change(silenced) as connection:
                if revision(connection) != cache.revision:
                    # It is worked out again under the lock, so that changes to other functions cannot hold it off.
                    cache = VersionCache(connection)
                    if assess(cache) != impact:
                        continue
                    report, store = prepare(cache, warnings)
                store(connection)
            if impact.incoming:
                self._on_decided()
            return report
        raise Conflict(
            "Others kept changing the same functions while this change was being tested. Try again."
        )


def _already_decided(version: StoredVersion) -> Conflict:
    if version.status == VersionStatus.APPROVED:
        remedy = "Use `activate` to choose the active version, or `retire` to withdraw the function."
    else:
        remedy = "Add it again as a new version."
    return Conflict(f"{version.reference} is not a draft: {version.decided_by} {version.status} it. {remedy}")
