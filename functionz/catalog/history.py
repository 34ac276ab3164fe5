"""Reads past executions, requests and audit events. Auditors and admins see everyone's, and others their own."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.visibility import shown_execution
from functionz.catalog.decisions import decision_on
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput, NotFound
from functionz.records.audit import AuditEvent
from functionz.records.executions import Execution, ExecutionKind
from functionz.records.pages import Batch, Items, id_cursor, number_cursor
from functionz.records.phrases import cancellation_text
from functionz.records.requests import ModelCall, Request, RequestKind
from functionz.records.statuses import ExecutionStatus
from functionz.store import audit_events, executions, requests, search_terms, versions
from functionz.store.database import Connection, Database
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.ids import is_id
from functionz.values.text_search import folded


class History:
    """Reads the records. One that the caller may not read raises NotFound, as if it did not exist."""

    def __init__(self, database: Database):
        self._database = database

    # Executions

    def executions(
        self,
        caller: Caller,
        /,
        *,
        function: str | None = None,
        since: inputs.When | None = None,
        until: inputs.When | None = None,
        limit: int | None = None,
        version: int | None = None,
        label: str | None = None,
        text: str | None = None,
        excerpt: int | None = None,
        **fields: str | None,
    ) -> Items[Execution]:
        """List executions, newest first. `Library.executions` explains the filters. `fields` must be equal."""
        _check_field_filters(fields)
        equal = _columns_to_match(caller, function, version, fields)
        if label is not None:
            label = inputs.words(label, "label")
        if text is not None:
            text = _read_search_text(text)
        cut = None
        if excerpt is not None:
            chars = inputs.count(excerpt, limits.ARGUMENT_BYTES, "An excerpt's length")
            # A hidden function's name could not be found in output that was cut in the middle of it.
            cut = executions.Excerpt(chars, whole_output=bool(caller.allow))
        wanted = executions.Filter(equal, inputs.moment(since), inputs.moment(until), label, text, cut)

        def fetch(cursor: str | None, size: int) -> Batch[Execution]:
            with self._database.snapshot() as connection:
                batch = search_terms.page(connection, wanted, id_cursor(cursor), size)
            return batch.map(functools.partial(shown_execution, caller))

        labels_of = functools.cache(self._labels_of)

        def matches(record: Execution) -> bool:
            """The index only narrows the search, so each record is checked in full."""
            if any(getattr(record, name) != value for name, value in equal.items()):
                return False
            if not self.shows(caller, record):
                return False
            if label and label not in labels_of(record.function, record.version):
                return False
            if not text:
                return True
            whole = self._read_whole(caller, record) if cut else executions.with_payloads(record)
            return search_terms.holds(whole, text)

        return Items(
            fetch,
            cursor_of=lambda record: record.id,
            visible=matches,
            limit=limit,
            kind=Execution,
            parse=executions.with_payloads,
        )

    def _labels_of(self, name: str, number: int | None) -> tuple[str, ...]:
        with self._database.connect() as connection:
            return versions.labels_of(connection, name, number)

    def _read_whole(self, caller: Caller, excerpt: Execution) -> Execution:
        with self._database.connect() as connection:
            found = executions.among(connection, [excerpt.id])
        # It may have been pruned meanwhile.
        return shown_execution(caller, found[0] if found else excerpt)

    @staticmethod
    def shows(caller: Caller, execution: Execution) -> bool:
        """Whether the caller may read an execution."""
        if execution.kind != "call" and not caller.can("preview") and not caller.can("audit"):
            return False
        is_own = execution.token_id == caller.token_id
        # An approval replays the examples of dependents, which the approver may have no right to see.
        is_regression_check = execution.kind == "replay" and execution.replay_of is None
        # A token's own refused call tells it nothing new. A hidden dependency's arguments would.
        if is_own and execution.parent_id is None and not is_regression_check:
            return True
        if not caller.sees(execution.function):
            return False
        if is_own or caller.can("audit"):
            return True
        awaits_confirmation = execution.status == ExecutionStatus.AWAITING_CONFIRMATION
        is_cancelled = execution.status == ExecutionStatus.CANCELLED
        has_declined = is_cancelled and execution.error == cancellation_text(caller.name)
        has_confirmed = execution.confirmed_by == caller.name
        return caller.can("review") and (awaits_confirmation or has_declined or has_confirmed)

    def execution(self, caller: Caller, execution_id: str, excerpt: int | None = None) -> Execution:
        """Return one execution."""
        for record in self.executions(caller, id=str(execution_id), limit=1, excerpt=excerpt):
            return record
        raise _no_record("execution", execution_id)

    def file(self, caller: Caller, execution_id: str, name: str) -> bytes:
        """Return the content of a file that an execution handed back."""
        record = self.execution(caller, execution_id, excerpt=1)
        if record.payloads != "kept":
            raise NotFound(f"The execution's payloads were {record.payloads}, and its files with them.")
        names = [file.name for file in record.files]
        if name not in names:
            raise NotFound(
                f"The execution handed back no file {brief(name)}. It has: {', '.join(names) or 'none'}."
            )
        with self._database.connect() as connection:
            return executions.file_content(connection, execution_id, name)

    # Requests

    def requests(self, caller: Caller, kind: str | None) -> Items[Request]:
        """List requests, newest first."""
        if kind is not None:
            inputs.choice(kind, get_args(RequestKind), "kind of request")
        token_id = None if caller.reads_all else caller.token_id

        def fetch(cursor: str | None, size: int) -> Batch[Request]:
            with self._database.connect() as connection:
                batch = requests.page(connection, token_id, id_cursor(cursor), size, kind)
                return batch.map(functools.partial(_with_decision, connection, caller))

        def is_readable(request: Request) -> bool:
            # A local caller has no token to narrow the query by.
            return caller.reads_all or request.token_id == caller.token_id

        return Items(fetch, cursor_of=lambda request: request.id, visible=is_readable)

    def request(self, caller: Caller, request_id: str) -> Request:
        """Return one request. A reviewer may also read any request that a draft came from."""
        with self._database.connect() as connection:
            request = requests.find(connection, request_id) if is_id(request_id) else None
            if request is None:
                raise _no_record("request", request_id)
            request = _with_decision(connection, caller, request)
        if request.token_id == caller.token_id or caller.reads_all:
            return request
        if request.outcome != "generated" or not caller.can("review") or caller.allow:
            raise _no_record("request", request_id)
        if request.approved:
            # A preview helps to judge the draft. What approved code then fetched is the requester's alone.
            has_outcome = bool(request.execution_id or request.error)
            return replace(request, result=None, error=None, withheld=has_outcome)
        return request

    def chat(self, caller: Caller, request_id: str | None, most: int) -> list[Request]:
        """Return an agent's request after those that it follows, oldest first, and at most the last `most`."""
        newest_first: list[Request] = []
        while request_id and len(newest_first) < most:
            request = self.request(caller, request_id)
            newest_first.append(request)
            request_id = request.agent.follows if request.agent else None
        return newest_first[::-1]

    def model_calls(self, caller: Caller, request_id: str) -> list[ModelCall]:
        """Return the prompts and replies of a request."""
        request = self.request(caller, request_id)
        with self._database.connect() as connection:
            return requests.model_calls_of(connection, request.id)

    # Audit events

    def audit(
        self, since: inputs.When | None, until: inputs.When | None, **fields: str | None
    ) -> Items[AuditEvent]:
        """List everyone's audit events, newest first. `fields` must be equal."""
        equal = {name: inputs.line(value, name) for name, value in fields.items()}
        wanted = audit_events.Filter(**equal, since=inputs.moment(since), until=inputs.moment(until))

        def fetch(cursor: str | None, size: int) -> list[AuditEvent]:
            with self._database.connect() as connection:
                return audit_events.page(connection, wanted, number_cursor(cursor), size)

        return Items(fetch, cursor_of=lambda event: str(event.id), kind=AuditEvent)


