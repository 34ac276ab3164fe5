"""Erases the records that hold a text. A link gives each one's digests before and after, so the chain verifies."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from functionz.access.callers import Caller
from functionz.audit.chain import Chain, salt_and_digest
from functionz.audit.erasure_search import ErasureSearch, Matches
from functionz.audit.sealer import Sealer, terms_of
from functionz.errors import InvalidInput
from functionz.jobs import execution_states, request_states
from functionz.jobs.queue import Queue
from functionz.records.audit import Erasure
from functionz.records.statuses import ExecutionStatus, RequestStatus
from functionz.search.vector_index import hashes_in_use
from functionz.store import (
    answers,
    audit_events,
    embeddings,
    execution_removal,
    executions,
    phrasings,
    requests,
    sealed_records,
    search_terms,
    states,
    unfinished,
    vacuum,
    versions,
)
from functionz.store.blocks import Block
from functionz.store.database import Connection, Database, lock_function
from functionz.store.requests import ERASED
from functionz.store.sealed_records import RecordKind
from functionz.store.unfinished import JobKind
from functionz.values import inputs
from functionz.values.json_form import Json
from functionz.values.text_search import Finder

# Anything shorter is in nearly every record.
_MIN_TEXT_CHARS = 4
_BATCH_SIZE = 100
_RUNNING = (ExecutionStatus.STARTED, RequestStatus.RUNNING)

_EraseRecord = Callable[[Connection, str], None]
"""Erases the text from the record with an identifier."""


class Eraser:
    """One erasure. It reads everything before it changes anything."""

    def __init__(self, database: Database, chain: Chain, sealer: Sealer, queue: Queue, text: object):
        """Raises InvalidInput unless `text` is a text that is long enough to erase."""
        text = inputs.words(text, "text to erase")
        if len(text) < _MIN_TEXT_CHARS:
            raise InvalidInput(f"The text to erase must have at least {_MIN_TEXT_CHARS} characters.")
        self._database = database
        self._chain = chain
        self._sealer = sealer
        self._queue = queue
        self._finder = Finder(text)

    def erase(self, caller: Caller, dry_run: bool) -> Erasure:
        """Erase the text wherever that can be done, and return a report. A dry run only reports."""
        matches = ErasureSearch(self._database, self._queue, self._finder).find_all()
        report = Erasure(
            dry_run,
            phrasings=len(matches.phrasings),
            answers=len(matches.answers),
            notes=len(matches.event_details),
            states=matches.states,
            kept=matches.immutable_places,
        )
        execution_ids_by_record = self._end_executions(caller, report, matches)
        ended_request_ids = self._end_requests(caller, report, matches)
        if dry_run:
            return report

        self._sealer.seal()
        erase_executions = partial(self._erase_executions, execution_ids_by_record)
        self._rewrite("execution", list(execution_ids_by_record), erase_executions)
        self._rewrite("request", ended_request_ids, partial(_erase_request, matches))
        self._rewrite("event", list(matches.event_details), partial(_erase_event, matches))
        with self._database.change() as connection:
            _erase_from_catalog(connection, matches)
            for function in matches.states:
                self._erase_from_state(connection, function)
            _record_erasure(connection, caller, report)
        if not vacuum.scrub(self._database):
            report.warnings.append(
                "Another process is reading, so SQLite's log may still hold the text. Erase again."
            )
        return report

    def _end_executions(self, caller: Caller, report: Erasure, matches: Matches) -> dict[str, set[str]]:
        """Return the ended executions that hold the text, by their stored records, and name them in the report."""
        ids_by_record: dict[str, set[str]] = {}
        for execution_id in matches.execution_ids:
            with self._database.connect() as connection:
                stored_id = executions.stored_id_of(connection, execution_id)
            if self._end_job(caller, report, "execution", stored_id, may_cancel=True):
                report.executions.append(execution_id)
                ids_by_record.setdefault(stored_id, set()).add(execution_id)
        return ids_by_record

    def _end_requests(self, caller: Caller, report: Erasure, matches: Matches) -> list[str]:
        """Return the ended requests that have something to erase, and count that in the report."""
        ended_ids = []
        for request_id in sorted({*matches.request_ids, *matches.model_calls}):
            # A request that has the text only in its prompts is neither cancelled nor erased. It loses those.
            holds_text = request_id in matches.request_ids
            if not self._end_job(caller, report, "request", request_id, may_cancel=holds_text):
                continue
            ended_ids.append(request_id)
            report.prompts += len(matches.model_calls.get(request_id, ()))
            if holds_text:
                report.requests.append(request_id)
        return ended_ids

    def _end_job(self, caller: Caller, report: Erasure, kind: JobKind, job_id: str, may_cancel: bool) -> bool:
        """Cancel a job if it waits, and return whether it has ended. Only then can it be erased.

        The report counts the jobs that are cancelled, and names those that have not ended.
        """
        with self._database.connect() as connection:
            if unfinished.read(connection, kind, job_id, "finished_at") is not None:
                return True
            is_waiting = unfinished.read(connection, kind, job_id, "status") not in _RUNNING
        if is_waiting and may_cancel and self._cancel(caller, kind, job_id, report.dry_run):
            report.jobs += 1
            return True
        report.running.append(job_id)
        return False

    def _cancel(self, caller: Caller, kind: JobKind, job_id: str, dry_run: bool) -> bool:
        """Cancel a waiting job. Return False if it has started meanwhile."""
        if dry_run:
            return True
        reason = f"{caller.name} erased it before it ran."
        with self._database.write() as connection:
            if kind == "execution":
                return execution_states.cancel_waiting(connection, job_id, reason)
            return request_states.cancel_waiting(connection, job_id, reason)

    def _erase_executions(
        self, ids_by_record: Mapping[str, set[str]], connection: Connection, stored_id: str
    ) -> None:
        original = executions.get_stored(connection, stored_id)
        function = original.function
        if original.content_hash is None and self._finder.within(function):
            # A call that was refused is on record under whatever name was asked for.
            function = ERASED
        search_terms.remove(connection, terms_of(connection, [original]))
        if isinstance(original, Block):
            execution_removal.erase_from_block(connection, original, ids_by_record[stored_id])
        else:
            execution_removal.erase(connection, stored_id, function)
        tombstone = executions.get_stored(connection, stored_id)
        search_terms.add(connection, terms_of(connection, [tombstone]))

    def _erase_from_state(self, connection: Connection, function: str) -> None:
        lock_function(connection, function)
        values = states.get(connection, function).values
        states.put(connection, function, self._entries_without_text(values), execution_id=None)

    def _entries_without_text(self, values: Mapping[str, Json]) -> dict[str, Json]:
        """Drop the smallest entries that hold the text, so that the rest of a state goes on serving its function.

        An item of a list goes whole, because a record that lacks one of its fields would break its reader.
        """
        kept: dict[str, Json] = {}
        for key, value in values.items():
            if self._finder.within(key):
                continue
            if isinstance(value, dict):
                kept[key] = self._entries_without_text(value)
            elif isinstance(value, list):
                kept[key] = [item for item in value if not self._finder.within(item)]
            elif not self._finder.within(value):
                kept[key] = value
        return kept

    def _rewrite(self, kind: RecordKind, record_ids: Sequence[str], erase_record: _EraseRecord) -> None:
        for start in range(0, len(record_ids), _BATCH_SIZE):
            with self._database.write() as connection:
                self._rewrite_batch(connection, kind, record_ids[start : start + _BATCH_SIZE], erase_record)

    def _rewrite_batch(
        self, connection: Connection, kind: RecordKind, record_ids: Sequence[str], erase_record: _EraseRecord
    ) -> None:
        """Erase those of the records that still exist, and add a link with their digests before and after.

        The old salt goes, so the old digest says nothing of what was erased. Earlier tampering still shows.
        """
        self._chain.lock_and_start(connection)
        before = sealed_records.digests(connection, kind, record_ids)
        if not before:
            return
        for record_id in before:
            erase_record(connection, record_id)
        after = salt_and_digest(connection, kind, list(before))
        sealed_records.mark(connection, kind, after.salts)
        changes = {record_id: [old.digest, after.digests[record_id]] for record_id, old in before.items()}
        self._chain.append(connection, "erasure", {kind: changes})


def _erase_request(matches: Matches, connection: Connection, request_id: str) -> None:
    requests.erase_model_calls(connection, request_id, matches.model_calls.get(request_id, []))
    if request_id in matches.request_ids:
        requests.erase(connection, requests.get(connection, request_id))


def _erase_event(matches: Matches, connection: Connection, event_id: str) -> None:
    audit_events.set_details(connection, int(event_id), matches.event_details[event_id])


def _erase_from_catalog(connection: Connection, matches: Matches) -> None:
    for function, text in matches.phrasings:
        phrasings.remove(connection, function, text)
    for version_id, example in matches.answers:
        answers.remove(connection, version_id, example)
    for version_id in matches.noted_version_ids:
        versions.clear_note(connection, version_id)
    # A vector does not say which text it is of, so every one that search does not need goes.
    embeddings.keep_only(connection, hashes_in_use(connection))


def _record_erasure(connection: Connection, caller: Caller, report: Erasure) -> None:
    caller.record(
        connection,
        "erased",
        "records",
        prompts=report.prompts,
        jobs=report.jobs,
        phrasings=report.phrasings,
        answers=report.answers,
        notes=report.notes,
        states=len(report.states),
        executions=len(report.executions),
        requests=len(report.requests),
    )
