"""Ends an execution: its finish, its children, its files and what it triggers commit together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from functionz import limits
from functionz.definitions.names import Reference
from functionz.engine.trigger_dispatch import Triggers
from functionz.errors import Cancelled, ExecutionError, FunctionzError, Interrupted, TimedOut
from functionz.jobs.queue import Pending, Queue
from functionz.records.executions import Execution, File
from functionz.records.statuses import ExecutionStatus
from functionz.sandbox.pool import Outcome
from functionz.store import executions, unfinished, versions
from functionz.store.database import Connection, Database, patiently
from functionz.values.display import shorten
from functionz.values.ids import new_id, now
from functionz.values.masks import Masker

_STATUSES: dict[type[FunctionzError], ExecutionStatus] = {
    TimedOut: "timed_out",
    Cancelled: "cancelled",
    Interrupted: "interrupted",
}


def close(
    record: Execution, error: FunctionzError | None, otherwise: ExecutionStatus, masker: Masker | None = None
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
                inputs = unfinished.read(connection, "execution", record.id, "inputs") if retry else None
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


# Masks what a run gave back, for its record and for the function that called it.
#
# A run holds the secrets that it was granted, and those of the functions that called it, which may have passed
# them on. These are masked and no others: masking any other would tell a caller when it had guessed that one.


def record_outcome(record: Execution, outcome: Outcome, masker: Masker) -> dict[str, bytes]:
    """Put the masked result, output and file names in the record. Returns the masked files."""
    record.result = masker.value(outcome.result)
    if outcome.output_cut:
        record.output = masker.head(outcome.output)
    else:
        record.output = masker.text(outcome.output)
    files = masked_files(outcome.files, masker)
    record.files = [File(name, len(data)) for name, data in files.items()]
    return files


def masked_files(files: Mapping[str, bytes], masker: Masker) -> dict[str, bytes]:
    return {masker.text(name): masker.data(data) for name, data in files.items()}


def masked_failure(error: ExecutionError, label: str, masker: Masker) -> ExecutionError:
    """The error of the version `label`, with its message and traceback masked and then shortened."""
    message = str(error)
    if len(message) >= limits.REPORTED_FAILURE_CHARS:
        message = masker.head(message)
    else:
        message = masker.text(message)
    error.args = (f"{label} failed: {shorten(message, limits.ERROR_CHARS)}",)

    if error.traceback:
        if len(error.traceback) >= limits.REPORTED_FAILURE_CHARS:
            traceback = masker.tail(error.traceback)
        else:
            traceback = masker.text(error.traceback)
        error.traceback = traceback[-limits.TRACEBACK_CHARS :]
    return error
