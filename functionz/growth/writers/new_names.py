"""Names for new functions. A request never adds a version to a function that is in use."""

import itertools
import re
from collections.abc import Collection

from functionz import limits
from functionz.access.callers import Caller
from functionz.definitions.names import is_name, local_name
from functionz.definitions.scope import BUILTINS
from functionz.errors import Forbidden
from functionz.store import versions
from functionz.store.database import Connection

_SAYS_NOTHING = re.compile(r"_.*|.|fn|func|function|main|solution|solve|answer|result|run")
# Leaves room for a token's prefix and for a number.
_STEM_CHARS = limits.NAME_CHARS - 24


def telling_name(name: str, text: str) -> str:
    """The model's name for a function, unless it says nothing or would hide a builtin."""
    if _SAYS_NOTHING.fullmatch(name):
        words = [word for word in re.findall(r"[a-z]+", text.lower()) if word not in ("a", "an", "the")]
        name = "_".join(words[:5])
    name = name[:_STEM_CHARS]
    return name if is_name(name) and name not in BUILTINS else f"{name or 'new'}_function"


def _within_reach(caller: Caller, name: str) -> str:
    """The name, moved under a prefix such as `crm.` if the requester's token is limited to that."""
    prefixed = (pattern.replace("*", local_name(name), 1).replace("*", "") for pattern in caller.allow)
    for candidate in (name, *prefixed):
        if is_name(candidate) and caller.sees(candidate):
            return candidate
    raise Forbidden(
        f"{caller.name} is limited to {', '.join(caller.allow)}, which leaves no name for a new function."
    )


def check_can_name(caller: Caller) -> None:
    _within_reach(caller, "new_function")


def free_name(connection: Connection, caller: Caller, wanted: str, taken: Collection[str]) -> str:
    for number in itertools.count(1):
        name = _within_reach(caller, wanted if number == 1 else f"{wanted}_{number}")
        shown = versions.shown(connection, name)
        if name not in taken and not (shown and shown.live):
            break
    return name
