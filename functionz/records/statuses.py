"""The statuses that versions, executions and requests can have."""

from typing import Literal

VersionStatus = Literal["draft", "approved", "rejected"]


ExecutionStatus = Literal[
    "queued",
    "awaiting_confirmation",
    "started",
    "succeeded",
    "failed",
    "timed_out",
    "interrupted",
    "cancelled",
    "skipped",
    "refused",
]


RequestStatus = Literal["queued", "running", "awaiting_approval", "done", "failed", "cancelled"]
