"""Reports a version after an operation on it, with warnings about what it still lacks."""

from collections.abc import Sequence

from functionz.access.callers import Caller
from functionz.access.tokens import trigger_warning
from functionz.access.visibility import shown_label, shown_message
from functionz.catalog.dependencies import Node, Resolver
from functionz.catalog.lookup import look_up, version_fields
from functionz.definitions.names import Reference
from functionz.engine.runnable import lacking
from functionz.errors import MissingImport
from functionz.records.functions import Change
from functionz.records.statuses import VersionStatus
from functionz.sandbox import environments
from functionz.sandbox.environments import Needs
from functionz.store import automation, locks, secrets, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion


def change_of(
    connection: Connection,
    caller: Caller,
    reference: Reference,
    changed: bool,
    warnings: list[str],
    also_approved: Sequence[str] = (),
) -> Change:
    """Return the report on a version, as far as the caller may see it. `warnings` are those of the operation."""
    version = look_up(connection, caller, reference)
    closure: list[Node] = []
    unresolved = []
    if version.status != VersionStatus.REJECTED:
        root = Resolver(connection).stored(version)
        closure = root.closure()
        for needed in root.all_unresolved():
            # The version's own source names its direct dependencies, so those are no secret.
            is_direct = needed in version.definition.dependencies
            unresolved.append(str(needed) if is_direct else shown_label(caller, str(needed)))
    all_warnings = warnings_for(connection, version, closure, warnings)
    return Change(
        **version_fields(connection, caller, version),
        changed=changed,
        also_approved=list(also_approved),
        unresolved=unresolved,
        warnings=[shown_message(caller, warning) for warning in all_warnings],
    )


def warnings_for(
    connection: Connection, version: StoredVersion, closure: list[Node], more: Sequence[str] = ()
) -> list[str]:
    """Return warnings about missing modules and dependencies, then `more`, then those about the version's use."""
    warnings = []
    try:
        environments.choose(Needs.of(str(version.reference), version.definition), locks.all_locks(connection))
    except MissingImport as error:
        warnings.append(str(error))
    for node in closure:
        warnings += [lacking(node.label, needed) for needed in node.unresolved]
    warnings += more

    is_inactive = version.status == VersionStatus.APPROVED and not version.active
    if is_inactive and versions.find(connection, Reference(version.name)):
        warnings.append(
            f"Another version is active. `functionz activate {version.reference}` makes this one so."
        )
    about_triggers = trigger_warning(connection, version)
    if about_triggers:
        warnings.append(about_triggers)
    if version.definition.triggers and automation.pause_of(connection, version.name):
        warnings.append(f"{version.name} is paused. Its triggers run after: functionz resume {version.name}")
    needed_secrets = set(version.definition.grants.secrets)
    if version.definition.webhook:
        needed_secrets.add(version.definition.webhook.secret)
    unset_secrets = needed_secrets - secrets.ciphertexts(connection).keys()
    for name in sorted(unset_secrets):
        warnings.append(f"The secret {name} is not set. An admin sets it: functionz secret set {name}")
    return warnings
