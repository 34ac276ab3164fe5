"""Adding, approving, rejecting, activating and retiring: whatever decides which code is active."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from functionz.access.callers import Caller
from functionz.access.tokens import trigger_warning
from functionz.access.visibility import shown_label, shown_message
from functionz.catalog.dependencies import Node, Resolver, Trial
from functionz.catalog.lookup import function_view, look_up, look_up_draft, version_fields
from functionz.definitions.definition import Definition, redefine
from functionz.definitions.names import Reference
from functionz.engine.attempts import attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.preparation import Preparation
from functionz.engine.runnable import lacking
from functionz.engine.runs import RunOptions
from functionz.errors import (
    Conflict,
    ExampleFailed,
    InvalidInput,
    MissingImport,
    NeedsGrants,
    NotApproved,
    PolicyRefused,
    Unconfined,
)
from functionz.records.functions import Change, Function
from functionz.records.statuses import VersionStatus
from functionz.sandbox import packages
from functionz.store import secrets, versions
from functionz.store.database import Connection, Database
from functionz.store.versions import Origin, Past, StoredVersion
from functionz.values import inputs
from functionz.versions import lifecycle, regressions

T = TypeVar("T")
# A round is lost only when another change to the same functions wins, so the library as a whole advances.
_ROUNDS = 50
_UNRUN = "Its examples were not run."


class Release:
    def __init__(
        self,
        database: Database,
        engine: Engine,
        preparation: Preparation,
        self_approval: bool,
        decided: Callable[[], None],
    ):
        """`decided` is called after each change that may have approved or rejected a draft."""
        self._decided = decided
        self._database = database
        self._engine = engine
        self._preparation = preparation
        self.self_approval = self_approval

    def edit(
        self, caller: Caller, reference: Reference, source: str | bytes, options: Mapping[str, Any]
    ) -> Change:
        with self._database.connect() as connection:
            base = look_up_draft(connection, caller, reference)
        return self.add(caller, [redefine(base.definition, source, options)], False, base)[0]

    def add(
        self,
        caller: Caller,
        definitions: Sequence[Definition],
        force: bool,
        base: StoredVersion | None = None,
        as_drafts: bool = False,
        number: int = 0,
        run_examples: bool = True,
    ) -> list[Change]:
        """Store all of them or none. An admin's are approved at once, unless they are an edit of `base`.

        With `number`, a new version is made under that number, or under the next that is free.
        """
        caller.require("add")
        at_once = caller.can("administer") and self.self_approval and base is None and not as_drafts
        for definition in definitions:
            caller.require_name(definition.name)
            if at_once:
                self._check_may_vouch(caller, definition)
        helpers = base.origin.tested_with if base and base.status == VersionStatus.DRAFT else {}
        batch = {definition.name: definition for definition in definitions}

        def unchanged(connection: Connection, new: Definition) -> StoredVersion | None:
            return None if number else lifecycle.unchanged(connection, new)

        def to_activate(connection: Connection) -> list[Definition]:
            known = ((new, unchanged(connection, new)) for new in definitions if at_once)
            return [new for new, old in known if old is None or old.status == VersionStatus.DRAFT]

        with self._database.snapshot() as connection:
            novel = [new for new in definitions if not unchanged(connection, new)]
        untested = {
            new.name: why
            for new in novel
            if new.examples
            and (why := self._test(caller, Trial(new, batch, helpers, at_once)) if run_examples else _UNRUN)
        }

        def write(connection: Connection, warnings: list[str]) -> list[Change]:
            numbers, changed, drafts = {}, set(), dict(helpers)
            for new in lifecycle.in_dependency_order(definitions):
                old = unchanged(connection, new)
                evidence = "examples" if new.examples and new.name not in untested else "none"
                origin = Origin(
                    None, None, evidence, lifecycle.tested_with(new, drafts), base.number if base else None
                )
                given = numbers[new.name] = (
                    old.number if old else lifecycle.draft(connection, caller, new, origin, Past(number))
                )
                if old is None or old.status == VersionStatus.DRAFT:
                    if at_once:
                        lifecycle.approve(connection, caller, new, given, None, force)
                    else:
                        drafts[new.name] = given
                    if at_once or old is None:
                        changed.add(new.name)
            notes = {name: [*warnings, *filter(None, [untested.get(name)])] for name in batch}
            return [
                change_of(connection, caller, Reference(n, numbers[n]), n in changed, notes[n]) for n in batch
            ]

        return self._activating(caller, force, to_activate, write, just_tested=True)

    def _test(self, caller: Caller, trial: Trial) -> str | None:
        """Raise if an example fails. If they cannot be run yet, say so."""
        definition = trial.definition
        for example in definition.examples:
            try:
                tried = attempt(self._engine, caller, trial, example, RunOptions(Mode.TEST))
            except Unconfined as error:
                return f"{_UNRUN} {error}"
            if tried.could_not_run:
                why = (
                    tried.error
                    if isinstance(tried.error, NeedsGrants | PolicyRefused)
                    else "Something that it needs is missing."
                )
                return f"{_UNRUN} {why}"
            if not tried.passed:
                raise ExampleFailed(
                    f"Nothing was stored, because an example fails: {tried.describe(definition.name)}",
                    execution_id=tried.error.execution_id if tried.error else None,
                )
        return None

    def approve(self, caller: Caller, reference: Reference, note: str | None, force: bool) -> Change:
        """Approve a draft, with the drafts that it was tested with and still needs."""
        note = _read_note(note)

        def group(connection: Connection) -> list[StoredVersion]:
            version = look_up_draft(connection, caller, reference)
            if version.active:
                return []
            if version.status != VersionStatus.DRAFT:
                raise Conflict(_decided(version))
            if not force:
                check_current(connection, version)
            root = Resolver(connection).stored(version)
            pending = (
                Reference(node.definition.name, node.number) for node in root.closure() if not node.approved
            )
            members = [look_up(connection, caller, member) for member in pending]
            for member in () if self.self_approval else members:
                lifecycle.check_not_own(connection, caller, member)
            for needed in root.all_unresolved():
                if any(needed.name in member.origin.tested_with for member in members):
                    raise Conflict(f"{version.reference} needs {needed}, which has been rejected or retired.")
            return members

        def write(connection: Connection, warnings: list[str]) -> Change:
            members = group(connection)
            for member in members:
                lifecycle.approve(connection, caller, member.definition, member.number, note, force)
            also = [str(member.reference) for member in members[:-1]]
            return change_of(connection, caller, reference, bool(members), warnings, also)

        return self._activating(
            caller, force, lambda connection: [m.definition for m in group(connection)], write
        )

    def activate(self, caller: Caller, reference: Reference, note: str | None, force: bool) -> Change:
        note, reference = _read_note(note), reference.numbered()

        def to_activate(connection: Connection) -> list[Definition]:
            version = look_up(connection, caller, reference)
            if version.status != VersionStatus.APPROVED:
                raise NotApproved(
                    f"Only an approved version can be made active, and {reference} is {version.status}."
                )
            return [] if version.active else [version.definition]

        def write(connection: Connection, warnings: list[str]) -> Change:
            if changed := bool(to_activate(connection)):
                lifecycle.activate(connection, caller, reference, note, force)
            return change_of(connection, caller, reference, changed, warnings)

        return self._activating(caller, force, to_activate, write)

    def reject(self, caller: Caller, reference: Reference, note: str | None) -> Change:
        note = _read_note(note)
        with self._database.change() as connection:
            version = look_up_draft(connection, caller, reference)
            if version.status == VersionStatus.APPROVED:
                raise Conflict(_decided(version))
            if version.status == VersionStatus.DRAFT:
                lifecycle.reject(connection, caller, version.reference, note)
            change = change_of(
                connection, caller, version.reference, version.status == VersionStatus.DRAFT, []
            )
        self._decided()
        return change

    def retire(self, caller: Caller, reference: Reference, note: str | None) -> Function:
        note = _read_note(note)
        if reference.version is not None:
            raise InvalidInput(f"A function is retired whole. Leave the version out: {reference.name}.")
        with self._database.change() as connection:
            lifecycle.retire(connection, caller, look_up(connection, caller, reference).name, note)
            retired = function_view(connection, caller, look_up(connection, caller, reference))
        self._decided()
        return retired

    def _check_may_vouch(self, caller: Caller, definition: Definition) -> None:
        lifecycle.check_may_vouch(caller, definition)
        self._preparation.granted_folders(definition.grants.files)

    def _activating(
        self,
        caller: Caller,
        force: bool,
        select: Callable[[Connection], list[Definition]],
        write: Callable[[Connection, list[str]], T],
        just_tested: bool = False,
    ) -> T:
        """Replay outside any transaction, then write only if what was replayed is still what is at stake."""

        def assess(connection: Connection) -> regressions.Impact:
            return regressions.assess(connection, {new.name: new for new in select(connection)}, just_tested)

        for _ in range(_ROUNDS):
            with self._database.snapshot() as connection:
                expected = assess(connection)
            for definition in expected.incoming.values():
                self._check_may_vouch(caller, definition)
            warnings = [] if force else regressions.check(self._engine, caller, expected)
            with self._engine.catalog_change() as connection:
                if assess(connection) != expected:
                    continue
                written = write(connection, warnings)
            if expected.incoming:
                self._decided()
            return written
        raise Conflict(
            "Others kept changing the same functions while this change was being tested. Try again."
        )


def _read_note(note: str | None) -> str | None:
    return inputs.words(note, "note") if note else None


def check_current(connection: Connection, draft: StoredVersion) -> None:
    """A draft that was made from one version would undo whatever has taken that one's place."""
    active = versions.find(connection, Reference(draft.name))
    base = versions.find(connection, Reference(draft.name, draft.origin.based_on))
    if (
        active
        and base
        and active.id != base.id
        and (active.number > base.number or base.status == VersionStatus.APPROVED)
    ):
        raise Conflict(
            f"{draft.reference} was made from {base.reference}, and would undo {active.reference}, which is now "
            "active. Reject it and ask again, or use force (--force)."
        )


