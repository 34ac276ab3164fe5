"""A function library that grows. Importing it opens nothing and loads no model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from functionz._version import __version__ as __version__
from functionz.authoring import ask, call, function, headers, secret, state
from functionz.errors import FunctionzError
from functionz.tables import read_table

if TYPE_CHECKING:
    from functionz.library import Library

__all__ = ["FunctionzError", "Library", "ask", "call", "function", "headers", "read_table", "secret", "state"]


def __getattr__(name: str) -> Any:
    # Library brings SQLAlchemy with it, which workers and `--help` can do without.
    if name == "Library":
        return import_module("functionz.library").Library
    raise AttributeError(f"module 'functionz' has no attribute {name!r}")
