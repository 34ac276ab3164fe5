"""Checks what is asked for, and makes a request of it. Bad input raises here, before anything is on record."""

import hashlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, cast, get_args

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.catalog.lookup import Functions
from functionz.definitions.arguments import json_arguments
from functionz.definitions.mock_responses import destination_of, read_responses
from functionz.definitions.names import Reference
from functionz.definitions.options import read_options
from functionz.errors import InvalidInput
from functionz.records.executions import Execution, File
from functionz.records.requests import AgentMode, Orders, Request
from functionz.records.statuses import VersionStatus
from functionz.store.requests import WORDS_DIGITS
from functionz.values import inputs
from functionz.values.calls import Upload, read_files
from functionz.values.display import brief
from functionz.values.examples import Example, read_examples
from functionz.values.ids import new_id, now
from functionz.values.json_form import record_to_json

Files = Sequence[str | os.PathLike[str] | Upload]
UNSTATED: Any = object()
_FAILURES = ("failed", "timed_out", "refused")


def _header(name: str, data: bytes) -> str:
    """Tables with one header are of one kind. Any other file is like only itself."""
    return hashlib.sha256(
        data.partition(b"\n")[0] if name.lower().endswith((".csv", ".tsv")) else data
    ).hexdigest()


def fingerprint(request: Request, files: Mapping[str, bytes]) -> str:
    """The same for requests that the same function serves."""
    listed = sorted(json.dumps(record_to_json(example), sort_keys=True) for example in request.examples)
    headers = [_header(name, data) for name, data in files.items()]
    rest = [listed, headers, request.network, request.secrets, request.responses]
    parts = ([request.kind, request.text.split()], rest)
    return "".join(hashlib.sha256(json.dumps(part).encode()).hexdigest()[:WORDS_DIGITS] for part in parts)


def new_request(caller: Caller, text: str, examples: Sequence[Example], **fields: Any) -> Request:
    moment = now()
    return Request(
        id=new_id(moment),
        text=text,
        examples=list(examples),
        caller=caller.name,
        token_id=caller.token_id,
        on_behalf_of=caller.on_behalf_of,
        created_at=moment,
        **fields,
    )


def attached(files: Files | None) -> dict[str, bytes]:
    if isinstance(files, str | os.PathLike | Mapping):
        raise InvalidInput("Files are given as a list, of paths or of (name, bytes).")
    return dict(read_files({str(place): file for place, file in enumerate(files or ())}).values())


def for_capability(
    caller: Caller,
    text: object,
    examples: object,
    arguments: object,
    files: Mapping[str, bytes],
    **wanted: Any,
) -> Request:
    responses = read_responses(wanted.pop("responses"))
    grants = read_options(wanted).grants()
    return new_request(
        caller,
        inputs.words(text, "request"),
        read_examples(examples),
        arguments=None if arguments is None else json_arguments(arguments),
        files=[File(name, len(data)) for name, data in files.items()],
        network=sorted({*grants.network, *map(destination_of, responses)}),
        secrets=grants.secrets,
        responses=responses,
    )


def for_tasks(caller: Caller, person: object, count: object) -> Request:
    text = inputs.words(person, "description of the person")
    return new_request(
        caller,
        text,
        [],
        kind="grow",
        wanted_tasks=inputs.count(count, limits.GROWN_TASKS, "The number of tasks"),
    )


def for_descriptions(caller: Caller, functions: Functions, name: str | None) -> list[Request]:
    """For the named function, or else for each active one that has neither a description nor a pending draft."""
    if name is None:
        wanted = [f for f in functions.all(caller, False) if f.active and not f.description and not f.drafts]
    else:
        wanted = [functions.get(caller, Reference.parse(name))]
    targets = (f"{function.name}@{function.version}" for function in wanted)
    return [
        new_request(caller, f"Describe {target}", [], kind="describe", target=target) for target in targets
    ]


def for_repair(
    caller: Caller,
    functions: Functions,
    history: History,
    name: str,
    execution: str | None,
    expected: object,
    examples: object,
    note: str | None,
) -> Request:
    function = functions.get(caller, Reference.parse(name))
    wanted, failed_calls = list(read_examples(examples)), []
    if (
        execution is not None
        or expected is not UNSTATED
        or not (wanted or note or function.status == VersionStatus.REJECTED)
    ):
        run = _execution(caller, history, function.name, execution, expected is UNSTATED)
        if expected is UNSTATED:
            failed_calls.append(run.arguments)
        else:
            wanted = list(read_examples([{"kwargs": run.arguments, "result": expected}, *wanted]))
    target, note = f"{function.name}@{function.version}", inputs.words(note, "note") if note else None
    return new_request(
        caller, f"Repair {target}", wanted, kind="repair", target=target, failed_calls=failed_calls, note=note
    )


def _execution(caller: Caller, history: History, name: str, key: str | None, failed: bool) -> Execution:
    """The one that was named, or else the newest call; with no result to expect, the newest that failed."""
    if key is None:
        statuses = ("failed", "timed_out") if failed else ("succeeded", "failed", "timed_out")
        newest = [
            run
            for status in statuses
            for kind in ("call", "preview")
            for run in history.executions(caller, function=name, status=status, kind=kind, limit=1)
        ]
        if not newest:
            raise InvalidInput(
                f"{name} has no {'failed ' * failed}call on record. Say what is wrong with an example or a note."
            )
        key = max(run.id for run in newest)
    run = history.execution(caller, key)
    if run.function != name or not isinstance(run.arguments, dict):
        raise InvalidInput(f"Execution {run.id} is not a call of {name} whose arguments are on record.")
    if run.files_in:
        raise InvalidInput(
            f"Execution {run.id} was handed {run.files_in[0]}, which was not kept. Use a note instead."
        )
    if failed and run.status not in _FAILURES:
        raise InvalidInput(f"Execution {run.id} did not fail. Say what it should have given (--expect).")
    return run


# Checks what an agent is told to do, and makes a request of it.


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
    inputs.choice(mode, get_args(AgentMode), "mode")
    if mode == "code":
        caller.require("preview")
    if not (seconds is None or (isinstance(seconds, int | float) and 0 < seconds < math.inf)):
        raise InvalidInput(f"An agent's seconds must be a number above 0, not {brief(seconds)}.")
    if follows is not None and history.request(caller, follows).kind != "agent":
        raise InvalidInput(f"Request {follows} is not an agent's, so it cannot be followed.")
    orders = Orders(
        cast(AgentMode, mode),
        inputs.count(rounds, limits.MAX_AGENT_ROUNDS, "An agent's rounds"),
        None if tokens is None else inputs.count(tokens, what="An agent's tokens"),
        seconds,
        follows,
    )
    return new_request(caller, inputs.words(task, "task"), [], kind="agent", agent=orders)
