"""Checks what a caller asks for, and makes a request of it. Bad input raises here, before anything is on record.

There is a `for_…` function for each kind of request. `reply_forms` has the one for a reply.
"""

import hashlib
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast, get_args

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.catalog.lookup import Functions
from functionz.definitions.arguments import json_arguments
from functionz.definitions.mock_responses import destination_of, read_responses
from functionz.definitions.names import Reference
from functionz.definitions.options import read_options
from functionz.errors import InvalidInput, NotFound
from functionz.records.requests import AgentMode, Orders, Request
from functionz.records.statuses import ExecutionStatus, VersionStatus
from functionz.requests.attachments import Attachments
from functionz.store.requests import WORDS_DIGITS
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.examples import THE_MODEL, Example, given_by, read_examples
from functionz.values.ids import new_id, now
from functionz.values.json_form import Json, record_to_json

NOT_GIVEN: Any = object()
"""Stands for an expected result that was not given, since None is a result too."""

_FAILED_STATUSES = (ExecutionStatus.FAILED, ExecutionStatus.TIMED_OUT, ExecutionStatus.REFUSED)


def new_request(caller: Caller, text: str, examples: Sequence[Example], **fields: Any) -> Request:
    """Return a new request by the caller. It checks nothing, and `fields` are further fields of `Request`."""
    created_at = now()
    return Request(
        id=new_id(created_at),
        text=text,
        examples=given_by(examples, caller.name),
        caller=caller.name,
        token_id=caller.token_id,
        on_behalf_of=caller.on_behalf_of,
        created_at=created_at,
        **fields,
    )


# Fingerprints


def fingerprint(request: Request, attachments: Attachments) -> str:
    """Return a digest that is the same for requests that the same function serves.

    Its first half covers the kind and the words, and its second the examples, files and grants. Fingerprints
    are stored, so a change to how they are made would hide every earlier answer.
    """
    unsigned = [replace(example, given_by=None) for example in request.examples]
    examples = sorted(json.dumps(record_to_json(example), sort_keys=True) for example in unsigned)
    file_digests = [_file_digest(name, data) for name, data in attachments.files.items()]
    words = [request.kind, request.text.split()]
    details: list[object] = [examples, file_digests, request.network, request.secrets, request.responses]
    if attachments.docs:
        details.append(list(attachments.docs.values()))
    return _short_digest(words) + _short_digest(details)


def _file_digest(name: str, data: bytes) -> str:
    """Digest a table's header, since tables with one header are of one kind. Digest any other file whole."""
    if name.lower().endswith((".csv", ".tsv")):
        header, _, _ = data.partition(b"\n")
        return hashlib.sha256(header).hexdigest()
    return hashlib.sha256(data).hexdigest()


def _short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:WORDS_DIGITS]


# A capability


def for_capability(
    caller: Caller,
    text: object,
    examples: object,
    arguments: object,
    attachments: Attachments,
    *,
    responses: object,
    **grant_options: Any,
) -> Request:
    """Return a request for a function that does what the text says.

    `grant_options` are `network` and `secrets`. The host of each mock response is granted as well.
    """
    mock_responses = read_responses(responses)
    grants = read_options(grant_options).grants()
    return new_request(
        caller,
        inputs.words(text, "request"),
        read_examples(examples),
        arguments=None if arguments is None else json_arguments(arguments),
        files=attachments.file_records(),
        docs=attachments.doc_records(),
        network=sorted({*grants.network, *map(destination_of, mock_responses)}),
        secrets=grants.secrets,
        responses=mock_responses,
    )


def as_change(request: Request, caller: Caller, functions: Functions, name: str) -> Request:
    """Return a request for a capability as one for the next version of the named function."""
    if request.network or request.secrets:
        raise InvalidInput(f"A change keeps the grants of {name}. To give it others, use edit.")
    function = functions.get(caller, Reference.parse(name))
    return replace(
        request,
        kind="change",
        target=f"{function.name}@{function.version}",
        note=request.text,
        corrections=[request.text],
    )


# Code by a coding agent


def for_save(caller: Caller, functions: Functions, code: str, examples: object) -> Request:
    """Return a request to store code as a draft: of a new function, or of the one whose name it has."""
    # This imports NumPy, which most commands do without.
    from functionz.growth.writers.submissions import read_on_its_own

    definition = read_on_its_own(caller, code)
    request = new_request(caller, definition.description or definition.name, [], kind="save", code=code)
    request.examples = given_by(read_examples(examples), THE_MODEL)
    with suppress(NotFound):
        function = functions.get(caller, Reference(definition.name))
        drafts = [functions.get(caller, Reference(function.name, number)) for number in function.drafts]
        own_drafts = [draft.version for draft in drafts if draft.created_by == caller.name]
        number = (
            max(own_drafts, default=None) or function.active_version or max(function.drafts, default=None)
        )
        if number:
            request.target = f"{function.name}@{number}"
    return request


# Invented tasks and descriptions


def for_tasks(caller: Caller, person: object, count: object) -> Request:
    """Return a request to invent `count` tasks of a kind of person, and to provide a function for each."""
    text = inputs.words(person, "description of the person")
    wanted_tasks = inputs.count(count, limits.GROWN_TASKS, "The number of tasks")
    return new_request(caller, text, [], kind="grow", wanted_tasks=wanted_tasks)


