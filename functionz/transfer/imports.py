"""Imports a folder. What the library has already makes no new version, and a draft stays a draft."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import Conflict
from functionz.records.functions import Change
from functionz.records.transfer import Added, PlanStep
from functionz.store import versions
from functionz.store.database import Database
from functionz.store.version_cache import VersionCache
from functionz.store.versions import StoredVersion
from functionz.transfer import import_plans
from functionz.transfer.export_format import ExportedFunction
from functionz.transfer.exports import without_unexportable
from functionz.transfer.import_reader import read_import
from functionz.transfer.source_folders import Sources, read_sources
from functionz.values.json_form import dumps, record_to_json
from functionz.versions.change_reports import ChangeReports
from functionz.versions.release import Release

Histories = Mapping[str, list[StoredVersion]]
"""All the stored versions of some functions, by name."""


class Importer:
    """Adds the functions of a folder to a library."""

    def __init__(self, database: Database, keys: Keys, release: Release):
        self._database = database
        self._keys = keys
        self._release = release

    def import_files(
        self, caller: Caller, files: Sources, force: bool, dry_run: bool = False, prune: bool = False
    ) -> Added:
        """Add a folder's pinned versions, then its active ones together, and then its drafts.

        With `force`, no example is run. With `prune`, the functions that the folder lacks are retired in the
        same transaction as its active versions are added. With `dry_run`, only the plan is returned.
        """
        if prune:
            caller.require("review")
        folder = read_import(read_sources(files))
        for function in folder.functions:
            caller.require_name(function.definition.name)
        with self._database.snapshot() as connection:
            stored = VersionCache(connection).histories([one.definition.name for one in folder.functions])
        pinned = _missing_pinned(folder.functions, stored)
        active = _active_definitions(folder.functions, stored)
        drafts = [function.definition for function in folder.functions if function.is_draft]
        new_drafts = [definition for definition in drafts if not _equivalent_versions(definition, stored)]
        pruned = self._to_prune(caller, folder.functions, active, stored) if prune else []
        plan = self._plan(caller, pinned, active, new_drafts, pruned)
        if pruned and not self._release.approves_at_once(caller):
            import_plans.check_nothing_waits(plan, {definition.name for definition in active})
        if dry_run:
            self._release.check(caller, active, force, retiring=pruned)
            return Added([], folder.skipped, plan, dry_run=True)

        # A listener that arrives with the import would otherwise be told of every function beside it.
        silenced = {step.name for step in plan if step.action == "add"}
        changes = []
        for number, definition in pinned:
            changes += self._release.add(
                caller, [definition], force=True, number=number, run_examples=False, silenced=silenced
            )
        if active or pruned:
            changes += self._release.add(
                caller, active, force, run_examples=not force, retiring=pruned, silenced=silenced
            )
        new_changes, known_drafts = self._add_drafts(caller, drafts, force, silenced)
        return Added(self._as_they_stand(caller, changes + new_changes, known_drafts), folder.skipped, plan)

    def _to_prune(
        self, caller: Caller, functions: list[ExportedFunction], active: list[Definition], stored: Histories
    ) -> list[str]:
        """Return the active functions that an export would hold, and that the folder does not."""
        in_folder = set()
        for function in functions:
            # A draft's file stands for its function only if that very draft has been approved since the export.
            if function.is_active or any(
                one.active for one in _equivalent_versions(function.definition, stored)
            ):
                in_folder.add(function.definition.name)
        with self._database.snapshot() as connection:
            absent = [
                version
                for version in versions.all_active(connection)
                if version.name not in in_folder and caller.sees(version.name)
            ]
            exportable, _ = without_unexportable(connection, self._keys, caller, absent)
            pruned = sorted(version.name for version in exportable)
            incoming = active if self._release.approves_at_once(caller) else []
            import_plans.check_prunable(connection, caller, set(pruned), incoming)
        return pruned

    def _plan(
        self,
        caller: Caller,
        pinned: list[tuple[int, Definition]],
        active: list[Definition],
        new_drafts: list[Definition],
        pruned: list[str],
    ) -> list[PlanStep]:
        approves = self._release.approves_at_once(caller)
        plan = [PlanStep("pin", str(Reference(definition.name, number))) for number, definition in pinned]
        with self._database.snapshot() as connection:
            cache = VersionCache(connection)
            cache.load_functions([definition.name for definition in [*active, *new_drafts]])
            plan += [import_plans.step_for_active(cache, definition, approves) for definition in active]
            plan += [import_plans.step_for_draft(cache, definition) for definition in new_drafts]
        return plan + [PlanStep("retire", name) for name in pruned]

    def _add_drafts(
        self, caller: Caller, drafts: list[Definition], force: bool, silenced: set[str]
    ) -> tuple[list[Change], list[Reference]]:
        """Add the new drafts. Return those, and then the versions that the other drafts are equivalent to.

        Drafts that call each other must be added together, but a batch can hold only one version of a function.
        So the first batch has each function's first draft, the next each one's second, and so on.
        """
        with self._database.snapshot() as connection:
            stored = VersionCache(connection).histories([definition.name for definition in drafts])
        known = []
        batches: defaultdict[int, list[Definition]] = defaultdict(list)
        draft_counts: Counter[str] = Counter()
        for definition in drafts:
            draft_counts[definition.name] += 1
            equivalents = _equivalent_versions(definition, stored)
            if equivalents:
                known.append(equivalents[-1].reference)
            else:
                batches[draft_counts[definition.name]].append(definition)

        changes = []
        for position in sorted(batches):
            changes += self._release.add(
                caller, batches[position], force, as_drafts=True, run_examples=not force, silenced=silenced
            )
        return changes, known

    def _as_they_stand(
        self, caller: Caller, changes: Iterable[Change], known: list[Reference]
    ) -> list[Change]:
        """Describe each version once, as it is when everything has been added, in the order of name and number."""
        was_changed: dict[Reference, bool] = {}
        for change in changes:
            was_changed.setdefault(Reference(change.name, change.version), change.changed)
        for reference in known:
            was_changed.setdefault(reference, False)
        with self._database.snapshot() as connection:
            cache = VersionCache(connection)
            cache.load_functions([reference.name for reference in was_changed])
            cache.load_versions(was_changed)
            cache.load_dependencies(cache.get(reference).definition for reference in was_changed)
            reports = ChangeReports(cache, caller)
            current = [reports.of(reference, changed) for reference, changed in was_changed.items()]
        return sorted(current, key=lambda change: (change.name, change.version))


def _missing_pinned(functions: list[ExportedFunction], stored: Histories) -> list[tuple[int, Definition]]:
    """Return the pinned versions that the library does not have under their numbers, lowest number first.

    Raises Conflict if such a number is not free.
    """
    dependencies: set[Reference] = set()
    for function in functions:
        dependencies.update(function.definition.dependencies)

    missing = []
    for function in functions:
        definition = function.definition
        number = function.pinned_number
        if not number or Reference(definition.name, number) not in dependencies:
            continue
        if any(version.number == number for version in _equivalent_versions(definition, stored)):
            continue
        if any(version.number >= number for version in stored[definition.name]):
            raise Conflict(
                f"Nothing was imported. A function is pinned to {Reference(definition.name, number)}, and here "
                "that number is not free for the code in the export. Change the pin, or take it out."
            )
        missing.append((number, definition))
    return sorted(missing, key=lambda numbered: numbered[0])


def _active_definitions(functions: list[ExportedFunction], stored: Histories) -> list[Definition]:
    definitions = []
    for function in functions:
        if not function.is_active:
            continue
        # The stored definition has the content hash by which the library knows that it is nothing new.
        equivalents = _equivalent_versions(function.definition, stored)
        definitions.append(equivalents[-1].definition if equivalents else function.definition)
    return definitions


def _equivalent_versions(definition: Definition, stored: Histories) -> list[StoredVersion]:
    """Return the function's stored versions that have the same source and options, oldest first."""
    return [
        version
        for version in stored[definition.name]
        if version.definition.source == definition.source
        and _fingerprint(version.definition) == _fingerprint(definition)
    ]


def _fingerprint(definition: Definition) -> str | None:
    """Return text that is equal for definitions that behave alike, or None for a remote tool.

    The content hash will not do: it also depends on how the options were spelt, which an export does not keep.
    """
    if definition.remote:
        return None
    return dumps(record_to_json([definition.source, definition.entry, definition.options()]))
