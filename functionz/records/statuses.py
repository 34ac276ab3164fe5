"""The statuses that versions, executions and requests can have.

The package `jobs` moves executions and requests from one status to the next, and `versions.lifecycle` does that
for versions.

A record that users get holds a member's plain `value`, which compares equal to the member. Some serialisers,
such as PyYAML's, refuse a subclass of str. Such a field is declared as `Annotated[str, ExecutionStatus]`.
"""

from enum import StrEnum


class _Status(StrEnum):
    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> dict[str, object]:
        """List the values in the OpenAPI description of a field that is annotated with this class."""
        return {"type": "string", "enum": [member.value for member in cls]}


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

FAILURES = (
    ExecutionStatus.FAILED,
    ExecutionStatus.TIMED_OUT,
    ExecutionStatus.INTERRUPTED,
    ExecutionStatus.REFUSED,
)
"""The statuses of an execution that was meant to run, and has not succeeded."""
