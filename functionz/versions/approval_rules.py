"""The rules that stop an approval before any example is run. A review shows them as obstacles."""

from functionz.access.callers import Caller
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, is_pattern
from functionz.errors import Conflict, Forbidden
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion


def check_within_rights(caller: Caller, definition: Definition) -> None:
    """Raise Forbidden unless the approver may itself use all that the version calls, listens to and is granted."""
    for dependency in definition.dependencies:
        caller.require_name(dependency.name)
    for trigger in definition.triggers:
        if trigger.kind.startswith("after"):
            _check_may_listen(caller, trigger.source)
    listens_to_events = any(trigger.kind == "on" for trigger in definition.triggers)
    if caller.allow and (definition.grants or listens_to_events or definition.webhook):
        raise Forbidden(
            f"{caller.name} is limited to some names, and so may not approve grants or event triggers, nor a webhook."
        )


def _check_may_listen(caller: Caller, source: str) -> None:
    if not is_pattern(source):
        caller.require_name(source)
    elif caller.allow and source not in caller.allow:
        raise Forbidden(
            f"{caller.name} may approve only the patterns of its own token, {' or '.join(caller.allow)}, not {source}."
        )


def check_not_own(connection: Connection, caller: Caller, draft: StoredVersion) -> None:
    """Raise Forbidden if the caller wrote or asked for the draft, or any unapproved version that it was made from."""
    version: StoredVersion | None = draft
    while version and version.status != VersionStatus.APPROVED:
        if caller.name == version.created_by or caller.name in requests.requesters(
            connection, version.reference
        ):
            raise Forbidden(
                f"{caller.name} wrote or asked for {draft.reference}, so someone else must approve it "
                "(FUNCTIONZ_SELF_APPROVAL is off)."
            )
        if not version.origin.based_on:
            return
        version = versions.find(connection, Reference(draft.name, version.origin.based_on))


def check_base_is_current(connection: Connection, draft: StoredVersion) -> None:
    """Raise Conflict if the draft was made from a version that has since been replaced, and so would undo that."""
    active = versions.find(connection, Reference(draft.name))
    base = versions.find(connection, Reference(draft.name, draft.origin.based_on))
    # A draft that has been revised was itself made from a version.
    while base and base.status != VersionStatus.APPROVED and base.origin.based_on:
        base = versions.find(connection, Reference(draft.name, base.origin.based_on))
    if active is None or base is None or active.id == base.id:
        return
    if active.number > base.number or base.status == VersionStatus.APPROVED:
        raise Conflict(
            f"{draft.reference} was made from {base.reference}, and would undo {active.reference}, which is now "
            "active. Reject it and ask again, or use force (--force)."
        )
