"""Erases the records that hold a text. The chain takes each one's digests before and after, and so verifies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from functionz.access.callers import Caller
from functionz.audit.chain import Chain, salted
from functionz.audit.sealer import Sealer, terms_of
from functionz.errors import InvalidInput, MissingSecret
from functionz.jobs import execution_states, request_states
from functionz.jobs.queue import Queue
from functionz.records.audit import AuditEvent, Erasure
from functionz.records.executions import Execution
from functionz.records.pages import Batch, Items
from functionz.records.requests import Request
from functionz.search.vector_index import hashes_in_use
from functionz.store import (
    audit_events,
    embeddings,
    executions,
    phrasings,
    requests,
    sealed_records,
    search_terms,
    unfinished,
    versions,
)
from functionz.store.database import Connection, Database
from functionz.store.requests import ERASED
from functionz.values import inputs
from functionz.values.json_form import Json, record_to_json
from functionz.values.text_search import Finder

T = TypeVar("T")
# Anything shorter is in nearly every record.
_SHORTEST = 4
_BATCH = 100
_FREE_TEXT = ("note", "reason")
_REQUEST_TEXT = (
    *("text", "examples", "arguments", "result", "error", "files", "responses", "note", "failed_calls"),
    *("tasks", "checks", "functions", "on_behalf_of", "transcript"),
)


class Eraser:
    """One erasure. It reads everything before it changes anything."""

    def __init__(self, database: Database, chain: Chain, sealer: Sealer, queue: Queue, text: object):
        text = inputs.words(text, "text to erase")
        if len(text) < _SHORTEST:
            raise InvalidInput(f"The text to erase must have at least {_SHORTEST} characters.")
        self._database = database
        self._chain = chain
        self._sealer = sealer
        self._queue = queue
        self._finder = Finder(text)

    def erase(self, caller: Caller, dry_run: bool) -> Erasure:
        report = Erasure(dry_run)
        asked = set(self._holding(self._requests, self._in_request))
        # What a request ran may hold its text in a form that it has varied.
        runs = self._holding(self._executions, lambda run: run.request_id in asked or self._in_execution(run))
        prompts = self._prompts(asked)
        notes = {
            event.id: event.details | dict.fromkeys(found, ERASED)
            for event in self._every(self._events)
            if (found := [name for name in _FREE_TEXT if self._finder.within(event.details.get(name))])
        }
        noted = self._read_versions(report)
        with self._database.connect() as connection:
            learnt = [
                (name, text)
                for name, texts in phrasings.changed_since(connection, -1).items()
                for text in texts
                if self._finder.within(text)
            ]
        report.executions = self._ended(caller, report, "execution", runs)
        prompted = self._ended(caller, report, "request", sorted({*asked, *prompts}), asked)
        report.requests = [key for key in prompted if key in asked]
        report.prompts = sum(len(prompts.get(key, ())) for key in prompted)
        report.phrasings, report.notes = len(learnt), len(notes)
        if dry_run:
            return report
        self._sealer.seal()
        self._rewrite("execution", report.executions, self._erase_execution)

        def erase_request(connection: Connection, key: str) -> None:
            requests.erase_model_calls(connection, key, prompts.get(key, []))
            if key in asked:
                requests.erase(connection, requests.get(connection, key))

        self._rewrite("request", prompted, erase_request)
        self._rewrite(
            "event",
            list(map(str, notes)),
            lambda c, key: audit_events.set_details(c, int(key), notes[int(key)]),
        )
        with self._database.change() as connection:
            for name, text in learnt:
                phrasings.remove(connection, name, text)
            for key in noted:
                versions.clear_note(connection, key)
            # A vector does not say which text it is of, so every one that search does not need now goes.
            embeddings.keep_only(connection, hashes_in_use(connection))
            counts = {name: getattr(report, name) for name in ("prompts", "jobs", "phrasings", "notes")}
            counts |= {"executions": len(report.executions), "requests": len(report.requests)}
            caller.record(connection, "erased", "records", **counts)
        if not self._database.scrub():
            report.warnings.append(
                "Another process is reading, so SQLite's log may still hold the text. Erase again."
            )
        return report

    def _every(self, fetch: Callable[[Connection, str | None, int], list[T] | Batch[T]]) -> Items[T]:
        def page(cursor: str | None, size: int) -> list[T] | Batch[T]:
            with self._database.connect() as connection:
                return fetch(connection, cursor, size)

        return Items(page, _id)

    def _holding(
        self, fetch: Callable[[Connection, str | None, int], list[T] | Batch[T]], holds: Callable[[T], bool]
    ) -> list[str]:
        return [_id(record) for record in self._every(fetch) if holds(record)]

    @staticmethod
    def _executions(connection: Connection, cursor: str | None, size: int) -> Batch[Execution]:
        return executions.page(connection, executions.Filter({}), cursor, size).map(executions.with_payloads)

    @staticmethod
    def _requests(connection: Connection, cursor: str | None, size: int) -> Batch[Request]:
        return requests.page(connection, None, cursor, size)

    @staticmethod
    def _events(connection: Connection, cursor: str | None, size: int) -> list[AuditEvent]:
        return audit_events.page(connection, audit_events.Filter(), int(cursor or 0), size)

    def _in_execution(self, run: Execution) -> bool:
        held: list[Json] = [getattr(run, name) for name in executions.PAYLOADS if name != "files"]
        # A call that was refused is on record under whatever name was asked for.
        held += [
            run.on_behalf_of,
            None if run.content_hash else run.function,
            [file.name for file in run.files],
        ]
        if self._finder.within(held) or (run.finished_at is None and self._in_inputs("execution", run.id)):
            return True
        if not run.files:
            return False
        with self._database.connect() as connection:
            return any(
                self._finder.within_file(executions.file_content(connection, run.id, f.name))
                for f in run.files
            )

    def _in_request(self, request: Request) -> bool:
        held = record_to_json([getattr(request, name) for name in _REQUEST_TEXT])
        return self._finder.within([held, [step.message for step in request.steps]]) or (
            request.finished_at is None and self._in_inputs("request", request.id)
        )

    def _in_inputs(self, kind: unfinished.JobKind, key: str) -> bool:
        with self._database.connect() as connection:
            encrypted = unfinished.read(connection, kind, key, "inputs")
        with suppress(MissingSecret):
            if encrypted:
                call = self._queue.decrypt_inputs(encrypted)
                return self._finder.within([call.arguments, list(call.args)]) or any(
                    self._finder.within_file(data) for _, data in call.files.values()
                )
        return False

    def _prompts(self, asked: set[str]) -> dict[str, list[int]]:
        """All those of a request that holds the text, and any other that holds it."""
        found = {}
        for request in self._every(self._requests):
            with self._database.connect() as connection:
                calls = requests.model_calls_of(connection, request.id) if request.model_calls else []
            if numbers := [
                call.number
                for call in calls
                if call.messages
                and (
                    request.id in asked
                    or self._finder.within([call.reply, [m["content"] for m in call.messages]])
                )
            ]:
                found[request.id] = numbers
        return found

    def _read_versions(self, report: Erasure) -> list[int]:
        """Name what cannot be erased, and give the versions whose notes can."""
        noted = []
        for version in self._every(lambda c, after, size: versions.after(c, int(after or 0), size)):
            definition = version.definition
            places = {
                f"example {n}": [e.args, e.kwargs, e.result] for n, e in enumerate(definition.examples, 1)
            }
            places |= {name: [getattr(definition, name)] for name in ("source", "description", "responses")}
            places["labels"] = list(definition.labels)
            report.kept += [
                f"{version.reference}: {name}" for name, held in places.items() if self._finder.within(held)
            ]
            noted += [version.id] * self._finder.within(version.note)
        return noted

    def _ended(
        self,
        caller: Caller,
        report: Erasure,
        kind: unfinished.JobKind,
        keys: list[str],
        cancel: set[str] | None = None,
    ) -> list[str]:
        """Cancel those that wait, or only those among `cancel`. Gives the ones that have ended."""
        ended: list[str] = []
        end = execution_states.cancel_waiting if kind == "execution" else request_states.cancel_waiting
        for key in keys:
            with self._database.connect() as connection:
                done = unfinished.read(connection, kind, key, "finished_at") is not None
                waits = not done and unfinished.read(connection, kind, key, "status") not in (
                    "started",
                    "running",
                )
            if waits and (cancel is None or key in cancel):
                with self._database.write() as connection:
                    done = report.dry_run or end(connection, key, f"{caller.name} erased it before it ran.")
                report.jobs += done
            (ended if done else report.running).append(key)
        return ended

    def _erase_execution(self, connection: Connection, key: str) -> None:
        before = executions.get(connection, key)
        unknown = before.content_hash is None and self._finder.within(before.function)
        search_terms.remove(connection, terms_of(connection, [before]))
        executions.erase(connection, key, ERASED if unknown else before.function)
        search_terms.add(connection, terms_of(connection, [executions.get(connection, key)]))

    def _rewrite(
        self, kind: sealed_records.Kind, keys: Sequence[str], change: Callable[[Connection, str], None]
    ) -> None:
        for start in range(0, len(keys), _BATCH):
            with self._resealing(kind, keys[start : start + _BATCH]) as (connection, present):
                for key in present:
                    change(connection, key)

    @contextmanager
    def _resealing(
        self, kind: sealed_records.Kind, keys: Sequence[str]
    ) -> Iterator[tuple[Connection, list[str]]]:
        """The old salt goes, so the old digest says nothing of what was erased. Tampering before now still shows."""
        with self._database.write() as connection:
            self._chain.extend(connection)
            before = sealed_records.digests(connection, kind, keys)
            yield connection, list(before)
            if before:
                salts, after = salted(connection, kind, list(before))
                sealed_records.mark(connection, kind, salts)
                changes = {key: [digest, after[key]] for key, (digest, _) in before.items()}
                self._chain.append(connection, "erasure", {kind: changes})


def _id(record: Any) -> str:
    return str(record.id)