def for_descriptions(caller: Caller, functions: Functions, name: str | None) -> list[Request]:
    """Return a request to describe the named function.

    Without a name, return one for each active function that has neither a description nor a pending draft.
    """
    if name is None:
        to_describe = [
            function
            for function in functions.all(caller, False)
            if function.active and not function.description and not function.drafts
        ]
    else:
        to_describe = [functions.get(caller, Reference.parse(name))]

    requests = []
    for function in to_describe:
        target = f"{function.name}@{function.version}"
        requests.append(new_request(caller, f"Describe {target}", [], kind="describe", target=target))
    return requests


# A repair


def for_repair(
    caller: Caller,
    functions: Functions,
    history: History,
    name: str,
    execution_id: str | None,
    expected: object,
    examples: object,
    note: str | None,
) -> Request:
    """Return a request to repair a function, from examples, a note or a recorded call.

    With an `expected` result, the recorded call becomes an example. Without one it must have failed, and the
    repair must make it give some result. If nothing else says what is wrong, the newest failed call does.
    """
    function = functions.get(caller, Reference.parse(name))
    new_examples = read_examples(examples)
    failed_calls = []

    has_expected_result = expected is not NOT_GIVEN
    # For a rejected version, the rejection says what is wrong.
    has_other_reason = bool(new_examples or note) or function.status == VersionStatus.REJECTED
    if execution_id is not None or has_expected_result or not has_other_reason:
        must_have_failed = not has_expected_result
        if execution_id is None:
            execution_id = _newest_call_id(caller, history, function.name, must_have_failed)
        arguments = _recorded_arguments(caller, history, function.name, execution_id, must_have_failed)
        if has_expected_result:
            new_examples = read_examples([{"kwargs": arguments, "result": expected}, *new_examples])
        else:
            failed_calls.append(arguments)

    target = f"{function.name}@{function.version}"
    return new_request(
        caller,
        f"Repair {target}",
        new_examples,
        kind="repair",
        target=target,
        failed_calls=failed_calls,
        note=inputs.words(note, "note") if note else None,
    )


def _newest_call_id(caller: Caller, history: History, name: str, must_have_failed: bool) -> str:
    statuses = [ExecutionStatus.FAILED, ExecutionStatus.TIMED_OUT]
    if not must_have_failed:
        statuses.insert(0, ExecutionStatus.SUCCEEDED)

    execution_ids: list[str] = []
    for status in statuses:
        for kind in ("call", "preview"):
            newest = history.executions(caller, function=name, status=status, kind=kind, limit=1)
            execution_ids.extend(execution.id for execution in newest)
    if not execution_ids:
        wanted = "failed call" if must_have_failed else "call"
        raise InvalidInput(f"{name} has no {wanted} on record. Say what is wrong with an example or a note.")
    # Identifiers sort by time.
    return max(execution_ids)


def _recorded_arguments(
    caller: Caller, history: History, name: str, execution_id: str, must_have_failed: bool
) -> dict[str, Json]:
    """Return the arguments of a recorded call of the function. Raises unless a repair can use them."""
    execution = history.execution(caller, execution_id)
    if execution.function != name or not isinstance(execution.arguments, dict):
        raise InvalidInput(f"Execution {execution.id} is not a call of {name} whose arguments are on record.")
    if execution.files_in:
        file_name = execution.files_in[0]
        raise InvalidInput(
            f"Execution {execution.id} was handed {file_name}, which was not kept. Use a note instead."
        )
    if must_have_failed and execution.status not in _FAILED_STATUSES:
        raise InvalidInput(
            f"Execution {execution.id} did not fail. Say what it should have given (--expect)."
        )
    return execution.arguments


# An agent


def for_agent(
    caller: Caller,
    history: History,
    task: object,
    mode: str,
    rounds: object,
    tokens: object,
    seconds: object,
    follows: str | None,
) -> Request:
    """Return a request for an agent to do a task. `follows` is the id of an agent's request that it continues."""
    inputs.choice(mode, get_args(AgentMode), "mode")
    if mode == "code":
        # The code that an agent writes runs as a preview.
        caller.require("preview")
    time_limit = _read_seconds(seconds)
    if follows is not None and history.request(caller, follows).kind != "agent":
        raise InvalidInput(f"Request {follows} is not an agent's, so it cannot be followed.")
    orders = Orders(
        mode=cast(AgentMode, mode),
        rounds=inputs.count(rounds, limits.MAX_AGENT_ROUNDS, "An agent's rounds"),
        tokens=None if tokens is None else inputs.count(tokens, what="An agent's tokens"),
        seconds=time_limit,
        follows=follows,
    )
    return new_request(caller, inputs.words(task, "task"), [], kind="agent", agent=orders)


def _read_seconds(seconds: object) -> float | None:
    if seconds is None:
        return None
    if isinstance(seconds, int | float) and 0 < seconds < math.inf:
        return seconds
    raise InvalidInput(f"An agent's seconds must be a number above 0, not {brief(seconds)}.")
