"""Everything that bears on one draft's approval, gathered without running it."""

from contextlib import suppress

from functionz.access.callers import Caller
from functionz.access.visibility import shown_by_label, shown_label
from functionz.catalog.dependencies import Node, Resolver, dependents
from functionz.catalog.history import History
from functionz.catalog.lookup import look_up, look_up_draft, version_fields
from functionz.definitions.advice import Advice, advise, calls_by_name
from functionz.definitions.names import Reference
from functionz.errors import Conflict, Forbidden, NotFound
from functionz.records.functions import Version
from functionz.records.requests import Request
from functionz.records.reviews import Member, Review, Test
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion
from functionz.versions import diffs, lifecycle, regressions
from functionz.versions.release import check_current, warnings_for


def _tests(stored: StoredVersion, request: Request | None) -> list[Test]:
    if request and request.checks:
        return [Test(c.call, c.expected, c.passed, c.actual, c.error, c.written_by) for c in request.checks]
    origin, passed = stored.origin, None if stored.origin.evidence == "none" else True
    author = "author" if not origin.request_id else "requester" if origin.evidence == "examples" else "model"
    return [
        Test(example.call_text(stored.name), example.result, passed, passed and example.result, None, author)
        for example in stored.definition.examples
    ]


def _member(connection: Connection, caller: Caller, stored: StoredVersion, node: Node) -> Member:
    # Its tests are shown even to a reviewer who may not read the rest of its request.
    request = requests.find(connection, key) if (key := stored.origin.request_id) else None
    request = (
        request if request and (request.function, request.version) == (stored.name, stored.number) else None
    )
    version = Version(**version_fields(connection, caller, stored))
    base = versions.find(connection, Reference(stored.name)) or versions.find(
        connection, Reference(stored.name, stored.origin.based_on)
    )
    base = None if base is None or base.id == stored.id else base
    users = [
        user.name if caller.sees(user.name) else "another" for user in dependents(connection, stored.name)
    ]
    return Member(
        version,
        base.number if base else None,
        diffs.between(Version(**version_fields(connection, caller, base)), version) if base else "",
        _tests(stored, request),
        bool(request and not request.verified),
        [
            *advise(stored.definition),
            *(Advice(None, text) for text in warnings_for(connection, stored, [node])),
        ],
        sorted(users),
    )


def _obstacles(
    connection: Connection, caller: Caller, group: list[StoredVersion], self_approval: bool
) -> list[str]:
    try:
        caller.require("review")
        for member in group:
            lifecycle.check_may_vouch(caller, member.definition)
            if not self_approval:
                lifecycle.check_not_own(connection, caller, member)
        check_current(connection, group[0])
        broken = regressions.assess(
            connection, {member.name: member.definition for member in group}, False
        ).incompatible
    except (Forbidden, Conflict) as error:
        return [str(error)]
    return [f"It would break what works now: {how}." for how in broken]


def review(
    database: Database, history: History, caller: Caller, reference: Reference, self_approval: bool
) -> Review:
    with database.connect() as connection:
        root = look_up_draft(connection, caller, reference)
        request_id, request = versions.first_draft(connection, root).origin.request_id, None
    with suppress(NotFound):
        request = history.request(caller, request_id) if request_id else None
    with database.snapshot() as connection:
        try:
            closure = Resolver(connection).stored(root).closure()[::-1]
        except Conflict:
            closure = [Node(root.definition, root.number, False)]
        nodes = [closure[0], *(n for n in closure[1:] if not n.approved and caller.sees(n.definition.name))]
        group = [look_up(connection, caller, Reference(node.definition.name, node.number)) for node in nodes]
        return Review(
            [_member(connection, caller, *pair) for pair in zip(group, nodes, strict=True)],
            request,
            shown_by_label(
                caller, {node.label: node.definition.grants for node in closure if node.definition.grants}
            ),
            [shown_label(caller, node.label) for node in closure if node.definition.risk == "high"],
            [shown_label(caller, node.label) for node in closure if calls_by_name(node.definition.source)],
            _obstacles(connection, caller, group, self_approval)
            if root.status == VersionStatus.DRAFT
            else [],
        )
