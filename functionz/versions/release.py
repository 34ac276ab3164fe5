"""Adds, approves, rejects, activates and retires versions: everything that decides which code is active."""

from collections.abc import Callable, Collection, Mapping, Sequence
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
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion
from functionz.values import inputs
from functionz.versions import approval_rules, lifecycle, regressions
from functionz.versions.additions import Addition
from functionz.versions.change_reports import change_of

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
                self._check_may_approve(caller, definition)

        addition = Addition(caller, definitions, approve=approve, force=force, base=base, number=number)
        with self._database.snapshot() as connection:
            changed = addition.changed_definitions(connection)
        if run_examples:
            addition.run_examples(self._engine, changed)
        else:
            addition.skip_examples(changed)

        def write(connection: Connection, warnings: list[str]) -> list[Change]:
            changes = addition.write(connection, warnings)
            lifecycle.retire(connection, caller, retiring, _PRUNED_NOTE)
            return changes

        changes = self._check_and_write(
            caller, force, addition.to_activate, write, just_tested=True, retiring=retiring, silenced=silenced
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
            incoming = {definition.name: definition for definition in addition.to_activate(connection)}
            impact = regressions.assess(connection, incoming, just_tested=True, retiring=retiring)
        for definition in incoming.values():
            self._check_may_approve(caller, definition)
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

        def to_activate(connection: Connection) -> list[Definition]:
            return [
                draft.definition for draft in self._drafts_to_approve(connection, caller, reference, force)
            ]

        def write(connection: Connection, warnings: list[str]) -> Change:
            drafts = self._drafts_to_approve(connection, caller, reference, force)
            for draft in drafts:
                lifecycle.approve(connection, caller, draft.definition, draft.number, note, force)
            also_approved = [str(draft.reference) for draft in drafts[:-1]]
            return change_of(connection, caller, reference, bool(drafts), warnings, also_approved)

        return self._check_and_write(caller, force, to_activate, write)

    def _drafts_to_approve(
        self, connection: Connection, caller: Caller, reference: Reference, force: bool
    ) -> list[StoredVersion]:
        """Return the drafts that a draft needs, and then itself. The list is empty if it is active already."""
        version = look_up_draft(connection, caller, reference)
        if version.active:
            return []
        if version.status != VersionStatus.DRAFT:
            raise _already_decided(version)
        if not force:
            approval_rules.check_base_is_current(connection, version)

        root = Resolver(connection).stored(version)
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

        def to_activate(connection: Connection) -> list[Definition]:
            version = look_up(connection, caller, reference)
            if version.status != VersionStatus.APPROVED:
                raise NotApproved(
                    f"Only an approved version can be made active, and {reference} is {version.status}."
                )
            return [] if version.active else [version.definition]

        def write(connection: Connection, warnings: list[str]) -> Change:
            is_change = bool(to_activate(connection))
            if is_change:
                lifecycle.activate(connection, caller, reference, note, force)
            return change_of(connection, caller, reference, is_change, warnings)

        return self._check_and_write(caller, force, to_activate, write)

    def reject(self, caller: Caller, reference: Reference, note: str | None) -> Change:
        """Reject a draft. Rejecting it again changes nothing, and warns if a new note is not stored."""
        note = inputs.note(note)
        with self._database.change() as connection:
            version = look_up_draft(connection, caller, reference)
            if version.status == VersionStatus.APPROVED:
                raise _already_decided(version)
            is_change = version.status == VersionStatus.DRAFT
            warnings = []
            if is_change:
                lifecycle.reject(connection, caller, version.reference, note)
            elif note and note != version.note:
                warnings.append(
                    f"{version.decided_by} had rejected {version.reference} already, so your note was not stored."
                )
            change = change_of(connection, caller, version.reference, is_change, warnings)
        self._on_decided()
        return change

    def retire(self, caller: Caller, reference: Reference, note: str | None) -> Function:
        """Leave a function without an active version, and reject its drafts."""
        note = inputs.note(note)
        if reference.version is not None:
            raise InvalidInput(f"A function is retired whole. Leave the version out: {reference.name}.")
        with self._database.change() as connection:
            name = look_up(connection, caller, reference).name
            lifecycle.retire(connection, caller, [name], note)
            retired = function_view(connection, caller, look_up(connection, caller, reference))
        self._on_decided()
        return retired

    def _check_may_approve(self, caller: Caller, definition: Definition) -> None:
        approval_rules.check_within_rights(caller, definition)
        with self._database.connect() as connection:
            SecretLimits(connection).check_definition(definition)
        # This raises for a folder that may never be granted, such as the library's own.
        self._preparation.granted_folders(definition.grants.files)

    def _check_and_write(
        self,
        caller: Caller,
        force: bool,
        to_activate: Callable[[Connection], list[Definition]],
        write: Callable[[Connection, list[str]], T],
        just_tested: bool = False,
        retiring: Collection[str] = (),
        silenced: Collection[str] = (),
    ) -> T:
        """Check a change for regressions, and then write it.

        The check runs functions, so no transaction is open meanwhile. The change is written only if what it
        affects is still the same, and is otherwise checked again. `to_activate` reads the definitions that the
        change makes active. `write` makes the change, and is given the warnings of the check.
        """

        def assess(connection: Connection) -> regressions.Impact:
            incoming = {definition.name: definition for definition in to_activate(connection)}
            return regressions.assess(connection, incoming, just_tested, retiring)

        for _ in range(_TRIES):
            with self._database.snapshot() as connection:
                impact = assess(connection)
            for definition in impact.incoming.values():
                self._check_may_approve(caller, definition)
            warnings = [] if force else regressions.check(self._engine, caller, impact)
            with self._engine.catalog_change(silenced) as connection:
                if assess(connection) != impact:
                    continue
                written = write(connection, warnings)
            if impact.incoming:
                self._on_decided()
            return written
        raise Conflict(
            "Others kept changing the same functions while this change was being tested. Try again."
        )


def _already_decided(version: StoredVersion) -> Conflict:
    if version.status == VersionStatus.APPROVED:
        remedy = "Use `activate` to choose the active version, or `retire` to withdraw the function."
    else:
        remedy = "Add it again as a new version."
    return Conflict(f"{version.reference} is not a draft: {version.decided_by} {version.status} it. {remedy}")
