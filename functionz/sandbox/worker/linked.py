"""Counts the calls to linked dependencies, which are plain Python calls, and records the first few of each."""

import contextvars
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from functionz import limits
from functionz.sandbox.worker.failures import summary
from functionz.values.json_form import Document, Json, dumps, to_json

# The number of the recorded call that is in progress. Each thread and each asyncio task has its own.
_CURRENT_CALL: contextvars.ContextVar[int | None] = contextvars.ContextVar("parent", default=None)
# A value with more items than this, counted at every depth, is not recorded.
_MAX_ITEMS = 500
_SMALL_INTEGER_BITS = 64
# In JSON, a character takes up to two escapes of six, and the text takes two quotes.
_SHORT_TEXT_CHARS = (limits.LISTED_CALL_BYTES - 2) // 12


class Recorder:
    """Records the linked calls of one execution."""

    def __init__(self) -> None:
        self._started_at = time.perf_counter()
        self._calls: dict[int, Document] = {}
        # Taking a number from `itertools.count` is atomic, so a function's threads need no lock.
        self._call_numbers = itertools.count()
        self._counters: dict[int, Iterator[int]] = {}

    def wrap(self, unit: int, target: Callable[..., Any], is_async: bool) -> Callable[..., Any]:
        """Return a function that calls `target`, the dependency with the number `unit`, and records that."""
        counter = itertools.count()
        self._counters[unit] = counter
        recorded_calls = limits.LISTED_CALLS

        # For speed, the two wrappers share no helper and read only local names. A helper may be called
        # 100,000 times in a loop, and after the first few a call costs only one `next` and one comparison.
        def linked(*args: Any, **kwargs: Any) -> Any:
            if next(counter) >= recorded_calls:
                return target(*args, **kwargs)
            with self._record(unit, args, kwargs) as call:
                result = target(*args, **kwargs)
                call.set_result(result)
                return result

        async def linked_async(*args: Any, **kwargs: Any) -> Any:
            if next(counter) >= recorded_calls:
                return await target(*args, **kwargs)
            with self._record(unit, args, kwargs) as call:
                result = await target(*args, **kwargs)
                call.set_result(result)
                return result

        wrapper = linked_async if is_async else linked
        return functools.update_wrapper(wrapper, target)

    def report(self) -> Document:
        """Return the recorded calls, and how often each unit was called. Ask once: it advances the counters."""
        if not self._counters:
            return {}
        counts = [[unit, next(counter)] for unit, counter in self._counters.items()]
        calls = [self._calls[number] for number in sorted(self._calls)]
        return {"calls": calls, "counts": counts}

    def _record(self, unit: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_RecordedCall":
        number = next(self._call_numbers)
        record = {
            "number": number,
            "unit": unit,
            "parent": _CURRENT_CALL.get(),
            "args": list(map(_recorded_value, args[:_MAX_ITEMS])),
            "kwargs": {name: _recorded_value(value) for name, value in kwargs.items()} if kwargs else {},
            "start": time.perf_counter() - self._started_at,
        }
        self._calls[number] = record
        return _RecordedCall(record)


class _RecordedCall:
    """Surrounds one call, and adds its duration and its result or error to its record."""

    def __init__(self, record: Document):
        self._record = record

    def __enter__(self) -> "_RecordedCall":
        self._token = _CURRENT_CALL.set(self._record["number"])
        self._started_at = time.perf_counter()
        return self

    def set_result(self, result: object) -> None:
        """Record what the call returned."""
        self._record["result"] = _recorded_value(result)

    def __exit__(self, error_class: object, error: BaseException | None, traceback: object) -> None:
        self._record["seconds"] = time.perf_counter() - self._started_at
        if error is not None:
            self._record["error"] = _recorded_error(error)
        _CURRENT_CALL.reset(self._token)


def _recorded_value(value: object) -> Json:
    """Return the value's JSON form, or a placeholder if it is large or has none."""
    # Most values are small scalars, which need not be measured.
    if type(value) is int and value.bit_length() <= _SMALL_INTEGER_BITS:
        return value
    if type(value) is str and len(value) <= _SHORT_TEXT_CHARS:
        return value
    if value is None or type(value) is bool or type(value) is float:
        return to_json(value)
    try:
        if _SizeCheck().is_small(value):
            converted = to_json(value, limits.NESTING // 2)
            if len(dumps(converted)) <= limits.LISTED_CALL_BYTES:
                return converted
    except Exception:
        # Keeping a record must not fail the call, whatever the value's own methods do.
        pass
    return f"<{type(value).__name__}, not recorded>"


def _recorded_error(error: BaseException) -> str:
    """Return the error whole or not at all, because the host could not mask a secret that was cut in two."""
    text = summary(error)
    if len(text) <= limits.LISTED_CALL_BYTES:
        return text
    return f"{type(error).__name__}: <a long message, not recorded>"


class _SizeCheck:
    """Walks one value, and gives up once it has seen too many items."""

    _items_left = _MAX_ITEMS

    def is_small(self, value: Any) -> bool:
        """Return whether recording the value is cheap, and leaves it as it is."""
        self._items_left -= 1
        if isinstance(value, str | bytes):
            return len(value) <= limits.LISTED_CALL_BYTES
        if isinstance(value, Mapping):
            value = value.values()
        elif hasattr(value, "__dataclass_fields__"):
            value = [getattr(value, name, None) for name in value.__dataclass_fields__]
        elif hasattr(value, "shape"):
            # An array or a data frame.
            return bool(getattr(value, "size", 1) <= _MAX_ITEMS)

        if not hasattr(value, "__iter__"):
            return self._items_left >= 0
        if not hasattr(value, "__len__"):
            # A generator or the like, which recording would use up.
            return False
        return all(self.is_small(item) and self._items_left >= 0 for item in value)
