"""Gathers everything that bears on one draft's approval, without running it."""

from functionz.access.callers import Caller
from functionz.access.secret_limits import SecretLimits
from functionz.access.visibility import shown_by_label, shown_label
from functionz.catalog.dependencies import Node, Resolver, transitive_dependents
from functionz.catalog.history import History
from functionz.catalog.lookup import look_up, look_up_draft, version_view
from functionz.definitions.advice import Advice, advise, calls_by_name
from functionz.definitions.names import Reference
from functionz.errors import Conflict, Forbidden, GrantRefused, NotFound
from functionz.records.requests import Request
from functionz.records.reviews import Member, Review
from functionz.records.statuses import VersionStatus
from functionz.store import versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion
from functionz.versions import approval_rules, diffs, draft_tests, regressions
from functionz.versions.change_reports import warnings_for


def review(
    database: Database, history: History, caller: Caller, reference: Reference, self_approval: bool
) -> Review:
    """Return the review of a version. A bare name means the function's pending draft."""
    with database.connect() as connection:
        version = look_up_draft(connection, caller, reference)
        request_id = versions.original_of_edits(connection, version).origin.request_id
    request = _readable_request(history, caller, request_id)

    with database.snapshot() as connection:
        closure = _closure_from_the_top(connection, version)
        drafts = [node for node in closure[1:] if not node.approved and caller.sees(node.definition.name)]
        nodes = [closure[0], *drafts]
        group = [look_up(connection, caller, node.reference) for node in nodes]
        members = [
            _member(connection, caller, stored, node) for stored, node in zip(group, nodes, strict=True)
        ]
        obstacles = []
        if version.status == VersionStatus.DRAFT:
            obstacles = _obstacles(connection, caller, group, self_approval)

    grants = {node.label: node.definition.grants for node in closure if node.definition.grants}
    return Review(
        members=members,
        request=request,
        grants=shown_by_label(caller, grants),
        high_risk=[shown_label(caller, node.label) for node in closure if node.definition.risk == "high"],
        dynamic=[
            shown_label(caller, node.label) for node in closure if calls_by_name(node.definition.source)
        ],
        obstacles=obstacles,
    )


def _readable_request(history: History, caller: Caller, request_id: str | None) -> Request | None:
    if not request_id:
        return None
    try:
        return history.request(caller, request_id)
    except NotFound:
        return None


def _closure_from_the_top(connection: Connection, version: StoredVersion) -> list[Node]:
    """Return the version and then what it depends on. One that would close a cycle is shown alone."""
    try:
        return Resolver(connection).stored(version).closure()[::-1]
    except Conflict:
        return [Node(version.definition, version.number, approved=False)]


def _member(connection: Connection, caller: Caller, stored: StoredVersion, node: Node) -> Member:
    # Its tests are shown even to a reviewer who may not read the rest of its request.
    request = draft_tests.request_that_checked(connection, stored)
    version = version_view(connection, caller, stored)
    base = _version_to_compare_with(connection, stored)
    diff = diffs.between(version_view(connection, caller, base), version) if base else ""
    warnings = list(advise(stored.definition))
    warnings += [Advice(None, text) for text in warnings_for(connection, stored, [node])]
    users = [
        user.name if caller.sees(user.name) else "another"
        for user in transitive_dependents(connection, stored.name)
    ]
    return Member(
        version=version,
        compared_with=base.number if base else None,
        diff=diff,
        tests=draft_tests.tests_of(connection, stored, request),
        doubtful=request is not None and not request.verified,
        warnings=warnings,
        dependents=sorted(users),
        newer_drafts=_newer_drafts(connection, stored),
    )


def _version_to_compare_with(connection: Connection, stored: StoredVersion) -> StoredVersion | None:
    base = versions.find(connection, Reference(stored.name))
    if base is None:
        base = versions.find(connection, Reference(stored.name, stored.origin.based_on))
    if base is None or base.id == stored.id:
        return None
    return base


def _newer_drafts(connection: Connection, stored: StoredVersion) -> list[int]:
    numbers = versions.draft_numbers(connection, stored.name)
    drafts = [versions.find(connection, Reference(stored.name, number)) for number in numbers]
    return [draft.number for draft in drafts if draft and draft.origin.based_on == stored.number]


def _obstacles(
    connection: Connection, caller: Caller, group: list[StoredVersion], self_approval: bool
) -> list[str]:
    """Return what would stop this caller's approval of the drafts, of which the first is the one under review."""
    try:
        caller.require("review")
        for draft in group:
            approval_rules.check_within_rights(caller, draft.definition)
            SecretLimits(connection).check_definition(draft.definition)
            if not self_approval:
                approval_rules.check_not_own(connection, caller, draft)
        approval_rules.check_base_is_current(connection, group[0])
        incoming = {draft.name: draft.definition for draft in group}
        impact = regressions.assess(connection, incoming, just_tested=False)
    except (Forbidden, Conflict, GrantRefused) as error:
        return [str(error)]
    return [f"It would break what works now: {how}." for how in impact.incompatible]
