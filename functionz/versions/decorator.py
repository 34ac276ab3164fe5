"""`@lib.function`: stores a live function, and stands in for it."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from functionz.definitions.live_functions import STORED_AS, capture, from_the_environment
from functionz.definitions.options import read_options
from functionz.definitions.slicer import with_shadowing
from functionz.records.functions import Change
from functionz.values.calls import Call
from functionz.values.json_form import Json


def decorate(
    target: Callable[..., Any],
    options: Mapping[str, Any],
    add: Callable[..., Change],
    run: Callable[[str, Call], Json],
) -> Callable[..., Json]:
    given = {key: value for key, value in options.items() if key != "force"}
    source, calls = capture(target, read_options(given).secrets)
    added = add(source, **{"name": target.__name__, **options, **with_shadowing(given, calls)})
    exposed = (
        f"The stored source of {added.name} holds the value of the variable {name}. If that is private, use a secret."
        for name in from_the_environment(target, source)
    )
    for warning in (*added.warnings, *exposed):
        warnings.warn(warning, stacklevel=3)

    def stored(*args: Any, **kwargs: Any) -> Json:
        return run(added.name, Call(kwargs, args))

    async def stored_async(*args: Any, **kwargs: Any) -> Json:
        import asyncio

        return await asyncio.to_thread(stored, *args, **kwargs)

    stand_in = functools.wraps(target)(stored_async if inspect.iscoroutinefunction(target) else stored)
    setattr(stand_in, STORED_AS, added.name)
    return stand_in
