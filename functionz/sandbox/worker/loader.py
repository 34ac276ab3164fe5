"""Compiles a function with its linked dependencies, and calls it in new namespaces every time."""

import __future__

import functools
import sys
import warnings
from collections.abc import AsyncIterator, Callable
from types import CodeType, CoroutineType, ModuleType, SimpleNamespace
from typing import Any

from functionz.sandbox.worker.arguments import pop_positional, python_arguments
from functionz.sandbox.worker.builtin_errors import raising_builtin_errors
from functionz.sandbox.worker.failures import register_source
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.linked import Recorder
from functionz.values.json_form import Document, Json, to_json

Function = Callable[..., Any]

_AWAITED_TYPES = (CoroutineType, AsyncIterator)


class LoadedProgram:
    """A program whose source has been compiled.

    A unit is one stored function, as `engine/runnable.py` describes it. The units are in dependency order, and
    refer to each other by their positions. The last is the one that is called.
    """

    def __init__(self, units: list[Document], host: Host):
        self._units = units
        self._host = host
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._code = [_compile(unit) for unit in units]

    def call(self, arguments: dict[str, Json], recorder: Recorder, working_folder: str) -> Any:
        """Run every unit's source afresh, so that no global outlives a call, and then call the last unit."""
        linked_functions: list[Function] = []
        for position, dependency in enumerate(self._units[:-1]):
            namespace = self._load(position, linked_functions, working_folder)
            function = namespace[dependency["entry"]]
            linked_functions.append(recorder.wrap(position, function, dependency["is_async"]))

        unit = self._units[-1]
        namespace = self._load(len(self._units) - 1, linked_functions, working_folder)
        function = namespace[unit["entry"]]
        kwargs = python_arguments(arguments, unit["input_schema"], function, namespace)
        args = pop_positional(function, unit["parameters"], unit["input_schema"], kwargs)
        result = function(*args, **kwargs)
        if isinstance(result, _AWAITED_TYPES):
            import asyncio

            return asyncio.run(_awaited(result))
        return result

    def _load(self, position: int, linked_functions: list[Function], working_folder: str) -> dict[str, Any]:
        """Run one unit's source in a new module that holds its secrets, classes and dependencies."""
        unit = self._units[position]
        module = ModuleType(_module_name(position))
        module.__file__ = f"{working_folder}/{unit['entry']}.py"
        # It is registered, because dataclasses and pydantic look their classes' modules up.
        sys.modules[module.__name__] = module
        namespace = vars(module)
        namespace.update(self._host.secrets)
        for class_name, owner_position in unit["classes"].items():
            namespace[class_name] = getattr(sys.modules[_module_name(owner_position)], class_name)

        for name, binding in unit["dependencies"].items():
            if "unit" in binding:
                function = linked_functions[binding["unit"]]
            else:
                function = self._call_through_host(binding, namespace)
                if unit["raises_builtin_errors"]:
                    function = raising_builtin_errors(function)
            _bind(namespace, name, function)
        exec(self._code[position], namespace)
        return namespace

    def _call_through_host(self, binding: Document, namespace: dict[str, Any]) -> Function:
        """Return a stand-in for a dependency that the host runs in a worker of its own."""

        def hosted(*args: Any, **kwargs: Any) -> Any:
            message = {"hosted": binding["hosted"], "args": to_json(args), "kwargs": to_json(kwargs)}
            return self._host.result_of(message, namespace)

        async def hosted_async(*args: Any, **kwargs: Any) -> Any:
            return hosted(*args, **kwargs)

        return hosted_async if binding["is_async"] else hosted


def _compile(unit: Document) -> CodeType:
    source: str = unit["source"]
    filename = register_source(unit["label"], source)
    # Annotations stay text, as on the host, so one that names an absent type does no harm.
    flags = __future__.annotations.compiler_flag
    code: CodeType = compile(source, filename, "exec", flags, dont_inherit=True)
    return code


@functools.cache
def _module_name(position: int) -> str:
    return f"stored_function_{position}"


def _bind(namespace: dict[str, Any], name: str, function: Function) -> None:
    """Make a function callable by its name, which may have a prefix, as `crm.lookup` has."""
    prefix, dot, local_name = name.rpartition(".")
    if dot:
        holder = namespace.setdefault(prefix, SimpleNamespace())
        setattr(holder, local_name, function)
    else:
        namespace[name] = function


async def _awaited(result: Any) -> Any:
    """Return what a coroutine gives, or the list of what an asynchronous generator yields."""
    if isinstance(result, CoroutineType):
        result = await result
    if isinstance(result, AsyncIterator):
        return [item async for item in result]
    return result