def _with_decision(connection: Connection, caller: Caller, request: Request) -> Request:
    if request.function and caller.sees(request.function):
        request.decision = decision_on(connection, request)
    return request


def _check_field_filters(fields: Mapping[str, str | None]) -> None:
    """Raise for a filter that no execution could match, and that is so a mistake."""
    given = {name: value for name, value in fields.items() if value is not None}
    if "status" in given:
        inputs.choice(given["status"], tuple(ExecutionStatus), "status")
    if "kind" in given:
        inputs.choice(given["kind"], get_args(ExecutionKind), "kind")
    for name, kind in (("id", "execution"), ("parent_id", "execution"), ("request_id", "request")):
        if name in given and not is_id(given[name]):
            raise _no_record(kind, given[name])
    for name in ("caller", "on_behalf_of"):
        inputs.line(given.get(name), name)


def _columns_to_match(
    caller: Caller, function: str | None, version: int | None, fields: Mapping[str, str | None]
) -> dict[str, object]:
    """Return the values that columns must have, which limit most callers to their own executions."""
    columns: dict[str, object] = dict(fields)
    # A reviewer also reads the calls that wait for a confirmation, whoever made them.
    may_be_waiting = fields.get("id") or fields.get("status") == ExecutionStatus.AWAITING_CONFIRMATION
    if not caller.can("audit") and not (caller.can("review") and may_be_waiting):
        columns["token_id"] = caller.token_id
    if function is not None:
        reference = Reference.parse(function, version)
        columns["function"] = reference.name
        columns["version"] = reference.version
    elif version is not None:
        raise InvalidInput("A version is a version of some function. Name that too.")
    return {name: value for name, value in columns.items() if value is not None}


def _read_search_text(given: str) -> str:
    text = folded(inputs.words(given, "text to look for"))
    if text and not search_terms.words(text):
        raise InvalidInput("The text to look for must hold a word or a number.")
    return text


def _no_record(kind: str, identifier: object) -> NotFound:
    return NotFound(
        f"There is no {kind} {brief(identifier)} that you may read. An identifier has 24 hexadecimal digits."
    )
