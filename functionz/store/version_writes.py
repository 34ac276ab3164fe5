"""Writes functions and versions, any number with a few statements. It belongs inside `Database.change`."""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from functionz.records.statuses import VersionStatus
from functionz.store.compiled_statements import CompiledStatement
from functionz.store.database import Connection, next_revision, run_compiled, seal_at_commit, upsert
from functionz.store.tables import dependencies, functions, triggers, versions
from functionz.store.versions import FunctionState, StoredVersion
from functionz.values.json_form import dumps, record_to_json

_IS_THE_VERSION = (versions.c.name == sa.bindparam("function")) & (
    versions.c.number == sa.bindparam("version")
)
_UPDATE_VERSION = CompiledStatement(versions.update().where(_IS_THE_VERSION))
# These columns are given as JSON text, which is made before the transaction.
_JSON_COLUMNS = {name: sa.bindparam(name, type_=sa.Text) for name in ("definition", "summary", "origin")}
_INSERT_VERSION = CompiledStatement(versions.insert().values(_JSON_COLUMNS).inline())
_INSERT_DEPENDENCY = CompiledStatement(dependencies.insert())
_INSERT_TRIGGER = CompiledStatement(triggers.insert())


class VersionWrites:
    """The rows that a change writes. They are made here, so that the transaction has only to store them."""

    def __init__(
        self,
        states: Iterable[FunctionState],
        new: Collection[StoredVersion],
        changed: Collection[tuple[StoredVersion, StoredVersion]],
    ):
        """`changed` holds each version that is stored already, as it is and as it will be."""
        self._function_rows = [_function_row(state) for state in states]
        self._new_rows = [_version_row(version) for version in new]
        self._new = new
        self._decision_rows = []
        self._activity_rows = []
        for before, after in changed:
            key = {"function": after.name, "version": after.number}
            if before.status == VersionStatus.DRAFT and after.status != VersionStatus.DRAFT:
                self._decision_rows.append(key | _decision_columns(after))
            if before.active != after.active:
                self._activity_rows.append(key | {"active": after.active})
        # A function may never have two active versions, not even between two statements.
        self._activity_rows.sort(key=lambda row: bool(row["active"]))

    def store(self, connection: Connection) -> None:
        """Write the rows. Each function gets a new revision, so that caches see the change."""
        if not self._function_rows:
            return
        self._store_functions(connection)
        run_compiled(connection, _UPDATE_VERSION, self._decision_rows)
        run_compiled(connection, _UPDATE_VERSION, self._activity_rows)
        if self._new_rows:
            self._insert_versions(connection)

    def _store_functions(self, connection: Connection) -> None:
        insert = upsert(connection, functions).values(revision=next_revision(connection))
        new_values = {name: insert.excluded[name] for name in ("retired", "withdrawn", "shown", "revision")}
        statement = insert.on_conflict_do_update(index_elements=["name"], set_=new_values)
        connection.execute(statement, self._function_rows)

    def _insert_versions(self, connection: Connection) -> None:
        last_id = connection.scalar(sa.select(sa.func.max(versions.c.id))) or 0
        run_compiled(connection, _INSERT_VERSION, self._new_rows)
        inserted = sa.select(versions.c.id, versions.c.name, versions.c.number).where(versions.c.id > last_id)
        ids = {(name, number): version_id for version_id, name, number in connection.execute(inserted).all()}

        dependency_rows = []
        trigger_rows = []
        for version in self._new:
            version_id = ids[version.name, version.number]
            seal_at_commit(connection, "version", version_id)
            definition = version.definition
            for needed in definition.dependencies:
                dependency_rows.append({"version_id": version_id, "name": needed.name, "pin": needed.version})
            for trigger in definition.triggers:
                trigger_rows.append(
                    {"version_id": version_id, "kind": trigger.kind, "source": trigger.source}
                )
        run_compiled(connection, _INSERT_DEPENDENCY, dependency_rows)
        run_compiled(connection, _INSERT_TRIGGER, trigger_rows)


def _function_row(state: FunctionState) -> dict[str, Any]:
    return {"name": state.name, "retired": state.retired, "withdrawn": state.withdrawn, "shown": state.shown}


def _version_row(version: StoredVersion) -> dict[str, Any]:
    definition = version.definition
    return {
        "name": version.name,
        "number": version.number,
        "content_hash": definition.content_hash,
        "definition": dumps(record_to_json(definition)),
        "summary": dumps(definition.summary),
        "origin": dumps(record_to_json(version.origin)),
        "created_by": version.created_by,
        "created_at": version.created_at,
        "active": version.active,
        **_decision_columns(version),
    }


def _decision_columns(version: StoredVersion) -> dict[str, Any]:
    return {
        "status": version.status.value,
        "decided_by": version.decided_by,
        "decided_token_id": version.decided_token_id,
        "decided_at": version.decided_at,
        "note": version.note,
    }
