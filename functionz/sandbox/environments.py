"""Finds the environment in which a function runs: the server's own, or one that an operator has built from a lock.

An environment is a folder of installed packages, with a manifest beside it. Nothing here installs anything.
"""

import json
import shlex
import sysconfig
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from functionz.definitions.definition import Definition
from functionz.errors import MissingImport
from functionz.records.packages import Lock
from functionz.sandbox import packages

_MANIFEST = "manifest.json"
PACKAGES_FOLDER = "packages"


@dataclass(frozen=True, slots=True)
class Needs:
    """What one worker's code must be able to import."""

    label: str
    """The version, as `name@number`. Code that is not stored has only its name."""
    requirements: tuple[str, ...]
    modules: Collection[str]

    @classmethod
    def of(cls, label: str, definition: Definition) -> Self:
        """Return what one version needs by itself."""
        return cls(label, definition.requirements, definition.imports)


class Environments:
    """The environments in one folder that were built for this Python."""

    def __init__(self, root: Path):
        self.root = root

    def folder_of(self, digest: str) -> Path:
        """Return where a lock's environment is, or would be. Compiled packages serve one kind of Python only."""
        return self.root / f"{digest}-{sysconfig.get_config_var('SOABI')}"

    def built(self) -> list[Lock]:
        """Return the locks whose environments are here, oldest first."""
        manifests = self.root.glob(f"{self.folder_of('*').name}/{_MANIFEST}")
        locks = [Lock.from_json(json.loads(manifest.read_text("utf-8"))) for manifest in manifests]
        return sorted(locks, key=lambda lock: lock.created_at)

    def write_manifest(self, folder: Path, manifest: str) -> None:
        """Put a lock's JSON into its environment's folder, from when on functions use that."""
        partial = folder / f"{_MANIFEST}.partial"
        partial.write_text(manifest, "utf-8")
        partial.replace(folder / _MANIFEST)

    def choose(self, needs: Needs) -> Lock | None:
        """Return the lock of the environment to use, or None for the server's own. Raises MissingImport."""
        if _needs_no_lock(needs):
            return None
        return choose(needs, self.built())

    def offered_modules(self) -> list[str]:
        """Return the modules that a writer is told of: well-known ones of the server's, and those asked for here."""
        modules = set(packages.well_known())
        for lock in self.built():
            modules.update(lock.offered_modules)
        return sorted(modules)


def choose(needs: Needs, locks: Sequence[Lock]) -> Lock | None:
    """Return one of the locks, which are oldest first, or None for the server's own environment.

    The first of these that has all that is needed is taken: the newest lock of just these requirements, the
    server's environment, or the oldest of the other locks. So installing something else never moves a function.
    Raises MissingImport, with the command that mends it.
    """
    if _needs_no_lock(needs):
        return None
    own_locks = [lock for lock in locks if lock.requirements == list(needs.requirements)]
    if own_locks and not _missing_from(own_locks[-1], needs.modules):
        return own_locks[-1]
    unmet = [requirement for requirement in needs.requirements if not packages.meets(requirement)]
    missing = [module for module in needs.modules if not packages.is_installed(module)]
    if not unmet and not missing:
        return None
    for lock in locks:
        if _meets_all(lock, needs.requirements) and not _missing_from(lock, needs.modules):
            return lock

    if own_locks:
        undeclared = ", ".join(_missing_from(own_locks[-1], needs.modules))
        raise MissingImport(
            f"{needs.label} imports {undeclared}, which none of its requirements provides. Add the package to them."
        )
    if not unmet:
        raise MissingImport(f"{needs.label} {packages.missing_modules_message(missing)}")
    targets = needs.label if "@" in needs.label else shlex.join(needs.requirements)
    raise MissingImport(
        f"{needs.label} needs {', '.join(unmet)}, which is not installed, and nothing is installed at run time. "
        f"The operator can add it: functionz packages install {targets}"
    )


def _needs_no_lock(needs: Needs) -> bool:
    return not needs.requirements and all(map(packages.is_installed, needs.modules))


def _missing_from(lock: Lock, modules: Iterable[str]) -> list[str]:
    return [module for module in modules if module not in lock.modules and not packages.is_standard(module)]


def _meets_all(lock: Lock, requirements: Iterable[str]) -> bool:
    from packaging.requirements import Requirement

    asked_for = [Requirement(text) for text in lock.requirements]
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate():
            continue
        version = lock.packages.get(requirement.name)
        if version is None or not requirement.specifier.contains(version, prereleases=True):
            return False
        extras = {extra for asked in asked_for if asked.name == requirement.name for extra in asked.extras}
        if not requirement.extras <= extras:
            return False
    return True
