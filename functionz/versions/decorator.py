"""`@lib.function`: stores a live Python function, and returns a stand-in that calls the stored one."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from functionz.definitions.live_functions import STORED_AS, capture, captured_environment_variables
from functionz.definitions.options import read_options
from functionz.definitions.slicer import with_shadowing_dependencies
from functionz.records.functions import Change
from functionz.values.calls import Call

# The frames between a warning and the decorated function's own file.
_STACK_LEVEL = 3


def decorate(
    target: Callable[..., Any],
    options: Mapping[str, Any],
    add: Callable[..., Change],
    run: Callable[[str, Call], Any],
) -> Callable[..., Any]:
    """Store the function's source with `add`, and return a stand-in that calls it with `run`."""
    function_options = {name: value for name, value in options.items() if name != "force"}
    source, called_names = capture(target, read_options(function_options).secrets)
    all_options = {
        "name": target.__name__,
        **options,
        **with_shadowing_dependencies(function_options, called_names),
    }
    added = add(source, **all_options)

    for warning in added.warnings:
        warnings.warn(warning, stacklevel=_STACK_LEVEL)
    for variable in captured_environment_variables(target, source):
        warnings.warn(
            f"The stored source of {added.name} holds the value of the variable {variable}. "
            "If that is private, use a secret.",
            stacklevel=_STACK_LEVEL,
        )

    def call_stored(*args: Any, **kwargs: Any) -> Any:
        return run(added.name, Call(kwargs, args))

    async def call_stored_async(*args: Any, **kwargs: Any) -> Any:
        import asyncio

        return await asyncio.to_thread(call_stored, *args, **kwargs)

    stand_in = call_stored_async if inspect.iscoroutinefunction(target) else call_stored
    functools.update_wrapper(stand_in, target)
    setattr(stand_in, STORED_AS, added.name)
    return stand_in
