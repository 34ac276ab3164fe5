"""Names that every provider accepts for a tool, and that are Python identifiers too. No two functions share one."""

import hashlib
import re
from collections.abc import Callable, Iterable

from functionz import limits

FIXED_NAMES = ("search_functions", "call_function", "request_capability")
_PART = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_PLAIN = re.compile(rf"{_PART}(?:\.{_PART})?")
_DIGITS = 12
_HASHED = re.compile(rf"\w+___[0-9a-f]{{{_DIGITS}}}")


def tool_name(function: str) -> str:
    """`crm.search` is `crm__search`. A name that could be mistaken, or is not ASCII, ends in its digest."""
    plain = function.replace(".", "__")
    if _PLAIN.fullmatch(function) and len(plain) <= limits.NAME_CHARS and plain not in FIXED_NAMES:
        return plain
    stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", function)) or "function"
    digest = hashlib.sha256(function.encode(errors="replace")).hexdigest()[:_DIGITS]
    return f"{stem[: limits.NAME_CHARS - _DIGITS - 3]}___{digest}"


def function_name(tool: str, known: Callable[[], Iterable[str]]) -> str:
    """The way back. Anything that is no tool's name is taken for a function's own."""
    if _HASHED.fullmatch(tool):
        return next((name for name in known() if tool_name(name) == tool), tool)
    dotted = tool.replace("__", ".")
    return dotted if _PLAIN.fullmatch(dotted) else tool
