"""Every error that functionz raises. `code` is stable, and `status` is the one that REST answers with."""

from typing import ClassVar

_BY_CODE: dict[str, type["FunctionzError"]] = {}


class FunctionzError(Exception):
    """The base of all errors. `execution_id` names the record of the call, where there is one."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500
    retryable: ClassVar[bool] = False

    def __init__(self, message: str, *, execution_id: str | None = None, traceback: str | None = None):
        super().__init__(message)
        self.execution_id = execution_id
        self.traceback = traceback

    def __init_subclass__(cls) -> None:
        _BY_CODE.setdefault(cls.code, cls)

    @staticmethod
    def for_code(code: str) -> type["FunctionzError"]:
        """The class with this code, for an error that arrived as JSON."""
        return _BY_CODE.get(code, FunctionzError)


class InvalidInput(FunctionzError):
    """An option, setting or field is wrong."""

    code = "invalid_input"
    status = 422


class InvalidSource(InvalidInput):
    """The text is not a function that can be stored."""

    code = "invalid_source"


class InvalidArguments(InvalidInput):
    """The arguments do not fit the function."""

    code = "invalid_arguments"


class ExampleFailed(InvalidInput):
    """The function does not give what one of its own examples says."""

    code = "example_failed"


class TooLarge(InvalidInput):
    """The input is past a size or nesting limit."""

    code = "too_large"
    status = 413


class Unauthenticated(FunctionzError):
    """The token is absent, unknown, expired or revoked."""

    code = "unauthenticated"
    status = 401


class Forbidden(FunctionzError):
    """The caller's role or name patterns do not allow it."""

    code = "forbidden"
    status = 403


class NotFound(FunctionzError):
    """There is no such function, version, execution, request or token."""

    code = "not_found"
    status = 404


class Conflict(FunctionzError):
    """The library's present state does not allow it."""

    code = "conflict"
    status = 409


class NotApproved(Conflict):
    """The version is a draft or was rejected, or the function is retired."""

    code = "not_approved"


class Regression(Conflict):
    """Making the version active would break an example or a dependent function."""

    code = "regression"


class NeedsGrants(NotApproved):
    """Grants and high risk are for real calls of approved code, never for a draft or a test."""

    code = "needs_grants"


class Unconfined(Conflict):
    """The kernel cannot confine a draft, and the operator has not opted in."""

    code = "unconfined"


class ExecutionError(FunctionzError):
    """The function could not run, or ran and did not return. This class itself means that it raised."""

    code = "function_raised"
    status = 422


class MissingImport(ExecutionError):
    """A module that the function imports is not installed."""

    code = "missing_import"


class MissingDependency(ExecutionError):
    """A name that the function uses is no active function."""

    code = "missing_dependency"


class MissingSecret(ExecutionError):
    """A secret that the function declares is not set, or cannot be decrypted."""

    code = "missing_secret"


class GrantRefused(ExecutionError):
    """A grant cannot be honoured on this machine."""

    code = "grant_refused"


class PolicyRefused(ExecutionError):
    """An operator's hook refused the call, or its result."""

    code = "policy_refused"
    status = 403


class Cancelled(ExecutionError):
    """Someone cancelled it, or nobody confirmed it in time."""

    code = "cancelled"
    status = 409


class Interrupted(ExecutionError):
    """The process that ran it ended first. The function may have done some or all of its work."""

    code = "interrupted"
    status = 409


class Skipped(FunctionzError):
    """A trigger was not run. It is reported as an execution's `error_code`."""

    code = "skipped"
    status = 409


class Missed(Skipped):
    """A scheduled time passed while no server could run it. It is reported as an execution's `error_code`."""

    code = "missed"


class AwaitingConfirmation(FunctionzError):
    """The function is high risk. The call is on record, and runs when a person confirms it."""

    code = "awaiting_confirmation"
    status = 202

    @classmethod
    def of(cls, function: str, execution_id: str) -> "AwaitingConfirmation":
        """Return the error for a stored call, with the command that confirms it."""
        message = f"{function} is high risk, and waits for a person's yes: functionz confirm {execution_id}"
        return cls(message, execution_id=execution_id)


class TimedOut(ExecutionError):
    """The function ran past its time limit."""

    code = "timed_out"


class LimitExceeded(ExecutionError):
    """The function went past its limit on memory, output, result size or call depth."""

    code = "limit_exceeded"


class Crashed(ExecutionError):
    """The function's process ended without an answer."""

    code = "crashed"


class InvalidResult(ExecutionError):
    """The function returned something that has no JSON form."""

    code = "invalid_result"


class StateConflict(ExecutionError):
    """A key that the function changed in its state was changed by another meanwhile. Nothing of it was kept."""

    code = "state_conflict"
    status = 409


class Busy(FunctionzError):
    """Too much is running."""

    code = "busy"
    status = 429
    retryable = True


class Unavailable(FunctionzError):
    """The database or the sandbox cannot be used at present."""

    code = "unavailable"
    status = 503
    retryable = True


class WrongKey(Unavailable):
    """The library's key is missing or damaged, or is another library's. Nothing is run or changed meanwhile."""

    code = "wrong_key"


class DiskFull(Unavailable):
    """There is no room to write. The message names the disk and the remedy."""


class OutOfMemory(Unavailable):
    """The function was stopped, because the running calls together had used up the process's memory budget."""

    code = "out_of_memory"


class Paused(Unavailable):
    """The function is paused, so its webhook takes no delivery."""

    code = "paused"


class ModelUnavailable(Unavailable):
    """A model cannot be fetched, loaded or reached, or its provider refuses."""

    code = "model_unavailable"


class ModelRefused(ModelUnavailable):
    """The model, or its provider's content filter, would not answer a prompt."""

    code = "model_refused"
    status = 422
    retryable = False


class RequestFailed(FunctionzError):
    """No function that the model wrote passed its tests. It is reported as a request's `error_code`."""

    code = "unverified"
    status = 422


class NoMatch(RequestFailed):
    """Nothing could be reused, and no model is configured to write."""

    code = "no_match"


class BadReply(RequestFailed):
    """The model's replies could not be used."""

    code = "bad_reply"


class BudgetExceeded(RequestFailed):
    """The request used up its model calls, tokens, money or time."""

    code = "budget_exceeded"
