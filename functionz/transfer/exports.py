"""Exports a library's functions: chooses the versions, and leaves out those that cannot or must not be written."""

import os

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secrets import Vault
from functionz.catalog.dependencies import Resolver
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.records.statuses import VersionStatus
from functionz.records.transfer import Export, Remark
from functionz.store import versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion
from functionz.transfer.export_format import ExportedFunction, render_file
from functionz.transfer.export_package import ExportPackage
from functionz.transfer.skill_folders import write_skills
from functionz.transfer.skills import skill_files
from functionz.transfer.source_folders import write_export
from functionz.values.masks import Masker


def export(database: Database, keys: Keys, caller: Caller, folder: str | os.PathLike[str] | None) -> Export:
    """Return the functions that the caller sees as a package of plain Python, and write it to `folder` if given."""
    with database.snapshot() as connection:
        in_use, pins = _versions_in_use(connection, caller)
        exportable, skipped = without_unexportable(connection, keys, caller, in_use)
    files = ExportPackage(exportable, pins).files()
    removed = [] if folder is None else write_export(folder, files)
    return Export(files, skipped, removed)


def export_skills(
    database: Database, keys: Keys, caller: Caller, folder: str | os.PathLike[str] | None
) -> Export:
    """Return the active functions that the caller sees as Agent Skills, and write them to `folder` if given."""
    with database.snapshot() as connection:
        in_use, _ = _versions_in_use(connection, caller)
        approved = [version for version in in_use if version.status == VersionStatus.APPROVED]
        exportable, skipped = without_unexportable(connection, keys, caller, approved)
        roots = [Resolver(connection).stored(version) for version in exportable if version.active]
    files = skill_files(roots, exportable)
    removed = [] if folder is None else write_skills(folder, files)
    return Export(files, skipped, removed)


def without_unexportable(
    connection: Connection, keys: Keys, caller: Caller, candidates: list[StoredVersion]
) -> tuple[list[StoredVersion], list[Remark]]:
    """Return the versions that may be exported, and the reason for each of the others."""
    # Anyone else can read the same source anyway, and could put guesses in a draft to see if it is left out.
    manages_secrets = caller.can("administer") and not caller.allow
    masker = Masker(Vault(connection, keys).values if manages_secrets else {})
    exportable = []
    skipped = []
    for version in candidates:
        reason = _reason_to_skip(version.definition, masker)
        if reason:
            skipped.append(Remark(str(version.reference), reason))
        else:
            exportable.append(version)
    return exportable, skipped


def _versions_in_use(connection: Connection, caller: Caller) -> tuple[list[StoredVersion], set[Reference]]:
    """Return the active versions, the drafts and whatever they are pinned to, in order, and also those pins."""
    in_use = {
        version.reference: version for version in versions.all_live(connection) if caller.sees(version.name)
    }
    pins = set()
    to_visit = list(in_use.values())
    while to_visit:
        for dependency in to_visit.pop().definition.dependencies:
            pinned = _find_pinned(connection, caller, dependency)
            if pinned is None:
                continue
            pins.add(dependency)
            if dependency not in in_use:
                in_use[dependency] = pinned
                to_visit.append(pinned)
    ordered = sorted(in_use.values(), key=lambda version: (version.name, version.number))
    return ordered, pins


def _find_pinned(connection: Connection, caller: Caller, dependency: Reference) -> StoredVersion | None:
    """Return the version that a dependency is pinned to, if it can run and the caller sees it."""
    if not dependency.version or not caller.sees(dependency.name):
        return None
    version = versions.find(connection, dependency)
    if version is None or version.status != VersionStatus.APPROVED:
        return None
    if versions.is_withdrawn(connection, version):
        return None
    return version


def _reason_to_skip(definition: Definition, masker: Masker) -> str | None:
    if definition.remote:
        return "It is a tool of an MCP server. `functionz connect` adds it to a library."
    if not masker.secrets:
        return None
    text = render_file(ExportedFunction(definition))
    if masker.text(text) != text:
        return "Its source or its examples hold the value of a secret."
    return None
