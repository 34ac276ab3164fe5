"""The part of BabyAGI's `func` that reads functions and logs, as far as the caller may see them."""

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
from functionz.values.json_form import Json


class Reader:
    def __init__(self, backend: Backend):
        self._backend = backend
        self._database = backend.database

    def _versions(self, name: object) -> list[StoredVersion]:
        if not isinstance(name, str) or not is_name(name):
            return []
        self._backend.confirmed_caller().require_name(name)
        with self._database.connect() as connection:
            return versions.all_of(connection, name)

    def _active(self, name: object) -> StoredVersion | None:
        return next((version for version in self._versions(name) if version.active), None)

    def get_function(self, name: str) -> Json:
        return (active := self._active(name)) and shapes.function_of(active)

    def get_all_functions(self) -> list[Json]:
        """In the order in which they were first added."""
        caller = self._backend.confirmed_caller()
        with self._database.connect() as connection:
            return [shapes.function_of(v) for v in versions.all_active(connection) if caller.sees(v.name)]

    def get_function_versions(self, name: str) -> list[Json]:
        return list(map(shapes.version_of, self._versions(name)))

    def get_function_imports(self, name: str) -> list[Json]:
        """Those of all its versions."""
        return _imports(self._versions(name))

    def get_all_imports(self) -> list[Json]:
        return _imports(
            version for one in self._backend.library.functions() for version in self._versions(one.name)
        )

    def get_triggers_for_function(self, function_name: str) -> list[str]:
        active = self._active(function_name)
        return shapes.declared_of(active.definition).triggers if active else []

    def function_added_or_updated(
        self, action: str | None = None, triggered_function_name: str | None = None
    ) -> str | None:
        """The library fires its listeners itself, so a call of it does nothing more."""
        return triggered_function_name if self._active(triggered_function_name) else None

    def display(self) -> str:
        return "\n\n".join(map(shapes.text_of, self.get_all_functions()))

    def get_logs(
        self,
        function_name: str | None = None,
        start_date: When | None = None,
        end_date: When | None = None,
        triggered_by_log_id: int | None = None,
    ) -> list[Json]:
        """Oldest first. Past the limit, the oldest are left out."""
        since, end = inputs.moment(start_date), inputs.moment(end_date)
        if triggered_by_log_id is not None:
            sources = {run.id for run in self._with_id(triggered_by_log_id)}
            runs: Iterable[Execution] = [
                run
                for run in self._family(triggered_by_log_id)
                if run.triggered_by in sources and function_name in (None, run.function)
                if (since or run.started_at) <= run.started_at <= (end or run.started_at)
            ]
        else:
            runs = self._backend.library.executions(
                function_name or None, since=since, until=end and end + MICROSECOND
            )
        return self._logs(runs)

    def get_log_bundle(self, log_id: int) -> list[Json]:
        """The whole tree of calls and triggers that the log is a part of."""
        if not (family := self._family(log_id)):
            raise NotFound(f"There is no log {brief(log_id)} that you may read.")
        return self._logs(family)

    def _with_id(self, log_id: object) -> list[Execution]:
        if type(log_id) is not int or not 0 <= log_id < 2**53:
            return []
        return list(self._backend.library.executions(since=moment_of(log_id), until=moment_of(log_id + 1)))

    def _family(self, log_id: object) -> list[Execution]:
        roots, caller = (
            {run.chain_id or run.id for run in self._with_id(log_id)},
            self._backend.confirmed_caller(),
        )
        with self._database.snapshot() as connection:
            keys = [key for root in roots for key in executions.family(connection, root, limits.BABYAGI_LOGS)]
            found = executions.among(connection, keys)
        return [run for run in found if self._backend.history.shows(caller, run)]

    def _logs(self, newest_first: Iterable[Execution]) -> list[Json]:
        @functools.cache
        def definition(name: str, number: int | None) -> Definition | None:
            with self._database.connect() as connection:
                found = versions.find(connection, Reference(name, number)) if number else None
            return found.definition if found else None

        calls = (
            run
            for run in newest_first
            if run.kind in ("call", "preview") and run.status != ExecutionStatus.SKIPPED
        )
        kept = list(islice(calls, limits.BABYAGI_LOGS))[::-1]
        return [shapes.log_of(run, definition(run.function, run.version)) for run in kept]


def _imports(some: Iterable[StoredVersion]) -> list[Json]:
    declared = (item for version in some for item in shapes.declared_of(version.definition).imports)
    return list({item["name"]: {**item, "source": "external"} for item in declared}.values())
