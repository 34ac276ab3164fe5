"""Chooses names for new functions. A request never adds a version to a function that is in use."""

import re
from collections.abc import Collection

from functionz import limits
from functionz.access.callers import Caller
from functionz.definitions.names import is_name, local_name
from functionz.definitions.scope import BUILTINS
from functionz.errors import Forbidden
from functionz.store import versions
from functionz.store.database import Connection

_MEANINGLESS_NAME = re.compile(r"_.*|.|fn|func|function|main|solution|solve|answer|result|run")
_ARTICLES = ("a", "an", "the")
_WORDS_IN_A_NAME = 5
# Leaves room for a token's prefix and for a number.
_STEM_CHARS = limits.NAME_CHARS - 24


def descriptive_name(name: str, request_text: str) -> str:
    """Return the model's name for a function, or one made of the request's words if that name says nothing.

    A name that is not valid, or that would hide a builtin, gets the suffix `_function`.
    """
    if _MEANINGLESS_NAME.fullmatch(name):
        words = [word for word in re.findall(r"[a-z]+", request_text.lower()) if word not in _ARTICLES]
        name = "_".join(words[:_WORDS_IN_A_NAME])
    name = name[:_STEM_CHARS]
    if is_name(name) and name not in BUILTINS:
        return name
    return f"{name or 'new'}_function"


def check_can_name(caller: Caller) -> None:
    """Raise Forbidden if the caller's token is limited in a way that leaves no name for a new function."""
    name_allowed_for(caller, "new_function")


def free_name(connection: Connection, caller: Caller, wanted: str, taken: Collection[str]) -> str:
    """Return the first of `wanted`, `wanted_2` and so on that is neither in use nor among `taken`."""
    name = name_allowed_for(caller, wanted)
    number = 1
    while _is_in_use(connection, name) or name in taken:
        number += 1
        name = name_allowed_for(caller, f"{wanted}_{number}")
    return name


def _is_in_use(connection: Connection, name: str) -> bool:
    version = versions.shown(connection, name)
    return version is not None and version.live


def name_allowed_for(caller: Caller, name: str) -> str:
    """Return the name, moved under a prefix such as `crm.` if the caller's token is limited to that."""
    options = [name]
    for pattern in caller.allow:
        # The name fills the pattern's first wildcard, and any others match nothing.
        options.append(pattern.replace("*", local_name(name), 1).replace("*", ""))
    for option in options:
        if is_name(option) and caller.sees(option):
            return option
    raise Forbidden(
        f"{caller.name} is limited to {', '.join(caller.allow)}, which leaves no name for a new function."
    )
