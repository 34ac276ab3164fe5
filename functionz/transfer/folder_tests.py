"""Tests a folder of functions, by loading it into a library that is thrown away afterwards.

Nothing is checked on the way in and no trigger fires, so that every fault of the folder reaches the report.
"""

from collections.abc import Iterator
from dataclasses import replace

from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput
from functionz.records.example_runs import ExampleReport, ExampleRun
from functionz.records.transfer import Remark
from functionz.store import versions
from functionz.store.database import Connection, Database
from functionz.store.versions import Origin, Past, StoredVersion
from functionz.transfer.doctest_examples import examples_from_doctests
from functionz.transfer.export_format import ExportedFunction
from functionz.transfer.import_reader import Files, faults_of, read_exported, repeated_names, split_exported
from functionz.transfer.module_reader import read_modules
from functionz.versions import lifecycle
from functionz.versions.example_runner import ExampleRunner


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
) -> Iterator[tuple[str, StoredVersion]]:
    """Store each version, and yield it after its name in the report. Pinned versions keep their numbers."""
    approved = [function for function in functions if not function.is_draft]
    approved.sort(key=lambda function: (function.pinned_number is None, function.pinned_number))
    active = []
    for function in approved:
        definition = function.definition
        number = lifecycle.draft(connection, caller, definition, Origin(), Past(function.pinned_number or 0))
        lifecycle.approve(connection, caller, definition, number, note=None, forced=True)
        reference = Reference(definition.name, number)
        if function.is_active:
            active.append(reference)
        yield (definition.name if function.is_active else str(reference)), _stored(connection, reference)
    for reference in active:
        # A pinned version may be newer than the active one.
        lifecycle.activate(connection, caller, reference, note=None, forced=True)

    drafts = [function.definition for function in functions if function.is_draft]
    draft_numbers: dict[str, int] = {}
    for definition in drafts:
        newest = versions.latest(connection, definition.name)
        draft_numbers.setdefault(definition.name, newest.number + 1 if newest else 1)
    for definition in drafts:
        origin = Origin(tested_with=lifecycle.tested_with(definition, draft_numbers))
        number = lifecycle.draft(connection, caller, definition, origin)
        yield f"{definition.name} (draft)", _stored(connection, Reference(definition.name, number))


def _stored(connection: Connection, reference: Reference) -> StoredVersion:
    version = versions.find(connection, reference)
    assert version is not None
    return version
