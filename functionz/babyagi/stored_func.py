"""What a stored function may ask of `func`. It acts with its caller's rights, and with fewer."""

from collections.abc import Callable
from typing import Any

from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import SEARCHING, USE_THE_MODEL
from functionz.babyagi.func import Func
from functionz.engine.runs import Run
from functionz.errors import Forbidden, InvalidArguments, NeedsGrants
from functionz.records.requests import Step
from functionz.values.display import brief
from functionz.values.ids import microsecond_of
from functionz.values.json_form import Json, record_to_json

_HARMLESS = (
    *("get_function", "get_all_functions", "get_function_versions", "get_function_imports"),
    *("get_all_imports", "get_triggers_for_function", "display", "function_added_or_updated"),
    *SEARCHING,
    *("own_log_id", "add_log", "update_log"),
)
# Unapproved code runs with its reviewer's rights when it is previewed or tested.
_FOR_REAL_CALLS = (
    *("add_function", "update_function", "add_new_function", "add_trigger", "get_logs", "get_log_bundle"),
    *USE_THE_MODEL,
)


class _Within(Func):
    _adds_drafts = True

    def __init__(self, backend: Backend, run: Run, note: Callable[[str], None]):
        super().__init__(backend)
        self._run = run
        self._note = note

    def _step(self, step: Step) -> None:
        self._run.clock()

    def own_log_id(self) -> int:
        return microsecond_of(self._run.record.id)

    def add_log(self, function_name: Any = None, message: Any = None, *rest: Any, **fields: Any) -> int:
        """A function writes no record. What it has to say is a note on its own."""
        return self.update_log(None, message=message)

    def update_log(self, log_id: Any, **fields: Any) -> int:
        if fields.get("message"):
            self._note(f"The function logged: {fields['message']}")
        return self.own_log_id()


def serve(
    backend: Backend,
    run: Run,
    note: Callable[[str], None],
    method: str,
    args: list[Json],
    kwargs: dict[str, Json],
) -> Json:
    if not any(node.definition.babyagi for node in run.runnable.linked):
        raise Forbidden("Only a function with the option babyagi may use `func` for more than calls.")
    if method not in (*_HARMLESS, *_FOR_REAL_CALLS):
        raise Forbidden(f"A function may not use {brief(method, 60)}. That is for a program or a person.")
    if method in _FOR_REAL_CALLS and not run.mode.has_grants:
        raise NeedsGrants(f"func.{method} works only when approved code is really called.")
    if method in USE_THE_MODEL and not run.runnable.node.definition.grants.model:
        raise Forbidden(f"func.{method} uses the model. Declare that with the option model=True.")
    if method in _FOR_REAL_CALLS and run.record.payloads != "kept":
        raise Forbidden(
            f"A call that keeps no payloads may not use func.{method}, which keeps what it is given."
        )
    try:
        given = run.masker.value(record_to_json([args, kwargs]))
    except (ValueError, RecursionError) as error:
        raise InvalidArguments(f"The arguments of func.{method} cannot be passed: {error}.") from None
    return record_to_json(_Within(backend, run, note).apply(method, *given))
