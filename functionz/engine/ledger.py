"""Ends an execution: its finish, its children, its files and what it triggers commit together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from functionz import limits
from functionz.engine.queue import Pending, Queue
from functionz.engine.triggers import Triggers
from functionz.errors import Cancelled, FunctionzError, Interrupted, TimedOut
from functionz.spec.masking import Masker
from functionz.spec.names import Reference
from functionz.store import executions, versions, work
from functionz.store.database import Connection, Database, patiently
from functionz.store.executions import Execution, Status
from functionz.store.ids import new_id, now

_STATUSES: dict[type[FunctionzError], Status] = {
    TimedOut: "timed_out",
    Cancelled: "cancelled",
    Interrupted: "interrupted",
}


def close(
    record: Execution, error: FunctionzError | None, otherwise: Status, masker: Masker | None = None
) -> None:
    """Fill in the end of a record. The error is masked in place, because it is about to be raised."""
    record.finished_at, record.expires_at = now(), None
    record.duration_ms = (record.finished_at - record.started_at).total_seconds() * 1000
    record.status = _STATUSES.get(type(error), otherwise) if error else "succeeded"
    if error:
        if masker:
            error.args = (masker.text(str(error)),)
            error.traceback = error.traceback and masker.text(error.traceback)
        error.execution_id = record.id
        record.error, record.error_code, record.traceback = str(error), error.code, error.traceback


class Ledger:
    def __init__(self, database: Database, queue: Queue):
        self._database = database
        self._queue = queue
        self.triggers = Triggers(queue)

    def finish_alone(self, record: Execution, children: Sequence[Execution]) -> None:
        """For the common case, in which nothing follows from it."""
        patiently(lambda: executions.finish_alone(self._database, record, children))

    def finish(
        self,
        record: Execution,
        pending: Pending | None,
        children: Sequence[Execution] = (),
        files: Mapping[str, bytes] | None = None,
        retry: bool = False,
    ) -> None:
        """Nothing is written if the record has been ended already, so every start has exactly one end."""

        def write() -> None:
            with self._database.write() as connection:
                inputs = work.read(connection, "execution", record.id, "inputs") if retry else None
                if executions.finish(connection, record, children, files or {}) and not (
                    inputs and self._retry(connection, record, inputs)
                ):
                    self.triggers.after(connection, record, pending)

        patiently(write)

    def _retry(self, connection: Connection, record: Execution, inputs: str) -> bool:
        version = versions.find(connection, Reference(record.function, record.version))
        if not version or not version.definition.idempotent or record.attempt > limits.RETRIES:
            return False
        kept = ("version", "content_hash", "token_id", "arguments", "request_id", "on_behalf_of", "payloads")
        lineage = ("trigger", "triggered_by", "chain_id", "ancestry")
        moment = now()
        again = Execution(new_id(moment), record.function, "call", "queued", record.caller, moment)
        again = replace(again, **{name: getattr(record, name) for name in (*kept, *lineage)})
        again.retry_of, again.attempt = record.id, record.attempt + 1
        self._queue.add(connection, again, inputs, version.definition.risk == "high", None)
        return True


def fields_of(record: Execution) -> dict[str, object]:
    """What logs, metrics and spans say of it."""
    names = ("id", "function", "version", "kind", "status", "caller", "parent_id", "request_id", "error_code")
    return {name: getattr(record, name) for name in names}
