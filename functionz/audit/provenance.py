"""Finds what lies behind one execution: the code that ran, who approved it, and the requests that it came from."""

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.visibility import shown_execution
from functionz.catalog.history import History
from functionz.catalog.lookup import version_fields
from functionz.definitions.names import Reference
from functionz.errors import NotFound
from functionz.records.audit import Behind, Provenance
from functionz.records.executions import Execution
from functionz.records.functions import Version
from functionz.store import executions, versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion


def provenance(
    database: Database, history: History, caller: Caller, execution_id: str, excerpt: int | None
) -> Provenance:
    """Return what lies behind an execution, leaving out whatever the caller may not see."""
    record = history.execution(caller, execution_id, excerpt)
    with database.snapshot() as connection:
        host = host_execution(connection, record)
        stored_versions = _versions_that_ran(connection, record, host)
        visible_versions = [version for version in stored_versions if caller.sees(version.name)]
        version_records = [
            Version(**version_fields(connection, caller, version)) for version in visible_versions
        ]
        labels_by_request = _labels_by_request(connection, record, visible_versions)
        family_ids = executions.family(connection, record.chain_id or record.id, limits.FAMILY_EXECUTIONS)
        family = executions.without_payloads(connection, [*family_ids, record.id])

    requests = _visible_requests(history, caller, labels_by_request)
    sources = host.sources or {}
    visible_sources = {name: source for name, source in sources.items() if caller.sees(name)}
    visible_family = [
        shown_execution(caller, relative) for relative in reversed(family) if history.shows(caller, relative)
    ]
    return Provenance(
        execution=record,
        versions=version_records,
        sources=visible_sources,
        requests=requests,
        family=visible_family,
    )


def host_execution(connection: Connection, record: Execution) -> Execution:
    """Return the execution whose record names the closure: for a linked call, the one in whose process it ran."""
    while record.reported_by_worker:
        parents = executions.among(connection, [str(record.parent_id)])
        if not parents:
            break
        record = parents[0]
    return record


def _versions_that_ran(connection: Connection, record: Execution, host: Execution) -> list[StoredVersion]:
    """Return the execution's own version and then its dependencies, as far as they are stored."""
    references = []
    if record.content_hash:
        references.append(Reference(record.function, record.version))
    references += [Reference.parse(label) for label in reversed(host.dependencies or ())]

    closure = []
    for reference in dict.fromkeys(references):
        if not reference.version:
            continue
        version = versions.find(connection, reference)
        if version:
            closure.append(version)
    if host is record:
        return closure
    return _needed_by(record.function, closure)


def _needed_by(function: str, closure: list[StoredVersion]) -> list[StoredVersion]:
    """Return the part of a host's closure that one function needs. Each version comes before its dependencies."""
    needed = {function}
    for version in closure:
        if version.name in needed:
            needed.update(dependency.name for dependency in version.definition.dependencies)
    return [version for version in closure if version.name in needed]


def _labels_by_request(
    connection: Connection, record: Execution, stored_versions: list[StoredVersion]
) -> dict[str, list[str]]:
    """Return the request that made the call and those that wrote the versions, each with the versions it wrote."""
    labels_by_request: dict[str, list[str]] = {}
    if record.request_id:
        labels_by_request[record.request_id] = []
    for version in stored_versions:
        request_id = versions.original_of_edits(connection, version).origin.request_id
        if request_id:
            labels_by_request.setdefault(request_id, []).append(str(version.reference))
    return labels_by_request


def _visible_requests(
    history: History, caller: Caller, labels_by_request: dict[str, list[str]]
) -> list[Behind]:
    requests = []
    for request_id, labels in labels_by_request.items():
        try:
            request = history.request(caller, request_id)
            prompts = history.model_calls(caller, request_id)
        except NotFound:
            continue
        requests.append(Behind(request=request, prompts=prompts, wrote=labels))
    return requests
