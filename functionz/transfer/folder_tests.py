"""Tests a folder of functions, by loading it into a library that is thrown away afterwards.

Nothing is checked on the way in and no trigger fires, so that every fault of the folder reaches the report.
"""

from dataclasses import replace

from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput
from functionz.records.example_runs import ExampleReport, ExampleRun
from functionz.records.transfer import Remark
from functionz.store.database import Connection, Database
from functionz.store.version_cache import VersionCache
from functionz.store.versions import Origin, Past, StoredVersion
from functionz.transfer.doctest_examples import examples_from_doctests
from functionz.transfer.export_format import ExportedFunction
from functionz.transfer.import_reader import Files, faults_of, read_exported, repeated_names, split_exported
from functionz.transfer.module_reader import read_modules
from functionz.versions import lifecycle
from functionz.versions.example_runner import ExampleRunner
from functionz.versions.lifecycle import Changeset


def run_folder(database: Database, runner: ExampleRunner, caller: Caller, files: Files) -> ExampleReport:
    """Store the files' functions in an empty library, and run their examples. A file that cannot be read fails."""
    functions, faults = read_folder(files)
    faults += repeated_names(functions)
    if not functions and not faults:
        raise InvalidInput("There is no function to test in those files.")
    with database.change() as connection:
        stored = list(_store(connection, caller, functions))

    runs = [ExampleRun(fault.subject, "", "failed", fault.reason) for fault in faults]
    for subject, version in sorted(stored, key=lambda entry: entry[0]):
        runs += runner.runs_of(caller, version, subject)
    return ExampleReport.of(runs)


def read_folder(files: Files) -> tuple[list[ExportedFunction], list[Remark]]:
    """Return every function of an export or of ordinary Python, and what could not be read."""
    exported, by_hand = split_exported(files)
    functions = []
    faults = []
    for path, data in exported.items():
        try:
            functions += read_exported(data)
        except InvalidInput as error:
            faults.append(Remark(path, str(error)))
    if not by_hand:
        return functions, faults

    try:
        modules = read_modules(by_hand)
    except InvalidInput as error:
        return functions, [*faults, Remark(", ".join(by_hand), str(error))]
    for definition in modules.definitions:
        examples = definition.examples or tuple(examples_from_doctests(definition))
        functions.append(ExportedFunction(replace(definition, examples=examples)))
    return functions, faults + faults_of(modules, by_hand, only_marked=False)


def _store(
    connection: Connection, caller: Caller, functions: list[ExportedFunction]
) -> list[tuple[str, StoredVersion]]:
    """Store the versions, and return each after its name in the report."""
    with lifecycle.changing(connection, caller) as changeset:
        subjects = _add_approved(changeset, functions) | _add_drafts(changeset, functions)
    cache = VersionCache(connection)
    cache.load_versions(subjects)
    return [(subject, cache.get(reference)) for reference, subject in subjects.items()]


def _add_approved(changeset: Changeset, functions: list[ExportedFunction]) -> dict[Reference, str]:
    """Add the active and the pinned versions, and return their names in the report. Pinned ones keep their numbers."""
    approved = [function for function in functions if not function.is_draft]
    approved.sort(key=lambda function: (function.pinned_number is None, function.pinned_number))
    subjects = {}
    active = []
    for function in approved:
        reference = changeset.draft(
            function.definition, Origin(), Past(function.pinned_number or 0)
        ).reference
        changeset.approve(reference, note=None, forced=True)
        if function.is_active:
            active.append(reference)
        subjects[reference] = reference.name if function.is_active else str(reference)
    for reference in active:
        # A pinned version may be newer than the active one.
        changeset.activate(reference, note=None, forced=True)
    return subjects


def _add_drafts(changeset: Changeset, functions: list[ExportedFunction]) -> dict[Reference, str]:
    """Add the drafts, and return their names in the report."""
    drafts = [function.definition for function in functions if function.is_draft]
    first_numbers = {draft.name: changeset.cache.function(draft.name).newest + 1 for draft in drafts}
    subjects = {}
    for definition in drafts:
        origin = Origin(tested_with=lifecycle.tested_with(definition, first_numbers))
        subjects[changeset.draft(definition, origin).reference] = f"{definition.name} (draft)"
    return subjects
