"""Audit events, and the reports of the operations that check, replay and erase records."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Literal

from functionz.records.executions import Execution
from functionz.records.functions import Version
from functionz.records.requests import ModelCall, Request
from functionz.values.json_form import Json

Fault = Literal["changed", "removed", "added", "unverifiable"]


@dataclass(frozen=True, slots=True)
class AuditEvent:
    """Who changed what, and when."""

    id: int
    at: dt.datetime
    actor: str
    token_id: int | None
    action: str
    subject: str
    details: dict[str, Json]


@dataclass(frozen=True, slots=True)
class Behind:
    """A request behind an execution, with what was said to the model for it."""

    request: Request
    prompts: list[ModelCall]
    wrote: list[str]
    """The versions that it wrote, among those that ran. With none, it is the request that made the call."""


@dataclass(frozen=True, slots=True)
class Provenance:
    """An execution, with the code that it ran, the requests that wrote that code, and the calls around it."""

    execution: Execution
    versions: list[Version]
    """The one that ran, and then its dependencies. `decided_by` is the approver."""
    sources: dict[str, str]
    """The code that ran without being stored."""
    requests: list[Behind]
    family: list[Execution]
    """Everything in its chain of calls and triggers that the caller may read, oldest first, without payloads."""


@dataclass(frozen=True, slots=True)
class Replay:
    """A recorded call, a new run of it, and how the two differ."""

    original: Execution
    execution: Execution
    same: bool
    """Whether both gave one result, or both one error."""
    diff: str
    """Of the outcome and the printed output, in unified form."""
    changes: list[str]
    """What was different about the run: versions, packages, or what the record could not give back."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A record that does not agree with the audit chain."""

    kind: str
    """link, event, version, execution or request."""
    id: str
    fault: Fault
    message: str


@dataclass(frozen=True, slots=True)
class Verification:
    """The result of checking the audit chain, with the number of records of each kind that it covers."""

    ok: bool
    problems: list[Finding]
    """In the order of the chain, and at most 20."""
    head: str | None
    """Keep it somewhere else. A later check against it shows that nothing up to here was cut off."""
    began_at: str | None
    links: int
    events: int
    versions: int
    executions: int
    requests: int
    erased: int
    pruned_before: str | None
    sealed_late: list[str]
    """The last 20 executions that were sealed hours after they began. Until then, nothing vouched for them."""
    key_lost_at: str | None = None
    """When an operator last declared a key lost. A change made before then to what it signed may not show."""


@dataclass(slots=True)
class Erasure:
    """What was erased or, in a dry run, would be."""

    dry_run: bool
    executions: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    prompts: int = 0
    jobs: int = 0
    """Those among the executions and requests that were waiting, and are cancelled."""
    phrasings: int = 0
    """Requests that search had learnt. Their vectors go with them."""
    notes: int = 0
    kept: list[str] = field(default_factory=list)
    """Where versions hold the text. They are immutable."""
    running: list[str] = field(default_factory=list)
    """Executions and requests that hold it and have not ended. Erase again when they have."""
    warnings: list[str] = field(default_factory=list)
    answers: int = 0
    """Examples that requesters had confirmed for a stored version."""
    states: list[str] = field(default_factory=list)
    """The functions in whose state the text is found. Only the entries that hold it are removed."""


@dataclass(frozen=True, slots=True)
class Pruning:
    """How many old executions were removed or, in a dry run, would be."""

    before: dt.datetime
    executions: int
    dry_run: bool
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class KeyLoss:
    """What was given up with a lost key or, in a dry run, would be."""

    dry_run: bool
    secrets: list[str]
    """These are deleted, and must be set again."""
    executions: list[str]
    """Unfinished calls whose inputs cannot be read. They are ended."""
    requests: list[str]
    """Unfinished requests whose files cannot be read. They are ended."""
    links: int
    """How many links of the audit chain can no longer be proved. They are accepted as they stand."""
