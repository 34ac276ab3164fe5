"""Finds everything in a library that holds a text, for an erasure. It changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from functionz.errors import MissingSecret
from functionz.jobs.queue import Queue
from functionz.records.audit import AuditEvent
from functionz.records.executions import Execution
from functionz.records.pages import Batch, Items
from functionz.records.requests import ModelCall, Request
from functionz.store import (
    answers,
    audit_events,
    execution_rows,
    executions,
    phrasings,
    requests,
    states,
    unfinished,
    versions,
)
from functionz.store.database import Connection, Database
from functionz.store.requests import ERASED
from functionz.store.unfinished import JobKind
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example
from functionz.values.json_form import Json, record_to_json
from functionz.values.text_search import Finder

T = TypeVar("T")

# The details of an event that a person wrote.
_FREE_TEXT_DETAILS = ("note", "reason")
_REQUEST_TEXT_FIELDS = (
    "question",
    "overruled",
    "corrections",
    "reason",
    "text",
    "examples",
    "arguments",
    "result",
    "error",
    "files",
    "responses",
    "note",
    "failed_calls",
    "tasks",
    "checks",
    "functions",
    "on_behalf_of",
    "transcript",
)
_BEFORE_ANY_REVISION = -1


@dataclass(frozen=True, slots=True)
class Matches:
    """Everything that holds the text."""

    request_ids: set[str]
    execution_ids: list[str]
    model_calls: dict[str, list[int]]
    """The numbers of the calls to the model, by request."""
    event_details: dict[str, dict[str, Json]]
    """The details that each event is to have once the text is erased, by its identifier."""
    noted_version_ids: list[int]
    """The versions whose reviewer's note holds the text."""
    immutable_places: list[str]
    """Where definitions hold the text. These cannot be erased."""
    phrasings: list[tuple[str, str]]
    """Each as (function, text)."""
    answers: list[tuple[int, Example]]
    """Each after the identifier of its version."""
    states: list[str]
    """The functions whose state holds the text."""


