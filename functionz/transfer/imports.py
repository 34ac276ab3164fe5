"""Imports an export. What the library has already makes no new version, and a draft stays a draft."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from functionz.access.callers import Caller
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.reader import unreadable
from functionz.errors import Conflict, InvalidInput
from functionz.records.functions import Change
from functionz.records.transfer import Added, Remark
from functionz.store import versions
from functionz.store.database import Database
from functionz.store.versions import StoredVersion
from functionz.transfer.export_format import ExportedFunction, parse_file
from functionz.transfer.source_folders import Sources, is_exported, read_sources
from functionz.values.json_form import dumps, record_to_json
from functionz.versions.change_reports import change_of
from functionz.versions.release import Release


class Importer:
    """Adds the functions of an export to a library."""

    def __init__(self, database: Database, release: Release):
        self._database = database
        self._release = release

    def import_files(self, caller: Caller, files: Sources, force: bool) -> Added:
        """Add an export's pinned versions, then its active ones together, and then its drafts.

        With `force`, no example is run.
        """
        functions, skipped = _parse_files(read_sources(files))
        for function in functions:
            caller.require_name(function.definition.name)

        changes = self._add_pinned(caller, functions)
        changes += self._add_active(caller, functions, force)
        changes += self._add_drafts(caller, functions, force)
        return Added(self._as_they_stand(caller, changes), skipped)

    def _add_pinned(self, caller: Caller, functions: list[ExportedFunction]) -> list[Change]:
        """Add the versions that others are pinned to, each under the number that it has in the export."""
        missing = self._missing_pinned(functions)
        for number, definition in missing:
            if any(version.number >= number for version in self._stored_versions(definition.name)):
                raise Conflict(
                    f"Nothing was imported. A function is pinned to {Reference(definition.name, number)}, and here "
                    "that number is not free for the code in the export. Change the pin, or take it out."
                )
        changes = []
        for number, definition in missing:
            changes += self._release.add(caller, [definition], force=True, number=number, run_examples=False)
        return changes

    def _missing_pinned(self, functions: list[ExportedFunction]) -> list[tuple[int, Definition]]:
        """Return the pinned versions that the library does not have under their numbers, lowest number first."""
        dependencies: set[Reference] = set()
        for function in functions:
            dependencies.update(function.definition.dependencies)

        missing = []
        for function in functions:
            number = function.pinned_number
            if not number or Reference(function.definition.name, number) not in dependencies:
                continue
            if all(version.number != number for version in self._equivalent_versions(function.definition)):
                missing.append((number, function.definition))
        return sorted(missing, key=lambda numbered: numbered[0])

    def _add_active(self, caller: Caller, functions: list[ExportedFunction], force: bool) -> list[Change]:
        definitions = []
        for function in functions:
            if not function.is_active:
                continue
            # The stored definition has the content hash by which the library knows that it is nothing new.
            equivalents = self._equivalent_versions(function.definition)
            definitions.append(equivalents[-1].definition if equivalents else function.definition)
        if not definitions:
            return []
        return self._release.add(caller, definitions, force, run_examples=not force)

    def _add_drafts(self, caller: Caller, functions: list[ExportedFunction], force: bool) -> list[Change]:
        """Add the drafts in batches: each function's first, then each one's second, and so on.

        Drafts that call each other must be added together, but a batch can hold only one version of a function.
        """
        changes = []
        batches: defaultdict[int, list[Definition]] = defaultdict(list)
        draft_counts: Counter[str] = Counter()
        for function in functions:
            if not function.is_draft:
                continue
            definition = function.definition
            draft_counts[definition.name] += 1
            equivalents = self._equivalent_versions(definition)
            if equivalents:
                with self._database.snapshot() as connection:
                    reference = equivalents[-1].reference
                    changes.append(change_of(connection, caller, reference, changed=False, warnings=[]))
            else:
                batches[draft_counts[definition.name]].append(definition)

        for position in sorted(batches):
            changes += self._release.add(
                caller, batches[position], force, as_drafts=True, run_examples=not force
            )
        return changes

    def _as_they_stand(self, caller: Caller, changes: Iterable[Change]) -> list[Change]:
        """Describe each version once, as it is when everything has been added, in the order of name and number."""
        was_changed: dict[Reference, bool] = {}
        for change in changes:
            was_changed.setdefault(Reference(change.name, change.version), change.changed)
        with self._database.snapshot() as connection:
            current = [
                change_of(connection, caller, reference, changed, warnings=[])
                for reference, changed in was_changed.items()
            ]
        return sorted(current, key=lambda change: (change.name, change.version))

    def _stored_versions(self, name: str) -> list[StoredVersion]:
        with self._database.connect() as connection:
            return versions.all_of(connection, name)

    def _equivalent_versions(self, definition: Definition) -> list[StoredVersion]:
        """Return the function's stored versions that have the same source and options, oldest first."""
        fingerprint = _fingerprint(definition)
        stored = self._stored_versions(definition.name)
        return [version for version in stored if _fingerprint(version.definition) == fingerprint]


def _parse_files(files: Mapping[str, str | bytes]) -> tuple[list[ExportedFunction], list[Remark]]:
    """Return the exported functions in the order of their names, and a remark for each file of another kind."""
    functions = []
    skipped = []
    # By length first, so that the tenth draft of a function comes after its ninth.
    for path in sorted(files, key=lambda path: (len(path), path)):
        if not is_exported(files[path]):
            skipped.append(Remark(path, "No export wrote it. `functionz add` takes ordinary Python."))
            continue
        function = _parse_or_refuse(path, files[path])
        if function:
            functions.append(function)

    if len(skipped) == len(files):
        raise InvalidInput(
            "None of the files was written by `functionz export`. Use `functionz add` for them."
        )
    active_counts = Counter(function.definition.name for function in functions if function.is_active)
    for name, count in active_counts.items():
        if count > 1:
            raise InvalidInput(f"Nothing was imported. {count} files say that they are the active {name}.")
    return sorted(functions, key=lambda function: function.definition.name), skipped


def _parse_or_refuse(path: str, data: str | bytes) -> ExportedFunction | None:
    """Parse one file, and name it in any error."""
    try:
        return parse_file(data)
    except (InvalidInput, RecursionError, ValueError) as error:
        refusal = error if isinstance(error, InvalidInput) else unreadable(error)
        raise type(refusal)(f"Nothing was imported. {path}: {refusal}") from None


def _fingerprint(definition: Definition) -> str | None:
    """Return text that is equal for definitions that behave alike, or None for a remote tool.

    The content hash will not do: it also depends on how the options were spelt, which an export does not keep.
    """
    if definition.remote:
        return None
    return dumps(record_to_json([definition.source, definition.entry, definition.options()]))
