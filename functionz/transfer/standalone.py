"""Lets the functions of this package run as plain Python, without functionz.

A secret is the environment variable of its name. There is no sandbox, no log, no model and no trigger.
A function's state lasts as long as the process.
"""

import importlib
import os
import sys
import types
from collections import UserDict, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

# `from functionz.errors import …` and its like come here too.
__path__: list[str] = []
sys.modules.update({f"{__name__}.{part}": sys.modules[__name__] for part in ("errors", "compat", "future")})
_FUNCTIONS: dict[str, tuple[str, str]] = {}
annotations = division = print_function = absolute_import = unicode_literals = parent_log_id = None
namespace = types.SimpleNamespace
headers: dict[str, str] = {}


class FunctionzError(Exception):
    pass


class _State(UserDict[str, Any]):
    """Each function has a module of its own, so the module whose code uses the state tells whose it is."""

    def __init__(self) -> None:
        self._by_module: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    @property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        frame = sys._getframe()
        package = __name__.rpartition(".")[0]
        while frame.f_back and (
            frame.f_globals is globals() or frame.f_globals.get("__package__") != package
        ):
            frame = frame.f_back
        return self._by_module[frame.f_globals["__name__"]]

    def copy(self) -> Any:
        return dict(self)


state = _State()


def function(target: Any = None, /, **options: Any) -> Any:
    return target or (lambda decorated: decorated)


def secret(name: str) -> str:
    if name not in os.environ:
        raise FunctionzError(f"The secret {name} is not set. Set the environment variable of that name.")
    return os.environ[name]


def secrets(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def ask(prompt: str) -> str:
    raise FunctionzError("There is no model to ask outside functionz.")


def read_table(path: Any, **options: Any) -> Any:
    """A workbook needs openpyxl. Text that is not UTF-8 needs charset-normalizer, or `encoding=`."""
    return importlib.import_module("._tables", __name__.rpartition(".")[0]).read_table(path, **options)


def _load(name: str) -> Callable[..., Any]:
    if name not in _FUNCTIONS:
        raise FunctionzError(f"There is no function named {name} in this package.")
    module, entry = _FUNCTIONS[name]
    loaded: Callable[..., Any] = getattr(importlib.import_module(module), entry)
    return loaded


def call(name: str, arguments: Mapping[str, Any] | None = None) -> Any:
    return _load(name)(**arguments or {})


class _Func:
    """As much of BabyAGI's `func` as calls by name."""

    def execute_function(self, name: str, /, *args: Any, parent_log_id: Any = None, **kwargs: Any) -> Any:
        return _load(name)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in _FUNCTIONS:
            raise AttributeError(f"There is no func.{name} outside functionz.")
        return _load(name)


func = babyagi = _Func()


class _Package(types.ModuleType):
    """A function is imported when it is first used, so one that lacks a package breaks no other."""

    def __getattr__(self, name: str) -> Any:
        if name in _FUNCTIONS:
            return _load(name)
        if within := [full for full in _FUNCTIONS if full.startswith(f"{name}.")]:
            return namespace(**{full.partition(".")[2]: _load(full) for full in within})
        raise AttributeError(f"There is no function named {name} in {self.__name__}.")

    def __setattr__(self, name: str, value: Any) -> None:
        # Python would put each module in the place of its function.
        if not (name in _FUNCTIONS and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return list(self.__all__)


def offer(package: str, functions: Mapping[str, str]) -> None:
    """`functions` gives, for each name, its module and the name after `def`, as `module:entry`."""
    for name, place in functions.items():
        module, _, entry = place.partition(":")
        _FUNCTIONS[name] = f"{package}.{module}", entry
    vars(sys.modules[package])["__all__"] = sorted({name.partition(".")[0] for name in functions})
    sys.modules[package].__class__ = _Package


def __getattr__(name: str) -> Any:
    """Any of functionz's errors."""
    if name[0].isupper():
        return FunctionzError
    raise AttributeError(f"functionz.{name} is not there outside functionz.")
