"""An operator's own policy, asked before and after every execution. A hook that fails refuses the call."""

import copy
import importlib
import logging
import os
import runpy
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace

from functionz.errors import Forbidden, InvalidInput, PolicyRefused
from functionz.records.executions import Execution
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json

_LOG = logging.getLogger("functionz.hooks")
Hook = Callable[[Execution], object]


def _load(given: object) -> object:
    """Return what holds the hooks: the object itself, or the file or module that it names."""
    if not isinstance(given, str | os.PathLike):
        return given
    name = os.path.expanduser(os.fspath(given))
    try:
        if name.endswith(".py"):
            return SimpleNamespace(**runpy.run_path(name))
        return importlib.import_module(name)
    except Exception as error:
        raise InvalidInput(f"The hooks in {name} (FUNCTIONZ_HOOKS) cannot be loaded: {error}.") from error


class Hooks:
    """The functions `before_call` and `after_call` that FUNCTIONZ_HOOKS names. Each can raise PolicyRefused."""

    def __init__(self, given: object):
        holder = _load(given)
        self._before: Hook | None = getattr(holder, "before_call", None)
        self._after: Hook | None = getattr(holder, "after_call", None)
        self.present = given is not None
        if self.present and not (self._before or self._after):
            raise InvalidInput("The hooks (FUNCTIONZ_HOOKS) define neither before_call nor after_call.")

    def before(self, record: Execution, arguments: dict[str, Json]) -> None:
        """Ask `before_call`. It sees a copy of the record, with the arguments as the function will get them."""
        if self._before:
            _ask(self._before, copy.deepcopy(replace(record, arguments=arguments)))

    def after(self, record: Execution) -> bool:
        """Ask `after_call`, which may change the record's result and output. Return whether it changed the result."""
        if not self._after:
            return False
        shown = copy.deepcopy(record)
        _ask(self._after, shown)
        try:
            result = to_json(shown.result)
        except NoJsonForm as error:
            raise PolicyRefused(f"The operator's hook left a result that is not JSON: {error}.") from None
        changed = dumps(result) != dumps(record.result)
        record.result = result
        record.output = str(shown.output)
        return changed


def _ask(hook: Hook, execution: Execution) -> None:
    """Call a hook, and raise PolicyRefused unless it returns None or True."""
    refusal = f"The operator's policy refused {execution.function}"
    try:
        verdict = hook(execution)
    except (Forbidden, PermissionError, PolicyRefused) as error:
        raise PolicyRefused(f"{refusal}: {error}") from None
    except Exception as error:
        _LOG.exception("hook_failed")
        raise PolicyRefused(f"{refusal}, because a hook failed with {type(error).__name__}.") from None
    # Anything else may be meant as a no, or be a coroutine that never ran.
    if verdict is not None and verdict is not True:
        if hasattr(verdict, "close"):
            verdict.close()
        raise PolicyRefused(f"{refusal}.")
