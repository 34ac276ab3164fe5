"""Adds the functions in a file or a folder of ordinary Python to a library, with their doctests as examples."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Trial, transitive_dependents
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.reader import define, stated_options
from functionz.engine.attempts import attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import InvalidSource, Unconfined
from functionz.records.transfer import Added
from functionz.store.database import Database
from functionz.store.version_cache import VersionCache
from functionz.transfer.doctest_examples import examples_from_doctests
from functionz.transfer.imports import Importer
from functionz.transfer.module_reader import read_modules
from functionz.transfer.source_folders import Sources, is_exported, read_sources
from functionz.versions.lifecycle import unchanged
from functionz.versions.release import Release

_MAX_ITEMS_IN_MESSAGE = 10


class PythonFiles:
    """Adds the functions of ordinary Python files to a library."""

    def __init__(self, database: Database, engine: Engine, release: Release, importer: Importer):
        self._database = database
        self._engine = engine
        self._release = release
        self._importer = importer

    def add_files(self, caller: Caller, sources: Sources, force: bool) -> Added:
        """Add the files' functions together, and report what was left out. An export is imported instead."""
        files = read_sources(sources)
        if all(is_exported(data) for data in files.values()):
            return self._importer.import_files(caller, files, force)

        modules = read_modules(files)
        definitions = modules.definitions
        skipped = modules.skipped
        if not definitions:
            reasons = [f"{remark.subject}: {remark.reason}" for remark in skipped[:_MAX_ITEMS_IN_MESSAGE]]
            raise InvalidSource(f"There is no function to add. {' '.join(reasons)}".strip())
        for definition in definitions:
            caller.require_name(definition.name)

        batch = {definition.name: definition for definition in definitions}
        warnings: dict[str, list[str]] = {name: [] for name in batch}
        with_examples = []
        for definition in definitions:
            tested, doctest_warnings = self._with_passing_doctests(caller, definition, batch)
            with_examples.append(tested)
            warnings[definition.name] += doctest_warnings
        with self._database.snapshot() as connection:
            cache = VersionCache(connection)
            cache.load_functions(batch)
            replacements = [
                definition.name for definition in with_examples if _is_replacement(cache, definition)
            ]
            cache.load_dependents(replacements)
            for name in replacements:
                warnings[name] += _replacement_warnings(cache, caller, name, batch.keys())

        changes = []
        for change in self._release.add(caller, with_examples, force):
            changes.append(replace(change, warnings=[*change.warnings, *warnings[change.name]]))
        return Added(changes, skipped)

    def _with_passing_doctests(
        self, caller: Caller, definition: Definition, batch: Mapping[str, Definition]
    ) -> tuple[Definition, list[str]]:
        """Return the definition with its doctests as examples, unless it has some, and a warning for each that fails.

        A failure is no reason to refuse: a doctest may rely on what was typed before it, or on types that JSON lacks.
        """
        if definition.examples:
            return definition, []
        examples = []
        warnings = []
        for example in examples_from_doctests(definition):
            try:
                outcome = attempt(
                    self._engine, caller, Trial(definition, batch), example, RunOptions(Mode.TEST)
                )
            except Unconfined:
                break
            if outcome.passed or outcome.could_not_run:
                examples.append(example)
            else:
                failure = outcome.describe(definition.name)
                warnings.append(f"A doctest fails, and is not kept as an example: {failure}")
        if not examples:
            return definition, warnings
        options = {**stated_options(definition), "name": definition.name, "examples": examples}
        return define(definition.source, options, definition.entry), warnings


def _is_replacement(cache: VersionCache, definition: Definition) -> bool:
    """Return whether the definition would take the place of an active version."""
    return cache.find(Reference(definition.name)) is not None and not unchanged(cache, definition)


def _replacement_warnings(
    cache: VersionCache, caller: Caller, name: str, batch_names: Collection[str]
) -> list[str]:
    """Return a warning if functions outside these files call the one that is replaced."""
    users = [user.name for user in transitive_dependents(cache, name)]
    outside_users = sorted(user for user in users if user not in batch_names and caller.sees(user))
    if not outside_users:
        return []
    listed = ", ".join(outside_users[:_MAX_ITEMS_IN_MESSAGE])
    return [
        f"It takes the place of the {name} that {listed} calls. If they are different functions, "
        "activate the earlier version again, and add this one under another name."
    ]
