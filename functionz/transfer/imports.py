"""Takes an export in. What the library has already makes no version, and a draft stays a draft."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby

from functionz.access.callers import Caller
from functionz.definitions.definition import Definition, unreadable
from functionz.definitions.names import Reference
from functionz.errors import Conflict, InvalidInput
from functionz.records.functions import Change
from functionz.records.transfer import Added, Remark
from functionz.store import versions
from functionz.store.database import Database
from functionz.store.versions import StoredVersion
from functionz.transfer.export_format import Exported, parse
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
        """Pinned versions go first, then the active ones together, then drafts. With `force`, no example is run."""
        found, skipped = _read(read_sources(files))
        for one in found:
            caller.require_name(one.definition.name)
        changes: dict[Reference, Change] = {}

        def stored(name: str) -> list[StoredVersion]:
            with self._database.connect() as connection:
                return versions.all_of(connection, name)

        def alike(one: Exported) -> list[StoredVersion]:
            essence = _essence(one.definition)
            return [
                version for version in stored(one.definition.name) if _essence(version.definition) == essence
            ]

        def add(definitions: list[Definition], number: int = 0, as_drafts: bool = False) -> None:
            how = {"as_drafts": as_drafts, "run_examples": not (force or number)}
            for change in self._release.add(
                caller, definitions, force or bool(number), None, number=number, **how
            ):
                changes.setdefault(Reference(change.name, change.version), change)

        def unchanged(version: StoredVersion) -> None:
            with self._database.snapshot() as connection:
                changes.setdefault(
                    version.reference, change_of(connection, caller, version.reference, False, [])
                )

        pinned = sorted((one for one in found if one.version), key=lambda one: one.version or 0)
        absent = [one for one in pinned if all(one.version != version.number for version in alike(one))]
        pins = {needed for one in found for needed in one.definition.dependencies}
        for one in absent:
            wanted = Reference(one.definition.name, one.version)
            if wanted in pins and any(
                version.number >= (one.version or 0) for version in stored(wanted.name)
            ):
                raise Conflict(
                    f"Nothing was imported. A function is pinned to {wanted}, and here that number is not free for "
                    "the code in the export. Change the pin, or take it out."
                )
        for one in absent:
            if Reference(one.definition.name, one.version) in pins:
                add([one.definition], one.version or 0)
        # As it is stored, so that it is known for what it is.
        active = [[one.definition, *(v.definition for v in alike(one))][-1] for one in found if one.active]
        if active:
            add(active)
        rounds: list[list[Definition]] = []
        for _, drafts in groupby((one for one in found if one.draft), lambda one: one.definition.name):
            for place, one in enumerate(drafts):
                if known := alike(one):
                    unchanged(known[-1])
                else:
                    rounds += [[] for _ in range(place + 1 - len(rounds))]
                    rounds[place].append(one.definition)
        for definitions in filter(None, rounds):
            add(definitions, as_drafts=True)
        with self._database.snapshot() as connection:
            final = [
                change_of(connection, caller, key, change.changed, []) for key, change in changes.items()
            ]
        return Added(sorted(final, key=lambda change: (change.name, change.version)), skipped)


def _read(files: Mapping[str, str | bytes]) -> tuple[list[Exported], list[Remark]]:
    found, skipped = [], []
    # By length first, so that the tenth draft of a function comes after its ninth.
    for path in sorted(files, key=lambda path: (len(path), path)):
        try:
            if not is_exported(files[path]):
                skipped.append(Remark(path, "No export wrote it. `functionz add` takes ordinary Python."))
            elif exported := parse(files[path]):
                found.append(exported)
        except (InvalidInput, RecursionError, ValueError) as error:
            refusal = error if isinstance(error, InvalidInput) else unreadable(error)
            raise type(refusal)(f"Nothing was imported. {path}: {refusal}") from None
    if len(skipped) == len(files):
        raise InvalidInput(
            "None of the files was written by `functionz export`. Use `functionz add` for them."
        )
    for name, count in Counter(one.definition.name for one in found if one.active).items():
        if count > 1:
            raise InvalidInput(f"Nothing was imported. {count} files say that they are the active {name}.")
    return sorted(found, key=lambda one: one.definition.name), skipped


def _essence(definition: Definition) -> str | None:
    """A content hash also tells apart how the options were spelt, which an export does not keep."""
    stated = None if definition.remote else [definition.source, definition.entry, definition.options()]
    return dumps(record_to_json(stated)) if stated else None
