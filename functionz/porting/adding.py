"""Adds a file or a folder of ordinary Python."""

from collections.abc import Mapping
from dataclasses import replace

from functionz.catalog.access import Caller
from functionz.catalog.changes import unchanged
from functionz.catalog.closure import Trial, dependents
from functionz.engine.calls import Context
from functionz.engine.checks import attempt
from functionz.errors import InvalidSource, Unconfined
from functionz.parts import Parts
from functionz.porting.importing import import_files
from functionz.porting.ordinary import read_modules
from functionz.porting.reports import Added
from functionz.spec.definition import Definition, define
from functionz.spec.doctests import doctests_of
from functionz.spec.folders import Sources, is_exported, read_sources
from functionz.spec.names import Reference
from functionz.store import versions

_SHOWN = 10


def add_files(parts: Parts, caller: Caller, given: Sources, force: bool) -> Added:
    caller.require("add")
    files = read_sources(given)
    if all(map(is_exported, files.values())):
        return import_files(parts, caller, files, force)
    definitions, skipped = read_modules(files, alone=len(files) == 1 and "/" not in next(iter(files)))
    if not definitions:
        reasons = " ".join(f"{remark.subject}: {remark.reason}" for remark in skipped[:_SHOWN])
        raise InvalidSource(f"There is no function to add. {reasons}".strip())
    batch, warnings = {definition.name: definition for definition in definitions}, dict[str, list[str]]()
    for definition in definitions:
        caller.require_name(definition.name)
    tested = [
        _with_doctests(parts, caller, new, batch, warnings.setdefault(new.name, [])) for new in definitions
    ]
    with parts.database.snapshot() as connection:
        for new in (new for new in tested if not unchanged(connection, new)):
            users = (user.name for user in dependents(connection, new.name) if caller.sees(user.name))
            if versions.find(connection, Reference(new.name)) and (
                others := sorted(set(users) - batch.keys())
            ):
                warnings[new.name].append(
                    f"It takes the place of the {new.name} that {', '.join(others[:_SHOWN])} calls. If they are "
                    "different functions, activate the earlier version again, and add this one under another name."
                )
    changes = parts.release.add(caller, tested, force)
    return Added([replace(c, warnings=[*c.warnings, *warnings[c.name]]) for c in changes], skipped)


def _with_doctests(
    parts: Parts, caller: Caller, definition: Definition, batch: Mapping[str, Definition], warnings: list[str]
) -> Definition:
    """A doctest may lean on what was typed before it, or on types that JSON lacks. One that fails is left out."""
    kept = []
    for example in () if definition.examples else doctests_of(definition):
        try:
            tried = attempt(parts.engine, caller, Trial(definition, batch), example, Context("test"))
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
