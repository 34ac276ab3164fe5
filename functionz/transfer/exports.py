"""A library's functions as a package of plain Python. The same functions always give the same files."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.resources import files

from functionz.access.callers import Caller
from functionz.access.keys import Keys
from functionz.access.secrets import Vault
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.slicer import shared_classes
from functionz.records.statuses import VersionStatus
from functionz.records.transfer import Export, Remark
from functionz.store import versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion
from functionz.transfer.export_format import HEADING, Exported, literal, render
from functionz.transfer.source_folders import write_export
from functionz.values.masks import Masker

# Names that the package uses itself, or that Windows does.
_RESERVED = re.compile(r"__\w+__|_functionz|_tables|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def export(database: Database, keys: Keys, caller: Caller, folder: str | os.PathLike[str] | None) -> Export:
    skipped, kept = [], []
    with database.snapshot() as connection:
        found, pins = _in_use(connection, caller)
        # Anyone else can read the same source anyway, and could put guesses in a draft to see if it is left out.
        manages_secrets = caller.can("administer") and not caller.allow
        masker = Masker(Vault(connection, keys).values if manages_secrets else {})
    for version in found:
        definition = version.definition
        if definition.remote:
            reason = "It is a tool of an MCP server. `functionz connect` adds it to a library."
        elif masker.text(text := render(Exported(definition), (), ())) != text:
            reason = "Its source or its examples hold the value of a secret."
        else:
            kept.append(version)
            continue
        skipped.append(Remark(str(version.reference), reason))
    written = _Package(kept, pins).files()
    return Export(written, skipped, [] if folder is None else write_export(folder, written))


def _in_use(connection: Connection, caller: Caller) -> tuple[list[StoredVersion], set[Reference]]:
    """The active versions, the drafts, and the versions that any of these is pinned to."""
    found = {v.reference: v for v in versions.all_live(connection) if caller.sees(v.name)}
    waiting, pins = list(found.values()), set()
    while waiting:
        for pin in (d for d in waiting.pop().definition.dependencies if d.version and caller.sees(d.name)):
            pinned = versions.find(connection, pin)
            if (
                pinned
                and pinned.status == VersionStatus.APPROVED
                and not versions.is_withdrawn(connection, pinned)
            ):
                pins.add(pin)
                waiting += [found.setdefault(pin, pinned)] if pin not in found else []
    return sorted(found.values(), key=lambda version: (version.name, version.number)), pins


class _Package:
    def __init__(self, kept: list[StoredVersion], pins: set[Reference]):
        self._kept, self._pins = kept, pins
        labels, drafts = {}, Counter[str]()
        for version in kept:
            drafts[version.name] += version.status == VersionStatus.DRAFT
            later = f"_{drafts[version.name]}" * (drafts[version.name] > 1)
            suffix = (
                f"__draft{later}"
                if version.status == VersionStatus.DRAFT
                else f"__v{version.number}" * (not version.active)
            )
            labels[version.reference] = version.name.replace(".", "__") + suffix, f"{version.name} {suffix}"
        taken = Counter(stem.lower() for stem, _ in labels.values())
        spaces = {version.name.partition(".")[0] for version in kept if "." in version.name}
        self._modules = {
            reference: stem
            if taken[stem.lower()] == 1
            and stem.isascii()
            and not _RESERVED.fullmatch(stem)
            and stem not in spaces
            else f"{re.sub('[^A-Za-z0-9_]', '_', stem)}_{hashlib.sha256(label.encode()).hexdigest()[:8]}"
            for reference, (stem, label) in labels.items()
        }
        self._active = {version.name: version for version in kept if version.active}
        self._drafts = {
            version.name: version for version in reversed(kept) if version.status == VersionStatus.DRAFT
        }
        self._numbered = {version.reference: version for version in kept if version.reference in pins}

    def files(self) -> dict[str, str]:
        offered = {
            name: f"{self._modules[v.reference]}:{v.definition.entry}" for name, v in self._active.items()
        }
        listed = literal(offered, "    ", 100)
        index = f"from . import _functionz\n\n_functionz.offer(\n    __name__,\n    {listed},\n)\n"
        written = {f"{self._modules[version.reference]}.py": self._file(version) for version in self._kept}
        written["__init__.py"] = HEADING + index
        written["_functionz.py"] = HEADING + (files("functionz.transfer") / "standalone.py").read_text(
            "utf-8"
        )
        if any("read_table" in version.definition.source for version in self._kept):
            written["_tables.py"] = HEADING + (files("functionz") / "tables.py").read_text("utf-8")
        return dict(sorted(written.items()))

    def _needed(self, version: StoredVersion) -> Iterator[StoredVersion]:
        for reference in version.definition.dependencies:
            unpinned = self._active.get(reference.name)
            if not unpinned and version.status == VersionStatus.DRAFT:
                unpinned = self._drafts.get(reference.name)
            if found := self._numbered.get(reference) if reference.version else unpinned:
                yield found

    def _file(self, version: StoredVersion) -> str:
        definition, needed = version.definition, list(self._needed(version))
        imports, spaces = [], defaultdict(list)
        for other in needed:
            space, _, short = other.name.rpartition(".")
            alias, entry = f"_{space}_{short}" if space else short, other.definition.entry
            imports.append(
                f"from .{self._modules[other.reference]} import {entry}" + f" as {alias}" * (alias != entry)
            )
            if space:
                spaces[space].append(f"{short}={alias}")
        made = [f"{space} = _functionz.namespace({', '.join(within)})" for space, within in spaces.items()]
        made += _secrets(definition)
        # As in a worker, functions that were cut from one file use one copy of its classes.
        _, classes = shared_classes(definition.source, dict(enumerate(v.definition.source for v in needed)))
        below = [f"from .{self._modules[needed[n].reference]} import {name}" for name, n in classes.items()]
        number = version.number if version.reference in self._pins else None
        above = [*(["from . import _functionz"] if made else []), *imports, *([""] * bool(made)), *made]
        return render(
            Exported(definition, version.status == VersionStatus.DRAFT, version.active, number), above, below
        )


def _secrets(definition: Definition) -> list[str]:
    names = ", ".join(map(literal, definition.grants.secrets))
    return [f"globals().update(_functionz.secrets({names}))"] if names else []
