"""Functions and their versions, as users see them on every surface."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Annotated, Literal

from functionz.definitions.definition import RemoteTool
from functionz.definitions.grants import Grants
from functionz.definitions.triggers import Trigger, Webhook
from functionz.records.automation import Pause
from functionz.records.statuses import VersionStatus
from functionz.values.examples import Example
from functionz.values.json_form import Json, Schema


@dataclass(frozen=True, repr=False)
class Version:
    """One version of a function: its code, its options, where it came from and who decided on it."""

    name: str
    version: int
    status: Annotated[str, VersionStatus]
    active: bool
    signature: str
    description: str
    code: str
    input_schema: Schema
    output_schema: Schema
    imports: list[str]
    dependencies: list[str]
    examples: list[Example]
    timeout: float
    memory_mb: int
    fresh: bool
    labels: list[str]
    idempotent: bool
    risk: str
    keep_payloads: bool
    remote: RemoteTool | None
    grants: Grants
    dependency_grants: dict[str, Grants]
    """The grants of everything that it depends on, which a call of it also puts to use."""
    responses: dict[str, Json]
    triggers: list[Trigger]
    content_hash: str
    created_by: str
    created_at: dt.datetime
    request_id: str | None
    model: str | None
    evidence: str
    tested_with: list[str]
    """The drafts that it was tested with. Approving it approves those that are still needed."""
    based_on: int | None
    """The version that it repairs or describes, or that a person edited into it."""
    decided_by: str | None
    decided_at: dt.datetime | None
    note: str | None
    # By keyword, so that the fields of the subclasses keep their positions.
    webhook: Webhook | None = field(default=None, kw_only=True)
    retries: int = field(default=0, kw_only=True)
    concurrency: int | None = field(default=None, kw_only=True)
    overlap: str = field(default="allow", kw_only=True)
    uses_state: bool = field(default=False, kw_only=True)
    requirements: list[str] = field(default_factory=list, kw_only=True)
    superseded_by: int | None = field(default=None, kw_only=True)
    """The version that has taken this draft's place. Its status is then `rejected`, though nobody turned it down."""

    def __repr__(self) -> str:
        return f"<{self.name}@{self.version}, {'active' if self.active else self.status}: {self.signature}>"


@dataclass(frozen=True, repr=False)
class Function(Version):
    """A function, with the fields of one version: the one asked for, or else the active or the newest."""

    active_version: int | None
    drafts: list[int]
    retired: bool
    paused: Pause | None = None
    runs_as: str | None = None
    """Whom the active version's triggers run as, if it has any: its approver, or an admin who has adopted it."""


@dataclass(frozen=True, repr=False)
class Change(Version):
    """A version after an operation on it, with what the operation did and what needs attention."""

    changed: bool
    also_approved: list[str]
    unresolved: list[str]
    """Dependencies that no active function provides yet. Calls are refused until they do."""
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Hit:
    """A function that a search has found."""

    name: str
    score: float
    """Similarity, up to 1. It says what a function is about, not that it does what was asked."""
    version: int
    approved: bool
    description: str


@dataclass(frozen=True, slots=True)
class Edge:
    """A call or a trigger that connects two functions."""

    source: str
    target: str
    kind: str
    """`calls`; or `after` or `after_failure`, where the source triggers the target."""


@dataclass(frozen=True, slots=True)
class Schedule:
    """The cron trigger of an active function."""

    function: str
    version: int
    cron: str
    timezone: str
    runs_as: str
    next_at: dt.datetime | None
    """None while it is paused."""
    overlap: str = "allow"
    paused: bool = False
    last_status: str | None = None
    """The status of the schedule's own last run, or of that run's newest retry. Other calls do not count."""
    last_at: dt.datetime | None = None
    last_execution_id: str | None = None
    failing: bool = False
    """Whether that run failed, timed out, was interrupted or was refused."""
    skipped: int = 0
    """The records of times that have been skipped or missed since that run."""


@dataclass(frozen=True, slots=True)
class Automation:
    """An active function that has triggers, with the last run that one of them began, or that run's last retry."""

    function: Function
    last_status: str | None = None
    last_at: dt.datetime | None = None
    last_execution_id: str | None = None
    failing: bool = False


@dataclass(frozen=True, slots=True)
class Proposal:
    """A change that `tidy` suggests: to merge a function into another, or to retire it."""

    action: Literal["merge", "retire"]
    name: str
    into: str | None
    reason: str
    dependents: list[str]
    """These must call `into` instead before `name` can be retired."""


@dataclass(frozen=True, slots=True)
class Server:
    """What connecting to an MCP server added to the library."""

    functions: list[Change]
    not_allowed: list[str]
    """Its other tools."""
    warnings: list[str] = field(default_factory=list)
