"""Implements the part of BabyAGI's `func` that reads functions and logs, as far as the caller may see them."""

import functools
from collections.abc import Iterable
from itertools import islice

from functionz import limits
from functionz.babyagi import shapes
from functionz.babyagi.backend import Backend
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, is_name
from functionz.errors import NotFound
from functionz.records.executions import Execution
from functionz.records.statuses import ExecutionStatus
from functionz.store import executions, versions
from functionz.store.versions import StoredVersion
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.ids import MICROSECOND, moment_of
from functionz.values.inputs import When
from functionz.values.json_form import Document

# A log's id is the microsecond at which it began. Every real one is an integer that JSON holds exactly.
_LOG_ID_LIMIT = 2**53


class Reader:
    """The methods of `func` that change nothing. They return BabyAGI's shapes."""

    def __init__(self, backend: Backend):
        self._backend = backend
        self._database = backend.database

    # Functions

    def get_function(self, name: str) -> Document | None:
        """Return the active version of a function, or None if it has none."""
        active = self._active_version(name)
        return shapes.function_of(active) if active else None

    def get_all_functions(self) -> list[Document]:
        """Return the active version of every function, in the order in which the functions were first added."""
        caller = self._backend.confirmed_caller()
        with self._database.connect() as connection:
            active = versions.all_active(connection)
            return [shapes.function_of(version) for version in active if caller.sees(version.name)]

    def get_function_versions(self, name: str) -> list[Document]:
        """Return every version of a function."""
        return [shapes.version_of(version) for version in self._all_versions(name)]

    def get_function_imports(self, name: str) -> list[Document]:
        """Return the imports of all of a function's versions."""
        return shapes.imports_of(self._all_versions(name))

    def get_all_imports(self) -> list[Document]:
        """Return the imports of all versions of all functions."""
        all_versions = []
        for function in self._backend.library.functions():
            all_versions.extend(self._all_versions(function.name))
        return shapes.imports_of(all_versions)

    def get_triggers_for_function(self, function_name: str) -> list[str]:
        """Return the names of the functions whose success runs this one."""
        active = self._active_version(function_name)
        if active is None:
            return []
        return shapes.declared_of(active.definition).triggers

    def function_added_or_updated(
        self, action: str | None = None, triggered_function_name: str | None = None
    ) -> str | None:
        """Return the name if such a function is active. The library fires this hook's listeners by itself."""
        if self._active_version(triggered_function_name):
            return triggered_function_name
        return None

    def display(self) -> str:
        """Return a description of every function, as text."""
        return "\n\n".join(shapes.text_of(function) for function in self.get_all_functions())

    def _all_versions(self, name: object) -> list[StoredVersion]:
        if not isinstance(name, str) or not is_name(name):
            return []
        self._backend.confirmed_caller().require_name(name)
        with self._database.connect() as connection:
            return versions.all_of(connection, name)

    def _active_version(self, name: object) -> StoredVersion | None:
        for version in self._all_versions(name):
            if version.active:
                return version
        return None

    # Logs

    def get_logs(
        self,
        function_name: str | None = None,
        start_date: When | None = None,
        end_date: When | None = None,
        triggered_by_log_id: int | None = None,
    ) -> list[Document]:
        """Return the logs that match, oldest first.

        Both dates are inclusive. Past the limit, the oldest logs are left out.
        """
        start = inputs.moment(start_date)
        end = inputs.moment(end_date)
        if triggered_by_log_id is None:
            until = end + MICROSECOND if end else None
            records = self._backend.library.executions(function_name or None, since=start, until=until)
            return self._as_logs(records)

        matching = []
        for record in self._triggered_by(triggered_by_log_id):
            is_too_early = start is not None and record.started_at < start
            is_too_late = end is not None and record.started_at > end
            if function_name in (None, record.function) and not is_too_early and not is_too_late:
                matching.append(record)
        return self._as_logs(matching)

    def get_log_bundle(self, log_id: int) -> list[Document]:
        """Return the whole tree of calls and triggers that a log is a part of."""
        family = self._family_of(log_id)
        if not family:
            raise NotFound(f"There is no log {brief(log_id)} that you may read.")
        return self._as_logs(family)

    def _executions_with_log_id(self, log_id: object) -> list[Execution]:
        """Return the executions that began in that microsecond, of which there may be several."""
        if type(log_id) is not int or not 0 <= log_id < _LOG_ID_LIMIT:
            return []
        return list(self._backend.library.executions(since=moment_of(log_id), until=moment_of(log_id + 1)))

    def _triggered_by(self, log_id: object) -> list[Execution]:
        source_ids = {record.id for record in self._executions_with_log_id(log_id)}
        return [record for record in self._family_of(log_id) if record.triggered_by in source_ids]

    def _family_of(self, log_id: object) -> list[Execution]:
        """Return the executions in the same chain as a log, as far as the caller may see them."""
        root_ids = {record.chain_id or record.id for record in self._executions_with_log_id(log_id)}
        caller = self._backend.confirmed_caller()
        with self._database.snapshot() as connection:
            execution_ids: list[str] = []
            for root_id in root_ids:
                execution_ids.extend(executions.family(connection, root_id, limits.BABYAGI_LOGS))
            family = executions.among(connection, execution_ids)
        return [record for record in family if self._backend.history.shows(caller, record)]

    def _as_logs(self, newest_first: Iterable[Execution]) -> list[Document]:
        """Return the newest calls among the executions as logs, oldest first."""
        # The executions are fetched a page at a time, so this stops reading at the limit.
        calls = list(islice(filter(_counts_as_call, newest_first), limits.BABYAGI_LOGS))
        find_definition = functools.cache(self._find_definition)
        logs = []
        for record in reversed(calls):
            definition = find_definition(record.function, record.version)
            logs.append(shapes.log_of(record, definition))
        return logs

    def _find_definition(self, name: str, number: int | None) -> Definition | None:
        if not number:
            return None
        with self._database.connect() as connection:
            version = versions.find(connection, Reference(name, number))
        return version.definition if version else None


def _counts_as_call(record: Execution) -> bool:
    return record.kind in ("call", "preview") and record.status != ExecutionStatus.SKIPPED
