"""What `functionz.compat` is within a worker: BabyAGI's `func`, as messages to the host."""

import functools
import sys
from types import ModuleType
from typing import Any

from functionz.babyagi.builtin_names import BUILT_IN, METHODS, without_controls
from functionz.sandbox.worker.builtin_errors import raising_plainly
from functionz.sandbox.worker.host import Host
from functionz.values.json_form import to_json


class Func:
    def __init__(self, host: Host):
        self._host = host
        self.db = self.registrar = self

    def get_func_instance(self) -> "Func":
        return self

    def execute_function(self, function_name: str, *args: Any, **kwargs: Any) -> Any:
        return self._call(function_name, *args, **kwargs)

    def get_all_secret_keys(self) -> dict[str, str]:
        return dict(self._host.secrets)

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        kwargs = without_controls(kwargs)
        if name in BUILT_IN:
            return getattr(self, BUILT_IN[name])(*args, **kwargs)
        return self._send({"dynamic": name, "args": args, "arguments": kwargs})

    def _method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._send({"func": name, "args": args, "kwargs": kwargs})

    def _send(self, message: dict[str, Any]) -> Any:
        return raising_plainly(self._host.result_of)({key: to_json(part) for key, part in message.items()})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return functools.partial(self._method if name in METHODS else self._call, name)


def install(host: Host) -> None:
    func, module = Func(host), ModuleType("functionz.compat")

    def lazily(name: str) -> Any:
        if name != "parent_log_id":
            raise AttributeError(name)
        return host.result_of({"func": "own_log_id", "args": [], "kwargs": {}})

    vars(module).update(func=func, babyagi=func, __getattr__=lazily)
    sys.modules[module.__name__] = vars(sys.modules["functionz"])["compat"] = module
