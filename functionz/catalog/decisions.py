"""Works out what has become of a draft, and so of the request that it serves.

A draft whose place another has taken is stored as rejected, with a note that names the other. Its requester must not
be told that a reviewer has turned it down.
"""

import re
from dataclasses import replace

from functionz.definitions.names import Reference
from functionz.records.requests import Decision, Request
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion

# The notes that the library writes itself. Each is followed by a version and a full stop. They are stored.
SUPERSEDED_NOTE = "It was superseded by"
EDITED_NOTE = "It was edited into"
REGISTERED_AGAIN_NOTE = "It was registered again, as"

_SUCCESSOR_NOTE = re.compile(
    rf"(?:{SUPERSEDED_NOTE}|{EDITED_NOTE}|{REGISTERED_AGAIN_NOTE}) (?P<name>\S+)@(?P<number>[0-9]{{1,9}})\."
)


def superseded_by(version: StoredVersion) -> int | None:
    """Return the number of the version that has taken a draft's place, if one has."""
    named = _SUCCESSOR_NOTE.fullmatch(version.note or "")
    if version.status != VersionStatus.REJECTED or named is None or named["name"] != version.name:
        return None
    number = int(named["number"])
    return number if number > version.number else None


def base_of(connection: Connection, version: StoredVersion) -> StoredVersion | None:
    """Return the version that this one was made from, if there is one."""
    if version.origin.based_on is None:
        return None
    return versions.find(connection, Reference(version.name, version.origin.based_on))


def is_kept_try(version: StoredVersion, base: StoredVersion) -> bool:
    """Return whether the version is its base over again, with what a reviewer has kept of a try."""
    has_same_origin = version.origin.request_id == base.origin.request_id
    return has_same_origin and base.note == f"{SUPERSEDED_NOTE} {version.reference}."


def decision_on(connection: Connection, request: Request) -> Decision | None:
    """Return what has become of a request's draft. It is None if there was no draft, or while it waits for review."""
    if request.function is None or (request.outcome == "reused" and request.approved):
        return None
    version = versions.find(connection, Reference(request.function, request.version))
    if version is None:
        return None
    first = _first_draft(connection, request, version)

    while version.status == VersionStatus.REJECTED:
        decision = Decision(
            "rejected", version.number, version.decided_by, version.decided_at, version.note, first.number
        )
        successor = _successor(connection, version)
        if successor is None:
            return decision
        if successor.status == VersionStatus.DRAFT or not _comes_of_review(connection, successor, version):
            return replace(decision, verdict="superseded", version=successor.number, note=None)
        version = successor
    if version.status == VersionStatus.DRAFT:
        return None

    decision = Decision(
        "approved", version.number, version.decided_by, version.decided_at, version.note, first.number
    )
    is_edited = version.origin.is_edit and version.id != first.id
    if is_edited or version.definition.source != first.definition.source:
        return replace(decision, verdict="approved_with_changes")
    return decision


def _first_draft(connection: Connection, request: Request, version: StoredVersion) -> StoredVersion:
    """Return the draft that the request was first given. One that awaits approval is passed on to its revisions."""
    while version.created_at > request.created_at:
        base = base_of(connection, version)
        if base is None or not _comes_of_review(connection, version, base):
            break
        if version.origin.request_id == request.id and base.origin.request_id != request.id:
            break
        version = base
    return version


def _successor(connection: Connection, rejected: StoredVersion) -> StoredVersion | None:
    """Return the version that has superseded a draft, or else an edit of it that was approved after its rejection."""
    number = superseded_by(rejected)
    if number:
        return versions.find(connection, Reference(rejected.name, number))
    line_of_edits = {rejected.number}
    for version in versions.all_of(connection, rejected.name):
        if version.origin.is_edit and version.origin.based_on in line_of_edits:
            if version.status == VersionStatus.APPROVED:
                return version
            line_of_edits.add(version.number)
    return None


def _comes_of_review(connection: Connection, version: StoredVersion, base: StoredVersion) -> bool:
    """Return whether an edit or a reviewer's try has led to the version, and not a requester's reply or change."""
    if version.origin.is_edit or is_kept_try(version, base):
        return True
    origin = requests.find(connection, version.origin.request_id) if version.origin.request_id else None
    return origin is not None and origin.failed_try is not None
