"""Resolves requirements, builds their environment on this machine, and puts both on record."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from functionz.access.callers import Caller
from functionz.errors import InvalidInput
from functionz.installer import lock_text, uv
from functionz.records.packages import Lock
from functionz.sandbox.environments import PACKAGES_FOLDER, Environments
from functionz.store import locks
from functionz.store.database import Database, next_revision
from functionz.values.ids import now
from functionz.values.json_form import dumps, record_to_json

_FOLDER_MODE = 0o755
# What wheels put beside their modules.
_NOT_MODULES = ("bin", "__pycache__")


class Installer:
    """An environment appears whole or not at all, and is never changed afterwards."""

    def __init__(self, database: Database, environments: Environments, caller: Caller):
        self._database = database
        self._environments = environments
        self._caller = caller

    def install(self, requirements: Sequence[str], upgrade: bool) -> tuple[Lock, bool]:
        """Build the environment of these requirements, and return its lock and whether anything has changed.

        The library's newest lock of them is used, so that every machine has the same. With `upgrade`, or if there
        is none, they are resolved anew.
        """
        with self._database.connect() as connection:
            own_locks = [
                lock for lock in locks.all_locks(connection) if lock.requirements == list(requirements)
            ]
            text = locks.text_of(connection, own_locks[-1].digest) if own_locks else None
        if text is None or upgrade:
            text = lock_text.compose(requirements, uv.resolve(requirements, refresh=upgrade))
        return self.install_lock(text)

    def install_lock(self, text: str) -> tuple[Lock, bool]:
        """Build the environment of a lock, and make that the newest lock of its requirements. Returns as `install`."""
        text = lock_text.normalized(text)
        digest = lock_text.digest_of(text)
        requirements = list(lock_text.requirements_of(text))
        with self._database.connect() as connection:
            own_locks = [lock for lock in locks.all_locks(connection) if lock.requirements == requirements]
        newest = own_locks[-1] if own_locks and own_locks[-1].digest == digest else None
        built = {lock.digest: lock for lock in self._environments.built()}.get(digest)
        if newest and built and built.created_at == newest.created_at:
            return built, False

        folder = self._environments.folder_of(digest)
        try:
            lock = built or self._build(text, folder)
            # The date orders the locks of one set of requirements, in the same way on every machine.
            lock = replace(lock, created_at=newest.created_at if newest else now())
            self._environments.write_manifest(folder, dumps(record_to_json(lock)))
        except OSError as error:
            raise InvalidInput(f"{error.filename or folder} cannot be written: {error.strerror}.") from None
        with self._database.change() as connection:
            if not newest:
                locks.put(connection, lock, text)
            self._caller.record(
                connection, "packages_installed", digest, requirements=requirements, packages=lock.packages
            )
            # Running servers then choose each function's environment again.
            next_revision(connection)
        return lock, True

    def _build(self, text: str, folder: Path) -> Lock:
        """Install a lock's packages into its folder. Until that has a manifest, no function uses it."""
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / PACKAGES_FOLDER).exists():
            with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as partial:
                target = Path(partial, PACKAGES_FOLDER)
                target.mkdir(_FOLDER_MODE)
                uv.install(text, target)
                target.rename(folder / PACKAGES_FOLDER)
        return self._describe(text, folder / PACKAGES_FOLDER)

    def _describe(self, text: str, installed: Path) -> Lock:
        requirements = lock_text.requirements_of(text)
        asked_for = {Requirement(requirement).name for requirement in requirements}
        versions = {}
        modules: set[str] = set()
        offered: set[str] = set()
        for distribution in metadata.distributions(path=[str(installed)]):
            name = canonicalize_name(distribution.name)
            versions[str(name)] = distribution.version
            own_modules = _modules_of(distribution)
            modules |= own_modules
            if name in asked_for:
                offered |= {module for module in own_modules if not module.startswith(("_", "test"))}
        return Lock(
            digest=lock_text.digest_of(text),
            requirements=list(requirements),
            packages=dict(sorted(versions.items())),
            modules=sorted(modules),
            offered_modules=sorted(offered),
            created_by=self._caller.name,
            created_at=now(),
        )


def _modules_of(distribution: metadata.Distribution) -> set[str]:
    """Return the top-level modules among a package's files, as `six` for `six.py` and `yaml` for `yaml/…`."""
    modules = set()
    for file in distribution.files or ():
        name = file.parts[0].partition(".")[0]
        if file.suffix in (".py", ".so", ".pyd") and name.isidentifier() and name not in _NOT_MODULES:
            modules.add(name)
    return modules
