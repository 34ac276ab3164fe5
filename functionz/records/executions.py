"""The record of one run of a function, and the result that its caller gets."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Annotated, Literal

from functionz.records.statuses import ExecutionStatus
from functionz.values.json_form import Json

ExecutionKind = Literal["call", "preview", "probe", "test", "replay", "try"]


@dataclass(frozen=True, slots=True)
class File:
    """A file that an execution handed back."""

    name: str
    size: int


@dataclass(slots=True)
class Execution:
    """The record of one run of a function, or of one that was refused."""

    id: str
    function: str
    kind: ExecutionKind
    status: Annotated[str, ExecutionStatus]
    caller: str
    started_at: dt.datetime
    version: int | None = None
    content_hash: str | None = None
    token_id: int | None = None
    arguments: Json = None
    result: Json = None
    error: str | None = None
    error_code: str | None = None
    traceback: str | None = None
    output: str = ""
    parent_id: str | None = None
    triggered_by: str | None = None
    request_id: str | None = None
    finished_at: dt.datetime | None = None
    duration_ms: float | None = None
    confinement: str | None = None
    environment: dict[str, str] | None = None
    """The versions of Python and of the packages that the code imports."""
    dependencies: list[str] | None = None
    """The whole closure, as `name@version`."""
    reported_by_worker: bool = False
    """True for a linked call, which the host knows of only from its caller's process."""
    unlisted_calls: dict[str, int] | None = None
    """Linked calls that were counted, and have no record of their own."""
    files_in: list[str] | None = None
    """The names of the files that were handed in. Their contents are not kept."""
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the host saw: connections that it refused, and use of the model."""
    trigger: str | None = None
    chain_id: str | None = None
    """The execution that began it all, through nested calls and triggers."""
    ancestry: list[str] | None = None
    retry_of: str | None = None
    attempt: int = 1
    confirmed_by: str | None = None
    expires_at: dt.datetime | None = None
    """While it awaits confirmation, when the wait ends. While it runs, when it is given up for lost."""
    on_behalf_of: str | None = None
    """Whom the caller says that it acted for. Nothing checks it."""
    payloads: Literal["kept", "withheld", "erased"] = "kept"
    """Withheld ones are in the caller's answer, and are never written down."""
    sources: dict[str, str] | None = None
    """The code that ran without being a stored version, by name."""
    replay_of: str | None = None
    background: bool = False
    """Whether it was queued or triggered, so that no caller was waiting for its result."""
    headers: dict[str, str] | None = None
    """The headers of a webhook's delivery, without its signature and credentials."""
    not_before: dt.datetime | None = None
    """For a retry, the end of its backoff."""


@dataclass(frozen=True, slots=True)
class Result:
    """What a call that succeeded gives its caller."""

    execution_id: str
    version: int | None
    result: Json
    output: str
    approved: bool
    files: list[File]


@dataclass(slots=True)
class MapItem:
    """What came of one row of a batch. `error` is None if it succeeded."""

    result: Json
    error: str | None
    error_code: str | None
    execution_id: str | None


@dataclass(frozen=True, slots=True)
class HttpExchange:
    """One HTTP request that a tried draft made, with its response. Secrets are masked."""

    method: str
    url: str
    status: int
    body: Json
    """The response's text or, if that is a JSON object or list, its value."""
    redirect: str | None = None
    """The URL that the response points on to."""
