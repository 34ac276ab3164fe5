"""Reports a version after an operation on it, with warnings about what it still lacks."""

from collections.abc import Sequence

from functionz.access.callers import Caller
from functionz.access.tokens import trigger_warning
from functionz.access.visibility import shown_label, shown_message
from functionz.catalog.dependencies import Node, Resolver
from functionz.catalog.lookup import version_fields
from functionz.definitions.names import Reference
from functionz.engine.runnable import lacking
from functionz.errors import MissingImport
from functionz.records.functions import Change
from functionz.records.statuses import VersionStatus
from functionz.sandbox import environments
from functionz.sandbox.environments import Needs
from functionz.store import locks, secrets
from functionz.store.database import Connection
from functionz.store.version_cache import VersionCache
from functionz.store.versions import StoredVersion


class ChangeReports:
    """Reports versions as far as a caller may see them. What the reports share is read only once."""

    def __init__(self, cache: VersionCache, caller: Caller):
        self._cache = cache
        self._caller = caller
        self._warnings = _Warnings(cache)

    def of(
        self,
        reference: Reference,
        changed: bool,
        warnings: Sequence[str] = (),
        also_approved: Sequence[str] = (),
    ) -> Change:
        """Return the report on a numbered version. `warnings` are those of the operation."""
        version = self._cache.get(reference)
        closure: list[Node] = []
        unresolved = []
        if version.status != VersionStatus.REJECTED:
            root = Resolver(self._cache).stored(version)
            closure = root.closure()
            for needed in root.all_unresolved():
                # The version's own source names its direct dependencies, so those are no secret.
                is_direct = needed in version.definition.dependencies
                unresolved.append(str(needed) if is_direct else shown_label(self._caller, str(needed)))
        all_warnings = self._warnings.about(version, closure, warnings)
        return Change(
            **version_fields(self._cache, self._caller, version),
            changed=changed,
            also_approved=list(also_approved),
            unresolved=unresolved,
            warnings=[shown_message(self._caller, warning) for warning in all_warnings],
        )


def warnings_for(connection: Connection, version: StoredVersion, closure: list[Node]) -> list[str]:
    """Return warnings about a version's missing modules and dependencies, and then those about its use."""
    return _Warnings(VersionCache(connection)).about(version, closure, more=())


class _Warnings:
    """Finds what versions lack."""

    def __init__(self, cache: VersionCache):
        self._cache = cache
        self._locks = locks.all_locks(cache.connection)
        self._secret_names = secrets.ciphertexts(cache.connection).keys()
        self._met_needs: set[tuple[tuple[str, ...], tuple[str, ...]]] = set()
        """The requirements and imports that an environment has been found for."""

    def about(self, version: StoredVersion, closure: list[Node], more: Sequence[str]) -> list[str]:
        """Return warnings about missing modules and dependencies, then `more`, then those about the version's use."""
        warnings = self._about_packages(version)
        for node in closure:
            warnings += [lacking(node.label, needed) for needed in node.unresolved]
        warnings += more
        return warnings + self._about_use(version)

    def _about_packages(self, version: StoredVersion) -> list[str]:
        definition = version.definition
        needs = (definition.requirements, definition.imports)
        if needs not in self._met_needs:
            try:
                environments.choose(Needs.of(str(version.reference), definition), self._locks)
            except MissingImport as error:
                return [str(error)]
            self._met_needs.add(needs)
        return []

    def _about_use(self, version: StoredVersion) -> list[str]:
        warnings = []
        is_inactive = version.status == VersionStatus.APPROVED and not version.active
        if is_inactive and self._cache.find(Reference(version.name)):
            warnings.append(
                f"Another version is active. `functionz activate {version.reference}` makes this one so."
            )
        about_triggers = trigger_warning(self._cache.connection, version)
        if about_triggers:
            warnings.append(about_triggers)
        if version.definition.triggers and self._cache.function(version.name).pause:
            warnings.append(
                f"{version.name} is paused. Its triggers run after: functionz resume {version.name}"
            )
        needed_secrets = set(version.definition.grants.secrets)
        if version.definition.webhook:
            needed_secrets.add(version.definition.webhook.secret)
        for name in sorted(needed_secrets - self._secret_names):
            warnings.append(f"The secret {name} is not set. An admin sets it: functionz secret set {name}")
        return warnings
