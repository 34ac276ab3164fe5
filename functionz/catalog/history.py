"""Reads the records. Auditors and admins see everyone's; any other token sees its own."""

import functools
from dataclasses import replace
from typing import get_args

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.visibility import shown_execution
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput, NotFound
from functionz.records.audit import AuditEvent
from functionz.records.executions import Execution, ExecutionKind
from functionz.records.pages import Batch, Items, id_cursor, number_cursor
from functionz.records.requests import ModelCall, Request, RequestKind
from functionz.records.statuses import ExecutionStatus
from functionz.store import audit_events, executions, requests, search_terms, versions
from functionz.store.database import Database
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.ids import is_id
from functionz.values.text_search import folded


class History:
    def __init__(self, database: Database):
        self._database = database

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
        **equal: str | None,
    ) -> Items[Execution]:
        for name, choices in (("status", tuple(ExecutionStatus)), ("kind", get_args(ExecutionKind))):
            if equal.get(name) is not None:
                inputs.choice(equal[name], choices, name)
        for name in ("id", "parent_id", "request_id"):
            if equal.get(name) is not None and not is_id(equal[name]):
                raise _no_record("request" if name == "request_id" else "execution", equal[name])
        for name in ("caller", "on_behalf_of"):
            inputs.line(equal.get(name), name)
        # A reviewer also reads the calls that wait for a yes, whoever made them.
        reviews = caller.can("review") and (equal.get("id") or equal.get("status") == "awaiting_confirmation")
        columns: dict[str, object] = {
            **equal,
            "token_id": None if caller.can("audit") or reviews else caller.token_id,
        }
        if function is not None:
            reference = Reference.parse(function, version)
            columns |= {"function": reference.name, "version": reference.version}
        elif version is not None:
            raise InvalidInput("A version is a version of some function. Name that too.")
        given = {name: value for name, value in columns.items() if value is not None}
        label = None if label is None else inputs.words(label, "label")
        text = None if text is None else folded(inputs.words(text, "text to look for"))
        if text and not search_terms.words(text):
            raise InvalidInput("The text to look for must hold a word or a number.")
        cut = None
        if excerpt is not None:
            chars = inputs.count(excerpt, limits.ARGUMENT_BYTES, "An excerpt's length")
            # A hidden function's name could not be found in output that was cut in the middle of it.
            cut = executions.Excerpt(chars, whole_output=bool(caller.allow))
        wanted = executions.Filter(given, inputs.moment(since), inputs.moment(until), label, text, cut)

        def fetch(cursor: str | None, size: int) -> Batch[Execution]:
            with self._database.snapshot() as connection:
                found = search_terms.page(connection, wanted, id_cursor(cursor), size)
            return found.map(functools.partial(shown_execution, caller))

        @functools.cache
        def labels(name: str, number: int | None) -> tuple[str, ...]:
            with self._database.connect() as connection:
                return versions.labels_of(connection, name, number)

        def whole(run: Execution) -> Execution:
            if excerpt is None:
                return executions.with_payloads(run)
            with self._database.connect() as connection:
                # It may have been pruned meanwhile.
                (found,) = executions.among(connection, [run.id]) or [run]
            return shown_execution(caller, found)

        def matches(run: Execution) -> bool:
            return (
                all(getattr(run, name) == value for name, value in given.items())
                and self.shows(caller, run)
                and (not label or label in labels(run.function, run.version))
                and (not text or search_terms.holds(whole(run), text))
            )

        return Items(
            fetch, lambda execution: execution.id, matches, limit, Execution, executions.with_payloads
        )

    @staticmethod
    def shows(caller: Caller, execution: Execution) -> bool:
        # A token's own refused call tells it nothing new. A hidden dependency's arguments would.
        own = execution.token_id == caller.token_id
        if execution.kind != "call" and not caller.can("preview") and not caller.can("audit"):
            return False
        put_to_it = (
            execution.status == ExecutionStatus.AWAITING_CONFIRMATION or execution.confirmed_by == caller.name
        )
        # An approval replays the examples of dependents, which the approver may have no right to see.
        for_approval = execution.kind == "replay" and execution.replay_of is None
        if own and execution.parent_id is None and not for_approval:
            return True
        return caller.sees(execution.function) and (
            own or (put_to_it and caller.can("review")) or caller.can("audit")
        )

    def execution(self, caller: Caller, key: str, excerpt: int | None = None) -> Execution:
        for execution in self.executions(caller, id=str(key), limit=1, excerpt=excerpt):
            return execution
        raise _no_record("execution", key)

    def file(self, caller: Caller, key: str, name: str) -> bytes:
        if (execution := self.execution(caller, key, excerpt=1)).payloads != "kept":
            raise NotFound(f"The execution's payloads were {execution.payloads}, and its files with them.")
        names = [file.name for file in execution.files]
        if name not in names:
            raise NotFound(
                f"The execution handed back no file {brief(name)}. It has: {', '.join(names) or 'none'}."
            )
        with self._database.connect() as connection:
            return executions.file_content(connection, key, name)

    def request(self, caller: Caller, key: str) -> Request:
        with self._database.connect() as connection:
            request = requests.find(connection, key) if is_id(key) else None
        if request and (request.token_id == caller.token_id or caller.reads_all):
            return request
        # Its reviewers may read the request that a draft came from.
        if request and request.outcome == "generated" and caller.can("review") and not caller.allow:
            # A preview helps to judge the draft. What approved code then fetched is the requester's alone.
            return replace(request, result=None, error=None) if request.approved else request
        raise _no_record("request", key)

    def chat(self, caller: Caller, key: str | None, most: int) -> list[Request]:
        """An agent's request, after the nearest of those that it follows."""
        found: list[Request] = []
        while key and len(found) < most:
            found.insert(0, request := self.request(caller, key))
            key = request.agent.follows if request.agent else None
        return found

    def model_calls(self, caller: Caller, key: str) -> list[ModelCall]:
        request = self.request(caller, key)
        with self._database.connect() as connection:
            return requests.model_calls_of(connection, request.id)

    def requests(self, caller: Caller, kind: str | None) -> Items[Request]:
        if kind is not None:
            inputs.choice(kind, get_args(RequestKind), "kind of request")

        def fetch(cursor: str | None, size: int) -> Batch[Request]:
            with self._database.connect() as connection:
                return requests.page(
                    connection, None if caller.reads_all else caller.token_id, id_cursor(cursor), size, kind
                )

        def readable(request: Request) -> bool:
            # Locally there is no token to narrow the query by.
            return caller.reads_all or request.token_id == caller.token_id

        return Items(fetch, lambda request: request.id, readable)

    def audit(
        self, caller: Caller, since: inputs.When | None, until: inputs.When | None, **equal: str | None
    ) -> Items[AuditEvent]:
        given = {name: inputs.line(value, name) for name, value in equal.items()}
        wanted = audit_events.Filter(**given, since=inputs.moment(since), until=inputs.moment(until))

        def fetch(cursor: str | None, size: int) -> list[AuditEvent]:
            with self._database.connect() as connection:
                return audit_events.page(connection, wanted, number_cursor(cursor), size)

        return Items(fetch, lambda event: str(event.id), kind=AuditEvent)


def _no_record(kind: str, key: object) -> NotFound:
    return NotFound(
        f"There is no {kind} {brief(key)} that you may read. An identifier has 24 hexadecimal digits."
    )