class ErasureSearch:
    """One search through all of a library's records, a batch at a time."""

    def __init__(self, database: Database, queue: Queue, finder: Finder):
        self._database = database
        self._queue = queue
        self._finder = finder

    def find_all(self) -> Matches:
        """Read every record, and return those that hold the text."""
        request_ids = {request.id for request in self._all(_page_of_requests) if self._is_in_request(request)}
        execution_ids = self._find_executions(request_ids)
        model_calls = self._find_model_calls(request_ids)
        event_details = self._find_events()

        noted_version_ids = []
        immutable_places = []
        for version in self._all(_page_of_versions):
            immutable_places += self._places_in_definition(version)
            if self._finder.within(version.note):
                noted_version_ids.append(version.id)

        return Matches(
            request_ids=request_ids,
            execution_ids=execution_ids,
            model_calls=model_calls,
            event_details=event_details,
            noted_version_ids=noted_version_ids,
            immutable_places=immutable_places,
            phrasings=self._find_phrasings(),
            answers=self._find_answers(),
            states=self._find_states(),
        )

    def _all(self, read_page: Callable[[Connection, str | None, int], list[T] | Batch[T]]) -> Items[T]:
        """Return all the records that `read_page` gives. No connection is held between pages."""

        def fetch(cursor: str | None, size: int) -> list[T] | Batch[T]:
            with self._database.connect() as connection:
                return read_page(connection, cursor, size)

        return Items(fetch, _cursor_of)

    def _is_in_request(self, request: Request) -> bool:
        fields = record_to_json([getattr(request, name) for name in _REQUEST_TEXT_FIELDS])
        step_messages = [step.message for step in request.steps]
        if self._finder.within([fields, step_messages]):
            return True
        return request.finished_at is None and self._is_in_inputs("request", request.id)

    def _find_executions(self, request_ids: set[str]) -> list[str]:
        execution_ids = []
        for execution in self._all(_page_of_executions):
            # What a request ran may hold its text in a form that it has varied.
            if execution.request_id in request_ids or self._is_in_execution(execution):
                execution_ids.append(execution.id)
        return execution_ids

    def _is_in_execution(self, execution: Execution) -> bool:
        values: list[Json] = [getattr(execution, name) for name in execution_rows.PAYLOADS if name != "files"]
        values.append(execution.on_behalf_of)
        if not execution.content_hash:
            # A call that was refused is on record under whatever name was asked for.
            values.append(execution.function)
        values.append([file.name for file in execution.files])
        if self._finder.within(values):
            return True
        if execution.finished_at is None and self._is_in_inputs("execution", execution.id):
            return True
        return self._is_in_files(execution)

    def _is_in_files(self, execution: Execution) -> bool:
        if not execution.files:
            return False
        with self._database.connect() as connection:
            for file in execution.files:
                content = executions.file_content(connection, execution.id, file.name)
                if self._finder.within_file(content):
                    return True
        return False

    def _is_in_inputs(self, kind: JobKind, job_id: str) -> bool:
        """Search the encrypted inputs of an unfinished job. Those that cannot be decrypted do not match."""
        with self._database.connect() as connection:
            encrypted = unfinished.read(connection, kind, job_id, "inputs")
        if not encrypted:
            return False
        try:
            call = self._queue.decrypt_inputs(encrypted)
        except MissingSecret:
            return False
        if self._finder.within([call.arguments, list(call.args), dict(call.headers)]):
            return True
        return any(self._finder.within_file(content) for _, content in call.files.values())

    def _find_model_calls(self, request_ids: set[str]) -> dict[str, list[int]]:
        """Return all the model calls of the requests that hold the text, and any other call that holds it."""
        numbers_by_request: dict[str, list[int]] = {}
        for request in self._all(_page_of_requests):
            if not request.model_calls:
                continue
            with self._database.connect() as connection:
                calls = requests.model_calls_of(connection, request.id)
            for call in calls:
                is_erased = not call.messages
                if not is_erased and (request.id in request_ids or self._is_in_model_call(call)):
                    numbers_by_request.setdefault(request.id, []).append(call.number)
        return numbers_by_request

    def _is_in_model_call(self, call: ModelCall) -> bool:
        prompts = [message["content"] for message in call.messages]
        return self._finder.within([call.reply, prompts])

    def _find_events(self) -> dict[str, dict[str, Json]]:
        details_by_event = {}
        for event in self._all(_page_of_events):
            erased: dict[str, Json] = {
                name: ERASED for name in _FREE_TEXT_DETAILS if self._finder.within(event.details.get(name))
            }
            if erased:
                details_by_event[str(event.id)] = event.details | erased
        return details_by_event

    def _places_in_definition(self, version: StoredVersion) -> list[str]:
        definition = version.definition
        places: dict[str, Json] = {}
        for number, example in enumerate(definition.examples, 1):
            places[f"example {number}"] = [example.args, example.kwargs, example.result]
        places["source"] = definition.source
        places["description"] = definition.description
        places["responses"] = definition.responses
        places["labels"] = list(definition.labels)
        return [
            f"{version.reference}: {place}" for place, value in places.items() if self._finder.within(value)
        ]

    def _find_phrasings(self) -> list[tuple[str, str]]:
        with self._database.connect() as connection:
            texts_by_function = phrasings.changed_since(connection, _BEFORE_ANY_REVISION)
        matching = []
        for function, texts in texts_by_function.items():
            matching += [(function, text) for text in texts if self._finder.within(text)]
        return matching

    def _find_answers(self) -> list[tuple[int, Example]]:
        with self._database.connect() as connection:
            all_answers = answers.of_all_versions(connection)
        return [
            (version_id, example)
            for version_id, example in all_answers
            if self._finder.within([example.args, example.kwargs, example.result])
        ]

    def _find_states(self) -> list[str]:
        with self._database.connect() as connection:
            names = states.functions_with_state(connection)
            return [name for name in names if self._finder.within(states.get(connection, name).values)]


def _cursor_of(record: Any) -> str:
    return str(record.id)


def _page_of_executions(connection: Connection, cursor: str | None, size: int) -> Batch[Execution]:
    batch = executions.page(connection, executions.Filter({}), before=cursor, limit=size)
    return batch.map(executions.with_payloads)


def _page_of_requests(connection: Connection, cursor: str | None, size: int) -> Batch[Request]:
    return requests.page(connection, token_id=None, before=cursor, limit=size)


def _page_of_events(connection: Connection, cursor: str | None, size: int) -> list[AuditEvent]:
    return audit_events.page(connection, audit_events.Filter(), before=int(cursor or 0), limit=size)


def _page_of_versions(connection: Connection, cursor: str | None, size: int) -> list[StoredVersion]:
    return versions.after(connection, int(cursor or 0), size)
