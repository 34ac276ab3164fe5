"""Decides whether an execution that has not succeeded gets another try, and when."""

import datetime as dt
import random

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.errors import FunctionzError, InvalidArguments
from functionz.records.executions import Execution
from functionz.records.statuses import FAILURES, ExecutionStatus

_FIRST_DELAY_SECONDS = 1
_LONGEST_DELAY_SECONDS = 3600
# Runs that failed together are spread out, so that they do not all meet the same overload again.
_JITTER = 0.25


def delay_before_retry(record: Execution, definition: Definition) -> dt.timedelta | None:
    """Return how long to wait before the next try, or None if this was the last."""
    if record.kind != "call" or record.parent_id or record.status not in FAILURES:
        return None
    was_interrupted = record.status == ExecutionStatus.INTERRUPTED
    if was_interrupted and definition.idempotent and record.attempt <= limits.RETRIES:
        return dt.timedelta()
    if not record.background or record.attempt > definition.retries or _would_be_refused_again(record):
        return None
    seconds = min(_FIRST_DELAY_SECONDS * 2 ** (record.attempt - 1), _LONGEST_DELAY_SECONDS)
    return dt.timedelta(seconds=seconds * random.uniform(1, 1 + _JITTER))


def _would_be_refused_again(record: Execution) -> bool:
    """Waiting mends a refusal only if the cause was an overload. Some arguments are refused only in the worker."""
    if record.error_code == InvalidArguments.code:
        return True
    if record.status != ExecutionStatus.REFUSED:
        return False
    return not FunctionzError.for_code(str(record.error_code)).retryable
