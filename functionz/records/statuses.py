"""The statuses that versions, executions and requests can have.

Each member is a string, and is equal to its value. The package `jobs` moves executions and requests from one
status to the next, and `versions.lifecycle` does that for versions.
"""

from enum import StrEnum
from typing import Self, cast


class _Status(StrEnum):
    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def from_stored(cls, text: str) -> Self:
        """Return the member for a stored value. An unknown one stays text, so that a tampered record can be read."""
        try:
            return cls(text)
        except ValueError:
            return cast(Self, text)


class VersionStatus(_Status):
    """Whether a reviewer has decided on a version, and how."""

    DRAFT = "draft"
    APPROVED = "approved"
    REJECTED = "rejected"


class ExecutionStatus(_Status):
    """How far an execution has come. Every status after `started` is final."""

    QUEUED = "queued"
    AWAITING_CONFIRMATION = "awaiting_confirmation"
    STARTED = "started"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    REFUSED = "refused"


class RequestStatus(_Status):
    """How far a request has come. Every status after `awaiting_approval` is final."""

    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_APPROVAL = "awaiting_approval"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (
    ExecutionStatus.QUEUED,
    ExecutionStatus.AWAITING_CONFIRMATION,
    ExecutionStatus.STARTED,
    RequestStatus.RUNNING,
)
"""The statuses of executions and requests that are still under way. `queued` stands for both kinds.

A request that awaits approval is not among them: it has given its answer, and nobody is waiting on it.
"""
