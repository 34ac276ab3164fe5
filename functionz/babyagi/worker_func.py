"""Provides `functionz.compat` within a worker, where BabyAGI's `func` sends messages to the host."""

import functools
import sys
from types import ModuleType
from typing import Any

from functionz.babyagi.builtin_names import BUILT_IN, METHODS, without_control_arguments
from functionz.sandbox.worker.builtin_errors import raising_builtin_errors
from functionz.sandbox.worker.host import Host
from functionz.values.json_form import to_json


class Func:
    """The `func` that a stored function sees. Any attribute is a method that the host runs, or a function."""

    def __init__(self, host: Host):
        self._host = host
        # BabyAGI spreads its methods over these parts of `func`.
        self.db = self
        self.registrar = self

    def get_func_instance(self) -> "Func":
        """Return this object, which also stands for the module `babyagi`."""
        return self

    def execute_function(self, function_name: str, *args: Any, **kwargs: Any) -> Any:
        """Call a function by its name, and return its result."""
        return self._call_function(function_name, *args, **kwargs)

    def get_all_secret_keys(self) -> dict[str, str]:
        """Return the secrets that the running function was granted."""
        return dict(self._host.secrets)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in METHODS:
            return functools.partial(self._call_method, name)
        return functools.partial(self._call_function, name)

    def _call_function(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        kwargs = without_control_arguments(kwargs)
        if name in BUILT_IN:
            method = getattr(self, BUILT_IN[name])
            return method(*args, **kwargs)
        return self._send({"dynamic": name, "args": args, "arguments": kwargs})

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._send({"func": name, "args": args, "kwargs": kwargs})

    def _send(self, message: dict[str, Any]) -> Any:
        json_message = {field: to_json(value) for field, value in message.items()}
        ask_host = raising_builtin_errors(self._host.result_of)
        return ask_host(json_message)


def install(host: Host) -> None:
    """Make `functionz.compat` importable in this worker, with `func`, `babyagi` and `parent_log_id`."""

    def module_getattr(name: str) -> Any:
        # It takes a message to the host, so it is fetched only for code that imports it.
        if name != "parent_log_id":
            raise AttributeError(name)
        return host.result_of({"func": "own_log_id", "args": [], "kwargs": {}})

    func = Func(host)
    module = ModuleType("functionz.compat")
    vars(module).update(func=func, babyagi=func, __getattr__=module_getattr)
    sys.modules[module.__name__] = module
    vars(sys.modules["functionz"])["compat"] = module
