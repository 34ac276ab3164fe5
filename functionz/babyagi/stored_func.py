"""Answers a stored function's calls of `func`, on the host. The function has at most the rights of its caller."""

from collections.abc import Callable
from typing import Any

from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import MODEL_METHODS, SEARCH_METHODS
from functionz.babyagi.func import Func
from functionz.engine.runs import Run
from functionz.errors import Forbidden, InvalidArguments, NeedsGrants
from functionz.records.requests import Step
from functionz.values.display import brief
from functionz.values.ids import microsecond_of
from functionz.values.json_form import Json, record_to_json

_ALWAYS_ALLOWED = (
    "get_function",
    "get_all_functions",
    "get_function_versions",
    "get_function_imports",
    "get_all_imports",
    "get_triggers_for_function",
    "display",
    "function_added_or_updated",
    "own_log_id",
    "add_log",
    "update_log",
    *SEARCH_METHODS,
)
# Unapproved code must not have these, since it runs with its reviewer's rights when it is previewed or tested.
_ALLOWED_IN_REAL_CALLS = (
    "add_function",
    "update_function",
    "add_new_function",
    "add_trigger",
    "get_logs",
    "get_log_bundle",
    *MODEL_METHODS,
)


def serve(
    backend: Backend,
    run: Run,
    note: Callable[[str], None],
    method: str,
    args: list[Json],
    kwargs: dict[str, Json],
) -> Json:
    """Call a method of `func` for a running function, and return its result.

    The function's secrets are masked in the arguments. `note` adds a note to the function's execution.
    """
    _check_allowed(run, method)
    try:
        masked: Any = run.masker.value(record_to_json([args, kwargs]))
    except (ValueError, RecursionError) as error:
        raise InvalidArguments(f"The arguments of func.{method} cannot be passed: {error}.") from None
    masked_args, masked_kwargs = masked
    func = _RunningFunc(backend, run, note)
    result: Json = record_to_json(func.apply(method, masked_args, masked_kwargs))
    return result


def _check_allowed(run: Run, method: str) -> None:
    """Raise Forbidden or NeedsGrants unless the running function may use the method."""
    if not any(node.definition.babyagi for node in run.runnable.linked):
        raise Forbidden("Only a function with the option babyagi may use `func` for more than calls.")
    if method in _ALWAYS_ALLOWED:
        return
    if method not in _ALLOWED_IN_REAL_CALLS:
        raise Forbidden(f"A function may not use {brief(method, 60)}. That is for a program or a person.")
    if not run.mode.has_grants:
        raise NeedsGrants(f"func.{method} works only when approved code is really called.")
    if method in MODEL_METHODS and not run.runnable.node.definition.grants.model:
        raise Forbidden(f"func.{method} uses the model. Declare that with the option model=True.")
    if run.record.payloads != "kept":
        raise Forbidden(
            f"A call that keeps no payloads may not use func.{method}, which keeps what it is given."
        )


class _RunningFunc(Func):
    """The `func` of one running function."""

    _adds_only_drafts = True

    def __init__(self, backend: Backend, run: Run, note: Callable[[str], None]):
        super().__init__(backend)
        self._run = run
        self._note = note

    def own_log_id(self) -> int:
        """Return the id of the function's own log, which its code knows as `parent_log_id`."""
        return microsecond_of(self._run.record.id)

    def add_log(self, function_name: Any = None, message: Any = None, *rest: Any, **fields: Any) -> int:
        """Add the message as a note on the function's own execution, since a function may write no record."""
        return self.update_log(None, message=message)

    def update_log(self, log_id: Any, **fields: Any) -> int:
        """Add the field `message` as a note on the function's own execution, whichever log is named."""
        message = fields.get("message")
        if message:
            self._note(f"The function logged: {message}")
        return self.own_log_id()

    def _on_step(self, step: Step) -> None:
        # This raises once the function has run out of time or been cancelled, and so ends the request.
        self._run.clock()
