"""Calls to linked dependencies: plain Python calls, of which the first few are written down."""

import contextvars
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from functionz import limits
from functionz.sandbox.worker.failures import summary
from functionz.values.json_form import Json, dumps, to_json

_PARENT: contextvars.ContextVar[int | None] = contextvars.ContextVar("parent", default=None)
_SHOWN_ITEMS = 500


def _is_small(value: object, budget: list[int]) -> bool:
    """Whether writing the value down is cheap and leaves it as it is. A generator would be used up."""
    budget[0] -= 1
    if isinstance(value, str | bytes):
        return len(value) <= limits.LISTED_CALL_BYTES
    if isinstance(value, Mapping):
        value = value.values()
    elif hasattr(value, "__dataclass_fields__"):
        value = [getattr(value, name, None) for name in value.__dataclass_fields__]
    elif hasattr(value, "shape"):
        return bool(getattr(value, "size", 1) <= _SHOWN_ITEMS)
    if not hasattr(value, "__iter__"):
        return budget[0] >= 0
    return hasattr(value, "__len__") and all(_is_small(item, budget) and budget[0] >= 0 for item in value)


def _shown(value: object) -> Json:
    try:
        if _is_small(value, [_SHOWN_ITEMS]):
            converted = to_json(value, limits.NESTING // 2)
            if len(dumps(converted)) <= limits.LISTED_CALL_BYTES:
                return converted
    except Exception:
        # Keeping a record must not fail the call, whatever the value's own methods do.
        pass
    return f"<{type(value).__name__}, not recorded>"


def _shown_error(error: BaseException) -> str:
    """The error whole or not at all, because the host could not mask a secret that was cut in two."""
    said = summary(error)
    if len(said) <= limits.LISTED_CALL_BYTES:
        return said
    return f"{type(error).__name__}: <a long message, not recorded>"


class Recorder:
    """The linked calls of one execution."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._calls: dict[int, Json] = {}
        self._numbers = itertools.count()
        self._counters: dict[int, Iterator[int]] = {}

    def report(self) -> Json:
        if not self._counters:
            return {}
        counts = [[unit, next(counter)] for unit, counter in self._counters.items()]
        return {"calls": [call for _, call in sorted(self._calls.items())], "counts": counts}

    def wrap(self, unit: int, target: Callable[..., Any], is_async: bool) -> Callable[..., Any]:
        counter = self._counters[unit] = itertools.count()
        listed = limits.LISTED_CALLS

        def linked(*args: Any, **kwargs: Any) -> Any:
            if next(counter) >= listed:
                return target(*args, **kwargs)
            with self._record(unit, args, kwargs) as call:
                return call.returned(target(*args, **kwargs))

        async def linked_async(*args: Any, **kwargs: Any) -> Any:
            if next(counter) >= listed:
                return await target(*args, **kwargs)
            with self._record(unit, args, kwargs) as call:
                return call.returned(await target(*args, **kwargs))

        return functools.wraps(target)(linked_async if is_async else linked)

    def _record(self, unit: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Call":
        number = next(self._numbers)
        self._calls[number] = {
            "number": number,
            "unit": unit,
            "parent": _PARENT.get(),
            "args": [_shown(value) for value in args[:_SHOWN_ITEMS]],
            "kwargs": {key: _shown(value) for key, value in kwargs.items()},
            "start": time.perf_counter() - self._start,
        }
        return _Call(self._calls[number])


class _Call:
    def __init__(self, record: Json):
        self._record = record

    def __enter__(self) -> "_Call":
        self._token = _PARENT.set(self._record["number"])
        self._start = time.perf_counter()
        return self

    def returned(self, result: Any) -> Any:
        self._record["result"] = _shown(result)
        return result

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._record["seconds"] = time.perf_counter() - self._start
        if error is not None:
            self._record["error"] = _shown_error(error)
        _PARENT.reset(self._token)
