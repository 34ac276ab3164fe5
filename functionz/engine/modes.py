"""The mode of a run, which says why a function runs and so what it may do."""

from enum import Enum
from functools import cached_property

from functionz.records.executions import ExecutionKind


class Mode(Enum):
    """Why a function runs."""

    CALL = "call"
    """A real call of approved code. It has its grants, and it alone keeps state, fires triggers and is retried."""
    PREVIEW = "preview"
    """A person looks at what a draft gives. A preview of approved code is a call, unless that uses state."""
    PROBE = "probe"
    """A request tries a function on an input, to see whether it fits."""
    TEST = "test"
    """New code is checked against its examples."""
    REPLAY = "replay"
    """A recorded call, or an example that a change might break, is run again."""
    REPLAY_WITH_GRANTS = "replay with grants"
    """A recorded call is run again, and a person has agreed that approved code acts on the outside."""
    TRY = "try"
    """A reviewer runs a draft once with its grants."""

    @cached_property
    def kind(self) -> ExecutionKind:
        """The kind under which the run is recorded."""
        if self is Mode.REPLAY_WITH_GRANTS:
            return "replay"
        kind: ExecutionKind = self.value
        return kind

    @cached_property
    def has_grants(self) -> bool:
        """Whether the function gets its secrets, hosts and folders, and may be high risk."""
        return self is Mode.CALL or self is Mode.REPLAY_WITH_GRANTS or self is Mode.TRY

    @cached_property
    def may_run_drafts(self) -> bool:
        """Whether a draft may be named, and a bare name means the function's pending draft."""
        return self is not Mode.CALL