def _decided(version: StoredVersion) -> str:
    remedy = "Add it again as a new version."
    if version.status == VersionStatus.APPROVED:
        remedy = "Use `activate` to choose the active version, or `retire` to withdraw the function."
    return f"{version.reference} is not a draft: {version.decided_by} {version.status} it. {remedy}"


def warnings_for(
    connection: Connection, version: StoredVersion, closure: list[Node], more: Sequence[str] = ()
) -> list[str]:
    """What the version lacks here, before `more`, and what else its user should know."""
    warnings = []
    try:
        packages.check_installed(version.name, version.definition.imports)
    except MissingImport as error:
        warnings.append(str(error))
    warnings += [lacking(node.label, needed) for node in closure for needed in node.unresolved]
    warnings += more
    if (
        version.status == VersionStatus.APPROVED
        and not version.active
        and versions.find(connection, Reference(version.name))
    ):
        warnings.append(
            f"Another version is active. `functionz activate {version.reference}` makes this one so."
        )
    if stopping := trigger_warning(connection, version):
        warnings.append(stopping)
    for name in sorted(set(version.definition.grants.secrets) - secrets.ciphertexts(connection).keys()):
        warnings.append(f"The secret {name} is not set. An admin sets it: functionz secret set {name}")
    return warnings


def change_of(
    connection: Connection,
    caller: Caller,
    reference: Reference,
    changed: bool,
    warnings: list[str],
    also_approved: Sequence[str] = (),
) -> Change:
    version = look_up(connection, caller, reference)
    closure = (
        [] if version.status == VersionStatus.REJECTED else Resolver(connection).stored(version).closure()
    )
    unresolved = closure[-1].all_unresolved() if closure else []
    own = version.definition.dependencies
    return Change(
        **version_fields(connection, caller, version),
        changed=changed,
        also_approved=list(also_approved),
        unresolved=[str(one) if one in own else shown_label(caller, str(one)) for one in unresolved],
        warnings=[
            shown_message(caller, text) for text in warnings_for(connection, version, closure, warnings)
        ],
    )
