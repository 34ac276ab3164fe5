"""Works out which sets of requirements the operator means."""

import os
from collections.abc import Sequence
from contextlib import suppress

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Resolver
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference, is_name
from functionz.definitions.requirements import read_requirements
from functionz.errors import InvalidInput, MissingImport
from functionz.sandbox.environments import Needs, choose
from functionz.store import locks, versions
from functionz.store.database import Connection, Database
from functionz.transfer.folder_tests import read_folder
from functionz.transfer.source_folders import read_sources

Requirements = tuple[str, ...]


def requirement_sets(database: Database, caller: Caller, targets: Sequence[str]) -> list[Requirements]:
    """Return a set for each function that is named or lies in a named folder, and one for all other targets.

    A function brings its dependencies. With no target, the sets are those that the active functions use.
    """
    sets: list[Requirements] = []
    plain_requirements = []
    with database.snapshot() as connection:
        if not targets:
            sets += _sets_in_use(connection)
        for target in targets:
            if os.sep in target and os.path.isdir(target):
                functions, _ = read_folder(read_sources(target))
                sets += [function.definition.requirements for function in functions]
            elif _names_a_function(connection, target):
                sets += _sets_of_function(connection, caller, target)
            else:
                plain_requirements.append(target)
    sets.append(read_requirements(plain_requirements))
    return [requirements for requirements in dict.fromkeys(sets) if requirements]


def _names_a_function(connection: Connection, target: str) -> bool:
    name, at_sign, number = target.partition("@")
    if not is_name(name):
        return False
    return number.isdecimal() if at_sign else versions.shown(connection, name) is not None


def _sets_of_function(connection: Connection, caller: Caller, target: str) -> list[Requirements]:
    version = look_up(connection, caller, Reference.parse(target))
    sets = [node.definition.requirements for node in Resolver(connection).stored(version).closure()]
    if not any(sets):
        # An import's name is no safe guess at its package's: anyone can publish under it.
        raise InvalidInput(
            f"{version.reference} declares no requirements. Name the packages that it needs. To mean a package "
            f"called {version.name}, give it a version, as in '{version.name}>=0'."
        )
    return sets


def _sets_in_use(connection: Connection) -> list[Requirements]:
    """A function without requirements may use an environment too, if that has what it imports."""
    recorded = locks.all_locks(connection)
    sets = []
    for version in versions.all_active(connection):
        for node in Resolver(connection).stored(version).closure():
            sets.append(node.definition.requirements)
            with suppress(MissingImport):
                lock = choose(Needs.of(node.label, node.definition), recorded)
                if lock and not node.definition.requirements:
                    sets.append(tuple(lock.requirements))
    return sets
