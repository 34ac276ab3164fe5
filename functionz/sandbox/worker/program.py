"""Loads a function with its linked dependencies, in new namespaces for every call."""

import __future__

import sys
import warnings
from collections.abc import Callable
from types import CoroutineType, ModuleType, SimpleNamespace
from typing import Any

from functionz.errors import InvalidArguments
from functionz.sandbox.worker.builtin_errors import raising_plainly
from functionz.sandbox.worker.failures import register_source
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.linked import Recorder
from functionz.values.json_form import Json, to_json
from functionz.values.python_form import NOT_RESTORABLE, restore


class Program:
    """`units` are functions in dependency order; the last is the one that is called."""

    def __init__(self, units: list[Json], host: Host):
        self._units = units
        self._host = host
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Annotations stay text, as on the host, so one that names an absent type does no harm.
            flags = __future__.annotations.compiler_flag
            self._code = [
                compile(unit["source"], register_source(unit["label"], unit["source"]), "exec", flags, True)
                for unit in units
            ]

    def call(self, arguments: dict[str, Json], recorder: Recorder) -> Any:
        linked: list[Callable[..., Any]] = []
        for number, unit in enumerate(self._units[:-1]):
            target = self._load(number, linked)[unit["entry"]]
            linked.append(recorder.wrap(number, target, unit["is_async"]))
        unit, namespace = self._units[-1], self._load(len(linked), linked)
        try:
            values = restore(arguments, unit["input_schema"], namespace)
        except NOT_RESTORABLE as error:
            raise InvalidArguments(f"an argument cannot be given its declared type: {error}") from None
        target = namespace[unit["entry"]]
        args = _take_positional(target, unit["parameters"], values)
        result = target(*args, **values)
        if isinstance(result, CoroutineType):
            import asyncio

            return asyncio.run(result)
        return result

    def _load(self, number: int, linked: list[Callable[..., Any]]) -> dict[str, Any]:
        # A registered module, because dataclasses and pydantic look their classes' modules up.
        module = sys.modules[f"stored_function_{number}"] = ModuleType(f"stored_function_{number}")
        namespace = vars(module)
        namespace.update(self._host.secrets)
        for name, owner in self._units[number]["classes"].items():
            namespace[name] = getattr(sys.modules[f"stored_function_{owner}"], name)
        for name, binding in self._units[number]["dependencies"].items():
            target = linked[binding["unit"]] if "unit" in binding else self._through_host(binding, namespace)
            if self._units[number]["raises_builtin_errors"] and "unit" not in binding:
                target = raising_plainly(target)
            space, dot, short = name.rpartition(".")
            if dot:
                setattr(namespace.setdefault(space, SimpleNamespace()), short, target)
            else:
                namespace[name] = target
        exec(self._code[number], namespace)
        return namespace

    def _through_host(self, binding: Json, namespace: dict[str, Any]) -> Callable[..., Any]:
        def hosted(*args: Any, **kwargs: Any) -> Any:
            return self._host.result_of(
                {"hosted": binding["hosted"], "args": to_json(args), "kwargs": to_json(kwargs)}, namespace
            )

        async def hosted_async(*args: Any, **kwargs: Any) -> Any:
            return hosted(*args, **kwargs)

        return hosted_async if binding["is_async"] else hosted


def _take_positional(target: Callable[..., Any], parameters: list[Json], values: dict[str, Any]) -> list[Any]:
    """Remove from `values`, and return, the arguments that cannot be passed by name."""
    rest: list[Any] = next((values.pop(name, []) for name, kind in parameters if kind == "*"), [])
    kinds = ("positional", "either") if rest else ("positional",)
    names = [name for name, kind in parameters if kind in kinds]
    if not all(name in values for name in names):
        import inspect

        declared = inspect.signature(target).parameters
        values.update({name: declared[name].default for name in names if name not in values})
    return [*(values.pop(name) for name in names), *rest]
