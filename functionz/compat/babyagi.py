"""Stands in for the module `babyagi`, on the library that the `FUNCTIONZ_*` variables name.

Importing it opens nothing. Its imports have private names, because any public name may be a stored function's.
"""

import atexit as _atexit
import functools as _functools
import os as _os
import typing as _typing

if _typing.TYPE_CHECKING:
    from functionz.babyagi.program_func import Program
    from functionz.compat.web import App
    from functionz.library import Library


@_functools.cache
def _library() -> "Library":
    from functionz.library import Library

    library = Library()
    _atexit.register(library.close)
    return library


@_functools.cache
def get_func_instance() -> "Program":
    """Return BabyAGI's `func`. The first call opens the library."""
    from functionz.babyagi.program_func import Program
    from functionz.library import caller_of, runtime_of

    library = _library()
    return Program(runtime_of(library).babyagi_backend(caller_of(library)))


def register_function(*args: _typing.Any, **kwargs: _typing.Any) -> _typing.Any:
    """Store the decorated function. Beside BabyAGI's arguments, this takes any option, such as `network`."""
    return get_func_instance().register_function(*args, **kwargs)


def load_functions(pack_name_or_path: str | _os.PathLike[str]) -> None:
    """Register the functions of a pack. The pack is read, and never run."""
    get_func_instance().load_function_pack(pack_name_or_path)


def create_app(dashboard_route: str = "/dashboard") -> "App":
    """Return the library's server, which a program can add pages to and run as it would BabyAGI's Flask app."""
    from functionz.compat.web import App

    return App(_library(), dashboard_route)


def __getattr__(name: str) -> _typing.Any:
    """Return a Python function that calls the stored or built-in function of this name."""
    # Tools that look through modules ask for private names, and must not open a library by it.
    proxy = None if name.startswith("_") else get_func_instance()._find_proxy(name)
    if proxy is None:
        raise AttributeError(f"module 'babyagi' has no attribute {name!r}, and no function is stored as that")
    return proxy
