"""What lies behind one execution: the code that ran, who approved it, and the request that it came from."""

from contextlib import suppress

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


def hosting(connection: Connection, record: Execution) -> Execution:
    """The execution whose record names the closure: for a linked call, the one in whose process it ran."""
    while record.reported_by_worker and (above := executions.among(connection, [str(record.parent_id)])):
        (record,) = above
    return record


def _closure(connection: Connection, record: Execution, host: Execution) -> list[versions.StoredVersion]:
    ran = [Reference(record.function, record.version)] if record.content_hash else []
    ran += map(Reference.parse, reversed(host.dependencies or ()))
    stored = [
        found for one in dict.fromkeys(ran) if one.version and (found := versions.find(connection, one))
    ]
    if host is record:
        return stored
    needed = {record.function}
    for version in stored:
        needed |= {d.name for d in version.definition.dependencies} if version.name in needed else set()
    return [version for version in stored if version.name in needed]


def provenance(
    database: Database, history: History, caller: Caller, key: str, excerpt: int | None
) -> Provenance:
    record = history.execution(caller, key, excerpt)
    wrote: dict[str, list[str]] = {record.request_id: []} if record.request_id else {}
    with database.snapshot() as connection:
        host = hosting(connection, record)
        stored = [version for version in _closure(connection, record, host) if caller.sees(version.name)]
        shown = [Version(**version_fields(connection, caller, version)) for version in stored]
        for version in stored:
            if request_id := versions.first_draft(connection, version).origin.request_id:
                wrote.setdefault(request_id, []).append(str(version.reference))
        keys = executions.family(connection, record.chain_id or record.id, limits.FAMILY_EXECUTIONS)
        family = executions.outlines(connection, [*keys, record.id])
    behind = []
    for request_id, labels in wrote.items():
        with suppress(NotFound):
            behind.append(
                Behind(history.request(caller, request_id), history.model_calls(caller, request_id), labels)
            )
    sources = {name: source for name, source in (host.sources or {}).items() if caller.sees(name)}
    readable = [shown_execution(caller, run) for run in family[::-1] if history.shows(caller, run)]
    return Provenance(record, shown, sources, behind, readable)
