"""Adds a file or a folder of ordinary Python."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.dependencies import Trial, dependents
from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition, define, top_functions
from functionz.definitions.names import Reference
from functionz.engine.attempts import attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import InvalidSource, Unconfined
from functionz.records.transfer import Added
from functionz.store import versions
from functionz.store.database import Database
from functionz.transfer.imports import Importer
from functionz.transfer.module_reader import read_modules
from functionz.transfer.source_folders import Sources, is_exported, read_sources
from functionz.values.examples import Example
from functionz.values.json_form import to_json
from functionz.values.literals import call_arguments, evaluate, parse_expression
from functionz.versions.lifecycle import unchanged
from functionz.versions.release import Release

_SHOWN = 10


class PythonFiles:
    """Adds the functions of ordinary Python files to a library."""

    def __init__(self, database: Database, engine: Engine, release: Release, importer: Importer):
        self._database = database
        self._engine = engine
        self._release = release
        self._importer = importer

    def add_files(self, caller: Caller, given: Sources, force: bool) -> Added:
        files = read_sources(given)
        if all(map(is_exported, files.values())):
            return self._importer.import_files(caller, files, force)
        definitions, skipped = read_modules(files, alone=len(files) == 1 and "/" not in next(iter(files)))
        if not definitions:
            reasons = " ".join(f"{remark.subject}: {remark.reason}" for remark in skipped[:_SHOWN])
            raise InvalidSource(f"There is no function to add. {reasons}".strip())
        batch, warnings = {definition.name: definition for definition in definitions}, dict[str, list[str]]()
        for definition in definitions:
            caller.require_name(definition.name)
        tested = [
            self._with_doctests(caller, new, batch, warnings.setdefault(new.name, [])) for new in definitions
        ]
        with self._database.snapshot() as connection:
            for new in (new for new in tested if not unchanged(connection, new)):
                users = (user.name for user in dependents(connection, new.name) if caller.sees(user.name))
                if versions.find(connection, Reference(new.name)) and (
                    others := sorted(set(users) - batch.keys())
                ):
                    warnings[new.name].append(
                        f"It takes the place of the {new.name} that {', '.join(others[:_SHOWN])} calls. If they are "
                        "different functions, activate the earlier version again, and add this one under another name."
                    )
        changes = self._release.add(caller, tested, force)
        return Added([replace(c, warnings=[*c.warnings, *warnings[c.name]]) for c in changes], skipped)

    def _with_doctests(
        self,
        caller: Caller,
        definition: Definition,
        batch: Mapping[str, Definition],
        warnings: list[str],
    ) -> Definition:
        """A doctest may lean on what was typed before it, or on types that JSON lacks. One that fails is left out."""
        kept = []
        for example in () if definition.examples else doctests_of(definition):
            try:
                tried = attempt(
                    self._engine, caller, Trial(definition, batch), example, RunOptions(Mode.TEST)
                )
            except Unconfined:
                break
            if tried.passed or tried.could_not_run:
                kept.append(example)
            else:
                warnings.append(
                    f"A doctest fails, and is not kept as an example: {tried.describe(definition.name)}"
                )
        options = {**definition.stated_options(), "name": definition.name, "examples": kept} if kept else None
        return define(definition.source, options, definition.entry) if options else definition


# Examples from a docstring's doctests.


def doctests_of(definition: Definition) -> list[Example]:
    """Those that call the function on literals, and show a literal."""
    docstring = ast.get_docstring(top_functions(source_text.parse(definition.source))[definition.entry]) or ""
    if ">>>" not in docstring:
        return []
    import doctest

    try:
        written = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return []
    found: dict[str, Example] = {}
    for one in written:
        with suppress(ValueError):
            call = parse_expression(one.source)
            is_ours = (
                isinstance(call, ast.Call) and scope.dotted(call.func).rpartition(".")[2] == definition.entry
            )
            if isinstance(call, ast.Call) and is_ours and not one.options.get(doctest.SKIP):
                args, kwargs = call_arguments(ast.Call(ast.Name("f"), call.args, call.keywords))
                shown = evaluate(parse_expression(one.want)) if one.want.strip() else None
                example = Example(to_json(args), to_json(kwargs), to_json(shown))
                found.setdefault(example.key, example)
    return list(found.values())[: limits.EXAMPLES]
